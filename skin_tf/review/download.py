"""The labels and highlights, as files that `--train_file` reads."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from skin_tf.data.limits import EXCEL_CELL_CHARACTERS
from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.results.binary import write_sheet
from skin_tf.results.formats import as_cell
from skin_tf.review.records import Case, Codebook, Decision
from skin_tf.review.store import Decided, Store

Row = dict[str, Any]


def write_labels(store: Store, decided: Sequence[Decided], extension: str, file: IO[bytes]) -> None:
    """A row for each labelled case of `decided`, or for each of a patient's notes, in the input's order."""
    task = store.task()
    decisions = sorted(
        (each.decision for each in decided if each.decision.labels is not None), key=lambda each: each.case
    )
    if not decisions:
        raise UserError("There are no such labels yet.")

    def rows() -> Iterator[Row]:
        for decision in decisions:
            yield from _rows(store.case(decision.case), decision, task)

    if extension == "jsonl":
        file.writelines(json.dumps(row).encode() + b"\n" for row in rows())
    else:  # Inputs of different days may have had different columns.
        header = list(dict.fromkeys(name for row in rows() for name in row))
        (_write_csv if extension == "csv" else _write_excel)(header, rows(), file)


def _rows(case: Case, decision: Decision, task: Codebook) -> Iterator[Row]:
    names, chosen = task.labels, decision.labels or []
    if not task.multi_label:
        label: Row = {"label": names[chosen[0]]}
    elif decision.offered == len(names):
        label = {"labels": [names[each] for each in chosen]}
    else:  # A list would say no to the labels that were added later.
        label = {"labels": {str(names[each]): int(each in chosen) for each in range(decision.offered)}}
    for note in case.notes or [Note(case.id, None, 0, len(case.text))]:
        row = {
            "id": note.id,
            **({"patient": case.id, "date": note.date} if case.notes else {}),
            "text": case.text[note.start : note.end],
            **label,
            "evidence": [
                [start - note.start, end - note.start, *([] if position is None else [names[position]])]
                for start, end, position in decision.marks
                if note.start <= start < note.end
            ],
            "comment": decision.comment,
            "reviewer": decision.reviewer,
            "decided": decision.time,
            "spot_check": case.held_out,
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
        shift = len(as_cell(row["text"])) - len(row["text"])  # An apostrophe goes before a would-be formula.
        row["evidence"] = [[start + shift, end + shift, *label] for start, end, *label in row["evidence"]]
        writer.writerow(map(as_cell, _cells(header, row)))
    text.detach()


def _write_excel(header: Sequence[str], rows: Iterable[Row], file: IO[bytes]) -> None:
    if write_sheet("Labels", [header, *(_cells(header, row) for row in rows)], file):
        raise UserError(
            f"A text is longer than the {EXCEL_CELL_CHARACTERS:,} characters that an Excel cell holds. "
            "Download CSV or JSON Lines."
        )
