"""Sublinear TF-IDF, `(1 + log(count)) · idf`: for a solver, and as Keras ops."""

import numpy as np
from keras import ops
from scipy import sparse
from scipy.sparse import linalg
from sklearn.preprocessing import normalize

from skin_tf.layers.masking import Tensor
from skin_tf.text.inputs import Features


def idf_of(documents: np.ndarray, total: int) -> np.ndarray:
    return (np.log((1 + total) / (1 + documents)) + 1).astype("float32")


def tfidf_matrix(counts: sparse.csr_matrix, idf: np.ndarray) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Rows of length 1, and their lengths before that."""
    values = counts.copy()
    values.data = (1 + np.log(values.data)) * idf[values.indices]
    values.eliminate_zeros()
    lengths = linalg.norm(values, axis=1)
    return normalize(values, copy=False), lengths


def tfidf_values(features: Features, kind: str, idf: Tensor) -> tuple[Tensor, Tensor]:
    """A value for each n-gram of each document, and the length of each document's vector."""
    values = (1 + ops.log(features[f"{kind}_counts"])) * ops.take(idf, features[f"{kind}_ids"])
    return values, ops.sqrt(sum_by_document(values**2, features, kind))


def sum_by_document(values: Tensor, features: Features, kind: str) -> Tensor:
    return ops.segment_sum(values, features[f"{kind}_rows"], num_segments=ops.shape(features["size"])[0])
