"""Excel workbooks. openpyxl parses .xlsx with defusedxml, which refuses entity tricks; xlrd reads .xls."""

import functools
import io
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import openpyxl
import xlrd
from openpyxl.utils.escape import unescape

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, fold, require
from skin_tf.data.formats import office, table
from skin_tf.data.formats.streams import damaged_if_it_fails, open_bytes
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.data.values import as_whole_number
from skin_tf.errors import UserError


class _Sheet(NamedTuple):
    title: str
    rows: Callable[[], Iterator[list[Any]]]


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    with (
        open_bytes(file) as stream,
        damaged_if_it_fails(file.path, "an Excel workbook"),
        _open(stream, file.path) as sheets,
    ):
        sheet = _choose_sheet(sheets, columns, options.sheet, file.path)
        yield from _rows(sheet, columns, f"{file.path}, sheet {sheet.title!r}")


@contextmanager
def _open(stream: IO[bytes], path: Path) -> Iterator[list[_Sheet]]:
    zipped = stream.read(2) == b"PK"  # Programs give either kind either ending.
    if (
        office.unpacked_size(stream, path) if zipped else stream.seek(0, io.SEEK_END)
    ) > limits.MAX_WORKBOOK_BYTES:
        raise UserError(
            f"{path} unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES // 2**30} GiB. Save it as CSV."
        )
    stream.seek(0)
    if not zipped:
        book = xlrd.open_workbook(file_contents=stream.read(), logfile=io.StringIO(), ragged_rows=True)
        yield [_Sheet(each.name, functools.partial(_xls_values, each)) for each in book.sheets()]
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles, which are not read.
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        yield [_Sheet(each.title, functools.partial(_xlsx_values, each)) for each in book.worksheets]


def _xlsx_values(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs state too few rows.
    for row in sheet.iter_rows(values_only=True):
        yield [unescape(cell) if isinstance(cell, str) else cell for cell in row]


def _xls_values(sheet: Any) -> Iterator[list[Any]]:
    converters = {
        xlrd.XL_CELL_EMPTY: lambda _: None,
        xlrd.XL_CELL_DATE: lambda days: xlrd.xldate_as_datetime(days, sheet.book.datemode),
        xlrd.XL_CELL_BOOLEAN: bool,
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
    }
    for row in sheet.get_rows():
        yield [converters.get(cell.ctype, as_whole_number)(cell.value) for cell in row]


def _choose_sheet(sheets: list[_Sheet], columns: Sequence[Column], name: str | None, path: Path) -> _Sheet:
    if name is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(name):
                return sheet
        raise UserError(f"{path} has no sheet {name!r}. Give --sheet one of: {_titles(sheets)}.")
    required = [column for column in columns if column.required]
    heads = [_head(sheet) for sheet in sheets]
    scores = [
        count_matches(head[table.find_header(head, columns)], required) if head else -1 for head in heads
    ]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) == len(required):
        raise UserError(f"{path} has documents on several sheets. Give --sheet one of: {_titles(best)}.")
    return best[0]


def _titles(sheets: Sequence[_Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _head(sheet: _Sheet) -> list[list[str]]:
    head = [table.as_names(row) for row in itertools.islice(sheet.rows(), table.HEADER_SEARCH_ROWS)]
    return [] if all(map(table.is_empty, head)) else head


def _rows(sheet: _Sheet, columns: Sequence[Column], source: str) -> Iterator[Row]:
    head = _head(sheet)
    if not head:
        raise table.no_header(source)
    index = table.find_header(head, columns)
    require(head[index], columns, source, head[index + 1 :])
    table.warn_of_title(head[:index], source)
    rows = ((f"{source}, row {number}", cells) for number, cells in enumerate(sheet.rows(), start=1))
    yield from table.read_rows(head[index], itertools.islice(rows, index + 1, None), columns, source)
