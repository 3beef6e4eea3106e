"""Excel and Parquet cannot be added to. Their rows collect as JSON arrays, and are converted at the end."""

import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from skin_tf.data.limits import EXCEL_CELL_CHARACTERS

logger = logging.getLogger(__name__)

MAX_SHEET_ROWS = 1_048_575
# XML cannot hold most control characters and turns \r into \n. Excel spells them _xHHHH_.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_GROUP_ROWS = 10_000
# Columns that may be empty throughout one shard, whose file must still match the others.
_USUAL_TYPES = {"evidence_start": int, "evidence_end": int, "evidence_score": float}


def write_sheet(title: str, rows: Iterable[Iterable[Any]], target: Path | IO[bytes]) -> int:
    """Writes a workbook of one sheet, in which no cell is a formula. Returns how many cells were cut."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    cut = 0

    def cell(value: Any) -> Any:
        nonlocal cut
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


def write_workbook(source: Path, target: Path) -> None:
    if cut := write_sheet("Predictions", _rows(source), target):
        logger.warning(
            "%d cell(s) are cut to the %d characters that Excel holds. Other formats keep them whole.",
            *(cut, EXCEL_CELL_CHARACTERS),
        )


def write_parquet(source: Path, target: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    rows = _rows(source)
    names = next(rows)
    found: list[set[type]] = [set() for _ in names]
    for row in rows:
        for kinds, value in zip(found, row, strict=True):
            if value is not None:
                kinds.add(str if isinstance(value, int) and abs(value) >= 2**63 else type(value))
    types = [
        _common_type(kinds or {_USUAL_TYPES.get(name, str)}) for name, kinds in zip(names, found, strict=True)
    ]
    arrow = {bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    schema = pyarrow.schema([(_as_text(name), arrow[kind]) for name, kind in zip(names, types, strict=True)])
    casts = [_as_text if kind is str else kind for kind in types]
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


def _as_text(value: Any) -> str:
    return str(value).encode("utf-8", "backslashreplace").decode()


CONVERTERS = {".xlsx": write_workbook, ".parquet": write_parquet, ".pq": write_parquet}
