"""The filled table, as a file that says who filled each cell, and that `--train_file` reads."""

import datetime
from collections.abc import Iterator
from typing import IO, Any

from skin_tf.data.columns import BY_MODEL, filled_by
from skin_tf.data.fields import CHOICES_SEPARATOR, NOT_STATED
from skin_tf.data.patients import Note
from skin_tf.data.values import as_whole_number
from skin_tf.errors import UserError
from skin_tf.review.codebook import Field
from skin_tf.review.download import write_rows
from skin_tf.review.forms.model import highlights, named
from skin_tf.review.forms.records import Row, Value
from skin_tf.review.forms.work import Desk, Work
from skin_tf.review.records import BLANK, Case

BY_PERSON = "person"
_FIRST_EXCEL_DAY = "1900-03-01"


def parts_of(work: Work) -> dict[str, list[Row]]:
    filled = [row for row in work.begun if row.cells]
    return {
        "all": [row for row in work.rows.values() if row.in_input or row.cells],
        "teaching": [row for row in filled if not row.held_out],
        "checks": [row for row in filled if row.held_out],
        "skipped": [row for row in work.begun if row.skipped],
    }


def write_table(desk: Desk, part: str, extension: str, file: IO[bytes], *, with_text: bool) -> None:
    """With the text, a patient has a row for each note."""
    work = desk.work()
    if not (chosen := sorted(parts_of(work)[part], key=lambda row: row.number)):
        raise UserError("There are no such cases yet.")
    names = {field.name.casefold() for field in work.codebook.fields}

    def apart(**columns: Any) -> dict[str, Any]:
        return {f"review_{name}" if name in names else name: value for name, value in columns.items()}

    def rows() -> Iterator[dict[str, Any]]:
        for row in chosen:
            case = desk.store.case(row.number, row.decided_version)
            cells, marked = _cells(desk, work, row, case, extension), highlights(row, work.codebook.fields)
            authors = sorted((cell.author for cell in row.cells.values()), key=lambda each: each.number)
            for note in case.notes if case.notes and with_text else [Note(case.id, None, 0, len(case.text))]:
                line = {
                    "id": note.id,
                    **(apart(patient=case.id, date=note.date) if case.notes and with_text else {}),
                }
                line |= cells | apart(
                    comment=row.comment,
                    reviewer="; ".join(dict.fromkeys(each.reviewer for each in authors)),
                    decided=authors[-1].time if authors else None,
                )
                line |= {
                    "spot_check": row.held_out,
                    "chosen_by": "random" if row.number in work.random else "model",
                }
                if with_text:
                    line["text"] = case.text[note.start : note.end]
                    line["evidence"] = [
                        [start - note.start, end - note.start, name]
                        for start, end, name in marked
                        if note.start <= start < note.end
                    ]
                taken = {*map(str.casefold, line), "text", "evidence"}
                kept = {
                    f"input_{name}" if name.casefold() in taken else name: each
                    for name, each in case.columns.items()
                }
                yield {"id": note.id} | kept | line

    write_rows(rows, extension, file, "Table")


def _cells(desk: Desk, work: Work, row: Row, case: Case, extension: str) -> dict[str, Any]:
    """A cell that the target sends to review stays empty until someone has checked it."""
    alone = (work.by_model(row) or {}) if case.version == row.version else {}
    guesses = (desk.guesses.details(work.table, row.version) or {}) if work.table and alone else {}
    columns = {}
    for field in work.codebook.fields:
        value: Value = BLANK
        who, passages = None, []
        if cell := row.cells.get(field.id):
            value, who = cell.entry.value, BY_PERSON
            passages = cell.entry.passages if cell.saving.version == case.version else []
        elif field.id in alone and (guess := guesses.get(field.id)):
            value, who, passages = guess.value, BY_MODEL, list(guess.evidence)
        if field.kind == "choice" and not (cell and cell.entry.marks):
            passages = passages[:1]
        columns[field.name] = _spelt(value, field, extension)
        columns[filled_by(field.name).names[0]] = who
        columns[f"{field.name}_evidence"] = (
            " … ".join(case.text[start:end] for start, end, _ in passages) or None
        )
    return columns


def _spelt(value: Value, field: Field, extension: str) -> Any:
    if value in (BLANK, NOT_STATED):
        return None if value == BLANK else value
    if isinstance(value, str):
        return (
            datetime.date.fromisoformat(value) if extension == "xlsx" and value >= _FIRST_EXCEL_DAY else value
        )
    if not isinstance(spelt := named(value, field), list):
        return as_whole_number(spelt)
    is_plain = extension != "jsonl" and not any(CHOICES_SEPARATOR in str(name) for name in spelt)
    return CHOICES_SEPARATOR.join(map(str, spelt)) if is_plain else spelt
