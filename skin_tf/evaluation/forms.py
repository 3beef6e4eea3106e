"""The scores of a form: each field's, and the whole table's. `docs/forms.md` defines them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skin_tf.data.forms import Cells, FormTable
from skin_tf.evaluation.intervals import ratio_interval
from skin_tf.evaluation.metrics import score
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.subgroups import score_subgroups
from skin_tf.evaluation.tables import align, format_interval, format_number, printable
from skin_tf.evaluation.values import VALUE_LABELS, as_classes, to_number
from skin_tf.results.records import FormPrediction


@dataclass(frozen=True)
class FieldAnswers:
    rows: np.ndarray  # The table's rows in which the field is filled.
    outcomes: Outcomes  # For those.
    commonest: float  # The share of them that have its commonest value.


def field_answers(predictions: Sequence[FormPrediction], table: FormTable, name: str) -> FieldAnswers:
    """Their `automatic` marks the cells that could stand at all, as a `Trial` needs."""
    cells = table.cells[name]
    rows = [predictions[row] for row in cells.rows]
    given, labels = [row.fields[name] for row in rows], cells.labels or VALUE_LABELS
    if cells.values is not None:
        values, confidence = np.array([(to_number(cell.value), cell.confidence) for cell in given]).T
        targets, probabilities = as_classes(cells.values, values, confidence)
    else:
        assert cells.targets is not None
        targets = cells.targets
        probabilities = np.array([[*(cell.probabilities or {}).values()] for cell in given])
    if labels.multi_label:
        predicted = np.array([[label in cell.value for label in labels.classes] for cell in given])
    else:
        predicted = np.eye(len(labels.classes), dtype=bool)[probabilities.argmax(axis=1)]
    unfamiliar = np.array([row.unfamiliar for row in rows])
    groups = table.cases.subset(cells.rows).groups
    outcomes = Outcomes(
        targets,
        probabilities,
        predicted,
        labels.names,
        labels.multi_label,
        groups=np.array(groups) if groups else None,
        automatic=~unfamiliar & np.array([cell.may_stand for cell in given]),
        unfamiliar=unfamiliar,
    )
    return FieldAnswers(cells.rows, outcomes, commonest_share(cells))


def commonest_share(cells: Cells) -> float:
    answers = cells.targets if cells.values is None else np.nan_to_num(cells.values, nan=np.inf)
    assert answers is not None
    return float(np.unique(answers, axis=0, return_counts=True)[1].max() / len(cells)) if len(cells) else 0.0


def score_form(
    fields: Mapping[str, FieldAnswers],
    kinds: Mapping[str, str],
    columns: Mapping[str, Sequence[Any]] | None = None,
) -> dict[str, Any]:
    """Here `automatic` marks the cells that do stand, or is `None`. `columns` have a value for every row."""
    rows = np.concatenate([each.rows for each in fields.values()])
    right = np.concatenate([each.outcomes.right for each in fields.values()])
    scores: dict[str, Any] = {"documents": len(np.unique(rows)), "cells": len(rows)}
    scores["rows_right"] = 1 - len(np.unique(rows[~right])) / scores["documents"]
    scores["cells_right"] = float(right.mean())
    if marks := [each.outcomes.automatic for each in fields.values() if each.outcomes.automatic is not None]:
        scores["share_auto"] = float(np.concatenate(marks).sum() / len(rows))
        scores["auto_mistakes"] = int((np.concatenate(marks) & ~right).sum())
    scores["fields"] = {name: _score_field(each, kinds[name], columns or {}) for name, each in fields.items()}
    return scores


def format_form_scores(scores: Mapping[str, Any]) -> str:
    decides = "share_auto" in scores
    table = [
        ["Field", "Cells", "Right", "95% interval", "Commonest", *["Coded alone", "Right of those"] * decides]
    ]
    weak = []
    for name, each in scores["fields"].items():
        shares = [format_number(each.get(key)) for key in ("share_auto", "auto_accuracy")] * decides
        interval = format_interval(each["intervals"]["accuracy"])
        table.append(
            [
                printable(name),
                f"{each['documents']:,}",
                format_number(each["accuracy"]),
                interval,
                format_number(each["commonest"]),
                *shares,
            ]
        )
        weak += [
            printable(f"{name} is weak where {column} = {row['value']}: {row['score']:.3f}.")
            for column, rows in each.get("subgroups", {}).items()
            for row in rows
            if row["weak"]
        ]
    lines = ["  ".join(row).rstrip() for row in align(table)]
    lines += ["", f"Rows wholly right: {scores['rows_right']:.1%} of {scores['documents']:,}."]
    if decides:
        lines.append(f"Cells that need no review: {scores['share_auto']:.1%} of {scores['cells']:,}.")
    return "\n".join([*lines, *weak])


def _score_field(answers: FieldAnswers, kind: str, columns: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    outcomes = answers.outcomes
    scores = score(outcomes, intervals=True)
    if kind in ("number", "date"):  # The other scores would be of `VALUE_LABELS`.
        kept = (
            "documents",
            "groups",
            "ece",
            "share_auto",
            "auto_accuracy",
            "auto_mistakes",
            "share_unfamiliar",
        )
        intervals = {name: bounds for name, bounds in scores["intervals"].items() if name in kept}
        scores = {name: value for name, value in scores.items() if name in kept} | {"intervals": intervals}
    scores["intervals"]["accuracy"] = ratio_interval(outcomes, outcomes.right, np.ones(len(answers.rows)), 0)
    if columns:
        own = {name: [values[row] for row in answers.rows] for name, values in columns.items()}
        scores["subgroups"] = score_subgroups(outcomes, own)
    return {"kind": kind, "accuracy": float(outcomes.right.mean()), "commonest": answers.commonest} | scores
