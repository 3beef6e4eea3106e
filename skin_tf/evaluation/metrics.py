"""The scores of one model on one set of documents. `docs/report.md` defines each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.evaluation.bootstrap import WeightedScorer
from skin_tf.evaluation.counts import ratio
from skin_tf.evaluation.curves import reliability
from skin_tf.evaluation.intervals import CLASS_METRICS, ratio_interval, score_intervals
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.subgroups import score_subgroups
from skin_tf.evaluation.tables import METRIC_TITLES, SHARE_TITLES, align, format_interval, format_number

__all__ = ["CLASS_METRICS", "Outcomes", "format_scores", "score"]


def score(
    outcomes: Outcomes,
    *,
    intervals: bool = False,
    seed: int = 0,
    columns: Mapping[str, Sequence[Any]] | None = None,
) -> dict[str, Any]:
    """Returns the scores as fractions, ready for JSON: one that is undefined is None.

    Unknown labels are left out, and `documents` counts those with at least one known label.
    `per_class` is keyed by class name. `confusion[true][predicted]` is in the same order.
    `intervals=True` adds 95% intervals under `intervals`, at the top and in each class, and `reliability`.
    `columns`, each with a value for every document, add `subgroups`.
    """
    subgroups = {"subgroups": score_subgroups(outcomes, columns, seed)} if columns else {}
    outcomes = outcomes.labelled()
    once_each = np.ones((len(outcomes.targets), 1))
    values = {name: each[..., 0] for name, each in WeightedScorer(outcomes)(once_each).items()}
    found, added, _ = outcomes.counts().sum(axis=1).tolist()
    per_class: dict[str, dict[str, Any]] = {
        name: {metric: _defined(values[metric][column]) for metric in CLASS_METRICS}
        | {"support": int(outcomes.positive[:, column].sum()), "found": found[column], "added": added[column]}
        for column, name in enumerate(outcomes.names)
    }
    scores: dict[str, Any] = {"documents": len(outcomes.targets)}
    scores |= {name: _defined(value) for name, value in values.items() if name not in CLASS_METRICS}
    scores["per_class"] = per_class
    if not outcomes.multi_label:
        scores["confusion"] = (outcomes.positive.T.astype(int) @ outcomes.predicted).tolist()
    if outcomes.groups is not None:
        scores["groups"] = int(outcomes.units().max()) + 1
    shares = _shares(outcomes)
    scores |= {name: _defined(ratio(some.sum(), among.sum())) for name, (some, among) in shares.items()}
    if outcomes.automatic is not None:
        scores["auto_mistakes"] = int((outcomes.automatic & ~outcomes.right).sum())
    caught = _caught(outcomes)
    for name, (some, among) in caught.items():
        per_class[name]["found_or_reviewed"] = _defined(ratio(some.sum(), among.sum()))
    if intervals:
        scores["intervals"], by_class = score_intervals(outcomes, scores, seed)
        scores["intervals"] |= {name: ratio_interval(outcomes, *each, seed) for name, each in shares.items()}
        for each, bounds in zip(per_class.values(), by_class, strict=True):
            each["intervals"] = bounds
        for name, marks in caught.items():
            per_class[name]["intervals"]["found_or_reviewed"] = ratio_interval(outcomes, *marks, seed)
        scores["reliability"] = [each._asdict() for each in reliability(outcomes)]
    return scores | subgroups


def format_scores(scores: Mapping[str, Any]) -> str:
    """Lays `score`'s result out for a terminal, with `share_read` and `truncated` if they were added."""
    intervals = scores.get("intervals", {})
    summary = [["", "Score", "95% interval" if intervals else ""]]
    summary += [
        [title, format_number(scores[metric]), format_interval(intervals.get(metric))]
        for metric, title in (METRIC_TITLES | SHARE_TITLES).items()
        if metric in scores
    ]
    summary.append(["Documents", f"{scores['documents']:,}", ""])
    if scores.get("share_read") is not None:
        summary.append(["Share read", f"{scores['share_read']:.1%}", ""])
    if scores.get("truncated") is not None:
        summary.append(["Truncated", f"{scores['truncated']:,}", ""])
    classes = [["Label", "Precision", "Recall", "F1", "Documents"]]
    classes += [
        [
            name,
            *(format_number(each[metric]) for metric in ("precision", "recall", "f1")),
            f"{each['support']:,}",
        ]
        for name, each in scores["per_class"].items()
    ]
    tables = [summary, classes]
    for column, rows in scores.get("subgroups", {}).items():
        tables.append(
            [[column, "Accuracy" if "accuracy" in scores else "Micro-F1", "95% interval", "Documents", ""]]
        )
        tables[-1] += [
            [
                row["value"],
                format_number(row["score"]),
                format_interval(row["interval"]),
                f"{row['documents']:,}",
                "weak" * row["weak"],
            ]
            for row in rows
        ]
    return "\n\n".join("\n".join("  ".join(row).rstrip() for row in align(table)) for table in tables)


def _shares(outcomes: Outcomes) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Marks, for each score that is a share of documents, those that count and those they are among."""
    shares, everything = {}, np.ones(len(outcomes.targets), bool)
    if outcomes.multi_label:
        shares["wholly_right"] = outcomes.right, everything
    if outcomes.automatic is not None:
        shares["share_auto"] = outcomes.automatic, everything
        judged = outcomes.automatic & outcomes.known.all(axis=1)  # An unknown label may be a wrong one.
        shares["auto_accuracy"] = judged & outcomes.right, judged
    if outcomes.unfamiliar is not None:
        shares["share_unfamiliar"] = outcomes.unfamiliar, everything
    return shares


def _caught(outcomes: Outcomes) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each label, marks the true cases that got it or went to review, and all its true cases."""
    if outcomes.automatic is None:
        return {}
    caught = outcomes.positive & (outcomes.predicted | ~outcomes.automatic[:, None])
    return {name: (caught[:, at], outcomes.positive[:, at]) for at, name in enumerate(outcomes.names)}


def _defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
