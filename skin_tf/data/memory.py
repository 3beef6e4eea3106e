"""Lists, NumPy arrays and pandas columns to examples. Rows pair up by position, whatever their index."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.data.documents import Document
from skin_tf.data.examples import Examples, collect
from skin_tf.data.labels import LabelSet, parse_labels
from skin_tf.data.splits import Splits, complete_splits
from skin_tf.data.texts import TextChain, TextSelection, TextStore
from skin_tf.data.values import Label, as_text, plain
from skin_tf.errors import UserError


def as_texts(texts: Any) -> Sequence[str]:
    """Returns the texts as strings. None and NaN become empty texts."""
    if isinstance(texts, TextStore | TextSelection | TextChain):
        return texts  # Checked already, and perhaps larger than memory.
    return [as_text(text, f"texts[{row}]") for row, text in enumerate(_column(texts, "texts"))]


def examples_from_memory(texts: Any, raw_labels: Any, labels: LabelSet) -> Examples:
    return _examples(texts, raw_labels, None, labels, "labels")[0]


def splits_from_memory(
    texts: Any,
    labels: Any,
    *,
    groups: Any = None,
    dev: tuple[Any, Any] | None = None,
    dev_fraction: float,
    seed: int,
) -> Splits:
    """Splits as `load_splits` would split the same rows."""
    if dev is not None and not (isinstance(dev, tuple | list) and len(dev) == 2):
        raise UserError("dev must be a pair: (texts, labels).")
    train, label_set = _examples(texts, labels, groups, None, "labels")
    held_out = None if dev is None else _examples(dev[0], dev[1], None, label_set, "dev labels")[0]
    return complete_splits(
        label_set, train, held_out, None, dev_fraction=dev_fraction, test_fraction=0, seed=seed
    )


def _examples(
    texts: Any, raw: Any, groups: Any, labels: LabelSet | None, name: str
) -> tuple[Examples, LabelSet]:
    texts = as_texts(texts)
    rows, class_order = _label_rows(raw, labels, name)
    row_groups = (
        [None] * len(texts) if groups is None else [plain(group) for group in _column(groups, "groups")]
    )
    for values, values_name in ((rows, name), (row_groups, "groups")):
        if len(values) != len(texts):
            raise UserError(
                f"There are {len(texts)} texts but {len(values)} {values_name}. Give one per text."
            )
    documents = (
        Document(row, text, label, group, where=f"Row {row} of the {name}")
        for row, (text, label, group) in enumerate(zip(texts, rows, row_groups, strict=True))
    )
    return collect(
        documents, f"the list of {name}", labels, grouped=groups is not None, class_order=class_order
    )


def _label_rows(raw: Any, labels: LabelSet | None, name: str) -> tuple[list[Any], list[Label] | None]:
    """Returns each row's labels and, for a table of 0 and 1, its columns."""
    if hasattr(raw, "toarray"):  # SciPy's sparse matrices.
        raw = raw.toarray()
    shape: Any = getattr(raw, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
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
    rows = _column(raw, name)
    if _is_nested_indicator(rows):
        return _label_rows(np.array([list(row) for row in rows], dtype=object), labels, name)
    return rows, None


def _is_nested_indicator(rows: list[Any]) -> bool:
    """Equally long lists of 0 and 1 are a table, where they make no sense as lists of labels."""
    rows = [plain(row) for row in rows]
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        return False
    if not all(_is_flag(value) for row in rows for value in row):
        return False
    repeats_a_value = any(len(set(row)) < len(row) for row in rows)
    differ_only_in_order = len(set(map(frozenset, rows))) == 1 < len(set(map(tuple, rows)))
    return repeats_a_value or differ_only_in_order


def _is_flag(value: Any) -> bool:
    value = plain(value)
    return value is None or (isinstance(value, int | float) and (value in (0, 1, -1) or value != value))


def _column(values: Any, name: str) -> list[Any]:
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
        return list(table[:, 0])
    return values.to_pylist() if hasattr(values, "to_pylist") else list(values)
