"""Rows to whole notes, and notes to whole patients."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from skin_tf.data import limits
from skin_tf.data.columns import fold
from skin_tf.data.dates import DateColumn
from skin_tf.data.ids import RoundingCheck, as_number, joining_key
from skin_tf.data.labels import UNKNOWN, bare, identity, parse_row
from skin_tf.data.markup import RTF_START
from skin_tf.data.options import ReadOptions
from skin_tf.data.patients import LooseNote, join_notes
from skin_tf.data.rows import Document
from skin_tf.data.spill import Spill, spill
from skin_tf.data.values import id_key, is_missing, some_of, spells_missing
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_MIN_CUTS = 3  # So many pieces of the greatest length show that a database cut them there.
_MIN_CUT_WIDTH = 200


def join_lines(rows: Iterable[Document]) -> Iterator[Document]:
    """Yields a document for each id, whose text is its pieces in the order of their line numbers."""
    width = widest = 0
    rounding = RoundingCheck("id_column")
    conflicts: list[str] = []
    with spill() as notes:
        for row in rows:
            if row.only_labels:
                yield row
                continue
            if not row.own_id:
                raise UserError(f"{row.where} has no id, so it is not known which note it is a piece of.")
            rounding.add(row.id, row.where)
            try:
                row.line = float(row.line)
            except (TypeError, ValueError):
                row.line = float("nan")
            if is_missing(row.line):
                raise UserError(f"{row.where} has no number in its --line_column. Number the note's pieces.")
            size = notes.add(repr((id_key(row.id), joining_key(row.patient))), row, len(row.text))
            limits.check_document_size(max(size), row.where)
            if len(row.text) >= width:
                width, widest = len(row.text), 1 + widest * (len(row.text) == width)
        rounding.finish()
        cut_at = width if widest >= _MIN_CUTS and width >= _MIN_CUT_WIDTH else None
        for pieces in notes:
            yield _note(pieces, cut_at, conflicts)
    _refuse_conflicts(conflicts, "note")


def join_patients(
    notes: Iterable[Document],
    labels: Iterable[Document],
    source: str,
    options: ReadOptions,
    *,
    labelled: bool,
) -> Iterator[Document]:
    """Yields a document for each patient, in the order of their first rows. `labels` may cover more."""
    dates, undated = DateColumn(options.date_order, options.date_format), 0
    rounding = RoundingCheck("patient_column")
    conflicts: list[str] = []
    with spill() as patients:
        for row in notes:
            if row.only_labels:
                patients.attach(_patient_of(row, rounding), row)
            else:
                limits.check_case_size(
                    *patients.add(_patient_of(row, rounding), row, len(row.text)), row.where
                )
                dates.see(row.date, row.where)
        unmatched = patients.count_unmatched() if labelled else 0
        for row in labels:
            patients.attach(_patient_of(row, rounding), replace(row, text="", only_labels=True))
        rounding.finish()
        _check_look_alikes(patients)
        if unmatched:
            logger.warning("%s: %d patient(s) have labels but no notes, so are left out.", source, unmatched)
        for rows in patients:
            case = _patient(rows, dates, options, conflicts)
            undated += sum(note.date is None for note in case.notes or ())
            yield case
    _refuse_conflicts(conflicts, "patient")
    if undated and options.date_column:
        logger.warning("%s: %d note(s) have no date, so count as their patient's earliest.", source, undated)


def is_unlabelled(label: Any) -> bool:
    return all(map(is_missing, label.values())) if isinstance(label, dict) else is_missing(label)


def _patient_of(row: Document, rounding: RoundingCheck) -> str:
    if is_missing(row.patient) or spells_missing(row.patient):
        raise UserError(f"{row.where} has no patient. Fill it in, or remove the row.")
    rounding.add(row.patient, row.where)
    return joining_key(row.patient)


def _check_look_alikes(patients: Spill) -> None:
    if rows := patients.look_alikes(as_number):
        raise UserError(
            f"The patients of {rows[0].where} and {rows[1].where} differ only in leading zeros or in "
            "separators, which a spreadsheet changes in a number. Write each patient's id one way."
        )
    if rows := patients.look_alikes(str.casefold):
        logger.warning(
            "Some patients' ids differ only in case, as in %s and %s. They count as different people.",
            *(rows[0].where, rows[1].where),
        )


def _note(pieces: list[Document], cut_at: int | None, conflicts: list[str]) -> Document:
    by_line: dict[float, Document] = {}
    for piece in pieces:
        earlier = by_line.setdefault(piece.line, piece)
        if earlier.text != piece.text:
            raise UserError(
                f"{earlier.where} and {piece.where} are the same line of one note, but differ. Keep one."
            )
        earlier.take_cells(piece)
        if not is_unlabelled(piece.label):  # A correction.
            by_line[piece.line] = piece
    pieces = [by_line[line] for line in sorted(by_line)]
    is_rtf = pieces[0].text.startswith(RTF_START)
    parts, starts, length, last = [], [], 0, ""
    for piece in pieces:
        # Pieces cut between words have lost the space; those cut at a fixed width have not.
        fixed_width = is_rtf or len(last) == cut_at
        gap = " " if last[-1:].strip() and piece.text[:1].strip() and not fixed_width else ""
        parts += [gap, piece.text]
        starts.append(length + len(gap))
        length, last = starts[-1] + len(piece.text), piece.text or last
    limits.check_document_size(length, pieces[0].where)
    return _merged(pieces, starts, "".join(parts), conflicts)


def _patient(rows: list[Document], dates: DateColumn, options: ReadOptions, conflicts: list[str]) -> Document:
    distinct: dict[Any, Document] = {}  # A note that comes again, as in a later export, counts once.
    for row in (row for row in rows if not row.only_labels):
        if options.patient_is_id:
            row.id, row.own_id = len(distinct) + 1, False
        row.date = dates.read(row.date)
        key = (id_key(row.id), row.date, row.text) if row.own_id else id(row)
        distinct.setdefault(key, row).take_cells(row)
        if not is_unlabelled(row.label):
            distinct[key] = row
    notes = list(distinct.values())
    # A download has each note's day but not its time, and lists the notes in order.
    loose = [LooseNote(row.text, row.id, row.own_id and not row.from_review, row.date) for row in notes]
    text, placed, order = join_notes(loose)
    tables = [row for row in rows if row.only_labels]
    starts = [note.start for note in placed] + [0] * len(tables)
    case = _merged([notes[position] for position in order] + tables, starts, text, conflicts)
    texts = {fold(name) for name in (options.text_column or "text", *options.text_parts)}
    for name in case.kept:
        if fold(name) in texts:  # Evidence counts in a note, so each is given.
            case.kept[name] = [{"id": notes[at].id, "text": notes[at].kept[name]} for at in order]
    patient = min((row.patient for row in notes), key=lambda spelling: not str(spelling).isascii())
    return replace(case, id=patient, own_id=True, notes=placed, date=None, where=notes[0].where)


def _merged(rows: Sequence[Document], starts: Sequence[int], text: str, conflicts: list[str]) -> Document:
    """One document for `rows`, which lie at `starts` in `text`. Of other cells, the last filled counts."""

    def last(values: Iterable[Any]) -> Any:
        return next((value for value in reversed(list(values)) if not is_missing(value)), None)

    label, source = _agreed_label(rows, conflicts)
    return replace(
        rows[0],
        text=text,
        parts=[],
        label=label,
        cells=[cell for row in rows for cell in row.cells],
        typed=source.typed,
        chosen=any(row.chosen for row in rows),
        group=last(row.group for row in rows),
        date=last(row.date for row in reversed(rows)),
        kept={name: last(row.kept.get(name) for row in rows) for name in rows[0].kept},
        markings=[
            marking._replace(start=start, end=start + len(row.text))
            for row, start in zip(rows, starts, strict=True)
            for marking in row.markings
        ],
    )


def _agreed_label(rows: Sequence[Document], conflicts: list[str]) -> tuple[Any, Document]:
    """Returns the label of the rows that have one, and the first of those rows."""
    parsed = [(parse_row(row.label, row.where), row) for row in rows]
    # An empty cell beside a filled one is a row that was not labelled.
    stated = [pair for pair in parsed if pair[0] not in (None, [])] or [
        pair for pair in parsed if pair[0] == []
    ]
    if not stated:
        return None, rows[0]
    label, source = stated[0]
    for other, row in stated[1:]:
        if isinstance(label, dict) and isinstance(other, dict):
            known = {name: flag for name, flag in other.items() if flag != UNKNOWN}
            agree = all(label.get(name, UNKNOWN) in (UNKNOWN, flag) for name, flag in known.items())
            label = label | known
        else:
            agree = _as_set(label) == _as_set(other)
        if not agree:
            conflicts.append(f"{source.where} and {row.where}")
            break
    return label, source


def _as_set(label: Any) -> Any:
    if isinstance(label, dict):
        label = [name for name, flag in label.items() if flag == 1]
    names = [identity(bare(each)) for each in (label if isinstance(label, list) else [label])]
    return names if len(set(names)) < len(names) else set(names)  # With repeats, it is a row of flags.


def _refuse_conflicts(conflicts: list[str], unit: str) -> None:
    if conflicts:
        shown = some_of(conflicts, "; ")
        raise UserError(
            f"{len(conflicts)} {unit}(s) have conflicting labels: {shown}. Give each {unit} one label or one "
            "set of labels: on every row, or on some with the rest left blank."
            + (" To classify each note by itself, use --group_column." if unit == "patient" else "")
        )
