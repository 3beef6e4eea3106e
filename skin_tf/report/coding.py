"""What can go unchecked, and what happened on the documents at hand. Both pages word this one record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from skin_tf.ensemble.promise import Promise
from skin_tf.report.about import About


@dataclass(frozen=True)
class Coding:
    """The answers of a model of one label, or of one field of a form."""

    promise: Promise | None
    total: int
    coded: int | None = None  # How many stood unchecked. `None` if no decisions were made.
    mistakes: int | None = None  # How many of those were wrong, if that was counted,
    accuracy: float | None = None  # and the share that were right.
    interval: Sequence[float] | None = None
    chose_cut: bool = False  # Whether these answers chose the cut, and so are no check of it.

    @classmethod
    def of_scores(cls, scores: Mapping[str, Any], about: About, field: str | None = None) -> Self:
        promise, total = promise_of(about, field), scores["documents"]
        if "share_auto" not in scores:
            if promise and promise.source == "held-out" and about.scored_on_training and promise.documents:
                return cls(promise, promise.documents, promise.coded, None, promise.accuracy, chose_cut=True)
            return cls(promise, total)
        return cls(
            promise,
            total,
            round(scores["share_auto"] * total),
            scores["auto_mistakes"],
            scores["auto_accuracy"],
            scores["intervals"]["auto_accuracy"],
            about.chose_cut if field is None else field in about.chose_cuts,
        )

    @classmethod
    def of_decisions(cls, decisions: Sequence[str | None], about: About, field: str | None = None) -> Self:
        """For answers that have no true label."""
        return cls(
            promise_of(about, field), len(decisions), decisions.count("auto") if any(decisions) else None
        )

    @property
    def cut(self) -> float | None:
        """The cut in force."""
        return self.promise.cut if self.promise else None

    @property
    def to_review(self) -> int:
        return self.total - (self.coded or 0)


def promise_of(about: About, field: str | None) -> Promise | None:
    return about.promise if field is None else about.promises.get(field)


def together(fields: Sequence[Coding]) -> Coding:
    """The counts of a whole form."""
    coded, mistakes = ([getattr(each, name) for each in fields] for name in ("coded", "mistakes"))
    unchecked, wrong = (
        None if set(each) <= {None} else sum(filter(None, each)) for each in (coded, mistakes)
    )
    return Coding(
        None,
        sum(each.total for each in fields),
        unchecked,
        wrong,
        1 - wrong / unchecked if wrong is not None and unchecked else None,
        chose_cut=any(each.chose_cut and each.cut is not None for each in fields),
    )
