"""One kind of n-gram, counted once in every sentence of a corpus."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skin_tf.text.batching import as_tensor
from skin_tf.text.inputs import Features
from skin_tf.text.ngrams import LEARNED_KINDS, find_ngrams, source_of

_NO_NGRAM = -1  # No text has this hash, which stands in for an empty vocabulary.


class _Bags(NamedTuple):
    hashes: np.ndarray
    counts: sparse.csr_matrix  # `[texts, hashes]`.


class Counts:
    """The vocabulary has the commonest n-grams among those in two documents or more. It uses no label.

    Args:
        chunks: Runs of documents, each a list of its sentences.
        most: The largest size of the vocabulary.

    Attributes:
        hashes: The vocabulary, sorted.
        documents, sentences: Their counts of each n-gram of the vocabulary.
        unseen: Each document's number of other n-grams.
    """

    def __init__(self, kind: str, chunks: Iterable[list[list[str]]], most: int) -> None:
        self._kind = kind
        bags, holders, distinct = [], [], []
        sizes: list[int] = []
        for chunk in chunks:
            bags.append(self._bags([sentence for document in chunk for sentence in document]))
            sizes += map(len, chunk)
            in_documents = _sum_runs(bags[-1].counts, sizes[-len(chunk) :])
            holders.append((bags[-1].hashes, in_documents.getnnz(axis=0)))
            distinct += in_documents.getnnz(axis=1).tolist()
        self.hashes = _commonest(holders, most)
        self.sentences = self._within_vocabulary(bags)
        self.documents = _sum_runs(self.sentences, sizes).tocsc().tocsr()  # Sorts each row, in linear time.
        self.unseen = np.array(distinct) - self.documents.getnnz(axis=1)

    @property
    def splits_words(self) -> bool:
        return "characters" in self._kind

    @property
    def has_scopes(self) -> bool:
        return source_of(self._kind) == "marked"

    def keep(self, kept: np.ndarray) -> None:
        """Leaves the n-grams that `kept` does not mark out of the vocabulary."""
        self.unseen += self.documents[:, ~kept].getnnz(axis=1)
        self.hashes, self.documents, self.sentences = (
            self.hashes[kept],
            self.documents[:, kept],
            self.sentences[:, kept],
        )
        if not kept.any():
            self.hashes = np.array([_NO_NGRAM])
            self.documents.resize(self.documents.shape[0], 1)
            self.sentences.resize(self.sentences.shape[0], 1)

    def of_rows(self, rows: np.ndarray, sentences: np.ndarray) -> "Counts":
        """Those of some documents, and their sentences, with the same vocabulary."""
        part = copy.copy(self)
        part.documents, part.sentences, part.unseen = (
            self.documents[rows],
            self.sentences[sentences],
            self.unseen[rows],
        )
        return part

    def of(self, chunks: Iterable[list[str]]) -> sparse.csr_matrix:
        """The counts of other texts, such as highlights."""
        return self._within_vocabulary([self._bags(texts) for texts in chunks])

    def features(self, rows: np.ndarray, sentences: np.ndarray, slots: np.ndarray, width: int) -> Features:
        """What the featurizer would give for these documents, whose `sentences` lie in `slots`."""
        documents, held = self.documents[rows].tocoo(), self.sentences[sentences].tocoo()
        repeats = held.data.astype(int)
        slots, ids = np.repeat(slots[held.row], repeats), np.repeat(held.col, repeats)
        keys = documents.row.astype("int64") * len(self.hashes) + documents.col
        found = {
            "rows": documents.row,
            "ids": documents.col,
            "counts": documents.data,
            "entries": np.searchsorted(keys, slots.astype("int64") // width * len(self.hashes) + ids),
            "slots": slots,
        }
        return {f"{self._kind}_{name}": value for name, value in found.items()}

    def _bags(self, texts: list[str]) -> _Bags:
        rows, ids, hashes = (
            each.numpy() for each in find_ngrams(LEARNED_KINDS[self._kind])(as_tensor(texts))
        )
        # Repeats stay apart: the products that follow add them up, at far less cost than sorting them.
        starts = np.r_[0, np.bincount(rows, minlength=len(texts)).cumsum()]
        counts = np.ones(len(ids), "float32"), ids[np.argsort(rows, kind="stable")], starts
        return _Bags(hashes, sparse.csr_matrix(counts, (len(texts), len(hashes))))

    def _within_vocabulary(self, chunks: list[_Bags]) -> sparse.csr_matrix:
        """Empties `chunks` as it goes, to save memory."""
        vocabulary = self.hashes
        counts = [sparse.csr_matrix((0, len(vocabulary)), dtype="float32")]
        while chunks:
            hashes, found = chunks.pop(0)
            places = np.minimum(np.searchsorted(vocabulary, hashes), len(vocabulary) - 1)
            known = np.flatnonzero(vocabulary[places] == hashes)
            matches = (np.ones(len(known), "float32"), (known, places[known]))
            counts.append(found @ sparse.csr_matrix(matches, (len(hashes), len(vocabulary))))
        return sparse.vstack(counts, "csr")


def _sum_runs(counts: sparse.csr_matrix, sizes: list[int]) -> sparse.csr_matrix:
    """Adds up consecutive rows, `sizes` at a time."""
    total = counts.shape[0]
    runs = (np.ones(total, "float32"), np.arange(total), np.cumsum([0, *sizes]))
    return sparse.csr_matrix(runs, (len(sizes), total)) @ counts


def _commonest(holders: list[tuple[np.ndarray, np.ndarray]], most: int) -> np.ndarray:
    """`holders` has, for each chunk, its hashes and how many documents hold each."""
    hashes, ids = np.unique(
        np.concatenate([[_NO_NGRAM], *(each for each, _ in holders)]), return_inverse=True
    )
    documents = np.bincount(ids, np.concatenate([[1.5], *(each for _, each in holders)]))
    return np.sort(hashes[np.argsort(-documents, kind="stable")[: np.clip((documents >= 2).sum(), 1, most)]])
