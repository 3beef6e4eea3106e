"""The confidence above which answers can stand unchecked, with a promised accuracy.

This is Learn then Test (Angelopoulos et al., 2021). Each candidate cut is a hypothesis, "accuracy above this
cut is under the target", which an exact binomial test may reject. The cuts are tested in an order that
depends on the confidences alone, never on which answers were right, so trying many of them costs nothing.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from skin_tf.errors import UserError

RISK = 0.1  # The chance that a promise is made and is false.
_CANDIDATES = 50  # A cut for every 2% of the documents.
# The shares of the documents at which runs of tests begin, and their parts of the risk. A run needs a few
# hundred documents to survive its mistakes, and one that passes goes on through the later starts anyway.
_STARTS = {1 / 16: 1, 1 / 8: 1, 1 / 4: 4, 1 / 2: 3, 1: 1}


@dataclass(frozen=True)
class Promise:
    """With 90% certainty, at least `target` of the answers whose confidence reaches `cut` are right."""

    target: float
    cut: float | None  # None if the documents cannot show the target: then everything goes to review.
    documents: int  # The held-out documents behind the promise,
    coded: int  # how many of them the cut keeps,
    share: float  # as a share,
    accuracy: float | None  # and how many of those were right.
    best_target: float | None = None  # When refused: the highest whole percent that can be shown,
    best_share: float | None = None  # and the share that it would code.

    def automatic(self, confidence: ArrayLike, unfamiliar: ArrayLike = False) -> np.ndarray:
        """Whether each answer can stand unchecked. An unfamiliar document never can."""
        cut = math.inf if self.cut is None else self.cut
        return (np.asarray(confidence, np.float64) >= cut) & ~np.asarray(unfamiliar, bool)

    def describe(self) -> str:
        target = _percent(self.target)
        if self.cut is not None:
            kept = f"with a confidence of {_percent(self.cut)} or more" if self.cut else "of any confidence"
            return (
                f"Answers {kept} can stand unchecked: with {1 - RISK:.0%} confidence, at least {target} of "
                f"them are right. Of {self.documents:,} held-out documents, that codes {self.coded:,} "
                f"({self.share:.1%}), and {self.accuracy:.1%} of those were right. "
                "This holds only for documents like those, from the same sources."
            )
        words = (
            f"An accuracy of {target} cannot be shown from {self.documents:,} held-out "
            f"document{'' if self.documents == 1 else 's'}, so every document goes to review."
        )
        if self.documents < (fewest := fewest_documents(self.target)):
            words += f" It takes at least {fewest:,}, even with no mistake."
        if self.best_target is None:
            return f"{words} No target of 50% or more can be shown either."
        return (
            f"{words} The best target that can be shown is {_percent(self.best_target)}, "
            f"which would code {self.best_share:.1%} of them."
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)


class HeldOutAnswers:
    """Answers for documents that the model did not train on, ranked once so that any target is quick."""

    def __init__(self, confidence: ArrayLike, right: ArrayLike, unfamiliar: ArrayLike = False) -> None:
        confidence, right = np.asarray(confidence, np.float64), np.asarray(right, bool)
        if confidence.ndim != 1 or confidence.shape != right.shape or not np.isfinite(confidence).all():
            raise ValueError(
                f"Expected one finite confidence for each flag. Received: {confidence.shape}, {right.shape}"
            )
        self._documents = len(right)
        familiar = ~np.broadcast_to(np.asarray(unfamiliar, bool), right.shape)
        order = np.argsort(-confidence[familiar])
        self._ranked = confidence[familiar][order]
        self._mistakes = np.cumsum(~right[familiar][order])
        self.coded = functools.cache(self._coded)  # Every refusal asks for the same lower targets.

    def promise(self, target: float) -> Promise:
        if not 0 < target < 1:
            raise UserError(f"--target_accuracy must lie between 0 and 1, such as 0.95. Received: {target}")
        target = float(target)
        if coded := self.coded(target):
            accuracy = 1 - int(self._mistakes[coded - 1]) / coded
            return Promise(
                target, self._cut(coded), self._documents, coded, coded / self._documents, accuracy
            )
        for lower in (percent / 100 for percent in range(99, 49, -1)):
            if lower < target and (coded := self.coded(lower)):
                return Promise(target, None, self._documents, 0, 0.0, None, lower, coded / self._documents)
        return Promise(target, None, self._documents, 0, 0.0, None)

    def _coded(self, target: float) -> int:
        """The most documents, surest first, whose accuracy is shown to reach the target."""
        total, fewest = len(self._ranked), fewest_documents(target)
        if total < fewest:
            return 0
        stakes = _stakes(total, fewest)
        sizes = np.union1d(np.ceil(np.linspace(0, total, _CANDIDATES + 1)[1:]).astype(int), list(stakes))
        # No cut can part documents that tie.
        whole = np.searchsorted(-self._ranked, -self._ranked[sizes - 1], "right")
        p_values = special.bdtr(self._mistakes[whole - 1], whole, 1 - target)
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

    def _cut(self, coded: int) -> float:
        """The shortest decimal that keeps just these documents, so that the printed cut is the real one."""
        if coded == len(self._ranked):
            return 0.0
        lowest_kept, highest_left = self._ranked[coded - 1 : coded + 1].tolist()
        rounded = (math.floor(lowest_kept * 10**places) / 10**places for places in range(2, 16))
        return next(
            each for each in itertools.chain(rounded, [lowest_kept]) if highest_left < each <= lowest_kept
        )


def fit_promise(
    confidence: ArrayLike, right: ArrayLike, target: float, unfamiliar: ArrayLike = False
) -> Promise:
    """Finds the cut for a target accuracy.

    Args:
        confidence: Of each answer, for independent documents that the model did not train on.
        right: Whether each answer was right. For multi-label, whether all of its labels were.
        unfamiliar: Marks the documents that go to review whatever their confidence.
    """
    return HeldOutAnswers(confidence, right, unfamiliar).promise(target)


def fewest_documents(target: float) -> int:
    """How many right answers in a row it takes to show the target."""
    return math.ceil(math.log(RISK) / math.log(target))


def _stakes(total: int, fewest: int) -> dict[int, float]:
    """The numbers of documents at which a run of tests begins, and the risk that each is given.

    One run from the very surest documents would end at its first unlucky mistake, so several begin, each
    large enough to survive one. Few documents cannot afford to divide the risk, and get a single run.
    """
    parts = {math.ceil(total * share): part for share, part in _STARTS.items() if total * share >= 2 * fewest}
    if len(parts) < 3:
        return {max(fewest, total // 3): RISK}
    return {size: RISK * part / sum(parts.values()) for size, part in parts.items()}


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.14g}%"
