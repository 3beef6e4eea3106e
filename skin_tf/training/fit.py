"""Fitting parts on given rows, with no job, folder or history attached."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from skin_tf.ensemble.part import Features, GradientPart, Part
from skin_tf.progress import progress_bar
from skin_tf.text.batching import Batcher
from skin_tf.training.corpus import Corpus
from skin_tf.training.trainer import Trainer


def fit_part(part: Part, corpus: Corpus, rows: np.ndarray, **descent: Any) -> Any:
    """Fits `part` on `rows`. A gradient part takes `Trainer`'s other arguments, and returns its position."""
    if isinstance(part, GradientPart):
        return Trainer(part, corpus.examples.subset(rows), **descent).run()
    return part.fit(corpus, rows)


def cross_validate(
    parts: Mapping[str, Part],
    corpus: Corpus,
    rows: np.ndarray,
    folds: np.ndarray,
    featurize: Callable[[Any], Features],
    with_contributions: bool = False,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Answers each of `rows` from the fit that left out its fold, and then fits on all of them.

    Returns:
        By part, logits `[documents, classes]` with NaN outside `rows`; and, if asked for, the
        contributions `[sentences, classes]` of those that give any.
    """
    for part in parts.values():
        part.study(corpus, rows)
    studied = {name: part for name, part in parts.items() if name in corpus.studied}
    wanted = ("logits", "contributions") if with_contributions else ("logits",)

    def run(features: Features) -> Features:
        outputs = {name: part(features, {}) for name, part in parts.items() if name not in studied}
        return {f"{name}/{key}": each[key] for name, each in outputs.items() for key in wanted if key in each}

    answer = Batcher(featurize, run) if len(studied) < len(parts) else lambda texts: ()
    logits = {name: np.full(corpus.targets.shape, np.nan, "float32") for name in parts}
    contributions: dict[str, np.ndarray] = {}

    def keep(name: str, row: int, values: np.ndarray) -> None:
        if name not in contributions:
            contributions[name] = np.zeros((len(corpus.sentence_spans), values.shape[1]), "float16")
        sentences = corpus.sentences_of(row)
        contributions[name][sentences] = values[: len(sentences)]

    present = np.unique(folds[rows])
    with progress_bar("cross-validating", (len(present) + 1) * len(parts), "fit") as bar:
        for fold in [*present, -1]:
            held_out = rows[folds[rows] == fold]
            for part in parts.values():  # With one group alone, nothing can be left out.
                fit_part(part, corpus, np.setdiff1d(rows, held_out) if len(present) > 1 else rows)
                bar.update()
            for name, part in studied.items():
                logits[name][held_out] = part.studied_logits(corpus, held_out)
                for row in held_out if with_contributions else ():
                    keep(name, row, part.studied_contributions(corpus, row))
            for row, outputs in zip(held_out, answer(corpus.texts(held_out)), strict=False):
                for key, value in outputs.items():
                    name = key.split("/")[0]
                    if key.endswith("logits"):
                        logits[name][row] = value
                    else:
                        keep(name, row, value)
    return logits, contributions
