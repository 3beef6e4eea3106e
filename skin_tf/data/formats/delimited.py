"""CSV and TSV, in one pass. The `csv` module reads them, as pandas would pad or shift a malformed row."""

import csv
import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, require
from skin_tf.data.formats import table
from skin_tf.data.formats.streams import read_lines
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_WRITTEN_WITHOUT_QUOTES = "\t|"  # Databases write these delimiters and quote nothing.
_HEAD_CHARACTERS = 1_000_000
_ESCAPE = re.compile(r'\\(["\\\r\n])')
_HOW_TO_QUOTE = (
    'Put "quotes" around a cell that holds a delimiter or a line break, and double those inside it.'
)


class Layout(NamedTuple):
    """What a file's first lines show."""

    delimiter: str
    spaced: bool  # Whether a space follows each delimiter.
    title: list[list[str]]
    header: list[str]
    header_end: int  # The number of the header's last line.
    below: list[list[str]]


class _Record(NamedTuple):
    where: str
    line: int  # The number of its first line.
    cells: list[str]
    lines: list[str]  # As it was written.


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    # The setting is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARACTERS + 1))
    layout = find_layout(read_lines(file, options.encoding), columns, "\t" if file.format == "tsv" else "")
    if layout is None:
        raise table.no_header(file.path)
    positions = require(layout.header, columns, file.path, layout.below)
    table.warn_of_title(layout.title, file.path)
    cells_needed = 1 + max(at for column, at in positions.items() if column.flag)
    rows = _rows(file, options.encoding, layout, cells_needed)
    yield from table.read_rows(layout.header, rows, columns, file.path)


def find_layout(lines: Iterable[str], columns: Sequence[Column], preferred: str = "") -> Layout | None:
    """Returns the layout whose delimiter finds most columns, or None if the first lines are empty."""
    head, room = [], _HEAD_CHARACTERS
    for line in itertools.islice(lines, table.HEADER_SEARCH_ROWS):
        head.append(line[:room])
        if (room := room - len(line)) <= 0:
            break
    if not "".join(head).strip():
        return None

    def split(delimiter: str, spaced: bool) -> Iterator[tuple[list[str], int]]:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=spaced)
        with suppress(csv.Error):
            yield from ((row, reader.line_num) for row in reader)

    def layout_for(delimiter: str) -> Layout:
        rows, ends = map(list, zip(*list(split(delimiter, True)) or [([], 0)], strict=True))
        at = table.find_header(rows, columns)
        return Layout(delimiter, False, rows[:at], rows[at], ends[at], rows[at + 1 :])

    def merit(each: Layout) -> tuple[int, ...]:
        width = len(each.header)
        is_unsplit = width == 1 and "," in each.header[0]  # It would match --text_column=a,b.
        return 0 if is_unsplit else count_matches(each.header, columns), width > 1, -each.header_end, width

    best = max(map(layout_for, preferred + _DELIMITERS), key=merit)
    # Spaces belong to the cells, unless the header has them too or they stand before a quote.
    as_written = [row for row, end in split(best.delimiter, False) if end >= best.header_end] or [[]]
    in_header = len(best.header) > 1 and all(cell.startswith(" ") for cell in as_written[0][1:] if cell)
    before_quote = any(
        [cell.lstrip(" ") for cell in written] != [cell.lstrip(" ") for cell in row]
        for written, row in zip(as_written[1:], best.below, strict=False)
    )
    return best._replace(spaced=in_header or before_quote)


def _rows(file: InputFile, encoding: str, layout: Layout, needed: int) -> Iterator[tuple[str, list[str]]]:
    """Reads quotes as doubled. Only at a row that this cannot explain is another way of quoting tried."""
    quotings = ["doubled", "backslash", *["none"] * (layout.delimiter in _WRITTEN_WITHOUT_QUOTES)]
    faults: list[csv.Error] = []
    done = 0

    def read_as(quoting: str) -> Iterator[_Record]:
        return _checked(_parse(file, encoding, layout, quoting), layout, needed, needs_no_quotes)

    @functools.cache
    def needs_no_quotes() -> bool:
        with suppress(csv.Error):
            return all(read_as("none"))
        return False

    for quoting in quotings:
        records = read_as(quoting)
        try:
            # The first rows are held back, so that they are given in the way that proves right.
            for record in itertools.chain(list(itertools.islice(records, 100)), records):
                if record.line > done:
                    done = record.line
                    yield record.where, record.cells
        except csv.Error as fault:
            faults.append(fault)
            continue
        if quoting == "none":
            logger.warning("%s So all quotes are read as text.", faults[0])
        return
    raise UserError(f"{faults[0]} {_HOW_TO_QUOTE}")


def _checked(
    records: Iterable[_Record], layout: Layout, needed: int, needs_no_quotes: Callable[[], bool]
) -> Iterator[_Record]:
    """A row of another width usually means that a text's delimiter or line break was not quoted."""
    named = max(index for index, name in enumerate(layout.header) if name.strip()) + 1
    shapes: set[tuple[int, str]] = set()  # What the columns have held.
    width = 0
    for record in records:
        where, _, cells, lines = record
        if not (table.is_empty(cells) or table.is_decoration(cells)):
            width = width or max(len(cells), len(layout.header))  # Some end every row with a delimiter.
            least = width if width > len(layout.header) else needed
            # Some leave out empty cells at the end. The rest of a broken line does not start as rows do.
            is_rest = len(cells) < named and bool(shapes) and not _is_usual(0, cells[0], shapes)
            if is_rest or not (least <= len(cells) <= width and table.is_empty(cells[named:])):
                raise csv.Error(
                    f"{where} has {len(cells)} cell(s), but the header names {named}"
                    + (f" and the first row has {width}" if width > len(layout.header) else "")
                    + ". Remove any row that is not a document."
                )
            if len(shapes) < 10_000:
                shapes.update(enumerate(map(_shape, cells)))
            if (
                len(lines) > 1
                and _are_rows(lines, layout.delimiter, len(cells), shapes)
                and needs_no_quotes()
            ):
                raise csv.Error(f"{where}: a quote opens a cell that runs over what look like other rows.")
        yield record


def _are_rows(lines: list[str], delimiter: str, width: int, shapes: set[tuple[int, str]]) -> bool:
    """Whether each line has a row's width, and some column holds on most of them what it holds elsewhere."""
    rows = [line.rstrip("\r\n").split(delimiter) for line in lines if line.strip()]
    return all(len(row) == width > 1 for row in rows) and any(
        2 * sum(_is_usual(at, cell, shapes) for cell in column) > len(rows) > 1
        for at, column in enumerate(zip(*rows, strict=True))
    )


def _is_usual(column: int, cell: str, shapes: set[tuple[int, str]]) -> bool:
    return bool(shape := _shape(cell)) and (column, shape) in shapes


def _shape(cell: str) -> str:
    """Is equal for two ids, two dates or two uses of a label, and empty for a long text."""
    return "" if len(cell) > 64 else re.sub(r"^[-0-9a-fA-F]{16,}$|[0-9]+", "0", cell)


def _parse(file: InputFile, encoding: str, layout: Layout, quoting: str) -> Iterator[_Record]:
    where, characters, delimiters = "", 0, 0
    lines: list[str] = []

    def measured() -> Iterator[str]:
        nonlocal characters, delimiters
        for line in itertools.islice(read_lines(file, encoding), layout.header_end, None):
            characters, delimiters = characters + len(line), delimiters + line.count(layout.delimiter)
            limits.check_row_size(characters, delimiters, where)
            lines.append(line)
            if quoting == "backslash":  # The module's own escapechar would eat every other backslash.
                line = _ESCAPE.sub(lambda match: match[1].replace('"', '""'), line)
            yield line

    reader = csv.reader(
        measured(),
        delimiter=layout.delimiter,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        strict=True,
    )
    for number in itertools.count(layout.header_end + 1):
        line = layout.header_end + reader.line_num + 1
        # A spreadsheet shows the row and an editor the line; quoted line breaks set them apart.
        where = f"{file.path}, row {number}" + (f" (line {line})" if line != number else "")
        characters, delimiters, lines = 0, 0, []
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if "field limit" in str(error):
                raise csv.Error(
                    f"{where}: a cell is over the limit of {limits.MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Close its quote if that is open, or else split the document."
                ) from None
            raise csv.Error(f"{where}: a quote is not closed, or is out of place.") from None
        if cells is None:
            return
        yield _Record(where, line, cells, lines)
