"""Which answers can stand unchecked, and what is promised of them."""

import functools
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from skin_tf.ensemble.accuracy_cut import RankedAnswers
from skin_tf.ensemble.binomial import RISK, chance_of_so_many, fewest_documents, independent_count
from skin_tf.ensemble.recall_ceiling import fit_ceiling
from skin_tf.evaluation.outcomes import UNSEEN_CLASS, Outcomes
from skin_tf.evaluation.tables import printable

_FALSE_WITHDRAWALS = 0.05  # The chance that documents contradict a promise that is true.
_LABELS_NAMED = 5


@dataclass(frozen=True)
class Target:
    accuracy: float | None = None  # Of the answers that stand unchecked.
    recall: float | None = None  # The share of a label's true cases that get it, or go to review.
    recall_labels: tuple[str, ...] = ()
    has_classes: bool = True  # A number or a date has none that could be coded away.


@dataclass(frozen=True)
class Promise:
    """An answer stands if its confidence reaches `cut`, and each label that it lacks is under its ceiling."""

    target: Target
    documents: int  # Those behind the promise,
    source: str  # and what they are, such as "held-out".
    cut: float | None = None  # `None` sends everything to review.
    ceilings: Mapping[str, float] = field(default_factory=dict)
    last_step: int | None = None  # If set, no answer from a later step of the cascade stands.
    coded: int = 0  # How many of the documents it lets stand,
    accuracy: float | None = None  # and how many of those were right.
    lacking: Mapping[str, int] = field(default_factory=dict)  # The further true cases that labels need.
    refusal: str | None = None  # Why `cut` is `None`.
    withdrawn: str | None = None  # What a test found, if that is why.
    reachable: float | None = None  # If the target cannot be shown, the best accuracy that can.

    def allows(self, outcomes: Outcomes, confidence: np.ndarray) -> np.ndarray:
        """Whether each answer is sure enough. It may yet go to review for being unfamiliar."""
        ceilings = [self.ceilings.get(name, math.inf) for name in outcomes.names]
        is_clear = (outcomes.predicted | (outcomes.probabilities < ceilings)).all(axis=1)
        return is_clear & (np.asarray(confidence, float) >= (math.inf if self.cut is None else self.cut))

    def to_json(self) -> dict[str, Any]:
        targets = {"target": self.target.accuracy, "target_recall": self.target.recall}
        share = self.coded / max(self.documents, 1)
        return asdict(self) | targets | {"recall_labels": list(self.target.recall_labels), "share": share}

    def describe(self) -> str:
        if self.cut is None:
            return " ".join(filter(None, [self.refusal, self._lacking_words()]))
        target, kept = self.target, "of any confidence"
        if self.cut:
            kept = f"with a confidence of {_percent(self.cut)} or more"
        but = ", unless they leave out a label that may be true" if self.ceilings else ""
        claims = [f"at least {_percent(target.accuracy)} of them are right"] if target.accuracy else []
        if target.recall:
            claims.append(
                f"at most {_percent(1 - target.recall)} of the true cases of {_each(target.recall_labels)} "
                "are coded without it"
            )
        right = "" if self.accuracy is None else f", and {self.accuracy:.1%} of those were right"
        sentences = [
            f"Answers {kept} can stand unchecked{but}.",
            "An answer that needed a trained encoder cannot." if self.last_step is not None else "",
            f"With {1 - RISK:.0%} certainty, {', and '.join(claims)}.",
            f"Of the {self.documents:,} {self.source} documents that chose this cut, it codes {self.coded:,} "
            f"({self.coded / self.documents:.1%}){right}.",
            self._lacking_words(),
            "This holds only for documents like those, from the same sources.",
        ]
        return " ".join(filter(None, sentences))

    def _lacking_words(self) -> str:
        if not self.lacking:
            return ""
        needs = [f"{printable(name)} needs {count:,} more" for name, count in self.lacking.items()]
        others = len(needs) - _LABELS_NAMED
        named = ", ".join(needs[:_LABELS_NAMED]) + f", and so do {others} others" * (others > 0)
        return f"An answer goes to review if it leaves out a label with too few true cases to judge: {named}."


class Trial:
    """A model's answers for a random sample of documents that it did not train on.

    Args:
        outcomes: Their `automatic` marks the answers that could stand at all, given a low enough target.
    """

    def __init__(self, outcomes: Outcomes, confidence: np.ndarray, source: str) -> None:
        assert outcomes.automatic is not None
        self.outcomes, self.confidence, self.source = outcomes, np.asarray(confidence, float), source
        self._eligible, self._groups = outcomes.automatic, outcomes.units()
        # An answer with an unknown label may be wrong in that one, so it cannot show accuracy.
        self._judged = outcomes.known.all(axis=1)
        rows = self._judged & self._eligible
        self._ranked = RankedAnswers(self.confidence[rows], outcomes.right[rows], self._groups[rows])
        self._attempt = functools.cache(self._fit)  # Every refusal tries the same lower targets.

    @property
    def independent(self) -> float:
        return independent_count(self._groups)

    def promise(self, target: Target) -> Promise:
        promise = self._attempt(target)
        return promise if promise.coded else self._refused(promise)

    def contradiction(self, promise: Promise) -> str | None:
        """Words what these documents show to be false of `promise`, beyond chance."""
        outcomes, target = self.outcomes, promise.target
        coded = self._eligible & promise.allows(outcomes, self.confidence)
        claims = []
        if target.accuracy:
            claims.append(
                (coded & self._judged, ~outcomes.right, target.accuracy, "the coded answers were wrong")
            )
        for column, name in enumerate(outcomes.names):
            if share := _recall_of(name, target):
                words = f"the true cases of {printable(name)} were coded without it"
                claims.append(
                    (outcomes.positive[:, column], coded & ~outcomes.predicted[:, column], share, words)
                )
        for among, wrong, share, words in claims:
            mistakes, total = int((among & wrong).sum()), int(among.sum())
            independent = independent_count(self._groups[among])
            if mistakes and chance_of_so_many(mistakes, total, independent, share) < _FALSE_WITHDRAWALS / len(
                claims
            ):
                return f"{mistakes / total:.1%} of {words} ({mistakes:,} of {total:,})"
        return None

    def _fit(self, target: Target) -> Promise:
        outcomes = self.outcomes
        promise = Promise(target, len(self.confidence), self.source)
        cut = self._ranked.cut(target.accuracy) if target.accuracy else 0.0
        coded = self._eligible & replace(promise, cut=cut).allows(outcomes, self.confidence)
        ceilings: dict[str, float] = {}
        lacking: dict[str, int] = {}
        # Rare labels first: what they send to review is no loss to the others.
        for column in np.argsort(outcomes.positive.sum(axis=0), kind="stable") if cut is not None else ():
            name, true = outcomes.names[column], outcomes.positive[:, column]
            given, chances = outcomes.predicted[:, column], outcomes.probabilities[:, column]
            lost_at = np.where(coded & ~given, chances, math.inf)[true]
            fits = [
                fit_ceiling(lost_at, self._groups[true], share, certain)
                for share, certain in _recall_targets(name, target)
            ]
            ceiling, more = min(fits, key=lambda fit: (fit[0], -fit[1]), default=(math.inf, 0))
            coded &= given | (chances < ceiling)
            ceilings |= {name: ceiling} if ceiling < math.inf else {}
            lacking |= {name: more} if more else {}
        judged = coded & self._judged
        accuracy = float(outcomes.right[judged].mean()) if judged.any() else None
        return replace(
            promise, cut=cut, ceilings=ceilings, lacking=lacking, coded=int(coded.sum()), accuracy=accuracy
        )

    def _refused(self, failed: Promise) -> Promise:
        target = failed.target
        lower = (percent / 100 for percent in range(99, 49, -1) if percent / 100 < (target.accuracy or 0))
        best = next((each for each in lower if self._attempt(replace(target, accuracy=each)).coded), None)
        return replace(failed, cut=None, reachable=best, refusal=self._refusal(failed, best))

    def _refusal(self, failed: Promise, best: float | None) -> str:
        target, documents = failed.target, len(self.confidence)
        asked = [f"an accuracy of {_percent(target.accuracy)}"] if target.accuracy else []
        asked += [f"a recall of {_percent(target.recall)}"] if target.recall else []
        words = (
            f"{' with '.join(asked).capitalize()} cannot be shown from {documents:,} {self.source} "
            f"document{'' if documents == 1 else 's'}, so every document goes to review."
        )
        if not target.accuracy:
            return words
        if unknown := int((~self._judged).sum()):
            words += f" {unknown:,} of them have an unknown label, and cannot show accuracy."
        if (usable := independent_count(self._groups[self._judged])) < (
            fewest := fewest_documents(target.accuracy)
        ):
            units = " patients or groups" if usable < self._judged.sum() else ""
            words += f" It takes at least {fewest:,}{units}, even with no mistake."
        if best:
            coded = self._attempt(replace(target, accuracy=best)).coded
            return (
                f"{words} The best accuracy that can be shown is {_percent(best)}, which would code "
                f"{coded / documents:.1%} of them."
            )
        return f"{words} No accuracy of 50% or more can be shown either."


def _recall_targets(label: str, target: Target) -> list[tuple[float, bool]]:
    """A target for accuracy holds for each label's recall too, on average. Else "always no" meets it."""
    targets = (
        [(target.accuracy, False)] if target.accuracy and target.has_classes and label != UNSEEN_CLASS else []
    )
    return targets + ([(target.recall, True)] if target.recall and label in target.recall_labels else [])


def _recall_of(label: str, target: Target) -> float | None:
    return target.recall if label in target.recall_labels else None


def _each(labels: tuple[str, ...]) -> str:
    if len(labels) > _LABELS_NAMED:
        return f"each of {len(labels)} labels"
    return ("each of " if len(labels) > 1 else "") + ", ".join(map(printable, labels))


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.12g}%"
