"""CSV and TSV. The `csv` module reads them, as pandas would pad or shift a malformed row unasked."""

import csv
import functools
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, is_header, require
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


class _MalformedError(UserError):
    """A row that another way of quoting may explain."""


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: tuple[str, ...]
    header_end: int  # The number of the header's last line.
    spaced: bool  # Whether a space follows each delimiter.
    last_wanted: int = 0  # The position of the last column in use.
    quoting: Literal["doubled", "backslash", "none"] = "doubled"


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    # The setting is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARACTERS + 1))
    head = _take_head(read_lines(file, options.encoding))
    if not "".join(head).strip():
        raise table.no_header(file.path)
    if (found := _find_layout(head, columns, "\t" if file.format == "tsv" else "")) is None:
        raise UserError(f"{file.path} cannot be read as a table. Save it again as CSV.")
    layout, title, below = found
    positions = require(layout.header, columns, file.path, below)
    table.warn_of_title(title, file.path)
    layout = replace(layout, last_wanted=max(at for column, at in positions.items() if column.flag))
    layout, doubts = _settle_quoting(file, file.stamp(), options.encoding, layout)
    for doubt in doubts:
        logger.warning("%s", doubt)
    rows = ((where, cells) for where, cells, _ in _parse(file, options.encoding, layout))
    yield from table.read_rows(layout.header, rows, columns, file.path)


def is_table(text: str, columns: Sequence[Column]) -> bool:
    """Whether a text starts as a table of documents does, which a note that lists results does not."""
    found = _find_layout(_take_head(io.StringIO(text[:_HEAD_CHARACTERS], newline="")), columns)
    if found is None or len(found[0].header) < 2:
        return False
    layout, title, below = found
    rows = [row for row in below if not (table.is_empty(row) or table.is_decoration(row))]
    whole = [row for row in rows if len(row) == len(layout.header)]
    if count_matches(layout.header, columns[:1]) and len(title) < 5:
        return 2 * len(whole) >= len(rows) > 0
    return (
        not (title or layout.spaced)
        and len(whole) >= max(3, 0.9 * len(rows))
        and is_header(layout.header, whole)
        and sum(max(len(cell.split()) for cell in row) for row in whole) >= 8 * len(whole)
    )


def _take_head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in itertools.islice(lines, table.HEADER_SEARCH_ROWS):
        head.append(line[:_HEAD_CHARACTERS])
        size += len(line)
        if size > _HEAD_CHARACTERS:
            break
    return head


def _find_layout(
    head: list[str], columns: Sequence[Column], preferred: str = ""
) -> tuple[_Layout, list[list[str]], list[list[str]]] | None:
    """Returns the layout whose delimiter finds most columns, and the rows above and below its header."""

    def split(delimiter: str, spaced: bool) -> tuple[list[list[str]], list[int]]:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=spaced)
        rows, ends = [], []
        with suppress(csv.Error):
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        return rows, ends

    found = []
    for delimiter in preferred + _DELIMITERS:
        rows, ends = split(delimiter, True)
        if rows:
            at = table.find_header(rows, columns)
            merit = count_matches(rows[at], columns), len(rows[at]) > 1, -ends[at], len(rows[at])
            found.append((merit, delimiter, rows, at, ends[at]))
    if not found:
        return None
    _, delimiter, rows, at, end = max(found, key=lambda each: each[0])
    # Spaces belong to the cells, unless the header has them too or they stand before a quote.
    unspaced = split(delimiter, False)[0]
    spaced = [[cell.lstrip(" ") for cell in row] for row in unspaced[at:]] != [
        [cell.lstrip(" ") for cell in row] for row in rows[at:]
    ] or (len(rows[at]) > 1 and all(cell.startswith(" ") for cell in unspaced[at][1:] if cell))
    return _Layout(delimiter, tuple(rows[at]), end, spaced), rows[:at], rows[at + 1 :]


@functools.lru_cache(maxsize=256)
def _settle_quoting(
    file: InputFile, stamp: object, encoding: str, layout: _Layout
) -> tuple[_Layout, list[str]]:
    """Returns the first way of quoting in which the whole file is a table, and what to warn of."""
    unquoted = replace(layout, quoting="none")

    def holds(other: _Layout) -> bool:
        with suppress(_MalformedError):
            return _survey(file, encoding, other) == (None, None)
        return False

    try:
        short, merged = _survey(file, encoding, layout)
    except _MalformedError as error:
        if holds(escaped := replace(layout, quoting="backslash")):
            return escaped, []
        if layout.delimiter in _WRITTEN_WITHOUT_QUOTES and holds(unquoted):
            return unquoted, [f"{str(error).removesuffix(_HOW_TO_QUOTE)}So all quotes are read as text."]
        raise
    doubts = [f"{short} is the first with fewer cells than the header. {_HOW_TO_QUOTE}"] if short else []
    if merged:
        doubt = f"{merged}: a quote opens a cell that runs over what look like other rows."
        if not holds(unquoted):
            return layout, [*doubts, f"{doubt} They are read as part of it."]
        if layout.delimiter not in _WRITTEN_WITHOUT_QUOTES:
            raise UserError(f"{doubt} {_HOW_TO_QUOTE}")
        return unquoted, [f"{doubt} So all quotes are read as text."]
    return layout, doubts


def _survey(file: InputFile, encoding: str, layout: _Layout) -> tuple[str | None, str | None]:
    """Returns the first short row, and the first that seems to have taken in other rows.

    A row of another width usually means that a text's delimiter or line break was not quoted.
    """
    header = layout.header
    named = max(index for index, name in enumerate(header) if name.strip()) + 1
    shapes: list[set[str]] = [set() for _ in header]
    short: str | None = None
    suspects: list[tuple[str, list[list[str]]]] = []
    width = empty_run = 0
    for number, (where, cells, lines) in enumerate(_parse(file, encoding, layout)):
        empty_run = empty_run + 1 if table.is_empty(cells) else 0
        limits.check_empty_rows(empty_run * (len(header) > 1 or not cells), file.path)
        if empty_run or table.is_decoration(cells):
            continue
        width = width or max(len(cells), len(header))  # Some programs end every row with a delimiter.
        too_long = len(cells) > width or not table.is_empty(cells[named:])
        too_short = len(cells) <= layout.last_wanted or (len(cells) < width and width > len(header))
        if too_long or too_short:
            raise _MalformedError(
                f"{where} has {len(cells)} cell(s), but the header names {named}"
                + (f" and the first row has {width}" if width > len(header) else "")
                + f". Remove any row that is not a document. {_HOW_TO_QUOTE}"
            )
        if len(cells) < named:
            short = short or where
        if number < 1_000:
            for seen, cell in zip(shapes, cells, strict=False):
                seen.add(_shape(cell))
        if len(lines) > 1 and len(suspects) < 100:
            parts = [line.rstrip("\r\n").split(layout.delimiter) for line in lines if line.strip()]
            if len(parts) > 1 and all(len(part) == len(cells) > 1 for part in parts):
                suspects.append((where, [[_shape(cell) for cell in part] for part in parts]))

    def are_rows(parts: list[list[str]]) -> bool:
        """Some column holds, on most of the lines, what it holds in other rows."""
        return any(
            2 * sum(bool(part[at]) and part[at] in seen for part in parts) > len(parts)
            for at, seen in enumerate(shapes[: len(parts[0])])
        )

    return short, next((where for where, parts in suspects if are_rows(parts)), None)


def _shape(cell: str) -> str:
    """Is equal for two ids, two dates or two uses of a label, and empty for a long text."""
    if len(cell) > 64:
        return ""
    return "hash" if re.fullmatch(r"[-0-9a-fA-F]{16,}", cell) else re.sub(r"[0-9]+", "0", cell)


def _parse(file: InputFile, encoding: str, layout: _Layout) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields where each row below the header is, its cells, and the lines that it was written on."""
    where, characters, delimiters = "", 0, 0
    lines: list[str] = []

    def measured() -> Iterator[str]:
        nonlocal characters, delimiters
        for line in itertools.islice(read_lines(file, encoding), layout.header_end, None):
            characters, delimiters = characters + len(line), delimiters + line.count(layout.delimiter)
            limits.check_row_size(characters, delimiters, where)
            lines.append(line)
            if layout.quoting == "backslash":  # The module's own escapechar would eat every other backslash.
                line = _ESCAPE.sub(lambda match: match[1].replace('"', '""'), line)
            yield line

    reader = csv.reader(
        measured(),
        delimiter=layout.delimiter,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_NONE if layout.quoting == "none" else csv.QUOTE_MINIMAL,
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
                raise _MalformedError(
                    f"{where}: a cell is over the limit of {limits.MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Close its quote if that is open, or else split the document. "
                ) from None
            raise _MalformedError(
                f"{where}: a quote is not closed, or is out of place. {_HOW_TO_QUOTE}"
            ) from None
        if cells is None:
            return
        yield where, cells, lines
