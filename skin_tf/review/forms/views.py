"""What the page is sent of a form."""

import itertools
from typing import Any

from skin_tf.review.changes import changes, moved_marks
from skin_tf.review.codebook import Codebook, Field
from skin_tf.review.drafts import Drafts
from skin_tf.review.forms.download import parts_of
from skin_tf.review.forms.guesses import SUGGESTED
from skin_tf.review.forms.records import FROM_FILE, Filled, FormAdvice, Guess, Objection, Row, fits, same
from skin_tf.review.forms.work import Desk, Work, suits_form
from skin_tf.review.forms.written import MOST_WRITTEN, dates_in, numbers_in, unit_of
from skin_tf.review.records import Case
from skin_tf.review.run_models import StoredModel
from skin_tf.review.store import Store
from skin_tf.review.views import label_view, name_of, text_view
from skin_tf.values.unit_table import UNITS


def state_view(work: Work, advice: FormAdvice) -> dict[str, Any]:
    parts = {name: len(rows) for name, rows in parts_of(work).items()}
    return {
        "form": [_field(field) for field in work.codebook.fields],
        "target": work.target,
        "counts": {
            "done": sum(row.number not in work.open for row in work.begun if row.reviewed or not work.table),
            "labelled": parts["teaching"] + parts["checks"],
            "taught": parts["teaching"],
            "skipped": parts["skipped"],
            "rows": parts["all"],
            "open": len(work.open),
            "unread": len(work.unread),
            "changed": sum(row.changed and row.number in work.open for row in work.begun),
            "disputed": len(standing(work, advice)),
            "judged": advice.judged,
            "cells": {
                who: sum(each[who] for each in work.cells.values()) for who in ("person", "model", "left")
            },
        },
    }


def _field(field: Field) -> dict[str, Any]:
    unit = UNITS[unit_of(field) if field.kind == "number" else 0].spellings.partition(" ")[0]
    own = {name: getattr(field, name) for name in ("id", "name", "kind", "descriptions")}
    return own | {"labels": [label_view(label) for label in field.labels], "unit": unit}


def standing(work: Work, advice: FormAdvice) -> list[Objection]:
    """The objections to cells that have not been saved again since."""
    return [
        each
        for each in advice.objections
        if (cell := work.rows[each.case].cells.get(each.field))
        and cell.saving.number == each.decision
        and fits(each.guess.value, work.codebook.form[each.field])
    ]


def row_view(desk: Desk, number: int, advice: FormAdvice, reviewer: str, *, disputed: bool) -> dict[str, Any]:
    """`asked` are the fields that need an answer before the row is done."""
    store, work = desk.store, desk.work()
    case, form = store.case(number), work.codebook.form
    row = work.rows[number]
    objections = {
        each.field: each.guess for each in standing(work, advice) if disputed and each.case == number
    }
    asked = objections.keys() or work.asked(row)
    guesses: dict[int, Guess] | None = {}
    if not work.is_blind(row) and not form.keys() <= row.settled:
        guesses = desk.guesses.details(SUGGESTED, row.version)
        if work.table:
            filled = desk.guesses.details(work.table, row.version)
            guesses = None if filled is None else (guesses or {}) | filled
    wanted = {*asked, *(work.by_model(row) or ())}
    shown = {field: each for field, each in (guesses or {}).items() if field in wanted} | objections
    shown = {field: each for field, each in shown.items() if field in form and fits(each.value, form[field])}
    suggesting = advice.leaders.keys() & asked
    old = store.case(number, row.decided_version) if row.changed else None
    return text_view(case) | {
        "held_out": work.is_blind(row),
        "only_asked": bool(work.table and asked and not objections),
        "asked": [field for field in form if field in asked],
        "cells": {field: _cell(store, case, cell) for field, cell in row.cells.items()},
        "guesses": {field: each._asdict() for field, each in shown.items()},
        "written": _written(case, work.codebook, (store.setting("layout") or {}).get("date_order")),
        "changes": old and old.version != case.version and changes(old, case)._asdict(),
        "comment": row.comment,
        "last": row.last,
        "history": [
            {name: getattr(each, name) for name in ("reviewer", "time", "undone", "comment", "skipped")}
            | {"cells": {field: entry.value for field, entry in each.entries.items()}}
            | {"earlier_text": each.version != case.version}
            for each in row.history
        ],
        "disputed": bool(objections),
        "awaited": guesses is None or not (work.is_blind(row) or suggesting <= shown.keys()),
        "draft": _draft(Drafts(store).get_cells(reviewer, case), work.codebook),
        "revision": work.codebook.revision,
    }


def _cell(store: Store, case: Case, cell: Filled) -> dict[str, Any]:
    old = case if cell.saving.version == case.version else store.case(case.number, cell.saving.version)
    return {
        "value": cell.entry.value,
        "marks": moved_marks(cell.entry.marks, old, case),
        "evidence": [] if cell.entry.marks else moved_marks(cell.entry.passages, old, case),
        "reviewer": cell.author.reviewer,
        "time": cell.author.time,
        "from_file": cell.author.chosen_by == FROM_FILE,
        "rechecked": cell.entry.rechecked,
        "earlier": old is not case,
    }


def _draft(draft: dict[str, Any] | None, codebook: Codebook) -> dict[str, Any] | None:
    """Less what the form no longer has."""
    if draft is None:
        return None
    cells = {
        field: cell | {"value": cell["value"] if fits(cell["value"], codebook.form[field]) else None}
        for field, cell in draft["cells"].items()
        if field in codebook.form
    }
    return draft | {"cells": cells}


def _written(case: Case, codebook: Codebook, order: str | None) -> dict[str, Any]:
    """Under "date", and under the unit of each number."""
    found = {}
    for field in codebook.fields:
        key = "date" if field.kind == "date" else _field(field)["unit"]
        if not field.has_classes and key not in found:
            each = dates_in(case.text, order) if key == "date" else numbers_in(case.text, unit_of(field))
            found[key] = list(itertools.islice(each, MOST_WRITTEN))
    return found


def summary(row: Row) -> dict[str, Any]:
    suggested = {
        field: cell.first.suggested for field, cell in row.cells.items() if cell.first.suggested is not None
    }
    return {
        "case": row.number,
        "id": name_of(row.id),
        "cells": {field: cell.entry.value for field, cell in row.cells.items()},
        "suggested": len(suggested),
        "corrected": [
            field for field, value in suggested.items() if not same(value, row.cells[field].entry.value)
        ],
        "reasons": sum(len(cell.entry.marks) for cell in row.cells.values()),
        "held_out": row.held_out,
        "skipped": row.skipped,
        "changed": row.changed,
        "comment": row.comment,
        "reviewer": ", ".join(dict.fromkeys(each.reviewer for each in row.savings)),
        "time": row.savings[-1].time,
    }


def objection_view(work: Work, objection: Objection) -> dict[str, Any]:
    row = work.rows[objection.case]
    cell = row.cells[objection.field]
    return {
        "case": row.number,
        "id": name_of(row.id),
        "field": objection.field,
        "value": cell.entry.value,
        "objection": objection.guess.value,
        "doubt": objection.doubt,
        "held_out": row.held_out,
        "reviewer": cell.author.reviewer,
    }


def model_view(model: StoredModel | None, codebook: Codebook) -> dict[str, Any] | None:
    if model is None:
        return None
    fields = {each["id"]: (name, each) for name, each in model.fields.items() if each["id"] in codebook.form}
    names = [(name, codebook.form[field].name) for field, (name, _) in fields.items()]
    for field, (_, each) in fields.items():
        classes, today = zip(each["classes"], each["labels"], strict=True), codebook.form[field].names
        names += [(str(name), str(today[label])) for name, label in classes if label in today]
    return {
        "stored": model.taught_until,
        "trained_on": model.trained_on,
        "suits": suits_form(model),
        "renamed": [pair for pair in names if pair[0] != pair[1]],
        "lacks": [field for field in codebook.form if field not in fields],
    }
