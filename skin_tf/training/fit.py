"""Cross-validating the parts that are quick to fit."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from keras import ops

from skin_tf.parts.base import Part
from skin_tf.parts.corpus import Corpus
from skin_tf.progress import progress_bar
from skin_tf.text.batching import of_like_length
from skin_tf.text.inputs import Features


def cross_validate(
    parts: Mapping[str, Part],
    corpus: Corpus,
    rows: np.ndarray,
    folds: np.ndarray,
    with_contributions: bool = False,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Answers each of `rows` from the fit that left out its fold, and then fits on all of them.

    Returns:
        By part, logits `[documents, classes]` with NaN outside `rows`; and, if asked for, the
        contributions `[sentences, classes]` of those that give any.
    """
    for name, part in parts.items():
        corpus.precomputed[name] = part.precompute(corpus, rows)
    logits = {name: np.full(corpus.targets.shape, np.nan, "float32") for name in parts}
    shape = (len(corpus.sentence_spans), corpus.targets.shape[1])
    contributions: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape, "float16"))

    present = np.unique(folds[rows])
    with progress_bar("cross-validating", (len(present) + 1) * len(parts), "fit") as bar:
        for fold in [*present, -1]:  # No row is in fold -1, so the last fit has them all.
            left_out = rows[folds[rows] == fold]
            for part in parts.values():  # With one document alone, nothing can be left out.
                part.fit(corpus, np.setdiff1d(rows, left_out) if len(present) > 1 else rows)
                bar.update()
            for batch in of_like_length(corpus.sizes[left_out].tolist()):
                for name, said in ask(parts, corpus, left_out[batch]).items():
                    logits[name][left_out[batch]] = said["logits"]
                    if with_contributions and "contributions" in said:
                        for row, values in zip(
                            left_out[batch], np.asarray(said["contributions"]), strict=True
                        ):
                            sentences = corpus.sentences_of(row)
                            contributions[name][sentences] = values[: len(sentences)]
    return logits, dict(contributions)


def ask(parts: Mapping[str, Part], corpus: Corpus, rows: np.ndarray) -> dict[str, Features]:
    kinds = {kind for part in parts.values() for kind in part.inputs(part.config).ngrams}
    shared = _as_tensors(corpus.features(rows, kinds))
    return {
        name: part(shared | _as_tensors(part.stand_ins(corpus, rows)), {}) for name, part in parts.items()
    }


def _as_tensors(arrays: Features) -> Features:
    """In the featurizer's types."""
    types = {"i": "int32", "f": "float32", "b": "bool"}
    return {name: ops.convert_to_tensor(each.astype(types[each.dtype.kind])) for name, each in arrays.items()}
