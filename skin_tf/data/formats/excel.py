"""Excel workbooks. openpyxl parses them with defusedxml, which refuses entity tricks."""

import itertools
import logging
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, fold, require
from skin_tf.data.formats import table
from skin_tf.data.formats.streams import open_bytes
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    with open_bytes(file) as stream:
        try:
            with closing(_open(stream, file)) as workbook:
                sheet = _choose_sheet(workbook, columns, options.sheet, file.path)
                yield from _rows(sheet, columns, f"{file.path}, sheet {sheet.title!r}")
        except (UserError, MemoryError):
            raise
        except Exception:  # openpyxl passes on whatever a damaged part happens to raise.
            raise UserError(
                f"{file.path} is damaged, has a password, or is not an .xlsx workbook. Save it again."
            ) from None


def _open(stream: IO[bytes], file: InputFile) -> Any:
    path = file.path
    with zipfile.ZipFile(stream) as archive:  # zipfile never unpacks more than the stated sizes.
        unpacked = sum(part.file_size for part in archive.infolist())
    limits.check_unpacked_size(unpacked, file.packed_size, path, in_memory=True)
    if unpacked > limits.MAX_WORKBOOK_BYTES:
        raise UserError(
            f"{path} unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES // 2**30} GiB. Save it as CSV."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles, which are not read.
        return openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)


def _choose_sheet(workbook: Any, columns: Sequence[Column], name: str | None, path: Path) -> Any:
    sheets = workbook.worksheets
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


def _titles(sheets: Sequence[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _values(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs state too few rows.
    for row in sheet.iter_rows(values_only=True):
        yield [unescape(cell) if isinstance(cell, str) else cell for cell in row]


def _head(sheet: Any) -> list[list[str]]:
    head = [table.as_names(row) for row in itertools.islice(_values(sheet), table.HEADER_SEARCH_ROWS)]
    return [] if all(map(table.is_empty, head)) else head


def _rows(sheet: Any, columns: Sequence[Column], source: str) -> Iterator[Row]:
    head = _head(sheet)
    if not head:
        raise table.no_header(source)
    index = table.find_header(head, columns)
    require(head[index], columns, source, head[index + 1 :])
    table.warn_of_title(head[:index], source)
    rows = ((f"{source}, row {number}", cells) for number, cells in enumerate(_values(sheet), start=1))
    full = 0
    for where, cells in table.read_rows(
        head[index], itertools.islice(rows, index + 1, None), columns, source
    ):
        full += len(str(cells.get(columns[0]))) == limits.EXCEL_CELL_CHARACTERS
        yield where, cells
    if full:
        logger.warning("%s: %d text(s) fill their cell, so Excel has probably cut them short.", source, full)
