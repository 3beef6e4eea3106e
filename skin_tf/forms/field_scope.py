"""Which documents a field is for. Registrars leave a side blank for a colon, and no promise covers those."""

from typing import Any

import keras
import numpy as np
from keras import ops

from skin_tf.layers.masking import VERY_LOW, Tensor
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.lexical.svms import fit_dense
from skin_tf.lexical.tfidf import idf_of, sum_by_document, tfidf_matrix, tfidf_values
from skin_tf.parts.corpus import Corpus
from skin_tf.text.inputs import Features

_FLAGGED_SHARE = 0.02  # Of the held-out documents in which the field is filled.
_TELLING_SHARE = 0.2  # If it flags fewer of the blank ones, blanks fall by chance, and it flags none.
_FEWEST = 10  # Of each.


class FieldScope(keras.layers.Layer):
    """Booleans `[batch, fields]`: whether a document is like those in which the field was left blank."""

    kind = Familiarity.kind

    def __init__(self, stems: int, fields: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.idf, self.kernel, self.cuts = (
            self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in (("idf", (stems,)), ("kernel", (stems, fields)), ("cuts", (fields,)))
        )
        self.built = True

    def call(self, features: Features) -> Tensor:
        values, lengths = tfidf_values(features, self.kind, self.idf)
        terms = values[:, None] * ops.take(self.kernel, features[f"{self.kind}_ids"], axis=0)
        return sum_by_document(terms, features, self.kind) / ops.maximum(lengths, 1e-9)[:, None] < self.cuts

    def fit(self, corpus: Corpus, folds: np.ndarray, filled: np.ndarray, seed: int) -> np.ndarray:
        """`filled` is `[documents, fields]`. Returns what it says of each document out of fold."""
        cuts, scores = np.full(filled.shape[1], VERY_LOW), np.zeros(filled.shape)
        is_mixed = np.minimum(filled.sum(axis=0), (~filled).sum(axis=0)) >= _FEWEST
        if is_mixed.any() and folds.any():
            counts = corpus.counts(self.kind).documents
            self.idf.assign(idf := idf_of(counts.getnnz(axis=0), len(folds)))
            vectors, targets = tfidf_matrix(counts, idf)[0], np.where(is_mixed, filled, -1)
            for fold in [*np.unique(folds), -1]:  # No row is in fold -1, so the last fit has them all.
                kernel, bias = fit_dense(vectors, targets, (folds != fold).astype("float32"), seed)
                scores[folds == fold] = vectors[folds == fold] @ kernel + bias
            for field in np.flatnonzero(is_mixed):
                # Never a document that is more like the filled ones than the blank ones.
                cut = min(np.quantile(scores[filled[:, field], field], _FLAGGED_SHARE, method="lower"), 0)
                if np.mean(scores[~filled[:, field], field] < cut) >= _TELLING_SHARE:
                    cuts[field] = cut
            self.kernel.assign(kernel)
            scores, cuts = scores - bias, cuts - bias
        self.cuts.assign(cuts)
        return scores < cuts
