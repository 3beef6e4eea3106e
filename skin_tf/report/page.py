"""One self-contained HTML page of predictions, with the passages behind them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.evaluation.curves import nearest_points
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.tables import METRIC_TITLES
from skin_tf.report.about import About
from skin_tf.report.charts import read_chart
from skin_tf.report.passages import describe_text, displayable
from skin_tf.report.performance import describe_performance
from skin_tf.report.rendering import write_page
from skin_tf.results.records import Prediction

MAX_REPORT_DOCUMENTS = 20_000  # The page holds every text, and a browser holds the page in memory.
_LONG_ID = 22  # Characters that fit in the list.
_SCRIPTS = ("document.js", "search.js", "case.js", "performance.js", "report.js")


def write_report(
    path: Path,
    texts: Sequence[str],
    predictions: Sequence[Prediction],
    *,
    targets: np.ndarray | None = None,
    read_curve: Sequence[tuple[float, float]] | None = None,
    title: str = "Classification report",
    about: About | None = None,
    notes: Sequence[Sequence[Note] | None] | None = None,
    thresholds: Sequence[float] | np.ndarray | None = None,
    groups: Sequence[Any] | None = None,
    columns: Mapping[str, Sequence[Any]] | None = None,
) -> None:
    """Writes the page to `path`, whole or not at all.

    Args:
        texts: The documents, in the order of `predictions`. Evidence's offsets count in these.
        targets: The true labels, as in `Outcomes`. They add the scores, the charts and the mistakes.
        read_curve: Points of (share of documents read, accuracy or micro-F1) to plot.
        about: Names the model, the data and the date.
        notes: For each patient, where its notes lie in its text.
        thresholds: The probability at which a multi-label model gives each label.
        groups: Each document's group. Intervals resample whole groups.
        columns: Each document's values of the columns to score by.
    """
    for name, values in [("texts", texts), ("lists of notes", notes)]:
        if values is not None and len(values) != len(predictions):
            raise ValueError(f"Received {len(values)} {name} and {len(predictions)} predictions.")
    if len(texts) > MAX_REPORT_DOCUMENTS:
        raise UserError(
            f"A report holds at most {MAX_REPORT_DOCUMENTS:,} documents, and this input has {len(texts):,}. "
            "Make the report from a sample, or leave --report out."
        )
    page: dict[str, Any] = {"title": (about and about.title) or title, "about": about, "rows": []}
    if predictions:
        if targets is None:
            targets = np.full((len(predictions), len(predictions[0].probabilities)), -1)
        outcomes = Outcomes.from_predictions(predictions, targets, groups)
        confidences = [float(each.confidence) for each in predictions]
        page |= _overview(predictions, outcomes) | _reading(read_curve, outcomes)
        page |= {
            "details": map(_detail, texts, predictions, [None] * len(texts) if notes is None else notes),
            "thresholds": list(map(float, thresholds))
            if outcomes.multi_label and thresholds is not None
            else None,
            "performance": describe_performance(outcomes, confidences, columns)
            if outcomes.known.any()
            else None,
        }
    write_page(path, "report", page, _SCRIPTS)


def _overview(predictions: Sequence[Prediction], outcomes: Outcomes) -> dict[str, Any]:
    rows = [_row(each, outcomes, index) for index, each in enumerate(predictions)]
    _shorten_ids(rows)
    return {
        "names": [displayable(name) for name in outcomes.names],
        "multi_label": outcomes.multi_label,
        "main_metric": outcomes.main_metric,
        "rows": rows,
        "predicted_counts": outcomes.predicted.sum(axis=0).tolist(),
        "automatic": None if outcomes.automatic is None else int(outcomes.automatic.sum()),
        "unfamiliar": sum(bool(each.unfamiliar) for each in predictions),
        "truncated": sum(bool(each.truncated) for each in predictions),
        "share_read": np.mean([each.read for each in predictions]),
    }


def _reading(curve: Sequence[tuple[float, float]] | None, outcomes: Outcomes) -> dict[str, Any]:
    points = sorted(point for point in (() if curve is None else curve) if _is_defined(point[1]))
    return {
        "read_milestones": nearest_points(points, [0, 0.1, 0.25, 0.5, 0.75, 1]),
        "read_chart": read_chart(points, METRIC_TITLES[outcomes.main_metric]) if points else None,
    }


def _row(prediction: Prediction, outcomes: Outcomes, index: int) -> dict[str, Any]:
    """What the list shows, filters and sorts by. Labels are positions in `names`."""
    targets, predicted = outcomes.targets[index], outcomes.predicted[index]
    row = {
        "id": displayable(str(prediction.id)),
        "confidence": float(prediction.confidence),
        "predicted": np.flatnonzero(predicted).tolist(),
        "decision": prediction.decision,
        "unfamiliar": bool(prediction.unfamiliar),
        "truncated": bool(prediction.truncated),
    }
    if (targets >= 0).any():
        labels = {
            "truth": targets == 1,
            "unknown": targets < 0,
            "missed": (targets == 1) & ~predicted,
            "added": (targets == 0) & predicted,
        }
        row |= {name: np.flatnonzero(marks).tolist() for name, marks in labels.items()}
    return row


def _shorten_ids(rows: Sequence[dict[str, Any]]) -> None:
    """Long ids, such as paths, look alike in a narrow list. This drops the parts that they all share."""
    long = [row for row in rows if len(row["id"]) > _LONG_ID]
    ids = {row["id"] for row in long}
    if len(ids) < 2:
        return

    def shared(texts: list[str]) -> int:
        """The length of the common start, less the word in which the texts begin to differ."""
        return len(re.sub(r"[^\W_]{0,10}\Z", "", os.path.commonprefix(texts)))

    head = shared(list(ids))
    tail = shared([each[head:][::-1] for each in ids])
    for row in long:
        row["short"] = "…" * (head > 0) + row["id"][head : len(row["id"]) - tail] + "…" * (tail > 0)


def _detail(text: str, prediction: Prediction, notes: Sequence[Note] | None) -> dict[str, Any]:
    """What the page parses only when a document is opened or searched."""
    return describe_text(text, prediction, notes) | {
        "probabilities": [round(float(value), 5) for value in prediction.probabilities.values()],
        "empty": bool(prediction.tokens == 0),
    }


def _is_defined(score: float | None) -> bool:
    return score is not None and not math.isnan(score)
