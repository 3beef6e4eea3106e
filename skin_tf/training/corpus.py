"""Labelled texts, with the n-gram counts that parts and folds share."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skin_tf.data import Examples
from skin_tf.lexical.ngrams import hashing
from skin_tf.text.batching import as_tensor, chunks

MAX_NGRAMS = 500_000
MAX_WEIGHTS = 20_000_000  # N-grams times classes.


class Corpus:
    def __init__(self, examples: Examples) -> None:
        self.examples, self.targets = examples, examples.targets
        self._counted: dict[str, tuple[np.ndarray, sparse.csr_matrix]] = {}

    def texts(self, rows: np.ndarray) -> Sequence[str]:
        return self.examples.subset(rows).texts

    def vocabulary(self, kind: str) -> np.ndarray:
        """The sorted hashes of the commonest n-grams among those in two documents or more. Uses no label."""
        return self._count(kind)[0]

    def counts(self, kind: str) -> sparse.csr_matrix:
        """`[documents, n-grams]`."""
        return self._count(kind)[1]

    def _count(self, kind: str) -> tuple[np.ndarray, sparse.csr_matrix]:
        if kind not in self._counted:
            found = []
            for chunk in chunks(self.examples.texts, str):
                rows, hashes, counts = (each.numpy() for each in hashing(kind)(as_tensor(chunk)))
                distinct, ids = np.unique(hashes, return_inverse=True)
                shape = (len(chunk), len(distinct))
                found.append((distinct, sparse.csr_matrix((counts, (rows, ids)), shape, "float32")))
            hashes, ids = np.unique(np.concatenate([each for each, _ in found]), return_inverse=True)
            documents = np.bincount(ids, np.concatenate([counts.getnnz(axis=0) for _, counts in found]))
            size = min(MAX_NGRAMS, MAX_WEIGHTS // self.targets.shape[1], int((documents >= 2).sum()))
            kept = np.sort(hashes[np.argsort(-documents, kind="stable")[:size]])
            kept = kept if size else np.array([-1], "int64")  # No text has hash -1.
            counts = [counts @ _matches(distinct, kept) for distinct, counts in found]
            self._counted[kind] = kept, sparse.vstack(counts, "csr")
        return self._counted[kind]


def _matches(hashes: np.ndarray, vocabulary: np.ndarray) -> sparse.csr_matrix:
    _, rows, columns = np.intersect1d(hashes, vocabulary, assume_unique=True, return_indices=True)
    return sparse.csr_matrix((np.ones(len(rows), "float32"), (rows, columns)), (len(hashes), len(vocabulary)))
