"""The report for a form: each field's scores, and each cell beside its passage."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.data.fields import Field
from skin_tf.data.forms import FormTable
from skin_tf.data.patients import Note
from skin_tf.evaluation.forms import field_answers
from skin_tf.evaluation.values import VALUE_LABELS, from_number
from skin_tf.report.about import About
from skin_tf.report.cells import class_cell, describe_field, value_cell, written
from skin_tf.report.coding import Coding, promise_of, together
from skin_tf.report.page import describe_doubts, describe_row, write_rows
from skin_tf.report.passages import describe_notes, displayable
from skin_tf.report.performance import describe_mistakes
from skin_tf.results.records import Cell, FormPrediction


def write_form_report(
    path: Path,
    texts: Sequence[str],
    predictions: Sequence[FormPrediction],
    fields: Sequence[Field],
    about: About,
    *,
    table: FormTable | None = None,
    scores: Mapping[str, Any] | None = None,
    notes: Sequence[Sequence[Note] | None] | None = None,
) -> None:
    """As `write_report`. `table` has the true cells of the same rows, and `scores` is from `score_form`."""
    rows, described, summaries = [describe_row(each, []) for each in predictions], [], []
    for field in fields if predictions else ():
        own = scores["fields"].get(field.name) if scores else None
        names, cells = _cells(field, predictions, table if own else None)
        for row, cell in zip(rows, cells, strict=True):
            row["cells"].append(cell)
        described.append(describe_field(field.name, field.kind, names, promise_of(about, field.name)))
        decisions = [] if scores else [cell["decision"] for cell in cells]
        summaries.append(
            {
                **described[-1],
                "scores": own,
                "coding": Coding.of_scores(own, about, field.name)
                if own
                else Coding.of_decisions(decisions, about, field.name),
                **(describe_mistakes(own, cells) if own else {}),
            }
        )
    values = {
        "summaries": summaries,
        "scores": scores,
        "coding": together([each["coding"] for each in summaries]),
        "details": map(_detail, texts, predictions, notes or [None] * len(texts)),
    }
    write_rows(path, about, described, rows, values)


def _cells(
    field: Field, predictions: Sequence[FormPrediction], table: FormTable | None
) -> tuple[Sequence[str], list[dict[str, Any]]]:
    """The names of the field's labels, and its cell in every row."""
    given = [row.fields[field.name] for row in predictions]
    answers = field_answers(predictions, table, field.name) if table else None
    filled = answers.rows.tolist() if answers else []
    if not field.has_classes:
        truths = {}
        if table and answers:
            values = [from_number(field.kind, each) for each in np.asarray(table.cells[field.name].values)]
            truths = dict(zip(filled, zip(values, answers.outcomes.right.tolist(), strict=True), strict=True))
        return VALUE_LABELS.names, [
            value_cell(cell.confidence, cell.decision, cell.stated, truths.get(row))
            for row, cell in enumerate(given)
        ]
    names = answers.outcomes.names if answers else [str(each) for each in given[0].probabilities or ()]
    targets = dict(zip(filled, answers.outcomes.targets, strict=True)) if answers else {}
    return names, [
        class_cell(cell.confidence, cell.decision, _predicted(cell, len(names)), targets.get(row))
        for row, cell in enumerate(given)
    ]


def _predicted(cell: Cell, labels: int) -> np.ndarray:
    probabilities = cell.probabilities or {}
    if isinstance(cell.value, list):
        return np.array([label in cell.value for label in probabilities])
    return np.arange(labels) == np.argmax([*probabilities.values()])


def _detail(text: str, row: FormPrediction, notes: Sequence[Note] | None) -> dict[str, Any]:
    marks = []
    for number, cell in enumerate(row.fields.values()):
        for each in cell.evidence:
            mark: dict[str, Any] = {"field": number, "start": int(each.start), "end": int(each.end)}
            if each.label is not None:
                mark["label"] = displayable(str(each.label))
            if each.value_start is not None and each.value_end is not None:
                mark["value"] = [int(each.value_start), int(each.value_end)]
            marks.append(mark)
    return {
        "text": displayable(text),
        "notes": describe_notes(text, notes),
        "marks": marks,
        "cells": [
            describe_doubts(cell)
            | {"alternatives": [(written(value), float(chance)) for value, chance in cell.alternatives]}
            for cell in row.fields.values()
        ],
        "empty": not text.strip(),
    }
