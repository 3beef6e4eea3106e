"""JSON Lines: one object a line."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, locate, require
from skin_tf.data.formats.streams import read_lines
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import InputFile
from skin_tf.errors import UserError

_KEY_SEARCH_ROWS = 1_000  # Many writers leave out a key whose value is null.
_LAYOUT = 'Write one object a line, such as {"id": "a1", "text": "..."}.'


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    path = file.path
    _check_keys(path, columns, options.encoding)

    @functools.lru_cache(maxsize=64)
    def keys_of(keys: tuple[str, ...]) -> dict[Column, str]:
        return {column: keys[index] for column, index in locate(keys, columns, path).items()}

    for where, record in _objects(path, options.encoding):
        keys = keys_of(tuple(record))
        if columns[0] not in keys:
            require(list(record), columns[:1], where)
        yield where, {column: record[key] for column, key in keys.items()}


def _check_keys(path: Path, columns: Sequence[Column], encoding: str) -> None:
    keys: dict[str, None] = {}
    missing = {column for column in columns if column.required}
    where = None
    for where, record in itertools.islice(_objects(path, encoding), _KEY_SEARCH_ROWS):
        if not record.keys() <= keys.keys():
            keys.update(dict.fromkeys(record))
            missing -= locate(list(record), columns, where).keys()
        if not missing:
            return
    if where:
        require(list(keys), [column for column in columns if column in missing], path)


def _objects(path: Path, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    empty_run = 0
    for number, line in enumerate(read_lines(path, encoding), start=1):
        line = line.removeprefix("\ufeff")  # Joined files keep theirs.
        if not line.strip():
            empty_run += 1
            limits.check_empty_rows(empty_run, path)
            continue
        empty_run = 0
        where = f"{path}, line {number}"
        yield where, _parse(line, where)


def _parse(line: str, where: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs) and any(record[key] != value for key, value in pairs):
            raise UserError(f"{where} gives one key two values. Keep one.")
        return record

    if line.startswith("["):
        raise UserError(f"{where} starts an array, not a JSON object. {_LAYOUT}")
    try:
        record = json.loads(line, strict=False, object_pairs_hook=without_repeats)
    except RecursionError:
        raise limits.too_deep(where) from None
    except UserError:
        raise
    except ValueError as error:
        position = f" at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else ""
        raise UserError(f"{where} is not valid JSON{position}. {_LAYOUT}") from None
    if line.count("[") + line.count("{") > limits.MAX_NESTING and _is_too_deep(record):
        raise limits.too_deep(where)
    if not isinstance(record, dict):
        raise UserError(f"{where} is not a JSON object. {_LAYOUT}")
    return record


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.MAX_NESTING):
        children = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for child in itertools.chain.from_iterable(children) if isinstance(child, dict | list)]
    return bool(level)
