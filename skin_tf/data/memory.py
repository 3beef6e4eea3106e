"""Lists, NumPy arrays and pandas columns to examples. Rows pair up by position, whatever their index."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.data import limits
from skin_tf.data.dates import DateColumn
from skin_tf.data.descriptions import read_descriptions
from skin_tf.data.examples import Examples, TrainingExtras, collect
from skin_tf.data.highlights import Marking
from skin_tf.data.labels import LabelSet, parse_labels
from skin_tf.data.markup import plain_text
from skin_tf.data.patients import LooseNote, Note, join_notes
from skin_tf.data.prose import TextSurvey, is_empty
from skin_tf.data.rows import Document
from skin_tf.data.splits import Splits, complete_splits
from skin_tf.data.texts import TextSelection, TextStore
from skin_tf.data.values import Label, as_text, is_missing, plain
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

Case = tuple[str, list[Note] | None]  # The text, and its notes if it was given as a list of them.
_STORED = TextStore | TextSelection  # Checked already, and perhaps larger than memory.
_PRINTED_BLANKS = ("NULL", "nan", "NaN", "<NA>", "#N/A", "\\N")  # As `astype(str)` or a database leaves them.


def as_texts(texts: Any) -> Sequence[str]:
    """Returns the texts as strings. None and NaN become empty texts, and a list of notes is joined."""
    return as_cases(texts)[0]


def as_cases(texts: Any, name: str = "texts") -> tuple[Sequence[str], list[list[Note]] | None]:
    """Returns `as_texts(texts)` and, if any document is a list of notes, each document's notes.

    A note is a string, or a mapping with `text` and perhaps `date` and `id`. Ids default to positions.
    """
    if isinstance(texts, _STORED):
        return texts, None
    dates = DateColumn()
    documents = [
        _see(document, f"{name}[{row}]", dates) for row, document in enumerate(column_values(texts, name))
    ]
    cases = [_case(document, dates) for document in documents]
    if all(notes is None for _, notes in cases):
        return [text for text, _ in cases], None
    notes = [[Note(0, None, 0, len(text))] if notes is None else notes for text, notes in cases]
    return [text for text, _ in cases], notes


def iter_cases(texts: Any) -> Iterator[Case]:
    """Like `as_cases`, one document at a time. What is not a list or a column is refused at once."""
    dates = DateColumn()
    return (
        _case(_see(document, f"texts[{row}]", dates), dates)
        for row, document in enumerate(column_values(texts, "texts"))
    )


def examples_from_memory(texts: Any, raw_labels: Any, labels: LabelSet, groups: Any = None) -> Examples:
    return _examples(texts, raw_labels, labels, "labels", groups=groups)[0]


def splits_from_memory(
    texts: Any,
    labels: Any,
    *,
    groups: Any = None,
    dev: tuple[Any, Any] | None = None,
    dev_fraction: float,
    seed: int,
    weights: Any = None,
    evidence: Any = None,
    chosen_by: Any = None,
    unlabelled: Any = None,
    descriptions: Any = None,
    multi_label: bool | None = None,
) -> Splits:
    """Splits as `load_splits` would split the same rows. With `labels=None`, no text has a label."""
    if dev is not None and not (isinstance(dev, tuple | list) and len(dev) == 2):
        raise UserError("dev must be a pair: (texts, labels).")
    described = None if descriptions is None else read_descriptions(descriptions)
    extras = TrainingExtras(described, bool(multi_label), as_given=True)
    train, label_set = _examples(
        [] if texts is None else texts,
        labels,
        None,
        "labels",
        extras,
        groups=groups,
        weights=weights,
        evidence=evidence,
        chosen_by=chosen_by,
    )
    if unlabelled is not None:
        more, notes = as_cases(unlabelled, "unlabelled")
        extras.add_unlabelled(more, patients=notes is not None)
    held_out = None if dev is None else _examples(dev[0], dev[1], label_set, "dev labels")[0]
    return complete_splits(
        label_set, train, held_out, None, dev_fraction=dev_fraction, test_fraction=0, seed=seed, extras=extras
    )


def _see(document: Any, where: str, dates: DateColumn) -> str | list[LooseNote]:
    """Checks one document. Its notes' dates stay as given, until `dates` has seen all that it can."""
    if hasattr(document, "columns"):  # A DataFrame of notes.
        document = document.to_dict("records")
    if not (isinstance(document, list | tuple) or getattr(document, "ndim", 0) == 1):
        return plain_text(as_text(document, where), where)
    limits.check_case_size(len(document), 0, where)
    notes = []
    for position, note in enumerate(document):
        fields, place = note if isinstance(note, Mapping) else {"text": note}, f"{where}[{position}]"
        if "text" not in fields:
            raise UserError(f'{place} has no "text". A note is a string, or a dict with text, date and id.')
        dates.see(fields.get("date"), place)
        own_id = not is_missing(fields.get("id"))
        identifier = plain(fields["id"]) if own_id else position
        text = plain_text(as_text(fields["text"], place), place)
        notes.append(LooseNote(text, identifier, own_id, fields.get("date")))
    limits.check_case_size(len(notes), sum(len(note.text) for note in notes), where)
    return notes


def _case(document: str | list[LooseNote], dates: DateColumn) -> Case:
    if isinstance(document, str):
        return document, None
    return join_notes([note._replace(moment=dates.read(note.moment)) for note in document])[:2]


def _examples(
    texts: Any,
    raw: Any,
    labels: LabelSet | None,
    name: str,
    extras: TrainingExtras | None = None,
    **given: Any,
) -> tuple[Examples, LabelSet]:
    rows, class_order = (None, None) if raw is None else _label_rows(raw, labels, name)
    return collect(
        documents_from_memory(texts, rows, name, training=labels is None, **given),
        f"the list of {name}",
        labels,
        grouped=given.get("groups") is not None,
        class_order=class_order,
        extras=extras,
    )


def documents_from_memory(
    texts: Any, rows: list[Any] | None, name: str, *, training: bool, **given: Any
) -> Iterator[Document]:
    """Each text with its label from `rows`, and its `groups`, `weights`, `evidence` and `chosen_by`."""
    written = list(column_values(texts, "texts")) if given.get("evidence") is not None else None
    texts, notes = as_cases(texts if written is None else written)
    rows = [None] * len(texts) if rows is None else rows
    cells = {key: _cells(values, key) for key, values in given.items() if values is not None}
    for values_name, values in {name: rows, **cells}.items():
        if len(values) != len(texts):
            raise UserError(
                f"There are {len(texts)} texts but {len(values)} {values_name}. Give one per text."
            )
    survey = TextSurvey()
    for row, (text, label) in enumerate(zip(texts, rows, strict=True)):
        own, where = {key: values[row] for key, values in cells.items()}, f"Row {row} of the {name}"
        survey.add(text, f"texts[{row}]")
        if training and isinstance(label, str) and label in _PRINTED_BLANKS:
            raise UserError(f"{where} is the text {label!r}. Give None for no label, or rename the class.")
        marked = own.get("evidence")
        body = written[row] if written and isinstance(written[row], str) and written[row] != text else None
        yield Document(
            *(row, text, label, own.get("groups")),
            where=where,
            notes=notes[row] if notes else None,
            markings=[]
            if marked is None
            else [Marking(marked, f"row {row} of evidence", 0, len(text), body)],
            weight=own.get("weights"),
            chosen=own.get("chosen_by") == "model",
        )
    if fault := survey.fault_of_most():
        raise UserError(fault)
    if empty := sum(map(is_empty, texts)):
        logger.warning("%d of %d documents have no text.", empty, len(texts))


def _cells(values: Any, name: str) -> list[Any]:
    if name == "evidence" and isinstance(values, np.ndarray):  # Equally many spans for each text.
        values = values.tolist()
    cells = [plain(value) for value in column_values(values, name)]
    if name == "weights" and not all(isinstance(cell, int | float) and 0 <= cell < 1e30 for cell in cells):
        raise UserError("sample_weight must hold a finite number, 0 or more, for each text.")
    if name == "chosen_by" and not all(is_missing(cell) or cell in ("model", "random") for cell in cells):
        raise UserError('chosen_by must hold "model" or "random" for each text.')
    return cells


def _label_rows(raw: Any, labels: LabelSet | None, name: str) -> tuple[list[Any], list[Label] | None]:
    """Returns each row's labels and, for a table of 0 and 1, its columns."""
    if hasattr(raw, "toarray"):  # SciPy's sparse matrices.
        raw = raw.toarray()
    shape: Any = getattr(raw, "shape", ())
    if len(shape) != 2 or shape[1] <= 1:
        return list(column_values(raw, name)), None
    if hasattr(raw, "columns"):
        names, table = list(raw.columns), raw.to_numpy(dtype=object).tolist()
    elif raw.dtype.kind in "US":  # Equally long lists of labels.
        return raw.tolist(), None
    else:
        names, table = list(range(shape[1]) if labels is None else labels.classes), raw.tolist()
    if len(names) != shape[1]:
        raise UserError(f"The {name} have {shape[1]} columns, but there are {len(names)} classes.")
    order = parse_labels(names, f"The header of the {name}")
    assert isinstance(order, list)
    if len(set(order)) < len(order):
        raise UserError(f"Two columns of the {name} have the same name. Rename one.")
    return [dict(zip(order, row, strict=True)) for row in table], order


def column_values(values: Any, name: str) -> Iterable[Any]:
    shape = getattr(values, "shape", (0,))
    if (
        isinstance(values, str | bytes | Mapping | set | frozenset)
        or not isinstance(values, Iterable)
        or not shape
    ):
        raise UserError(
            f"{name} must be a list or a column, not a {type(values).__name__}. Wrap one value in []."
        )
    if len(shape) > 1:
        if tuple(shape[1:]) != (1,):
            raise UserError(
                f"{name} must be one column, but has the shape {tuple(shape)}. Select the column."
            )
        table: Any = values.to_numpy(dtype=object) if hasattr(values, "to_numpy") else values
        return table[:, 0]
    return values.to_pylist() if hasattr(values, "to_pylist") else values
