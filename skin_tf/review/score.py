"""How well models answer the cases that they did not learn from."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from scipy.stats import binomtest

from skin_tf.review.codebook import Codebook
from skin_tf.review.records import Decided, Decision, Suggestion
from skin_tf.review.store import ModelKey

Pairs = list[tuple[Decision, list[int]]]  # With a model's labels for the same case.
_KINDS = ("found", "missed", "added")


def spot_checks(decided: Sequence[Decided]) -> list[Decided]:
    """Those that have labels, but for any with a copy among the cases that were taught."""
    taught = {each.family for each in decided if each.labelled and not each.held_out}
    return [each for each in decided if each.held_out and each.labelled and each.family not in taught]


def score(pairs: Pairs, multi_label: bool) -> dict[str, Any] | None:
    """Accuracy or, for several labels, micro-F1, with a 95% interval from Wilson's."""
    outcomes = _outcomes(pairs)
    found, missed, added = (sum(each[kind] for each in outcomes.values()) for kind in _KINDS)
    right = sum(not decision.mistakes(answer) for decision, answer in pairs)
    successes, trials = (found, found + missed + added) if multi_label else (right, len(pairs))
    if not trials:
        return None
    shares = with_interval(successes, trials)
    # F1 is 2J / (1 + J), where J is the share of `found` in all three outcomes.
    value, low, high = (float(2 * share / (1 + share) if multi_label else share) for share in shares)
    counts = {"cases": len(pairs), "right": right, "found": found, "missed": missed, "added": added}
    return {"value": value, "low": low, "high": high} | counts


@functools.lru_cache(maxsize=4096)
def with_interval(successes: int, trials: int) -> tuple[float, float, float]:
    """A share, and the ends of its 95% Wilson interval."""
    low, high = binomtest(successes, trials).proportion_ci(0.95, method="wilson")
    return successes / trials, float(low), float(high)


def mistakes(pairs: Pairs, multi_label: bool) -> int:
    wrong = [len(decision.mistakes(answer)) for decision, answer in pairs]
    return sum(wrong) if multi_label else sum(map(bool, wrong))


def progress(
    codebook: Codebook, decided: Sequence[Decided], models: Mapping[ModelKey, Mapping[int, list[int]]]
) -> dict[str, Any]:
    """Scores rest on each spot check's first answer: only those that a model objects to get a second look."""
    multi_label, checks = codebook.multi_label, spot_checks(decided)
    pairs = {
        model: [(each.first, answers[each.first.version]) for each in checks if each.first.version in answers]
        for model, answers in models.items()
    }
    curve = {count: each for (source, count), each in pairs.items() if source == "review" and each}
    own, of_run = curve.get(max(curve, default=0), []), pairs.get(("run", 0), [])
    leading, outcomes = own or of_run, _outcomes(own or of_run)
    commonest = Counter(tuple(check.labels or ()) for check, _ in leading).most_common(1)
    taught = Counter(label for each in decided if not each.held_out for label in each.decision.labels or ())
    points = {count: score(each, multi_label) for count, each in curve.items()}
    return {
        "score": score(own, multi_label),
        "run_score": score(of_run, multi_label),
        "commonest": commonest[0][1] / len(leading) if leading else None,
        "curve": [{"trained_on": count, **point} for count, point in points.items() if point],
        "gain": _gain(curve, multi_label),
        "skipped_checks": sum(each.held_out and not each.labelled for each in decided),
        "corrected_checks": sum(each.first.labels != each.decision.labels for each in checks),
        "labels": [
            {"id": label, "taught": taught[label], **outcomes.get(label, dict.fromkeys(_KINDS, 0))}
            for label in codebook.names
        ],
    }


def comparison(
    codebook: Codebook,
    decided: Sequence[Decided],
    old: Mapping[int, Suggestion],
    new: Mapping[int, Suggestion],
) -> dict[str, Any]:
    """Two models' figures on the cases that both answered. `old` and `new` are by decision."""
    both = [each for each in decided if each.decision.number in old and each.decision.number in new]
    figures: dict[str, Any] = {"cases": len(both), "checks": sum(each.held_out for each in both)}
    for name, answers in (("old", old), ("new", new)):
        pairs = [
            (each.first if each.held_out else each.decision, answers[each.decision.number].labels)
            for each in both
        ]
        checks = [pair for pair, each in zip(pairs, both, strict=True) if each.held_out]
        figures[name] = {
            "all": score(pairs, codebook.multi_label),
            "checks": score(checks, codebook.multi_label),
            "mistakes": mistakes(pairs, codebook.multi_label),
            "labels": _outcomes(pairs),
        }
    return figures


def _outcomes(pairs: Pairs) -> dict[int, dict[str, int]]:
    outcomes: dict[int, dict[str, int]] = {}
    for decision, answer in pairs:
        true, given = set(decision.labels or ()), set(answer) & set(decision.offered)
        for kind, labels in zip(_KINDS, (true & given, true - given, given - true), strict=True):
            for label in labels:
                outcomes.setdefault(label, dict.fromkeys(_KINDS, 0))[kind] += 1
    return outcomes


def _gain(curve: Mapping[int, Pairs], multi_label: bool) -> dict[str, int] | None:
    """What the later half of the cases taught changed, on the spot checks that both models answered."""
    latest = max(curve, default=0)
    if not (earlier := [count for count in curve if count <= latest / 2 < latest]):
        return None
    shared = {check.case for check, _ in curve[latest]} & {check.case for check, _ in curve[max(earlier)]}
    before, after = (
        mistakes([pair for pair in curve[count] if pair[0].case in shared], multi_label)
        for count in (max(earlier), latest)
    )
    return {"since": max(earlier), "cases": len(shared), "before": before, "after": after}
