"""Trains both papers' models at their real size, and scores and times them on test.

    python benchmarks/papers.py data/tcga_t_stage runs/papers --rows=skin_paper,bert
    python benchmarks/papers.py data/tcga_t_stage runs/papers --rows=skin_paper,bert --speed

The first trains and scores. It takes hours, resumes when stopped, and can run beside a copy with other rows.
The second times the models, and wants an idle machine. Where weights do not change the work, it needs no
finished run, so rows trained on several machines can be timed on one. Each figure joins
`docs/images/papers.json` as soon as it exists. `papers_tables.py` makes the tables and the plot from it.
"""

import argparse
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from accuracy import read, record

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process
from skin_tf.config import StageConfig, checked
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.parts.cache import FeatureCache
from skin_tf.registry import MODELS, resolve
from skin_tf.startup import import_tensorflow

FIGURES = Path(__file__).parents[1] / "docs" / "images" / "papers.json"
FEW_TIMED, SECONDS_FOR_ALL, TIMED_PASSES = 24, 45, 2
STAGE_EPOCHS = ["skim_num_train_epochs", "joint_num_train_epochs"]


class Row(NamedTuple):
    settings: dict[str, Any]
    skimmer_of: str | None = None  # The row whose first stage this is.


# The top four layers train, until an epoch does not lower the loss on dev, even averaged with the best.
CONVERGED = {"learning_rate": 1e-4, "num_train_epochs": 8, "patience": 1}
# The paper's model, trained as the baselines are: with the usual settings in place of its Table 4's.
SKIN_CONVERGED = {
    **{"recipe": "paper", "trainable_layers": 4, "smoothing_form": "keras"},
    **{f"joint_{name}": value for name, value in (vars(StageConfig()) | CONVERGED).items()},
    **{f"skim_{name}": value for name, value in vars(StageConfig()).items()},
    **{"skim_learning_rate": 5e-4, "skim_num_train_epochs": 12, "skim_patience": 3},
}
UNROLLED = [name for name in MODELS if name.startswith("unrolled")]
ROWS = {
    "skin_paper": Row({"recipe": "paper"}),
    "skimmer_paper": Row({"recipe": "paper"}, "skin_paper"),
    "skin_converged": Row(SKIN_CONVERGED),
    "skimmer_converged": Row(SKIN_CONVERGED, "skin_converged"),
    **{name: Row({"model": name, **CONVERGED}) for name in ("bert", "head_tail", "slide_window")},
    **{name: Row({"model": name, "max_segments": 8}) for name in ("cnn", "cnn_bert_emb")},
    **{name: Row({"model": name}) for name in UNROLLED},
    **{f"{name}_paper": Row({"model": name, "recipe": "paper"}) for name in UNROLLED},
    "linear": Row({"model": "linear"}),
    "tuned": Row({}),
    "tuned_base": Row({"read_encoder": "base"}),
    "tuned_modernbert": Row({"read_encoder": "answerdotai/ModernBERT-base"}),
}


def fitted(name: str, data: Path, runs: Path) -> Classifier:
    """Trains the row, goes on with it, or opens it if it is finished."""
    (train, labels), (dev, dev_labels), row = read(data, "train"), read(data, "dev"), ROWS[name]
    return Classifier(**row.settings).fit(
        train.text,
        labels,
        dev=(dev.text, dev_labels),
        output_dir=runs / (row.skimmer_of or name),
        stage="skim" if row.skimmer_of else None,
    )


def answers(classifier: Classifier, texts: list[str], path: Path) -> dict[str, np.ndarray]:
    """The probabilities, and whether each text was read. A file keeps them, as they can take half an hour."""

    def compute(some: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
        for each in classifier.explain_lazily(some):
            yield {"probabilities": np.array([*each.probabilities.values()]), "read": np.array(each.read)}

    trained = json.dumps(classifier.pipeline_.training, sort_keys=True)
    with closing(FeatureCache(compute, trained, path)) as cache:
        cache.fill(texts, "answering test")
        return cache.batch(texts)


def measure(name: str, data: Path, runs: Path) -> dict:
    (test, labels), shared_seconds = read(data, "test"), 0.0
    with ExitStack() as stack:
        if name.startswith("unrolled"):
            from shared_chunks import SharedChunks

            chunks = SharedChunks(resolve(checked(ROWS[name].settings)), runs / "chunks.sqlite")
            shared_seconds = sum(chunks.add(read(data, split)[0].text) for split in ("train", "dev"))
            chunks.add(test.text)
            stack.enter_context(chunks.in_place_of_bert())
        classifier = fitted(name, data, runs)
        found = answers(classifier, [*test.text], runs / f"{name}.sqlite")
    classes, probabilities = [*classifier.classes_], found["probabilities"]
    targets, predicted = labels.to_numpy()[:, None] == classes, probabilities.argmax(axis=1)
    outcomes = Outcomes(targets, probabilities, np.eye(len(classes))[predicted], classes, multi_label=False)
    scores = score(outcomes, intervals=True)
    return {
        **{key: scores[key] for key in ("documents", "accuracy", "macro_f1", "auroc", "ece")},
        "interval": scores["intervals"]["accuracy"],
        "share_read": found["read"].mean(),
        "parts": classifier.model.part_weights,
        "training_seconds": classifier.pipeline_.training["seconds"] + shared_seconds,
        "shared_seconds": shared_seconds,
        "cores": len(os.sched_getaffinity(0)),
        "dev": [[each["stage"], each["dev_loss"], each["dev_accuracy"]] for each in classifier.history_],
        "right": np.packbits(predicted == targets.argmax(axis=1)).tobytes().hex(),  # A bit a document.
    }


def stand_in(name: str, data: Path) -> Classifier:
    """The row's model after one epoch on a few texts. It does the same arithmetic as the trained one."""
    (train, labels), row = read(data, "train"), ROWS[name]
    few = labels.groupby(labels).head(2).index
    texts = train.text[few].str[:200]
    epochs = ["num_train_epochs"] if "model" in row.settings else STAGE_EPOCHS
    return Classifier(**row.settings | dict.fromkeys(epochs, 1)).fit(
        texts, labels[few], dev=(texts, labels[few]), stage="skim" if row.skimmer_of else None
    )


def speed(name: str, data: Path, runs: Path) -> dict:
    """Text to label, with no cache. A slow model gets a few texts, spread evenly by length."""
    # What the other rows learn decides how much they compute.
    trained = (runs / f"{name}.sqlite").exists() or name.startswith(("tuned", "linear"))
    classifier = fitted(name, data, runs) if trained else stand_in(name, data)
    texts = sorted(read(data, "test")[0].text, key=len)

    def timed(some: list[str]) -> float:
        started = time.perf_counter()
        predictions = list(classifier.explain_lazily(some))
        seconds = time.perf_counter() - started
        if trained:  # For the unrolled models, this shows that the shared cache stood for BERT faithfully.
            scored = answers(classifier, some, runs / f"{name}.sqlite")["probabilities"]
            np.testing.assert_allclose(
                [[*each.probabilities.values()] for each in predictions], scored, atol=1e-3
            )
        return seconds

    list(classifier.explain_lazily([texts[0][:200]] * 9, read_threshold=1))  # Traces the graph.
    few = [texts[int((rank + 0.5) * len(texts) / FEW_TIMED)] for rank in range(FEW_TIMED)]
    seconds = [timed(few)]
    if seconds[0] * len(texts) / len(few) < SECONDS_FOR_ALL or name.startswith(
        "tuned"
    ):  # Those read only some.
        few, seconds = texts, []
    seconds += [timed(few) for _ in range(TIMED_PASSES - len(seconds))]
    return {"timed_documents": len(few), "timed_seconds": seconds, "stand_in": not trained}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--rows", default=",".join(ROWS), help=", ".join(ROWS))
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    names = arguments.rows.split(",")
    if unknown := set(names) - ROWS.keys():
        parser.error(f"There is no row {unknown.pop()}.")
    prepare_process()
    import_tensorflow()
    for name in names:
        key, work = (f"{name}/speed", speed) if arguments.speed else (name, measure)
        record(FIGURES, key, work(name, arguments.data, arguments.runs))


if __name__ == "__main__":
    main()
