"""Whether a document is like the training documents, told without storing any of them."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skin_tf.layers.masking import Tensor
from skin_tf.lexical import svms
from skin_tf.lexical.tfidf import idf_of, sum_by_document, tfidf_matrix, tfidf_values
from skin_tf.text.inputs import UNSEEN_KIND, Features

if TYPE_CHECKING:
    from skin_tf.parts.corpus import Corpus

_TOPICS = 32
_DOCUMENTS_PER_TOPIC = 10  # So that no topic is one document.
_FLAGGED_SHARE = 0.02  # Of held-out training documents.


class Familiarity(keras.layers.Layer):
    """Measures how much of a document's TF-IDF vector lies within training's main topics.

    The topics are the leading singular vectors of training's vectors. Stems that training never saw count
    towards a vector's length, and towards no topic. Returns booleans, `[batch]`: true for unfamiliar.
    """

    kind = UNSEEN_KIND

    def __init__(self, stems: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        shapes = {"topics": (stems, _TOPICS), "idf": (stems,), "unseen_idf": (), "cut": ()}
        self.topics, self.idf, self.unseen_idf, self.cut = (
            self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in shapes.items()
        )
        self.built = True

    def call(self, features: Features) -> Tensor:
        values, lengths = tfidf_values(features, self.kind, self.idf)
        terms = values[:, None] * ops.take(self.topics, features[f"{self.kind}_ids"], axis=0)
        inside = sum_by_document(terms, features, self.kind)
        whole = lengths**2 + features[f"{self.kind}_unseen"] * self.unseen_idf**2
        return ops.sum(inside**2, axis=1) / ops.maximum(whole, 1e-9) < self.cut

    def fit(self, corpus: "Corpus", folds: np.ndarray, seed: int) -> np.ndarray:
        """Sets the cut from documents that were held out, and returns which of those it flags."""
        counted = corpus.counts(self.kind)
        counts, unseen, shares = counted.documents, counted.unseen, np.zeros(len(folds))
        fewest = counts.getnnz(axis=0).min()
        for fold in range(folds.max() + 1) if folds.any() else ():
            held_out = folds == fold
            topics, idf, unseen_idf = _fit_topics(counts[~held_out], fewest, seed)
            vectors, lengths = tfidf_matrix(counts[held_out], idf)
            known = lengths**2 / np.maximum(lengths**2 + unseen[held_out] * unseen_idf**2, 1e-9)
            shares[held_out] = ((vectors @ topics) ** 2).sum(axis=1) * known
        # Just under the quantile: rounding must not flag documents that tie with it.
        cut = 0.999 * np.quantile(shares, _FLAGGED_SHARE, method="lower")
        self.set_weights([*_fit_topics(counts, fewest, seed), np.array(cut)])
        return shares < cut


def _fit_topics(
    counts: sparse.csr_matrix, fewest: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    documents, (total, stems) = counts.getnnz(axis=0), counts.shape
    documents[documents < fewest] = 0  # A vocabulary of these rows alone would not have it.
    idf, topics = idf_of(documents, total), np.zeros((stems, _TOPICS), "float32")
    vectors = svms.scale_columns(tfidf_matrix(counts, idf)[0], documents > 0)
    count = max(1, min(_TOPICS, total // _DOCUMENTS_PER_TOPIC, stems))
    topics[:, :count] = (
        randomized_svd(vectors, count, n_iter=3, random_state=seed)[2].T * (documents > 0)[:, None]
    )
    return topics, idf, idf_of(np.array(0), total)
