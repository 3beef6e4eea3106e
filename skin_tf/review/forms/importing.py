"""A form's fields from the flags or a model, and the cells that the input has filled already."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.data import ReadOptions, fields
from skin_tf.data.cells import CellReader, Cells
from skin_tf.data.documents import Document
from skin_tf.data.labels import bare
from skin_tf.data.values import printable, some_of
from skin_tf.errors import UserError
from skin_tf.evaluation.values import from_number
from skin_tf.review.codebook import Codebook, Field, with_descriptions
from skin_tf.review.forms.records import FROM_FILE, Entry, Saving, Value, same
from skin_tf.review.forms.sheet import Sheet, insert
from skin_tf.review.store import Store

logger = logging.getLogger(__name__)


def with_fields(codebook: Codebook, wanted: Iterable[fields.Field]) -> Codebook:
    """Adds those that the form lacks. A kind that is named replaces the one that a field had."""
    for each in wanted:
        rows: list[Any] = codebook.field_rows()
        if (field := codebook.find_field(each.name)) is None:
            rows.append((None, each.name, each.kind, []))
        elif each.kind_named:
            rows[codebook.fields.index(field)] = (field.id, field.name, each.kind, field.descriptions)
        codebook = codebook.with_fields(rows)
    return codebook


def with_classes(codebook: Codebook, name: str, classes: Iterable[Any]) -> Codebook:
    if not (field := codebook.find_field(name)) or not field.has_classes:
        return codebook
    only = codebook.only(field.id)
    new: list[Any] = [
        (None, each, []) for each in classes if each != fields.NOT_STATED and _label(field, each) is None
    ]
    return codebook.including(only.with_labels([*only.rows(), *new]))


def with_field_descriptions(
    codebook: Codebook, given: Mapping[str, Any], earlier: dict[str, Any]
) -> tuple[Codebook, dict[str, Any]]:
    """As `with_descriptions`: only what has changed since `earlier` is applied. Both are by field."""
    taken = dict(earlier)
    for name, described in given.items():
        if (field := codebook.find_field(name)) is None:
            continue
        only, key = codebook.only(field.id), f"field {field.id} {field.kind}"
        if field.has_classes:
            labels = {label: each for label, each in described.items() if label != fields.NOT_STATED}
            only, taken[key] = with_descriptions(only, labels, earlier.get(key, {}))
        else:
            taken[key] = list(next(iter(described.values())) if isinstance(described, Mapping) else described)
            if taken[key] != earlier.get(key):
                only = dataclasses.replace(only, fields=[dataclasses.replace(field, descriptions=taken[key])])
        codebook = codebook.including(only)
    return codebook, taken


class FilledInput:
    """Gathers the cells of the documents that pass through it."""

    def __init__(self, wanted: Sequence[fields.Field], source: str, options: ReadOptions) -> None:
        self._wanted, self._source, self._options = wanted, source, options
        self._positions: list[int] = []
        self._cells: dict[str, Cells] = {}

    def passing(self, documents: Iterable[Document]) -> Iterator[Document]:
        """At their end it refuses bad cells, all at once, and so before anything is stored."""
        filled, faults = [], []
        for position, document in enumerate(documents):
            if document.cells:
                filled.append(document)
                self._positions.append(position)
            yield document
        named = {cell.field for document in filled for cell in document.cells}
        for field in (each for each in self._wanted if each.name in named):
            try:
                self._cells[field.name] = self._read(field, filled)
            except UserError as error:
                faults.append(str(error))
        if faults:
            raise UserError("\n".join(faults))
        if named and (empty := [printable(each.name) for each in self._wanted if each.name not in named]):
            logger.info("%s has no filled cell for %s.", self._source, some_of(empty))

    def _read(self, field: fields.Field, filled: Sequence[Document]) -> Cells:
        own = [
            (row, cell.value)
            for row, each in enumerate(filled)
            for cell in each.cells
            if cell.field == field.name
        ]
        if all(value == [] or fields.is_not_stated(value) for _, value in own):  # So there is no class yet.
            return Cells(field, rows := np.unique([row for row, _ in own]), values=np.full(len(rows), np.nan))
        return CellReader(field, filled, self._source, self._options).for_review(
            [each.text for each in filled]
        )

    def with_classes(self, codebook: Codebook) -> Codebook:
        for name, cells in self._cells.items():
            codebook = with_classes(codebook, name, cells.labels.classes if cells.labels else ())
        return codebook

    def store(self, store: Store, versions: Sequence[int]) -> None:
        """Saves, in the file's name, the cells that it did not have before. Each document has a version."""
        codebook, given = store.codebook(), dict[int, dict[int, Value]]()
        for name, cells in self._cells.items():
            field = codebook.find_field(name)
            assert field is not None
            for row, value in zip(cells.rows, _values(cells, field), strict=True):
                given.setdefault(versions[self._positions[row]], {})[field.id] = value
        rows, added, overruled = {row.version: row for row in Sheet(store).rows().values()}, 0, 0
        with store.writing() as connection:
            for version, values in given.items():
                row, entries = rows[version], {}
                from_file = (each.entries for each in row.savings if each.chosen_by == FROM_FILE)
                before = {field: entry.value for each in from_file for field, entry in each.items()}
                for number, value in values.items():
                    cell = row.cells[number] if number in row.settled else None
                    if same(value, before.get(number)) or (cell and same(value, cell.entry.value)):
                        continue
                    if cell and cell.saving.chosen_by != FROM_FILE:
                        overruled += 1
                    else:
                        entries[number] = Entry(value, [])
                if entries:
                    saving = Saving(row.number, self._source, entries, chosen_by=FROM_FILE, version=version)
                    insert(connection, saving, codebook)
                    added += len(entries)
        if added:
            logger.info("%s filled cell(s) are taken from %s.", f"{added:,}", self._source)
        if overruled:
            logger.warning(
                "%d cell(s) of %s differ from what was saved in the page, which stands.",
                overruled,
                self._source,
            )


def _values(cells: Cells, field: Field) -> list[Value]:
    if cells.values is not None:
        values = [from_number(field.kind, value) for value in cells.values.tolist()]
        return [fields.NOT_STATED if value is None else value for value in values]
    assert cells.labels is not None and cells.targets is not None
    labels = [_label(field, each) for each in cells.labels.classes]
    chosen = ([labels[column] for column in np.flatnonzero(row == 1)] for row in cells.targets)
    return [sorted(each for each in row if each is not None) or fields.NOT_STATED for row in chosen]


def _label(field: Field, name: Any) -> int | None:
    return field.find(bare(name)) if field.find(name) is None else field.find(name)
