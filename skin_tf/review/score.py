"""The running score and the learning curve, from held-out cases alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from scipy.stats import binomtest

from skin_tf.review.records import Codebook, Decision
from skin_tf.review.store import Decided

Answers = Mapping[int, list[int]]  # A model's labels, by case.
_Pairs = list[tuple[Decision, list[int]]]


def progress(
    task: Codebook, decided: Sequence[Decided], models: Mapping[tuple[str, int], Answers], source: str | None
) -> dict[str, Any]:
    """`source` says whose score leads: the run's model's, or that of this review's latest."""
    checks = [each.decision for each in decided if each.held_out and each.decision.labels is not None]
    pairs = {
        model: [(check, answers[check.case]) for check in checks if check.case in answers]
        for model, answers in models.items()
    }
    curve = {count: each for (kind, count), each in pairs.items() if kind == "review" and each}
    of_run = pairs.get(("run", 0), [])
    leading = of_run if source == "run" else curve.get(max(curve, default=0), [])
    commonest = Counter(tuple(check.labels or ()) for check, _ in leading).most_common(1)
    return {
        "score": _score(leading),
        "run_score": _score(of_run),
        "commonest": commonest[0][1] / len(leading) if leading else None,
        "curve": [{"trained_on": count, **(_score(each) or {})} for count, each in curve.items()],
        "gain": _gain(curve),
        "skipped_checks": sum(each.held_out and each.decision.labels is None for each in decided),
        "labels": [_of_label(label, decided, leading) for label in range(len(task.labels))],
    }


def _score(pairs: _Pairs) -> dict[str, Any] | None:
    """The share of cases with every label right, and its 95% Wilson interval."""
    if not pairs:
        return None
    right = sum(check.agrees_with(answer) for check, answer in pairs)
    low, high = binomtest(right, len(pairs)).proportion_ci(0.95, method="wilson")
    return {"right": right, "cases": len(pairs), "low": float(low), "high": float(high)}


def _gain(curve: Mapping[int, _Pairs]) -> dict[str, int] | None:
    """What the later half of the labels changed, on the cases that both models answered."""
    latest = max(curve, default=0)
    if not (earlier := [count for count in curve if count <= latest / 2 < latest]):
        return None
    before = {check.case: check.agrees_with(answer) for check, answer in curve[max(earlier)]}
    changes = [
        check.agrees_with(answer) - before[check.case]
        for check, answer in curve[latest]
        if check.case in before
    ]
    return {"since": max(earlier), "cases": len(changes), "won": changes.count(1), "lost": changes.count(-1)}


def _of_label(label: int, decided: Sequence[Decided], pairs: _Pairs) -> dict[str, int]:
    outcomes = Counter(
        (label in (check.labels or ()), label in answer) for check, answer in pairs if label < check.offered
    )
    return {
        "taught": sum(label in (each.decision.labels or ()) for each in decided if not each.held_out),
        "found": outcomes[True, True],
        "missed": outcomes[True, False],
        "added": outcomes[False, True],
    }
