"""Excel and Parquet cannot be added to. Their rows collect as JSON arrays, and are converted at the end."""

import datetime
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from skin_tf.data.fields import NOT_STATED, Field
from skin_tf.data.limits import EXCEL_CELL_CHARACTERS

logger = logging.getLogger(__name__)

MAX_SHEET_ROWS = 1_048_575
# XML cannot hold most control characters and turns \r into \n. Excel spells them _xHHHH_.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_GROUP_ROWS = 10_000
# Columns that may be empty throughout one shard, whose file must still match the others.
_USUAL_TYPES = {"evidence_start": int, "evidence_end": int, "evidence_score": float}
_FIRST_EXCEL_DAY = "1900-03-01"  # It has no earlier dates, or has them wrong.
_FIELD_TYPES = {"choice": str, "choices": str, "number": float, "date": datetime.date}
_EVIDENCE_WIDTH, _LEAST_WIDTH = 50, 12


class _ForReview(NamedTuple):
    """A cell that is to stand out."""

    value: Any


def write_sheet(
    title: str, rows: Iterable[Iterable[Any]], target: Path | IO[bytes], widths: Sequence[int] = ()
) -> int:
    """Writes a workbook of one sheet, in which no cell is a formula. Returns how many cells were cut."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Border, Font, PatternFill, Side
    from openpyxl.utils import get_column_letter

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    for column, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    bold, amber = Font(name="Calibri", size=11, bold=True), PatternFill("solid", fgColor="FFE699")
    box = Border(*[Side("medium")] * 4)
    cut = 0

    def cell(value: Any) -> Any:
        nonlocal cut
        if isinstance(value, _ForReview):
            marked = cell(value.value)
            marked = marked if hasattr(marked, "font") else WriteOnlyCell(sheet, marked)
            marked.font, marked.fill, marked.border = bold, amber, box
            return marked
        if not (
            isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15)
        ):  # It would round.
            return value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
        cut += len(text.encode("utf-16-le")) > 2 * EXCEL_CELL_CHARACTERS
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    for row in rows:
        sheet.append([cell(value) for value in row])
    workbook.save(target)
    return cut


def write_workbook(source: Path, target: Path, fields: Sequence[Field] = ()) -> None:
    rows = _rows(source)
    names = next(rows)
    widths = [_width(name) for name in names] if fields else []
    body = _for_a_sheet(rows, names, fields)
    if cut := write_sheet("Predictions", itertools.chain([names], body), target, widths):
        logger.warning(
            "%d cell(s) are cut to the %d characters that Excel holds. Other formats keep them whole.",
            *(cut, EXCEL_CELL_CHARACTERS),
        )


def _width(name: str) -> int:
    return _EVIDENCE_WIDTH if name.endswith("_evidence") else max(len(name) + 2, _LEAST_WIDTH)


def _for_a_sheet(rows: Iterable[list[Any]], names: list[str], fields: Sequence[Field]) -> Iterator[list[Any]]:
    """Makes a form's dates date cells, and marks its values for review."""
    at = {name: position for position, name in enumerate(names)}
    for row in rows:
        for field in fields:
            value = row[at[field.name]]
            if field.kind == "date" and value != NOT_STATED and value >= _FIRST_EXCEL_DAY:
                value = datetime.date.fromisoformat(value)
            decision = at.get(f"{field.name}_decision")
            row[at[field.name]] = _ForReview(value) if decision and row[decision] == "review" else value
        yield row


def write_parquet(source: Path, target: Path, fields: Sequence[Field] = ()) -> None:
    import pyarrow
    import pyarrow.parquet

    rows = _rows(source)
    names = next(rows)
    found: list[set[type]] = [set() for _ in names]
    for row in rows:
        for kinds, value in zip(found, row, strict=True):
            if value is not None:
                kinds.add(str if isinstance(value, int) and abs(value) >= 2**63 else type(value))
    usual = _USUAL_TYPES
    if fields:
        usual = {"unfamiliar": bool} | {f"{field.name}_confidence": float for field in fields}
    types = [_common_type(kinds or {usual.get(name, str)}) for name, kinds in zip(names, found, strict=True)]
    for field in fields:
        types[names.index(field.name)] = _FIELD_TYPES[field.kind]
    arrow = {
        datetime.date: pyarrow.date32(),
        bool: pyarrow.bool_(),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        str: pyarrow.string(),
    }
    schema = pyarrow.schema([(_as_text(name), arrow[kind]) for name, kind in zip(names, types, strict=True)])
    casts = [_cast(kind) for kind in types]
    rows = itertools.islice(_rows(source), 1, None)
    with pyarrow.parquet.ParquetWriter(target, schema) as writer:
        while group := list(itertools.islice(rows, _GROUP_ROWS)):
            columns = [
                [None if value is None else cast(value) for value in column]
                for cast, column in zip(casts, zip(*group, strict=True), strict=True)
            ]
            writer.write_table(pyarrow.table(columns, schema=schema))


def _rows(source: Path) -> Iterator[list[Any]]:
    with source.open("rb") as lines:
        yield from map(json.loads, lines)


def _common_type(kinds: set[type]) -> type:
    return next(iter(kinds)) if len(kinds) == 1 else float if kinds == {int, float} else str


def _cast(kind: type) -> Callable[[Any], Any]:
    """A column of numbers or dates can only say "not stated" with a null."""
    if kind is str:
        return _as_text
    convert = datetime.date.fromisoformat if kind is datetime.date else kind
    return lambda value: None if value == NOT_STATED else convert(value)


def _as_text(value: Any) -> str:
    return str(value).encode("utf-8", "backslashreplace").decode()


CONVERTERS = {".xlsx": write_workbook, ".parquet": write_parquet, ".pq": write_parquet}
