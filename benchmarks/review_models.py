"""Whether a review makes a trained model better, and whether Disputed finds mistakes.

    python benchmarks/review_models.py data/openi_charts

The folder has train, dev and test files of patients with several labels. The app's own queue and models are
used, with no page, and each case is answered with its true labels. No model uses the frozen reader.

- Keeping: a model is trained on some patients of train and dev, and the others are the review's input. After
  `--reviews` cases the review's model is kept. Both are loaded from their folders, and scored on test.
- Disputes: every patient of an input is decided, and a random 5% of the decisions are spoilt. That is done
  with the first trained model, on the patients that it did not train on, and with no model, on all of them.
  A `slip` leaves one label out or adds one, with equal chances. A `mix-up` gives another patient's labels.
"""

import argparse
import logging
import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from skin_tf import Classifier
from skin_tf.data import ReadOptions, read_documents
from skin_tf.review.adviser import Adviser
from skin_tf.review.codebook import Codebook
from skin_tf.review.intake import take_in
from skin_tf.review.model import as_document
from skin_tf.review.queue import Queue
from skin_tf.review.records import Advice, Decision
from skin_tf.review.run_models import RunModels
from skin_tf.review.store import Store
from skin_tf.review.tables import Tables
from skin_tf.storage.run_folder import RunFolder

SETTINGS = {"frozen_reader": False}
REFIT_EVERY = 10


class Review:
    def __init__(self, trained: Path | None, scratch: Path, patients: list) -> None:
        scratch.mkdir()
        self.run = shutil.copytree(trained, scratch / "run") if trained else scratch / "run"
        self.store, self.advice = Store(scratch), Advice()
        self.store.prepare()
        take_in(self.store, patients, "patients", patients=True)
        folder, classes = RunFolder(self.run), sorted({name for each in patients for name in each.label})
        codebook = Codebook().with_kind(multi_label=True).with_labels((None, name, []) for name in classes)
        self.store.set_codebook(codebook)
        self.labels = list(codebook.names)
        self.truth = {each.id: sorted(map(codebook.find, each.label)) for each in patients}
        self.adviser = Adviser(RunModels(self.store, folder), Classifier, Tables, SETTINGS, self._hear)

    def _hear(self, advice: Advice) -> None:
        if advice.problem:
            raise SystemExit(advice.problem)
        self.advice = advice

    def decide(self, case: int, labels: list[int] | None = None) -> int:
        labels = self.truth[self.store.case(case).id] if labels is None else labels
        last = next((each.decisions[-1].number for each in self.store.decided(case)), None)
        if last:  # An earlier draw's, which a spot check would be scored on.
            self.store.undo(last, "benchmark")
        decision = Decision(case, sorted(labels), [], "", "benchmark", None, False)
        return self.store.decide(decision, replacing=None, revision=1)


def scores(folder: Path, patients: list) -> str:
    classifier = Classifier.load(folder)
    truth = [[name in each.label for name in classifier.classes_] for each in patients]
    predicted = classifier.predict([as_document(each) for each in patients])
    micro, macro = (100 * f1_score(truth, predicted, average=kind) for kind in ("micro", "macro"))
    return f"micro-F1 {micro:.1f}, macro-F1 {macro:.1f}"


def keep_after(review: Review, count: int) -> str:
    queue = Queue(review.store)
    for done in range(count):
        if done % REFIT_EVERY == 0:
            review.adviser.catch_up([])
        review.decide(queue.next_case("page", review.advice))
    proposal = review.adviser.propose()
    review.adviser.keep(proposal["token"])
    return proposal["source"]


def mistakes_among_ten(review: Review, kind: str, seed: int) -> tuple[int, int, int]:
    """Also gives how many were spoilt, and how many decisions are disputed in all."""
    generator, cases = random.Random(seed), range(1, len(review.truth) + 1)
    chosen, spoilt = generator.sample(cases, round(0.05 * len(cases))), set()
    for case in cases:
        true = review.truth[review.store.case(case).id]
        if case in chosen and kind == "slip":
            others = [label for label in review.labels if label not in true]
            slip = generator.choice(true if true and generator.random() < 0.5 else others)
            spoilt.add(review.decide(case, list(set(true) ^ {slip})))
        elif case in chosen:
            spoilt.add(
                review.decide(
                    case, generator.choice([each for each in review.truth.values() if each != true])
                )
            )
        else:
            review.decide(case)
    review.adviser.catch_up([])
    disputes = list(review.advice.disputes)
    return len(spoilt.intersection(disputes[:10])), len(spoilt), len(disputes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trained_on", default="222,110", help="Patients behind each trained model.")
    parser.add_argument("--reviews", type=int, default=30)
    parser.add_argument("--draws", type=int, default=3, help="Of the decisions to spoil.")
    arguments = parser.parse_args()
    logging.getLogger("skin_tf").setLevel(logging.ERROR)
    reading = ReadOptions(patient_column="patient", date_column="date")
    train, dev, test = (
        list(read_documents(str(arguments.data / f"{name}.*"), reading, labelled=True))
        for name in ("train", "dev", "test")
    )

    with tempfile.TemporaryDirectory() as scratch:
        folders, patients = [], train + dev
        for size in map(int, arguments.trained_on.split(",")):
            folders.append(Path(scratch, f"trained-{size}"))
            classifier = Classifier(recipe="quick", **SETTINGS)
            classifier.fit(
                [as_document(each) for each in patients[:size]], [each.label for each in patients[:size]]
            )
            classifier.save(folders[-1])
            review = Review(folders[-1], Path(scratch, f"review-{size}"), patients[size:])
            source = keep_after(review, arguments.reviews)
            print(f"Trained on {size}: {scores(folders[-1], test)}.")
            print(
                f"Kept after {arguments.reviews} reviews ({source}): {scores(review.run, test)}.", flush=True
            )

        first = int(arguments.trained_on.split(",")[0])
        for name, trained, cases in [
            ("trained", folders[0], patients[first:] + test),
            ("no", None, patients + test),
        ]:
            review = Review(trained, Path(scratch, f"disputes-{name}"), cases)
            for kind in ("slip", "mix-up") if arguments.draws else ():
                draws = [mistakes_among_ten(review, kind, seed) for seed in range(arguments.draws)]
                found, spoilt, listed = np.transpose(draws)
                print(
                    f"With {name} model, {spoilt[0]} of {len(cases)} decisions spoilt by a {kind}: "
                    f"{found} among the first ten of {listed} disputes.",
                    flush=True,
                )


if __name__ == "__main__":
    main()
