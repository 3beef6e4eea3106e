"""Scores `--recipe=quick --frozen_reader=false` by patient, and times patients of 20, 200 and 2,000 notes.

    python benchmarks/patients.py data/openi_charts runs/charts --measure=accuracy,long,time

The folder has train, dev and test as `.jsonl.gz`, with a row for each note: `id`, `patient`, `date`, `text`,
the patient's `labels`, and `note_labels`, which are used only for scoring. A finished run is not trained
again. Results join `results/patients.json`.
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read, record

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process
from skin_tf.data import examples_from_memory
from skin_tf.progress import peak_memory_bytes

RESULTS = Path(__file__).parent / "results" / "patients.json"
TIMED_NOTES, REPEATS = (20, 200, 2000), 5
IDLE_NOTES, BURIED = 200, 100


def by_patient(notes: pd.DataFrame) -> tuple[list[list[dict]], list[list[str]]]:
    charts = [chart for _, chart in notes.groupby("patient")]
    cases = [chart[["id", "date", "text"]].to_dict("records") for chart in charts]
    return cases, [chart.labels.iloc[0] for chart in charts]


def accuracy(classifier: Classifier, notes: pd.DataFrame) -> dict:
    cases, labels = by_patient(notes)
    predictions, findings = classifier.explain(cases), dict(zip(notes.id, notes.note_labels, strict=True))
    scores = classifier.score_predictions(predictions, examples_from_memory(cases, labels, classifier.labels))
    in_right_note = [
        label in findings[next(each.note_id for each in prediction.evidence if each.label == label)]
        for prediction, true in zip(predictions, labels, strict=True)
        for label in prediction.labels or ()
        if label in true
    ]
    figures = {name: round(scores[name], 4) for name in ("documents", "micro_f1", "macro_f1", "share_read")}
    figures |= {"true_positives": len(in_right_note), "in_right_note": sum(in_right_note)}
    return figures | {"parts": list(classifier.model.parts)}


def long(classifier: Classifier, notes: pd.DataFrame) -> dict:
    """Notes with findings: each alone, and then at a random place among notes that have none."""
    generator, has_findings = random.Random(0), notes.note_labels.map(bool)
    telling, idle = (
        notes[has_findings].sample(frac=1, random_state=0)[:BURIED],
        list(notes.text[~has_findings]),
    )
    truth = np.array([[label in each for label in classifier.classes_] for each in telling.note_labels])
    figures = {"patients": len(telling), "findings": int(truth.sum())}
    for others in (7, min(IDLE_NOTES, len(idle))):
        cases = [generator.sample(idle, others) for _ in range(len(telling))]
        for case, text in zip(cases, telling.text, strict=True):
            case.insert(generator.randint(0, others), text)
        found = classifier.predict(cases) == 1
        figures[f"among_{others}"] = {
            "found": int((found & truth).sum()),
            "false": int((found & ~truth).sum()),
        }
    return figures


def timings(classifier: Classifier, notes: pd.DataFrame) -> dict:
    """A number in each sentence keeps it from being a copy, which would be quicker."""
    generator, texts, figures = random.Random(0), list(notes.text), {}
    for count in TIMED_NOTES:
        case = [
            text.replace(".", f" {place}.") for place, text in enumerate(generator.choices(texts, k=count))
        ]
        seconds = []
        for _ in range(1 + REPEATS):  # The first warms up.
            started = time.perf_counter()
            classifier.explain([case])
            seconds.append(time.perf_counter() - started)
        figures[str(count)] = {
            "characters": sum(map(len, case)),
            "seconds": round(statistics.median(seconds[1:]), 3),
            "peak_megabytes": peak_memory_bytes() // 2**20,
        }
    return figures


def main() -> None:
    measures = {"accuracy": accuracy, "long": long, "time": timings}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--measure", default=",".join(measures))
    arguments = parser.parse_args()
    prepare_process()
    train, dev, test = (read(arguments.data, split)[0] for split in ("train", "dev", "test"))
    if not (arguments.run / "run.json").exists():
        classifier = Classifier(recipe="quick", frozen_reader=False)
        classifier.fit(*by_patient(train), dev=by_patient(dev), output_dir=arguments.run)
    classifier = Classifier.load(arguments.run)
    for name in arguments.measure.split(","):
        figures = measures[name](classifier, test)
        record(RESULTS, f"{arguments.data.name}/{name}", figures)
        print(name, figures)


if __name__ == "__main__":
    main()
