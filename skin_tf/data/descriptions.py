"""Sentences that say what each label means."""

import os
from collections.abc import Mapping
from typing import Any

from skin_tf.data.columns import Column, MissingColumnError
from skin_tf.data.labels import bare, identity, number_or_text, parse_label, plainer
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import expand
from skin_tf.data.rows import read_rows
from skin_tf.data.values import Label, is_missing, plain
from skin_tf.errors import UserError

MAX_DESCRIPTION_CHARACTERS = 1_000
_LABEL = Column("label_descriptions", ("label", "labels", "class"))
_DESCRIPTION = Column("label_descriptions", ("description", "descriptions"))

Descriptions = dict[Label, list[str]]


def read_descriptions(source: Any, encoding: str = "utf-8") -> Descriptions:
    """Takes a table with the columns `label` and `description`, or a dict of label to sentences."""
    if isinstance(source, Mapping):
        rows = [(f"Entry {at} of label_descriptions", *item) for at, item in enumerate(source.items())]
    elif isinstance(source, str | os.PathLike):
        rows = _rows(os.fspath(source), ReadOptions(encoding=encoding, text_column="description"))
    else:
        raise UserError(f"label_descriptions must be a file or a dict, not a {type(source).__name__}.")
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
    if not found:
        raise UserError("--label_descriptions describes no label. Give a row for each.")
    return dict(found.values())


def _rows(pattern: str, options: ReadOptions) -> list[tuple[str, Any, Any]]:
    try:
        rows = [row for file in expand(pattern) for row in read_rows(file, [_DESCRIPTION, _LABEL], options)]
    except MissingColumnError as error:
        found = str(error).rpartition(" Name the right one")[0] or str(error)
        raise UserError(f"{found} --label_descriptions needs the columns label and description.") from None
    labels = number_or_text([cells.get(_LABEL) for _, cells in rows])
    return [
        (where, label, cells.get(_DESCRIPTION)) for (where, cells), label in zip(rows, labels, strict=True)
    ]
