"""Which documents to label next."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from skin_tf.data import Examples
from skin_tf.data.texts import TextSelection, encode

ENOUGH_POSITIVES = 5  # A label with fewer is rare.
ENOUGH_LABELS = 50  # With fewer, the model's doubts are a poor guide, and variety is a better one.
_CHARACTERS = 20_000  # Of each text, to judge variety by. The last, which are a patient's latest notes.


# What this process has suggested, so that a later fit knows those texts for no random sample.
_suggested: set[bytes] = set()


def remember(texts: Sequence[str], positions: list[int]) -> list[int]:
    _suggested.update(_digest(texts[position]) for position in positions)
    return positions


def marked_as_suggested(examples: Examples) -> Examples:
    chosen = [_digest(text) in _suggested for text in examples.texts] if _suggested else []
    return dataclasses.replace(examples, chosen=chosen) if any(chosen) else examples


def _digest(text: str) -> bytes:
    return hashlib.sha256(encode(" ".join(text.lower().split()))).digest()


def varied(texts: Sequence[str], count: int, seed: int) -> list[int]:
    """The most typical text of each of `count` clusters, the largest first. Copies and blanks come last."""
    useful = _worth_labelling(texts)
    chosen = [useful[each] for each in _typical(TextSelection(texts, np.array(useful, int)), count, seed)]
    return list(dict.fromkeys([*chosen, *range(min(count, len(texts)))]))[:count]


def _worth_labelling(texts: Sequence[str]) -> list[int]:
    """A copy, or a blank, would teach nothing."""
    distinct: dict[bytes, int] = {}
    for position, text in enumerate(texts):
        if text.strip():
            distinct.setdefault(_digest(text), position)
    return list(distinct.values())


def _typical(texts: Sequence[str], count: int, seed: int) -> list[int]:
    count = min(count, len(texts))
    if not count:
        return []
    words = HashingVectorizer(n_features=2**15, alternate_sign=False, norm=None)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(
        words.transform(text[-_CHARACTERS:] for text in texts)
    )
    left, strengths, _ = randomized_svd(vectors, min(50, len(texts)), n_iter=2, random_state=seed)
    vectors = normalize(left * strengths).round(6)
    clusters = KMeans(
        min(count, len(np.unique(vectors, axis=0))), n_init=3, max_iter=20, random_state=seed
    ).fit(vectors)
    distances = np.linalg.norm(vectors - clusters.cluster_centers_[clusters.labels_], axis=1)
    sizes, order = np.bincount(clusters.labels_), np.argsort(distances, kind="stable")
    typical = order[np.unique(clusters.labels_[order], return_index=True)[1]]
    typical = typical[np.argsort(-sizes[clusters.labels_[typical]], kind="stable")]
    return list(dict.fromkeys([*typical.tolist(), *order.tolist()]))[:count]


def suggest(
    texts: Sequence[str],
    probabilities: np.ndarray,
    confidence: np.ndarray,
    targets: np.ndarray,
    count: int,
    seed: int,
) -> list[int]:
    """Likely positives of rare labels, then varied texts while labels are few, then the least sure.

    Args:
        probabilities, confidence: The model's, for `texts`.
        targets: Those of the documents that it was fitted on.
    """
    useful = np.array(_worth_labelling(texts), int)
    positives = (targets == 1).sum(axis=0)
    rare = [column for column in np.argsort(positives, kind="stable") if positives[column] < ENOUGH_POSITIVES]
    # Each rare label's likeliest text comes before any label's second.
    likely = np.argsort(-probabilities[useful][:, rare], axis=0, kind="stable")[:ENOUGH_POSITIVES].ravel()
    chosen = list(dict.fromkeys(likely.tolist()))[: -(-count // 2)]
    wanted = min(count, ENOUGH_LABELS - len(targets)) - len(chosen)
    chosen += _typical(TextSelection(texts, useful), max(0, wanted), seed)
    chosen += np.argsort(confidence[useful], kind="stable").tolist()
    return list(dict.fromkeys([*useful[chosen].tolist(), *range(len(texts))]))[:count]
