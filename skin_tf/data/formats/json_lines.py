"""JSON Lines, which are streamed, and whole JSON documents, such as an array of objects."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, count_matches, locate, require
from skin_tf.data.formats import fhir
from skin_tf.data.formats.streams import open_text, read_lines
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

_KEY_SEARCH_ROWS = 1_000  # Many writers leave out a key whose value is null.
_LAYOUT = 'Write one object a line, such as {"id": "a1", "text": "..."}, or an array of them.'
_GAP = re.compile(r"[\s\ufeff]*")  # Files that were joined keep their byte-order marks.


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    _check_keys(file, columns, options)

    @functools.lru_cache(maxsize=64)
    def keys_of(keys: tuple[str, ...]) -> dict[Column, str]:
        return {column: keys[index] for column, index in locate(keys, columns, file.path).items()}

    for where, record in _records(file, columns, options):
        keys = keys_of(tuple(record))
        only_labels = options.patient_column and any(column.holds_labels for column in keys)
        has_text = any(column.flag == "text_column" for column in keys)
        if columns[0].required and not (has_text or only_labels):
            require(list(record), columns[:1], where)
        yield where, {column: record[key] for column, key in keys.items()}


def _check_keys(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> None:
    keys: dict[str, None] = {}
    missing = {column for column in columns if column.required}
    for number, (where, record) in enumerate(_records(file, columns, options)):
        if not record.keys() <= keys.keys():
            keys.update(dict.fromkeys(record))
            missing -= locate(list(record), columns, where).keys()
        # The few rows that have labels or highlights may come last, and so may the notes after their labels.
        late = {"evidence_column", options.patient_column and "text_column"}
        may_come = all(column.holds_labels or column.flag in late for column in missing)
        if not missing or (number >= _KEY_SEARCH_ROWS and not may_come):
            break
    if keys:
        require(list(keys), [column for column in columns if column in missing], file.path)


def _records(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[fhir.Record]:
    return fhir.flattened(_objects(file, columns, options.encoding), file.path, as_written=options.as_written)


def _objects(
    file: InputFile, columns: Sequence[Column], encoding: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    values = _values(file, encoding)
    first = list(itertools.islice(values, 2))
    if len(first) == 1:
        first = [(first[0][0], _unwrapped(first[0][1], columns))]
    for where, value in itertools.chain(first, values):
        for number, record in enumerate(value if isinstance(value, list) else [value], start=1):
            place = f"{where}, item {number}" if isinstance(value, list) else where
            if not isinstance(record, dict):
                raise UserError(f"{place} is not a JSON object. {_LAYOUT}")
            yield place, record


def _unwrapped(value: Any, columns: Sequence[Column]) -> Any:
    """The rows of a file's only object, if it holds a table under one key, or by column as pandas writes."""
    if not isinstance(value, dict) or not value or "resourceType" in value:
        return value
    if count_matches(list(value), columns[:1]):
        if all(isinstance(column, dict) for column in value.values()):
            index = dict.fromkeys(key for column in value.values() for key in column)
            return [{name: column.get(key) for name, column in value.items()} for key in index]
        return value
    tables = [
        rows
        for rows in value.values()
        if isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    ]
    tables = [rows for rows in tables if rows] or tables
    return tables[0] if len(tables) == 1 else value


def _values(file: InputFile, encoding: str) -> Iterator[tuple[str, Any]]:
    with open_text(file, encoding) as stream:
        start = stream.read(4096)
    # An array, or an object whose first line leaves it open.
    if re.match(r"\[|\{[^\r\n]*[,:\[{][ \t]*[\r\n]|\{[ \t]*[\r\n]", start[_skip_gap(start, 0) :]):
        with open_text(file, encoding) as stream:
            text = stream.read(limits.MAX_JSON_CHARACTERS + 1)
        limits.check_json_size(len(text), text.count(","), file.path)
        for number, value in enumerate(_parse(text, str(file.path)), start=1):
            yield f"{file.path}" + (f", value {number}" if number > 1 else ""), value
        return
    empty_run = 0
    for number, line in enumerate(read_lines(file, encoding), start=1):
        empty_run += 1
        for value in _parse(line, where := f"{file.path}, line {number}"):
            empty_run = 0
            yield where, value
        limits.check_empty_rows(empty_run, file.path)


def _parse(text: str, where: str) -> Iterator[Any]:
    position = _skip_gap(text, 0)
    while position < len(text):
        start = position
        try:
            value, position = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise limits.too_deep(where) from None
        except KeyError:
            raise UserError(f"{where} gives one key two values. Keep one.") from None
        except ValueError as error:
            place = ""
            if isinstance(error, json.JSONDecodeError):
                lines = "\n" in text.strip()
                place = f" at line {error.lineno}" if lines else f" at character {error.pos + 1}"
            raise UserError(
                f"{where} is not valid JSON{place}. {_LAYOUT} Check the --encoding too."
            ) from None
        openings = text.count("[", start, position) + text.count("{", start, position)
        if openings > limits.MAX_NESTING and _is_too_deep(value):
            raise limits.too_deep(where)
        yield value
        position = _skip_gap(text, position)


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs) and any(record[key] != value for key, value in pairs):
        raise KeyError
    return record


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.MAX_NESTING):
        children = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for child in itertools.chain.from_iterable(children) if isinstance(child, dict | list)]
    return bool(level)


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
