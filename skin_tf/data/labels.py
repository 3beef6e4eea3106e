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
from skin_tf.data.columns import fold, visible
from skin_tf.data.values import Label, is_missing, plain
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

UNKNOWN = -1
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_SENTENCE = re.compile(r"[.!]\s*$|\w{4}[.!?]\s|\n")
_STRAY_SIGNS = re.compile(
    r"""(["'“‘])?(.+?)[.,;:!。]*(?(1)["'”’]?)[.,;:!]?"""
)  # A prime, as in A', is no quote.
_FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "checked", "x", "on", "present", "✓", "✔", "☑"], 1),
    **dict.fromkeys(["0", "false", "f", "no", "n", "unchecked", "off", "absent", "☐"], 0),
    **dict.fromkeys(
        ["-1", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "unknown", "?"], UNKNOWN
    ),
}
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}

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

    def encode(self, row: RowLabels, where: str, unseen: list[Label] | None = None) -> np.ndarray:
        """Returns a row's targets, int8 [classes]. Labels that are not classes go to `unseen`, or raise."""
        if not self.multi_label and (isinstance(row, dict) or (isinstance(row, list) and len(row) != 1)):
            raise UserError(f"{where} has a set of labels, but the task is single-label. Give it one label.")
        targets = np.full(len(self.classes), UNKNOWN if isinstance(row, dict) else 0, np.int8)
        flags = row if isinstance(row, dict) else dict.fromkeys(row if isinstance(row, list) else [row], 1)
        for label, flag in flags.items():
            if (index := self.index_of(label)) is not None:
                targets[index] = flag
            elif flag == 1 and unseen is None:
                raise UserError(
                    f"{where} has a label that training never saw. Correct it, or remove the row."
                )
            elif flag == 1 and unseen is not None:
                unseen.append(label)
        return targets

    def index_of(self, label: Any) -> int | None:
        return self._indices.get(identity(label), self._indices.get(identity(bare(label))))

    @cached_property
    def _indices(self) -> dict[str, int]:
        indices = {identity(label): index for index, label in enumerate(self.classes)}
        loose = {identity(bare(label)): index for index, label in enumerate(self.classes)}
        return loose | {_SYNONYMS[key]: index for key, index in indices.items() if key in _SYNONYMS} | indices


class ClassFinder:
    """Gathers the classes of a training set, row by row.

    With `as_given`, a label that is always padded in one way keeps its padding, as scikit-learn expects.
    """

    def __init__(self, *, multi_label: bool = False, as_given: bool = False) -> None:
        self._first: dict[str, tuple[Label, str]] = {}  # Identity -> the first spelling, and its row.
        self._spellings: set[tuple[type, Label]] = set()
        self._multi_label, self._as_given = multi_label, as_given
        self._meant: set[str] = set()  # The identities of labels that are classes just as they are written.
        self._typed = self._described = self._has_a_no = False

    def add(self, row: RowLabels, where: str, *, typed: bool, as_written: bool = False) -> None:
        self._multi_label |= isinstance(row, list | dict)
        self._has_a_no |= row == [] or (isinstance(row, dict) and 0 in row.values())
        self._typed |= typed
        for label in row if isinstance(row, list | dict) else [row]:
            if as_written:
                self._meant.add(identity(label))
            if (type(label), label) not in self._spellings:
                self._spellings.add((type(label), label))
                self._add_spelling(label if self._as_given else _stripped(label), where)

    def add_described(self, labels: Iterable[Label]) -> None:
        """Call it after the rows, whose spelling of a label is the one to keep."""
        self._described = True
        self._typed |= not self._first
        known = LabelSet(tuple(label for label, _ in self._first.values()))
        for label in labels:
            if known.index_of(label) is None:
                self._add_spelling(label, "--label_descriptions")

    def classes(self, source: str) -> list[Label]:
        spellings: dict[str, Label] = {}  # The shortest stands for those that add a stray sign to it.
        for key, (label, _) in sorted(self._first.items(), key=lambda item: len(item[0])):
            spellings.setdefault(key if key in self._meant else identity(bare(label)), label)
        classes = list(spellings.values())
        if not (self._typed and all(isinstance(label, str) for label in classes)):
            classes = number_or_text(classes)
        if len(set(classes)) < len(classes):
            raise UserError(f"{source} has both true/false and 1/0 as labels. Write them one way.")
        classes.sort(key=lambda label: (isinstance(label, str), label))
        return classes

    def label_set(self, source: str, order: Sequence[Label] | None = None) -> LabelSet:
        classes = self.classes(source)
        self._multi_label |= self._described and len(classes) == 1  # It is a question of yes or no.
        if len(classes) < (1 if self._described or self._has_a_no else 2):
            found = f"only the class {show(classes[0])}" if classes else "no labels"
            remedy = "Label more rows, or give --label_descriptions"
            raise UserError(f"{source} has {found}. Training needs at least two classes. {remedy}.")
        ordered = LabelSet(tuple(order or ()))
        rest = [label for label in classes if ordered.index_of(label) is None]
        return LabelSet((*ordered.classes, *rest), self._multi_label)

    def _add_spelling(self, label: Label, where: str) -> None:
        first, first_where = self._first.setdefault(identity(label), (label, where))
        if isinstance(label, str) and isinstance(first, str) and label != first:
            if visible(label) == visible(first):
                self._first[identity(label)] = plainer(first.strip(), label.strip()), first_where
            elif _as_number(label.strip()) is None:
                raise UserError(
                    f"The labels {show(first)} ({first_where}) and {show(label)} ({where}) differ only in "
                    "case or spacing. Spell them alike, or give them different names."
                )
            else:
                logger.warning("The labels %s and %s are read as one class.", show(first), show(label))
        if type(label) is int and type(first) is float:
            self._first[identity(label)] = label, where
        if len(self._first) > limits.MAX_CLASSES:
            raise UserError(
                f"{where}: the labels are over the limit of {limits.MAX_CLASSES:,} classes. "
                "Check that --label_column names the right column, or merge rare classes."
            )


def parse_row(raw: Any, where: str) -> RowLabels | None:
    """As `parse_labels`, but None for a row that says nothing of any label."""
    row = None if is_missing(raw) else parse_labels(raw, where)
    return None if isinstance(row, dict) and set(row.values()) <= {UNKNOWN} else row


def parse_labels(raw: Any, where: str) -> RowLabels:
    raw = plain(raw)
    if isinstance(raw, Mapping):
        return {parse_label(name, where): _flag(value, name, where) for name, value in raw.items()}
    if isinstance(raw, list | tuple | set | frozenset):
        return [parse_label(item, where) for item in raw]
    return parse_label(raw, where)


def identity(label: Any) -> str:
    """Is equal for two spellings of one label or group, such as 1, 1.0 and "1"."""
    name = fold(str(label))
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def bare(label: Any) -> Any:
    """A label without the quotes around it or the sign after it that people leave in a cell."""
    found = _STRAY_SIGNS.fullmatch(label.strip()) if isinstance(label, str) else None
    return found[2] if found else label


def plainer(first: Label, second: Label) -> Label:
    """Of two spellings of one label, the one with no odd characters, no stray sign and no capitals."""

    def oddness(label: Label) -> tuple[bool, bool, bool]:
        return visible(str(label)) != str(label), bare(label) != label, str(label).isupper()

    return min(first, second, key=oddness)


def show(label: Label) -> str:
    """Quotes a label for a message, unless it may be a document from the wrong column."""
    if isinstance(label, str) and (len(label) > 70 or len(label.split()) > 7 or _SENTENCE.search(label)):
        return f"(a text of {len(label)} characters)"
    return repr(label)


def parse_label(value: Any, where: str) -> Label:
    value = plain(value)
    if is_missing(value):
        raise UserError(f"{where} has a blank label. Fill it in, or take it out.")
    if isinstance(value, decimal.Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, str):
        if len(value) > limits.MAX_LABEL_CHARACTERS:
            raise UserError(
                f"{where}: the label is over the limit of {limits.MAX_LABEL_CHARACTERS} characters. "
                "Check that the labels and the texts are not swapped (--label_column, --text_column)."
            )
        return value
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise UserError(f"{where}: a label is a {type(value).__name__}. Give text or a finite number.")


def number_or_text(labels: list[Any]) -> list[Any]:
    """Returns the labels as numbers if all of them spell one, and otherwise as they are."""
    numbers = [_as_number(label.strip()) if isinstance(label, str) else label for label in labels]
    return labels if None in numbers else numbers


def _flag(value: Any, name: Any, where: str) -> int:
    flag = UNKNOWN if is_missing(value) else _FLAGS.get(identity(plain(value)))
    if flag is None:
        raise UserError(
            f"{where}: the value for {show(plain(name))} must be 1, 0, or blank for unknown. If the columns "
            "hold classes, give them as --fields."
        )
    return flag


def _as_number(text: str) -> int | float | None:
    """Only where the spelling loses nothing: codes such as 007 and 250.10 stay text."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return int(whole[1])
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text else None


def _stripped(label: Label) -> Label:
    return label.strip() if isinstance(label, str) else label
