"""A form's training and test tables, from files or from memory."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skin_tf.data.cells import Cells
from skin_tf.data.columns import Column, require
from skin_tf.data.descriptions import read_field_descriptions
from skin_tf.data.documents import read_documents
from skin_tf.data.examples import Examples, TrainingExtras
from skin_tf.data.fields import Field, parse_fields, with_fields
from skin_tf.data.form_table import FormTable, scoring_table, training_table
from skin_tf.data.labels import LabelSet
from skin_tf.data.memory import as_cases, column_values, documents_from_memory
from skin_tf.data.options import ReadOptions
from skin_tf.data.rows import Document, FilledCell
from skin_tf.data.splits import check_inputs, divide, not_among
from skin_tf.data.values import is_missing, plain, printable
from skin_tf.errors import UserError

__all__ = [
    "Cells",
    "FormSplits",
    "FormTable",
    "complete_form_splits",
    "form_from_memory",
    "load_form_splits",
    "load_form_table",
    "table_from_memory",
]

_POSITION = "\0position"  # A column that follows each case through the splitting.


@dataclass(eq=False)
class FormSplits:
    fields: tuple[Field, ...]  # Those that can be learnt.
    training: FormTable  # Train, and then dev.
    is_dev: np.ndarray  # A mask over `training`. It is empty if no row can be spared.
    test: FormTable | None = None
    layout: dict[str, Any] = dataclasses.field(default_factory=dict)  # Read options for a run to remember.
    patients: bool = False
    unlabelled: Sequence[str] = ()
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)  # Why, in words that follow its name.

    def summary(self) -> str:
        """Returns a table of each field's kind, classes, and filled cells by split."""
        parts = {"train": self.training.subset(~self.is_dev), "dev": self.training.subset(self.is_dev)}
        parts |= {} if self.test is None else {"test": self.test}
        rows = [("field", "kind", "classes", *parts)]
        rows.append(
            ("patients" if self.patients else "rows", "", "", *(f"{len(each):,}" for each in parts.values()))
        )
        for name, cells in self.training.cells.items():
            classes = str(len(cells.labels.classes)) if cells.labels else ""
            filled = (f"{len(part.cells[name]):,}" for part in parts.values())
            rows.append((f"  {printable(name)}", cells.field.kind, classes, *filled))
        if self.unlabelled:
            rows.append(("unlabelled", "", "", f"{len(self.unlabelled):,}"))
        width = max(len(row[0]) for row in rows)
        lines = [name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, *cells in rows]
        lines += [f"Left out: {printable(name)} {reason}." for name, reason in self.skipped.items()]
        return "\n".join(lines)


def load_form_splits(
    fields: Any,
    train: str | None,
    dev: str | None,
    test: str | None,
    options: ReadOptions,
    *,
    dev_fraction: float,
    test_fraction: float,
    seed: int,
    unlabelled: str | None = None,
    descriptions: Any = None,
) -> FormSplits:
    """As `load_splits`. A described field needs no column, and if there is one, a form needs no `train`."""
    fields = parse_fields(fields)
    if options.label_column or options.label_columns:
        raise UserError("Give either --fields or a column of labels, not both. Add that column to --fields.")
    described = (
        {} if descriptions is None else read_field_descriptions(descriptions, fields, options.encoding)
    )
    inputs = check_inputs(
        train, dev, test, unlabelled, with_fields(options, fields, described), described=False
    )
    extras = TrainingExtras(patients=bool(options.patient_column))
    documents = read_documents(*inputs.train, labelled=True) if inputs.train else ()
    table, skipped = training_table(
        documents, str(train or "the training set"), fields, options, described, extras
    )
    extras.add_unlabelled(inputs.unlabelled_texts(), patients=False)
    learnt = [cells.field for cells in table.cells.values()]
    return complete_form_splits(
        table,
        load_form_table(*inputs.dev, learnt, labels_of(table)) if inputs.dev else None,
        load_form_table(*inputs.test, learnt, labels_of(table)) if inputs.test else None,
        dev_fraction=dev_fraction,
        test_fraction=test_fraction,
        seed=seed,
        extras=extras,
        skipped=skipped,
    )


def load_form_table(
    pattern: str, options: ReadOptions, fields: Sequence[Field], labels: Mapping[str, LabelSet]
) -> FormTable:
    """Reads filled tables to score a form on. A field's column may be missing, or blank."""
    reading = with_fields(options, fields, optional=(field.name for field in fields))
    return scoring_table(
        read_documents(pattern, reading, labelled=True), str(pattern), fields, options, labels
    )


def form_from_memory(
    fields: Any,
    texts: Any,
    table: Any,
    *,
    groups: Any = None,
    chosen_by: Any = None,
    dev_fraction: float,
    seed: int,
    descriptions: Any = None,
    evidence: Any = None,
    unlabelled: Any = None,
    date_order: str | None = None,
) -> FormSplits:
    """Splits as `load_form_splits` would. `table` is a DataFrame, a dict of columns or a list of dicts."""
    fields = parse_fields(fields)
    described = {} if descriptions is None else read_field_descriptions(descriptions, fields)
    documents = _documents(
        [] if texts is None else texts,
        table,
        fields,
        described,
        groups=groups,
        chosen_by=chosen_by,
        evidence=evidence,
    )
    extras = TrainingExtras()
    found, skipped = training_table(
        documents, "the table", fields, _options(groups, date_order), described, extras
    )
    if unlabelled is not None:
        more, notes = as_cases(unlabelled, "unlabelled")
        extras.add_unlabelled(more, patients=notes is not None)
    return complete_form_splits(
        found,
        None,
        None,
        dev_fraction=dev_fraction,
        test_fraction=0,
        seed=seed,
        extras=extras,
        skipped=skipped,
    )


def table_from_memory(
    texts: Any,
    table: Any,
    fields: Sequence[Field],
    labels: Mapping[str, LabelSet],
    groups: Any = None,
    *,
    date_order: str | None = None,
) -> FormTable:
    """As `load_form_table`."""
    documents = _documents(texts, table, fields, [field.name for field in fields], groups=groups)
    return scoring_table(documents, "the table", fields, _options(groups, date_order), labels)


def labels_of(table: FormTable) -> dict[str, LabelSet]:
    return {name: cells.labels for name, cells in table.cells.items() if cells.labels}


def complete_form_splits(
    train: FormTable,
    dev: FormTable | None,
    test: FormTable | None,
    *,
    dev_fraction: float,
    test_fraction: float,
    seed: int,
    extras: TrainingExtras,
    skipped: dict[str, str],
) -> FormSplits:
    """Splits the cases as a single label's are split, and then gives each part its cells."""
    cells, count = train.cells, len(train)
    marked = [_marked(train, 0), None, None]
    for at, table in ((1, dev), (2, test)):
        if table is not None:
            marked[at] = _marked(table, count)
            cells = {name: each.joined(table.cells[name], count) for name, each in cells.items()}
            count += len(table)

    def with_cells(cases: Examples) -> FormTable:
        columns = dict(cases.columns)
        positions = np.array(columns.pop(_POSITION), int)
        bare = replace(cases, targets=cases.targets[:, :0], columns=columns)
        return FormTable(bare, {name: each.among(positions) for name, each in cells.items()})

    assert marked[0] is not None
    first, held_out, scored = divide(
        marked[0], marked[1], marked[2], dev_fraction=dev_fraction, test_fraction=test_fraction, seed=seed
    )
    both = first if held_out is None else first.joined(held_out)
    return FormSplits(
        tuple(each.field for each in cells.values()),
        with_cells(both),
        np.arange(len(both)) >= len(first),
        None if scored is None else with_cells(scored),
        patients=extras.patients,
        unlabelled=not_among(extras.unlabelled, [both] if scored is None else [both, scored]),
        skipped=skipped,
    )


def _marked(table: FormTable, start: int) -> Examples:
    return replace(
        table.cases,
        targets=table.strata(),
        columns=table.cases.columns | {_POSITION: list(range(start, start + len(table)))},
    )


def _options(groups: Any, date_order: str | None) -> ReadOptions:
    return ReadOptions(group_column=None if groups is None else "groups", date_order=date_order)


def _documents(
    texts: Any, table: Any, fields: Sequence[Field], optional: Iterable[str], **given: Any
) -> Iterator[Document]:
    columns, count = _columns(table)
    optional = set(optional)
    wanted = [Column("fields", (field.name,), field.name not in optional) for field in fields]
    positions = require([str(name) for name, _ in columns], wanted, "The table")
    own = {
        column.names[0]: list(column_values(columns[at][1], column.names[0]))
        for column, at in positions.items()
    }
    if len(lengths := {len(values) for values in own.values()}) > 1:
        raise UserError("The columns of the table differ in length. Give each a cell for every text.")
    count = lengths.pop() if lengths else count
    rows = None if count is None else [None] * count
    for row, document in enumerate(documents_from_memory(texts, rows, "table rows", training=False, **given)):
        document.where = f"the table, row {row}"
        document.cells = [
            FilledCell(name, cell, document.where)
            for name, values in own.items()
            if not is_missing(cell := _plain_cell(values[row]))
        ]
        yield document


def _columns(table: Any) -> tuple[list[tuple[Any, Any]], int | None]:
    """Each column's name and cells, and the number of rows, where that is plain."""
    if table is None:
        return [], None
    if hasattr(table, "to_pydict"):  # Arrow.
        table = table.to_pydict()
    if isinstance(table, Mapping):
        return list(table.items()), None
    if hasattr(table, "columns"):
        return [(name, table[name]) for name in table.columns], len(table)
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return [(name, [row.get(name) for row in table]) for name in names], len(table)
    raise UserError(
        f"The table must be a DataFrame, a dict of columns or a list of dicts, not a {type(table).__name__}."
    )


def _plain_cell(cell: Any) -> Any:
    return cell.astype("datetime64[us]").item() if isinstance(cell, np.datetime64) else plain(cell)
