"""Labels as people write them, to classes and rows of targets."""

import decimal
import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skin_tf.data import limits
from skin_tf.data.columns import fold
from skin_tf.data.label_cells import NUMBER_LIST
from skin_tf.data.values import Label, is_missing, plain
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

UNKNOWN = -1
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_FLAGS = {
    **dict.fromkeys(["1", "true", "yes", "y"], 1),
    **dict.fromkeys(["0", "false", "no", "n"], 0),
    **dict.fromkeys(["-1", "na", "n/a", "nan", "null"], UNKNOWN),
}
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_MAX_CLASSES_SHOWN = 30

# A row's labels: one class, the classes that apply, or 1, 0 or UNKNOWN for each class it speaks of.
RowLabels = Label | list[Label] | dict[Label, int]


@dataclass(frozen=True)
class LabelSet:
    """The classes of a task, in the order of a model's outputs."""

    classes: tuple[Label, ...]
    multi_label: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(label) for label in self.classes)

    def to_json(self) -> dict[str, Any]:
        return {"classes": list(self.classes), "multi_label": self.multi_label}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "LabelSet":
        return cls(tuple(record["classes"]), bool(record["multi_label"]))

    def encode(self, row: RowLabels, where: str) -> np.ndarray:
        """Returns a row's targets, int8 [classes]."""
        targets = np.zeros(len(self.classes), np.int8)
        if not self.multi_label and (isinstance(row, dict) or (isinstance(row, list) and len(row) != 1)):
            raise UserError(f"{where} has a set of labels, but the task is single-label. Give it one label.")
        if isinstance(row, dict):
            targets[:] = UNKNOWN
            for label, flag in row.items():
                if flag != UNKNOWN:
                    targets[self._index(label, where)] = flag
        else:
            for label in row if isinstance(row, list) else [row]:
                targets[self._index(label, where)] = 1
        return targets

    @cached_property
    def _indices(self) -> dict[str, int]:
        indices = {identity(label): index for index, label in enumerate(self.classes)}
        return {_SYNONYMS[key]: index for key, index in indices.items() if key in _SYNONYMS} | indices

    def _index(self, label: Label, where: str) -> int:
        index = self._indices.get(identity(label))
        if index is None:
            known = ", ".join(map(show, self.classes[:_MAX_CLASSES_SHOWN]))
            more = ", ..." if len(self.classes) > _MAX_CLASSES_SHOWN else ""
            hint = " If the cell holds several labels, give --label_separator." if self.multi_label else ""
            raise UserError(
                f"{where} has the label {show(label)}, which training never saw. The classes are "
                f"{known}{more}. Correct the label, remove the row, or train with examples of it.{hint}"
            )
        return index


class ClassFinder:
    """Gathers the classes of a training set, row by row."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[Label, str]] = {}  # Identity -> the first spelling, and its row.
        self._spellings: set[tuple[type, Label]] = set()
        self._multi_label = False
        self._typed = False

    def add(self, row: RowLabels, where: str, *, typed: bool) -> None:
        self._multi_label |= isinstance(row, list | dict)
        self._typed |= typed
        for label in row if isinstance(row, list | dict) else [row]:
            if (type(label), label) not in self._spellings:
                self._spellings.add((type(label), label))
                self._add_spelling(label, where)

    def label_set(self, source: str, order: Sequence[Label] | None = None) -> LabelSet:
        classes = [label for label, _ in self._first.values()]
        if len(classes) < 2:
            found = f"only the class {show(classes[0])}" if classes else "no labels"
            raise UserError(f"{source} has {found}. Training needs examples of at least two classes.")
        numbers = [_as_number(label) if isinstance(label, str) else label for label in classes]
        if None not in numbers and not (self._typed and all(isinstance(label, str) for label in classes)):
            classes = [number for number in numbers if number is not None]
        if len(set(classes)) < len(classes):
            raise UserError(f"{source} has both true/false and 1/0 as labels. Write them one way.")
        if all(NUMBER_LIST.fullmatch(str(label)) for label in classes):
            logger.warning(
                "%s: the labels look like lists of numbers, but each is read as one class. If the numbers "
                "are labels, give --label_separator=','. Flags need a column each, and --label_columns.",
                source,
            )
        elif not self._multi_label:
            _warn_of_joined_labels(classes, source)
        classes.sort(key=lambda label: (isinstance(label, str), label))
        return LabelSet(tuple(order or classes), self._multi_label)

    def _add_spelling(self, label: Label, where: str) -> None:
        first, first_where = self._first.setdefault(identity(label), (label, where))
        if isinstance(label, str) and isinstance(first, str) and label != first:
            if _as_number(label) is None:
                raise UserError(
                    f"The labels {show(first)} ({first_where}) and {show(label)} ({where}) differ only in "
                    "case or spacing. Spell them alike, or give them different names."
                )
            logger.warning("The labels %s and %s are read as one class.", show(first), show(label))
        if type(label) is int and type(first) is float:
            self._first[identity(label)] = label, where
        if len(self._first) > limits.MAX_CLASSES:
            raise UserError(
                f"{where}: the labels are over the limit of {limits.MAX_CLASSES:,} classes. "
                "Check that --label_column names the right column, or merge rare classes."
            )


def parse_labels(raw: Any, where: str) -> RowLabels:
    raw = plain(raw)
    if isinstance(raw, Mapping):
        return {_label(name, where): _flag(value, name, where) for name, value in raw.items()}
    if isinstance(raw, list | tuple | set | frozenset):
        return [_label(item, where) for item in raw]
    return _label(raw, where)


def identity(label: Any) -> str:
    """Is equal for two spellings of one label or group, such as 1, 1.0 and "1"."""
    name = fold(str(label))
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def show(label: Label) -> str:
    """Quotes a label for a message, unless it may be a document from the wrong column."""
    if isinstance(label, str) and (len(label) > 70 or len(label.split()) > 7 or label.endswith((".", "!"))):
        return f"(a text of {len(label)} characters)"
    return repr(label)


def _label(value: Any, where: str) -> Label:
    value = plain(value)
    if is_missing(value):
        raise UserError(
            f"{where} has no label. Fill it in, or remove the row. In a multi-label task, a document with no "
            "label has an empty list, or an empty cell with --label_separator."
        )
    if isinstance(value, decimal.Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, str):
        if len(value) > limits.MAX_LABEL_CHARACTERS:
            raise UserError(
                f"{where}: the label is over the limit of {limits.MAX_LABEL_CHARACTERS} characters. "
                "Check that the labels and the texts are not swapped (--label_column, --text_column)."
            )
        return value.strip()
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise UserError(f"{where}: a label is a {type(value).__name__}. Give text or a finite number.")


def _flag(value: Any, name: Any, where: str) -> int:
    flag = UNKNOWN if is_missing(value) else _FLAGS.get(identity(plain(value)))
    if flag is None:
        raise UserError(f"{where}: the value for {show(plain(name))} must be 1, 0, or blank for unknown.")
    return flag


def _as_number(text: str) -> int | float | None:
    """Only where the spelling loses nothing: codes such as 007 and 250.10 stay text."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return int(whole[1])
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text else None


def _warn_of_joined_labels(classes: Iterable[Label], source: str) -> None:
    names = {str(label) for label in classes}
    for separator in ";|,":
        if any(
            separator in name and names >= {part.strip() for part in name.split(separator)} for name in names
        ):
            logger.warning(
                "%s: some labels look like several joined by '%s', but each is read as one class. "
                "For a multi-label task, give --label_separator='%s'.",
                *(source, separator, separator),
            )
