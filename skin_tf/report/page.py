"""One self-contained HTML page of predictions, with the passages behind them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.evaluation.curves import nearest_points
from skin_tf.evaluation.metrics import score
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.tables import METRIC_TITLES
from skin_tf.report.about import About
from skin_tf.report.cells import class_cell, describe_field, least_sure_label
from skin_tf.report.charts import read_chart
from skin_tf.report.coding import Coding
from skin_tf.report.passages import describe_text, displayable
from skin_tf.report.performance import describe_mistakes, describe_performance
from skin_tf.report.rendering import write_page
from skin_tf.results.records import Cell, FormPrediction, Prediction

MAX_REPORT_DOCUMENTS = 20_000  # The page holds every text, and a browser holds the page in memory.
_LONG_ID = 22  # Characters that fit in the list.
_SCRIPTS = (
    "document.js",
    "search.js",
    "index.js",
    "topics.js",
    "case.js",
    "filters.js",
    "performance.js",
    "printing.js",
    "report.js",
)


def write_report(
    path: Path,
    texts: Sequence[str],
    predictions: Sequence[Prediction],
    *,
    targets: np.ndarray | None = None,
    read_curve: Sequence[tuple[float, float]] | None = None,
    title: str | None = None,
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
        title: Heads the page, in place of the title in `about`.
        about: Names the model, the data and the date, and has the promise in force.
        notes: For each patient, where its notes lie in its text.
        thresholds: The probability at which a multi-label model gives each label.
        groups: Each document's group. Intervals resample whole groups.
        columns: Each document's values of the columns to score by.
    """
    for name, given in [("texts", texts), ("lists of notes", notes)]:
        if given is not None and len(given) != len(predictions):
            raise ValueError(f"Received {len(given)} {name} and {len(predictions)} predictions.")
    about = about or About("", title="Classification report")
    about = replace(about, title=title or about.title)
    if not predictions:
        return write_rows(path, about, [], [], {})
    if targets is None:
        targets = np.full((len(predictions), len(predictions[0].probabilities)), -1)
    outcomes = Outcomes.from_predictions(predictions, targets, groups)
    cells = [_cell(each, outcomes, index) for index, each in enumerate(predictions)]
    kind = "choices" if outcomes.multi_label else "choice"
    field = describe_field(None, kind, outcomes.names, about.promise, thresholds)
    values: dict[str, Any] = _reading(read_curve, outcomes) | {
        "details": map(_detail, texts, predictions, [None] * len(texts) if notes is None else notes),
        "main_metric": outcomes.main_metric,
        "predicted_counts": outcomes.predicted.sum(axis=0).tolist(),
        "share_read": np.mean([each.read for each in predictions]),
    }
    if outcomes.known.any():
        scores = score(outcomes, intervals=True, columns=columns)
        values |= describe_performance(outcomes, predictions, about.promise) | {
            "scores": scores,
            "coding": Coding.of_scores(scores, about),
            "summaries": [{**field, "scores": scores, **describe_mistakes(scores, cells)}],
        }
    else:
        values["coding"] = Coding.of_decisions([each.decision for each in predictions], about)
    rows = [describe_row(each, [cell]) for each, cell in zip(predictions, cells, strict=True)]
    return write_rows(path, about, [field], rows, values)


def write_rows(
    path: Path,
    about: About,
    fields: Sequence[dict[str, Any]],
    rows: Sequence[dict[str, Any]],
    values: Mapping[str, Any],
) -> None:
    """The part of `write_report` that a form shares. Each row has a cell for each of the fields."""
    if len(rows) > MAX_REPORT_DOCUMENTS:
        raise UserError(
            f"A report holds at most {MAX_REPORT_DOCUMENTS:,} documents, and this input has {len(rows):,}. "
            "Make the report from a sample, or leave --report out."
        )
    _shorten_ids(rows)
    page = {
        "title": about.title or about.model,
        "about": about,
        "fields": fields,
        "rows": rows,
        "is_form": any(each["name"] for each in fields),
        "multi_label": [(each["name"], each["kind"]) for each in fields] == [(None, "choices")],
        **{name: sum(row[name] for row in rows) for name in ("unfamiliar", "truncated")},
        **dict.fromkeys(["scores", "trials", "read_chart"]),
    }
    write_page(path, "report", page | dict(values), _SCRIPTS)


def describe_row(prediction: Prediction | FormPrediction, cells: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "id": displayable(str(prediction.id)),
        "unfamiliar": bool(prediction.unfamiliar),
        "truncated": bool(prediction.truncated),
        "cells": cells,
    }


def describe_doubts(answer: Prediction | Cell) -> dict[str, Any]:
    """What an open case needs to say why an answer went to review."""
    return {
        "probabilities": [float(f"{value:.6g}") for value in (answer.probabilities or {}).values()],
        "conflict": bool(answer.conflict),
        "unsupported": bool(answer.unsupported),
        "outOfScope": isinstance(answer, Cell) and answer.out_of_scope,
    }


def _reading(curve: Sequence[tuple[float, float]] | None, outcomes: Outcomes) -> dict[str, Any]:
    points = sorted(point for point in (() if curve is None else curve) if _is_defined(point[1]))
    return {
        "read_milestones": nearest_points(points, [0, 0.1, 0.25, 0.5, 0.75, 1]),
        "read_chart": read_chart(points, METRIC_TITLES[outcomes.main_metric]) if points else None,
    }


def _cell(prediction: Prediction, outcomes: Outcomes, index: int) -> dict[str, Any]:
    predicted = outcomes.predicted[index]
    cell = class_cell(prediction.confidence, prediction.decision, predicted, outcomes.targets[index])
    if outcomes.multi_label:
        cell["doubt"] = least_sure_label(outcomes.probabilities[index], predicted)
    return cell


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
        "cells": [describe_doubts(prediction)],
        "empty": bool(prediction.tokens == 0),
    }


def _is_defined(score: float | None) -> bool:
    return score is not None and not math.isnan(score)
