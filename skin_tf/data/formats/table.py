"""What CSV files and sheets share: a header somewhere near the top, then rows of cells."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, require
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

HEADER_SEARCH_ROWS = 50


def as_names(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]


def find_header(rows: Sequence[Sequence[str]], columns: Sequence[Column]) -> int:
    """Returns which of a table's first rows is its header. Those above it are a title."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    matches = [count_matches(row, columns) for row in rows]
    for index, width in enumerate(widths):
        # A lone match under a row just as full is more likely a value that happens to be "text".
        if matches[index] == 1 and max(widths[:index], default=0) >= max(width, 2):
            matches[index] = 0
    if max(matches) > 0:
        return matches.index(max(matches))
    usual_width = Counter(sorted(filter(None, widths), reverse=True)).most_common(1)
    return next(
        (index for index, width in enumerate(widths) if usual_width and width >= usual_width[0][0]), 0
    )


def warn_of_title(rows_above: Sequence[Sequence[str]], source: object) -> None:
    if count := sum(any(cell.strip() for cell in row) for row in rows_above):
        logger.warning("%s: skipped %d title row(s) above the header.", source, count)


def read_rows(
    header: Sequence[str],
    rows: Iterable[tuple[str, Sequence[Any]]],
    columns: Sequence[Column],
    source: object,
) -> Iterator[Row]:
    """Picks the wanted cells of `rows`, which are (where, cells). Absent cells are None."""
    positions = require(header, columns, source)
    empty_run = skipped = repeated = 0
    for where, cells in rows:
        # In a table of one column, a quoted empty cell is a document with no text.
        if is_empty(cells) and not (len(header) == len(cells) == 1 and cells[0] is not None):
            empty_run += 1
            limits.check_empty_rows(empty_run, source)
            continue
        skipped, empty_run = skipped + empty_run, 0
        if len(header) > 1 and len(cells) == len(header) and _is_header(cells, header):
            repeated += 1
            continue
        yield where, {column: cells[at] if at < len(cells) else None for column, at in positions.items()}
    if skipped:
        logger.warning("%s: skipped %d empty row(s).", source, skipped)
    if repeated:
        logger.warning("%s: skipped %d repeat(s) of the header.", source, repeated)


def is_empty(cells: Sequence[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def no_header(source: object) -> UserError:
    return UserError(f"{source} is empty. It needs a row of column names, then one row for each document.")


def _is_header(cells: Sequence[Any], header: Sequence[str]) -> bool:
    """Joining files with `cat` repeats the header, and its byte-order mark."""
    return list(cells[1:]) == list(header[1:]) and str(cells[0]).lstrip("\ufeff").strip('"') == header[0]
