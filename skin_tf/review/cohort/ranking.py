"""Which unread case is likeliest: continuous active learning (Cormack and Grossman, 2015)."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.terms import asserted, count_terms

PRESUMED = 100  # Unread cases that each fit takes for negatives, since most are.
PASSAGES = 3


class Ranker:
    """A logistic regression on TF-IDF, which is fitted afresh for each case. A case is its row in `index`."""

    def __init__(self, index: Index) -> None:
        counts, self._spans, self._bounds = index
        self._buckets = np.flatnonzero(np.bincount(counts.indices, minlength=1))
        self._sentences = counts[:, self._buckets]
        self.size, sentences = len(self._bounds) - 1, counts.shape[0]
        owners = np.ones(sentences, counts.dtype), np.arange(sentences), self._bounds
        cases = sparse.csr_matrix(owners, (self.size, sentences)) @ self._sentences
        self._rarity = np.log((1 + self.size) / np.bincount(cases.indices, minlength=len(self._buckets)))
        self._cases = self._weighted(cases)

    def weights(self, description: str, answers: Mapping[int, bool]) -> np.ndarray:
        """Each term's weight, from the cases that were read and a description, which counts as a true case.

        All are 0 if there is no true case, and no case has a word of the description.
        """
        described = self._weighted(count_terms([asserted(description)])[:, self._buckets])
        described = described[: int(described.nnz > 0)]
        unread = np.setdiff1d(np.arange(self.size), list(answers))
        presumed = np.random.default_rng(len(answers)).permutation(unread)[:PRESUMED]
        targets = [*[True] * described.shape[0], *answers.values(), *[False] * len(presumed)]
        if len(set(targets)) < 2 or not len(self._buckets):
            return np.zeros(len(self._buckets))
        model = LogisticRegression(
            solver="liblinear", dual=True, class_weight="balanced", tol=0.01, random_state=0
        )
        return model.fit(sparse.vstack([described, self._cases[[*answers, *presumed]]]), targets).coef_[0]

    def likeliest(self, weights: np.ndarray, taken: Collection[int]) -> int:
        scores = self._cases @ weights
        scores[list(taken)] = -np.inf
        return int(scores.argmax())

    def passages(self, weights: np.ndarray, row: int) -> list[list[int]]:
        """The spans of the sentences that speak most for a case, best first."""
        rows = slice(*self._bounds[row : row + 2])
        scores = self._weighted(self._sentences[rows]) @ weights
        best = np.argsort(-scores)[:PASSAGES]
        return self._spans[rows][best[scores[best] > scores.max(initial=0) / 2]].tolist()

    def _weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        values = (1 + np.log(counts.data)) * self._rarity[counts.indices]
        weighted = sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
        return normalize(weighted, copy=False) if weighted.nnz else weighted
