"""Which unread case is likeliest, by continuous active learning."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.terms import asserted, count_terms

PRESUMED = 100  # Unread cases that each fit takes for negatives, since most are.
TOPICS, TOPICS_LENGTH = 100, 0.5  # Beside the terms, whose vector has length 1.
_TOPIC_CASES, _TOPIC_TERMS = 10_000, 100_000  # At most, to bound the time and the memory.
PASSAGES = 3


class Ranker:
    """A logistic regression, fitted afresh for each case. A case is its row in `index`.

    Its features are the terms' TF-IDF, and their latent topics, which link cases that share few words.
    """

    def __init__(self, index: Index) -> None:
        counts, self._spans, self._bounds = index
        self._buckets = np.flatnonzero(np.bincount(counts.indices)) if counts.nnz else np.arange(1)
        self._sentences = counts[:, self._buckets]
        self.size, sentences = len(self._bounds) - 1, counts.shape[0]
        owners = np.ones(sentences, counts.dtype), np.arange(sentences), self._bounds
        cases = sparse.csr_matrix(owners, (self.size, sentences)) @ self._sentences
        holders = np.bincount(cases.indices, minlength=len(self._buckets))
        self._rarity = np.log((1 + self.size) / np.maximum(holders, 1))
        terms = self._weighted(cases)
        self._shared = np.argsort(-holders, kind="stable")[: np.clip((holders > 1).sum(), 1, _TOPIC_TERMS)]
        sample = terms[:: 1 + self.size // _TOPIC_CASES][:, self._shared].astype("float32")
        self._topics = randomized_svd(sample, TOPICS, n_iter=3, random_state=0)[2].T.copy()
        self._cases, self._is_empty = self._with_topics(terms), np.diff(cases.indptr) == 0

    def weights(self, description: str, answers: Mapping[int, bool]) -> np.ndarray:
        """The features' weights, from the cases that were read and a description, which counts as a true one.

        All are 0 if there is no true case, and no case has a word of the description.
        """
        described = self._weighted(count_terms([asserted(description)])[:, self._buckets])
        rows = [self._with_topics(described)] if described.nnz else []
        unread = np.setdiff1d(np.arange(self.size), list(answers))
        presumed = np.random.default_rng(len(answers)).permutation(unread)[:PRESUMED]
        targets = [*[True] * len(rows), *answers.values(), *[False] * len(presumed)]
        if len(set(targets)) < 2:
            return np.zeros(self._cases.shape[1])
        model = LogisticRegression(
            solver="liblinear", dual=True, class_weight="balanced", tol=0.01, random_state=0
        )
        return model.fit(sparse.vstack([*rows, self._cases[[*answers, *presumed]]]), targets).coef_[0]

    def likeliest(self, weights: np.ndarray, taken: Collection[int]) -> int:
        scores = self._cases @ weights
        scores[self._is_empty] = scores.min() - 1  # Their 0 would beat most others.
        scores[list(taken)] = -np.inf
        return int(scores.argmax())

    def passages(self, weights: np.ndarray, row: int) -> list[list[int]]:
        """The spans of the sentences whose terms speak most for a case, best first."""
        rows = slice(*self._bounds[row : row + 2])
        scores = self._weighted(self._sentences[rows]) @ weights[: len(self._buckets)]
        best = np.argsort(-scores)[:PASSAGES]
        return self._spans[rows][best[scores[best] > scores.max(initial=0) / 2]].tolist()

    def _weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        values = (1 + np.log(counts.data)) * self._rarity[counts.indices]
        weighted = sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
        return normalize(weighted, copy=False) if weighted.nnz else weighted

    def _with_topics(self, terms: sparse.csr_matrix) -> sparse.csr_matrix:
        topics = TOPICS_LENGTH * normalize(terms[:, self._shared].astype("float32") @ self._topics)
        return sparse.hstack([terms, sparse.csr_matrix(topics)], "csr")
