"""The confidence above which answers can stand unchecked, with a promised accuracy.

This is Learn then Test (Angelopoulos et al., 2021). Each candidate cut is a hypothesis, "accuracy above this
cut is under the target", which an exact binomial test may reject. The cuts are tested in an order that
depends on the confidences alone, never on which answers were right, so trying many of them costs nothing.
"""

import itertools
import math

import numpy as np

from skin_tf.ensemble.binomial import RISK, chance_of_so_few, fewest_documents, independent_counts

_CANDIDATES = 50  # A cut for every 2% of the documents.
# The shares of the documents at which runs of tests begin, and their parts of the risk. A run needs a few
# hundred documents to survive its mistakes, and one that passes goes on through the later starts anyway.
_STARTS = {1 / 16: 1, 1 / 8: 1, 1 / 4: 4, 1 / 2: 3, 1: 1}


class RankedAnswers:
    """Answers for documents that the model did not train on, ranked once so that any target is quick."""

    def __init__(self, confidence: np.ndarray, right: np.ndarray, groups: np.ndarray) -> None:
        order = np.argsort(-confidence)
        self._ranked, self._mistakes = confidence[order], np.cumsum(~right[order])
        self._independent = independent_counts(groups[order])

    def cut(self, target: float) -> float | None:
        """`None` if the documents cannot show the target."""
        coded = self._coded(target)
        return self._shortest_cut(coded) if coded else None

    def _coded(self, target: float) -> int:
        """The most documents, surest first, whose accuracy is shown to reach the target."""
        total, fewest = len(self._ranked), fewest_documents(target)
        if not total or self._independent[-1] < fewest:
            return 0
        stakes = _stakes(total, min(total, math.ceil(fewest * total / self._independent[-1])))
        sizes = np.union1d(np.ceil(np.linspace(0, total, _CANDIDATES + 1)[1:]).astype(int), list(stakes))
        # No cut can part documents that tie.
        whole = np.searchsorted(-self._ranked, -self._ranked[sizes - 1], "right")
        p_values = chance_of_so_few(self._mistakes[whole - 1], whole, self._independent[whole - 1], target)
        # Wiens's fallback procedure: each start has its part of the risk. A test that passes hands what it
        # holds to the next, and one that fails loses it.
        risk, coded = 0.0, 0
        for candidate, size, p_value in zip(sizes, whole, p_values, strict=True):
            risk += stakes.get(candidate, 0.0)
            if risk and p_value <= risk:
                coded = int(size)
            else:
                risk = 0.0
        return coded

    def _shortest_cut(self, coded: int) -> float:
        """The shortest decimal that keeps just these documents, so that the printed cut is the real one."""
        if coded == len(self._ranked):
            return 0.0
        lowest_kept, highest_left = self._ranked[coded - 1 : coded + 1].tolist()
        rounded = (math.floor(lowest_kept * 10**places) / 10**places for places in range(2, 16))
        return next(
            each for each in itertools.chain(rounded, [lowest_kept]) if highest_left < each <= lowest_kept
        )


def _stakes(total: int, fewest: int) -> dict[int, float]:
    """The numbers of documents at which a run of tests begins, and the risk that each is given.

    One run from the very surest documents would end at its first unlucky mistake, so several begin, each
    large enough to survive one. Few documents cannot afford to divide the risk, and get a single run.
    """
    parts = {math.ceil(total * share): part for share, part in _STARTS.items() if total * share >= 2 * fewest}
    if len(parts) < 3:
        return {max(fewest, total // 3): RISK}
    return {size: RISK * part / sum(parts.values()) for size, part in parts.items()}
