"""Copies and near-copies, such as a preliminary report and the final one. They are not independent."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skin_tf.data import sketches
from skin_tf.data.labels import identity
from skin_tf.data.repeats import BY_ID
from skin_tf.data.texts import encode

FEWEST_PATIENTS = 5  # What fewer patients' notes hold could name one of them, and stays out of a model.
_TELLING_WORDS = 40  # So many common words, in their order, tell a text from any other.


def copy_groups(texts: Sequence[str], groups: Sequence[Any] | None = None) -> np.ndarray:
    """A number for each text, the same for copies and near-copies, and within each of `groups`."""
    from scipy import sparse  # Slow to import, and checking a file does without.

    rows = np.arange(len(texts))
    sketched = np.array([sketches.sketch(sketches.word_hashes(text)) for text in texts], "uint32")
    links = [sketches.near_pairs(sketched.reshape(-1, sketches.SIZE))]
    links.append((rows, _first_alike([_whole(text) if text.strip() else None for text in texts])))
    links.append((rows, group_numbers(groups, len(texts))))
    first, second = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), (len(rows), len(rows)))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def group_numbers(groups: Sequence[Any] | None, count: int) -> np.ndarray:
    """A number for each of `count` rows, the same within a group."""
    return np.arange(count) if groups is None else _first_alike([identity(each) for each in groups])


def with_copies(texts: Sequence[str], groups: list[Any] | None) -> tuple[list[Any] | None, int]:
    """`groups`, joined where they hold copies, and by how many that lessens them."""
    numbers = copy_groups(texts, groups)
    names = [f"{BY_ID}copy {row}" for row in range(len(texts))] if groups is None else groups
    joined = len({identity(name) for name in names}) - len(np.unique(numbers))
    return [names[row] for row in _first_alike(numbers.tolist())] if joined else groups, joined


@dataclass(frozen=True)
class Fingerprints:
    """Knows a model's training texts again, and their near-copies, without holding them.

    Rare words, such as names and record numbers, are left out before anything is hashed. Only a text that
    could then be taken for another, being short or a filled-in form, is hashed whole.
    """

    common_words: np.ndarray
    wholes: np.ndarray
    sketches: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], groups: np.ndarray) -> Self:
        """`groups` numbers each text's patient."""
        words = [np.unique(sketches.word_hashes(text)) for text in texts]
        pairs = [
            each.astype("int64") << 31 | group for each, group in zip(words, groups.tolist(), strict=True)
        ]
        hashes, holders = np.unique(np.unique(np.concatenate(pairs)) >> 31, return_counts=True)
        common = hashes[holders >= FEWEST_PATIENTS].astype("uint32")
        return cls(common, np.zeros(0, "int64"), np.zeros((0, sketches.SIZE), "uint32")).including(texts)

    def including(self, texts: Sequence[str]) -> Self:
        exact, bare, sketched = _describe(texts, self.common_words)
        is_form = np.isin(bare, bare[exact != exact[_first_alike(bare.tolist())]])
        wholes = np.union1d(self.wholes, np.where(is_form, exact, bare))
        sketched = np.concatenate([self.sketches, sketched])
        order = np.lexsort(sketched.T)  # So that they cannot be matched to the stored labels.
        return type(self)(self.common_words, wholes, sketched[order])

    def knows(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each text is a training text, or a near-copy of one."""
        exact, bare, sketched = _describe(texts, self.common_words)
        known = np.isin(exact, self.wholes) | np.isin(bare, self.wholes)
        first, second = sketches.near_pairs(np.concatenate([self.sketches, sketched]))
        stored = len(self.sketches)
        known[second[(first < stored) & (second >= stored)] - stored] = True
        return known


def _describe(texts: Sequence[str], common: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each text's hash; that of its common words, if they are enough; and the sketch of those."""
    exact, bare = np.zeros((2, len(texts)), "int64")
    sketched = np.zeros((len(texts), sketches.SIZE), "uint32")
    for row, text in enumerate(texts):
        words = sketches.word_hashes(text)
        words = words[np.searchsorted(common, words, "right") > np.searchsorted(common, words)]
        exact[row], sketched[row] = _whole(text), sketches.sketch(words)
        bare[row] = _hash(words.astype("<u4").tobytes()) if len(words) >= _TELLING_WORDS else exact[row]
    return exact, bare, sketched


def _whole(text: str) -> int:
    return _hash(encode(" ".join(text.lower().split())))


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little", signed=True)


def _first_alike(keys: list[Any]) -> np.ndarray:
    """For each key, where it first occurs. `None` is like no other."""
    first: dict[Any, int] = {}
    return np.array([row if key is None else first.setdefault(key, row) for row, key in enumerate(keys)], int)
