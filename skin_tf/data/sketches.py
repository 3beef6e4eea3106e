"""Finding near-copies from small samples of texts, in about linear time.

A text's sketch is the lowest hashes of its runs of six words: a bottom-k MinHash (Broder, 1997). A run
counts for less the more texts hold it, so that a template, however long, does not make two reports copies.
"""

import re
import zlib

import numpy as np

SIZE = 64
_EMPTY = np.iinfo("uint32").max  # Pads the sketch of a text with fewer runs.
_RUN = 6
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese: each character is a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
# A run that an eighth of the texts hold is a template's, and counts for nothing. The upper limit on that
# number bounds the pairs to compare.
_MOST_HOLDERS = (5, 50)
_FEWEST_SAMPLES, _FEWEST_RUNS = 6, 20  # That two texts must share, in their sketches and in all.
# Two long texts are copies if they share half of the shorter one. Short ones must share nearly all of it.
_LEAST_SHARE, _RUNS_FOR_LEAST_SHARE = 0.5, 200


def word_hashes(text: str) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, map(str.encode, _WORD.findall(text.lower()))), "uint32")


def sketch(words: np.ndarray) -> np.ndarray:
    runs = np.zeros(max(len(words) - _RUN + 1, 0), "uint64")
    for offset in range(_RUN):
        runs = (runs ^ words[offset : offset + len(runs)]) * np.uint64(0x9E3779B97F4A7C15)
    lowest = np.unique((runs >> np.uint64(32)).astype("uint32"))[:SIZE]
    return np.pad(lowest, (0, SIZE - len(lowest)), constant_values=_EMPTY)


def near_pairs(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each pair of near-copies, the earlier first. One text may also be a part of the other."""
    from scipy import sparse  # Slow to import, and checking a file does without.

    hashes, ids, holders = np.unique(sketches, return_inverse=True, return_counts=True)
    counts = (holders <= np.clip(len(sketches) // 8, *_MOST_HOLDERS)) & (hashes != _EMPTY)
    worth = counts / np.sqrt(np.maximum(holders - 1, 1))
    ids = ids.reshape(sketches.shape)
    weights, rows = worth[ids], np.repeat(np.arange(len(sketches)), SIZE)
    held = sparse.csr_array((np.sqrt(weights).ravel(), (rows, ids.ravel())), (len(sketches), len(hashes)))
    held.eliminate_zeros()
    pairs = sparse.triu(held @ held.T, 1, "coo")
    first, second, shared = (
        each[pairs.data >= _FEWEST_SAMPLES] for each in (pairs.row, pairs.col, pairs.data)
    )

    # Both sketches are complete up to this hash, so they can be compared that far.
    limit = np.minimum(sketches[first, -1], sketches[second, -1])
    own = [(weights[each] * (sketches[each] <= limit[:, None])).sum(axis=1) for each in (first, second)]
    runs = shared * _EMPTY / limit
    needed = 1 - (1 - _LEAST_SHARE) * np.minimum(runs / _RUNS_FOR_LEAST_SHARE, 1)
    near = (runs >= _FEWEST_RUNS) & (shared >= needed * np.minimum(*own))
    return first[near], second[near]
