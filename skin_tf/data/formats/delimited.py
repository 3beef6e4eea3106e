"""CSV and TSV. The `csv` module reads them, as pandas would pad or shift a malformed row unasked."""

import csv
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, require
from skin_tf.data.formats import table
from skin_tf.data.formats.streams import read_lines
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import InputFile, format_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 1_000_000
_HOW_TO_QUOTE = (
    'Put "quotes" around a cell that holds a delimiter or a line break, and double those inside it.'
)


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    path = file.path
    # The setting is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARACTERS + 1))
    lines = read_lines(path, options.encoding)
    head = _take_head(lines)
    if not "".join(head).strip():
        raise table.no_header(path)
    delimiter, header, title, header_end = _find_layout(head, columns, path)
    last_wanted = max(require(header, columns, path).values())
    table.warn_of_title(title, path)
    rows = _parse(itertools.chain(head[header_end:], lines), delimiter, header_end, path)
    yield from table.read_rows(header, _check_widths(rows, header, last_wanted), columns, path)


def _take_head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in itertools.islice(lines, table.HEADER_SEARCH_ROWS):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS:
            break
    return head


def _find_layout(
    head: list[str], columns: Sequence[Column], path: Path
) -> tuple[str, list[str], list[list[str]], int]:
    """Returns the delimiter that finds most columns, the header, the rows above it and its last line."""
    layouts = []
    for delimiter in ("\t" if format_of(path) == "tsv" else "") + _DELIMITERS:
        reader = csv.reader(
            (line[:_HEAD_CHARACTERS] for line in head), delimiter=delimiter, skipinitialspace=True
        )
        rows, ends = [], []
        with suppress(csv.Error):
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        if rows:
            index = table.find_header(rows, columns)
            layouts.append((delimiter, rows[index], rows[:index], ends[index]))
    if not layouts:
        raise UserError(f"{path} cannot be read as a table. Save it again as CSV.")

    def merit(layout: tuple[str, list[str], list[list[str]], int]) -> tuple[int, bool, int, int]:
        _, header, _, end = layout
        return count_matches(header, columns), len(header) > 1, -end, len(header)

    return max(layouts, key=merit)


def _parse(lines: Iterable[str], delimiter: str, skipped: int, path: Path) -> Iterator[tuple[str, list[str]]]:
    where, characters, delimiters = "", 0, 0

    def measured() -> Iterator[str]:
        nonlocal characters, delimiters
        for line in lines:
            characters, delimiters = characters + len(line), delimiters + line.count(delimiter)
            limits.check_row_size(characters, delimiters, where)
            yield line

    reader = csv.reader(measured(), delimiter=delimiter, strict=True)
    for number in itertools.count(skipped + 1):
        line = skipped + reader.line_num + 1
        # A spreadsheet shows the row and an editor the line; quoted line breaks set them apart.
        where = f"{path}, row {number}" + (f" (line {line})" if line != number else "")
        characters = delimiters = 0
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if "field limit" in str(error):
                raise UserError(
                    f"{where}: a cell is over the limit of {limits.MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Close its quote if that is open, or else split the document."
                ) from None
            raise UserError(f"{where}: a quote is not closed, or is out of place. {_HOW_TO_QUOTE}") from None
        if cells is None:
            return
        yield where, cells


def _check_widths(
    rows: Iterable[tuple[str, list[str]]], header: Sequence[str], last_wanted: int
) -> Iterator[tuple[str, list[str]]]:
    """A row of another width usually means that a text's delimiter or line break was not quoted."""
    named = max(index for index, name in enumerate(header) if name.strip()) + 1
    width = 0
    warned = False
    for where, cells in rows:
        if not table.is_empty(cells):
            width = width or max(len(cells), len(header))  # Some programs end every row with a delimiter.
            too_long = len(cells) > width or not table.is_empty(cells[named:])
            too_short = len(cells) <= last_wanted or (len(cells) < width and width > len(header))
            if too_long or too_short:
                raise UserError(
                    f"{where} has {len(cells)} cell(s), but the header names {named}"
                    + (f" and the first row has {width}" if width > len(header) else "")
                    + f". {_HOW_TO_QUOTE} Remove any row that is not a document."
                )
            if len(cells) < named and not warned:
                logger.warning("%s is the first with fewer cells than the header. %s", where, _HOW_TO_QUOTE)
                warned = True
        yield where, cells
