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
    parts: Mapping[str, Part], corpus: Corpus, folds: np.ndarray, featurize: Callable[[Any], Features]
) -> dict[str, np.ndarray]:
    """Returns each part's logits for each row from the fit that left out its fold, and then fits on all."""
    answer = Batcher(
        featurize, lambda features: {name: part(features, {})["logits"] for name, part in parts.items()}
    )
    logits = {name: np.zeros(corpus.targets.shape, "float32") for name in parts}
    with progress_bar("cross-validating", (folds.max() + 2) * len(parts), "fit") as bar:
        for fold in [*range(folds.max() + 1), None]:
            held_out = np.flatnonzero(folds == fold)
            for part in parts.values():
                fit_part(part, corpus, np.flatnonzero((folds != fold) | (folds.max() == 0)))
                bar.update()
            for row, each in zip(held_out, answer(corpus.texts(held_out)), strict=True):
                for name in parts:
                    logits[name][row] = each[name]
    return logits
