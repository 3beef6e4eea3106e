"""Sentences that say what each label means."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from skin_tf.data.columns import Column, MissingColumnError, Row, fold
from skin_tf.data.fields import NOT_STATED, Field, is_not_stated
from skin_tf.data.labels import bare, identity, number_or_text, parse_label, plainer, show
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import expand
from skin_tf.data.rows import read_rows
from skin_tf.data.values import Label, is_missing, plain, some_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

MAX_DESCRIPTION_CHARACTERS = 1_000
_FIELD = Column("label_descriptions", ("field",), required=False)
_LABEL = Column("label_descriptions", ("label", "labels", "class"))
_DESCRIPTION = Column("label_descriptions", ("description", "descriptions"))

Descriptions = dict[Label, list[str]]


def read_descriptions(source: Any, encoding: str = "utf-8") -> Descriptions:
    """Takes a table with the columns `label` and `description`, or a dict of label to sentences."""
    if isinstance(source, Mapping):
        rows = [(f"Entry {at} of label_descriptions", *item) for at, item in enumerate(source.items())]
    else:
        table = _table(source, [_DESCRIPTION, _LABEL], encoding, "label and description")
        rows = _with_numbers([(where, cells.get(_LABEL), cells.get(_DESCRIPTION)) for where, cells in table])
    if not rows:
        raise UserError("--label_descriptions describes no label. Give a row for each.")
    return _by_label(rows)


def read_field_descriptions(
    source: Any, fields: Sequence[Field], encoding: str = "utf-8"
) -> dict[str, Descriptions]:
    """Takes a table that also has the column `field`, or a dict by field.

    The sentences of a number or a date come under the field's own name.
    """
    rows = _field_rows(source, encoding)
    by_name = {fold(field.name): field for field in fields}
    own: dict[Field, list[tuple[str, Any, Any]]] = defaultdict(list)
    others = []
    for where, name, label, cell in rows:
        if is_missing(name) and len(fields) > 1:
            raise UserError(f"{where} does not say which field it describes. Fill in a column 'field'.")
        field = fields[0] if is_missing(name) else by_name.get(fold(str(name)))
        if field is None:
            others.append(show(name))
        elif field.has_classes and is_missing(label):
            raise UserError(
                f"{where} describes {field.name!r}, but none of its classes. Give each class a description "
                "and a label. If the field is a number or a date, say so in --fields."
            )
        elif field.has_classes:
            own[field].append((where, NOT_STATED if is_not_stated(label) else label, cell))
        elif not is_not_stated(label):
            own[field].append((where, field.name, cell))
    if not own:
        raise UserError(f"--label_descriptions describes none of: {some_of(each.name for each in fields)}.")
    if others:
        logger.warning(
            "--label_descriptions describes %s, which --fields does not name.", some_of(dict.fromkeys(others))
        )
    typed = isinstance(source, Mapping)
    return {field.name: _by_label(each if typed else _with_numbers(each)) for field, each in own.items()}


def _field_rows(source: Any, encoding: str) -> list[tuple[str, Any, Any, Any]]:
    """Where each description is, its field, its label and its sentences."""
    if isinstance(source, Mapping):
        return [
            (f"The entry {show(name)} of label_descriptions", name, label, sentences)
            for name, entry in source.items()
            for label, sentences in (entry.items() if isinstance(entry, Mapping) else [(None, entry)])
        ]
    columns = [_DESCRIPTION, _FIELD, replace(_LABEL, required=False)]
    return [
        (where, cells.get(_FIELD), cells.get(columns[2]), cells.get(_DESCRIPTION))
        for where, cells in _table(source, columns, encoding, "field, label and description")
    ]


def _by_label(rows: list[tuple[str, Any, Any]]) -> Descriptions:
    found: dict[str, tuple[Label, list[str]]] = {}
    for where, raw, cell in rows:
        label, cell = parse_label(raw, where), plain(cell)
        label = label.strip() if isinstance(label, str) else label
        first, sentences = found.get(key := identity(bare(label)), (label, []))
        found[key] = plainer(first, label), sentences
        for sentence in cell if isinstance(cell, list | tuple) and cell else [cell]:
            if not isinstance(sentence, str) or is_missing(sentence):
                raise UserError(
                    f"{where} has no description. Write a sentence that is true of such a document."
                )
            if len(sentence) > MAX_DESCRIPTION_CHARACTERS:
                raise UserError(
                    f"{where}: the description is over the limit of {MAX_DESCRIPTION_CHARACTERS:,} "
                    "characters. Give each sentence a row."
                )
            if sentence.strip() not in sentences:
                sentences.append(sentence.strip())
    return dict(found.values())


def _table(source: Any, columns: Sequence[Column], encoding: str, needed: str) -> list[Row]:
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"label_descriptions must be a file or a dict, not a {type(source).__name__}.")
    options = ReadOptions(encoding=encoding, text_column="description")
    try:
        return [row for file in expand(os.fspath(source)) for row in read_rows(file, columns, options)]
    except MissingColumnError as error:
        found = str(error).rpartition(" Name the right one")[0] or str(error)
        raise UserError(f"{found} --label_descriptions needs the columns {needed}.") from None


def _with_numbers(rows: list[tuple[str, Any, Any]]) -> list[tuple[str, Any, Any]]:
    labels = number_or_text([label for _, label, _ in rows])
    return [(where, label, cell) for (where, _, cell), label in zip(rows, labels, strict=True)]
