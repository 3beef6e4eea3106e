"""What CSV files and sheets share: a header somewhere near the top, then rows of cells."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, fold_name, require
from skin_tf.data.paths import EmptyInputError

logger = logging.getLogger(__name__)

HEADER_SEARCH_ROWS = 50
_ROW_COUNT = re.compile(
    r"\(?[\d,]+ (rows?|row\(s\)|records?|record\(s\))( (affected|selected|returned|fetched|in set))?\)?\.?"
    r"( \([\d.]+ sec\))?|completion time: [-+:.\dT]+",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?i)\s*((grand |sub-?)?totals?|sum)\W*")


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
    names = [fold_name(name) for name in header]
    skipped: Counter[str] = Counter()
    empty_run, started, padded = 0, False, False
    for where, cells in rows:
        # In a table of one column, a quoted empty cell is a document with no text.
        if is_empty(cells) and not (len(header) == len(cells) == 1 and cells[0] is not None):
            empty_run += 1
            limits.check_empty_rows(empty_run, source)
            continue
        skipped["empty row(s)"] += empty_run
        empty_run = 0
        # There, too, a line of dashes may be a document, unless it underlines the header.
        if is_decoration(cells) and (len(header) > 1 or padded or not started):
            skipped["rule(s) or row count(s) of a database console"] += 1
            padded |= not started and any(len(cell or "") > 1 for cell in cells)
        elif len(header) > 1 and _is_a_total(cells):
            skipped["row(s) of totals"] += 1
        elif len(header) > 1 and _repeats(cells, names):
            skipped["repeat(s) of the header"] += 1
        else:
            started = True
            if padded:  # A console fills each cell to its column's width.
                cells = [cell.strip(" ") if isinstance(cell, str) else cell for cell in cells]
            yield where, {column: cells[at] if at < len(cells) else None for column, at in positions.items()}
    for kind, count in (+skipped).items():
        logger.warning("%s: skipped %d %s.", source, count, kind)


def is_decoration(cells: Sequence[Any]) -> bool:
    """Whether a row is a rule, or the count of rows that a database prints under its answer."""
    if not all(cell is None or isinstance(cell, str) for cell in cells):
        return False
    line = ",".join([cell[:200] for cell in cells if cell]).strip()
    if line[:1] in "-=+:|":
        return line.count("-") + line.count("=") > 1 and not "".join(filter(None, cells)).strip("-=+:| \t")
    return bool(_ROW_COUNT.fullmatch(line))


def is_empty(cells: Sequence[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def no_header(source: object) -> EmptyInputError:
    return EmptyInputError(
        f"{source} is empty. It needs a row of column names, then one row for each document."
    )


def _is_a_total(cells: Sequence[Any]) -> bool:
    first, *rest = (cell for cell in as_names(cells) if cell.strip())
    return bool(_TOTAL.fullmatch(first)) and not any(re.search(r"[^\W\d]", cell) for cell in rest)


def _repeats(cells: Sequence[Any], names: Sequence[str]) -> bool:
    """Joining files with `cat` repeats the header."""
    return len(cells) == len(names) and all(
        fold_name(str(cell or "")) == name for cell, name in zip(cells, names, strict=True)
    )
