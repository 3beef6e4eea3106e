"""The labels and highlights, as files that `--train_file` reads."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from skin_tf.data.limits import EXCEL_CELL_CHARACTERS
from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.results.binary import write_sheet
from skin_tf.results.formats import as_cell
from skin_tf.review.codebook import Codebook
from skin_tf.review.records import Case, Decided, Decision
from skin_tf.review.store import Store

Row = dict[str, Any]
_NARROW, _WIDE = 12, 50  # Columns of a sheet, in characters.


def write_labels(store: Store, decided: Sequence[Decided], extension: str, file: IO[bytes]) -> None:
    """A row for each case of `decided`, or each of a patient's notes, as they were when it was decided."""
    codebook = store.codebook()
    if not decided:
        raise UserError("There are no such cases yet.")

    def rows() -> Iterator[Row]:
        for each in sorted(decided, key=lambda each: each.decision.case):
            yield from _rows(store.case_of(each.decision), each, codebook)

    write_rows(rows, extension, file, "Labels")


def write_rows(rows: Callable[[], Iterable[Row]], extension: str, file: IO[bytes], title: str) -> None:
    if extension == "jsonl":
        file.writelines(json.dumps(row, default=str).encode() + b"\n" for row in rows())
    else:  # Inputs of different days may have had different columns.
        header = list(dict.fromkeys(name for row in rows() for name in row))
        if extension == "csv":
            _write_csv(header, rows(), file)
        else:
            _write_excel(title, header, rows(), file)


def _answer(decision: Decision, codebook: Codebook) -> Row:
    names = codebook.names
    if decision.labels is None:
        return {}
    if not codebook.multi_label:
        return {"label": names[decision.labels[0]]}
    if names.keys() <= set(decision.offered):
        return {"labels": [name for label, name in names.items() if label in decision.labels]}
    # A list would say no to the labels that were added later.
    offered = [label for label in names if label in decision.offered]
    return {"labels": {str(names[label]): int(label in decision.labels) for label in offered}}


def _rows(case: Case, decided: Decided, codebook: Codebook) -> Iterator[Row]:
    decision, names = decided.decision, codebook.names
    for note in case.notes or [Note(case.id, None, 0, len(case.text))]:
        row = {
            "id": note.id,
            **({"patient": case.id, "date": note.date} if case.notes else {}),
            "text": case.text[note.start : note.end],
            **_answer(decision, codebook),
            "evidence": [
                [start - note.start, end - note.start, *([] if label is None else [names[label]])]
                for start, end, label in decision.marks
                if note.start <= start < note.end
            ],
            "comment": decided.comment,
            "reviewer": decided.author.reviewer,
            "decided": decided.author.time,
            "agreed_by": "; ".join(decided.agreed_by),
            "spot_check": case.held_out,
            "chosen_by": decided.decisions[0].chosen_by,
        }
        taken = {*row, "label", "labels"}
        yield row | {
            f"input_{name}" if name.casefold() in taken else name: value
            for name, value in case.columns.items()
        }


def _cells(header: Sequence[str], row: Row) -> list[Any]:
    if isinstance(row.get("labels"), list):  # In a table, [1, 2] could be one label.
        row = row | {"labels": list(map(str, row["labels"]))}
    values = [row.get(name) for name in header]
    return [
        json.dumps(each, ensure_ascii=False) if isinstance(each, list | dict) else each for each in values
    ]


def _write_csv(header: Sequence[str], rows: Iterable[Row], file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")  # Excel needs the signature.
    writer = csv.writer(text)
    writer.writerow(map(as_cell, header))
    for row in rows:
        if row.get("evidence"):  # An apostrophe goes before a would-be formula.
            shift = len(as_cell(row["text"])) - len(row["text"])
            row["evidence"] = [[start + shift, end + shift, *label] for start, end, *label in row["evidence"]]
        writer.writerow(map(as_cell, _cells(header, row)))
    text.detach()


def _write_excel(title: str, header: Sequence[str], rows: Iterable[Row], file: IO[bytes]) -> None:
    widths = [
        _WIDE if name.endswith(("text", "_evidence")) else max(len(name) + 2, _NARROW) for name in header
    ]
    if write_sheet(title, [header, *(_cells(header, row) for row in rows)], file, widths):
        raise UserError(
            f"A text is longer than the {EXCEL_CELL_CHARACTERS:,} characters that an Excel cell holds. "
            "Download CSV or JSON Lines."
        )
