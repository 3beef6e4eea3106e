"""Labelled documents, ready for training or scoring."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skin_tf.data.documents import Document, read_documents
from skin_tf.data.highlights import Highlight
from skin_tf.data.labels import UNKNOWN, ClassFinder, LabelSet, parse_labels
from skin_tf.data.options import ReadOptions
from skin_tf.data.patients import Note
from skin_tf.data.texts import TextChain, TextSelection, TextStore, encode
from skin_tf.data.values import Label, is_missing
from skin_tf.errors import UserError

_MIN_ROWS_TO_DOUBT_LABELS = 20


@dataclass(eq=False, repr=False)
class Examples:
    ids: list[Any]
    texts: Sequence[str]
    targets: np.ndarray  # int8 [documents, classes]: one-hot, or for multi-label 1, 0 and -1 for unknown.
    groups: list[Any] | None = None
    weights: np.ndarray | None = None  # float32 [documents]: how much each counts in training.
    highlights: list[list[Highlight]] | None = None  # None if no document has any.
    notes: list[list[Note]] | None = None  # Where each note lies in a patient's text; None without patients.
    columns: dict[str, list[Any]] = field(default_factory=dict)  # Kept and subgroup columns, by name.

    def __len__(self) -> int:
        return len(self.texts)

    def fingerprint(self) -> str:
        """Returns a hash of all that is learnt from, in order, whatever format it came in."""
        digest = hashlib.sha256(str(self.targets.shape).encode())
        digest.update(self.targets.astype(np.int8).tobytes())
        for text in self.texts:
            digest.update(hashlib.sha256(encode(text)).digest())
        if self.weights is not None:
            digest.update(b"weights" + self.weights.astype("<f4").tobytes())
        if any(self.highlights or ()):
            digest.update(b"highlights" + json.dumps(self.highlights).encode())
        return digest.hexdigest()

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Examples":
        """Returns the given rows, by position or by a mask."""
        rows = np.arange(len(self))[np.asarray(indices)] if len(indices) else np.zeros(0, int)

        def pick(values: list[Any] | None) -> Any:
            return None if values is None else [values[row] for row in rows]

        highlights = pick(self.highlights)
        return Examples(
            pick(self.ids),
            TextSelection(self.texts, rows),
            self.targets[rows],
            pick(self.groups),
            None if self.weights is None else self.weights[rows],
            highlights if any(highlights or ()) else None,
            pick(self.notes),
            {name: pick(values) for name, values in self.columns.items()},
        )

    def joined(self, other: "Examples") -> "Examples":
        """Returns these rows and then `other`'s. Where only one set has groups, the other's rows are apart.

        A set joined to itself, as when train is also dev, is not doubled.
        """
        if other is self:
            return self

        def join(first: Any, second: Any, fill: Callable[[int], Any]) -> Any:
            if first is None and second is None:
                return None
            return [
                *(map(fill, range(len(self))) if first is None else first),
                *(map(fill, range(len(self), len(self) + len(other))) if second is None else second),
            ]

        weights = join(self.weights, other.weights, lambda row: 1)
        texts = TextChain(self.texts, other.texts)
        return Examples(
            self.ids + other.ids,
            texts,
            np.concatenate([self.targets, other.targets]),
            join(self.groups, other.groups, lambda row: f"\0row {row}"),
            None if weights is None else np.array(weights, np.float32),
            join(self.highlights, other.highlights, lambda row: []),
            join(self.notes, other.notes, lambda row: [Note(1, None, 0, len(texts[row]))]),
            {
                name: join(self.columns.get(name), other.columns.get(name), lambda row: None)
                for name in self.columns | other.columns
            },
        )


def load_examples(pattern: str, options: ReadOptions, labels: LabelSet) -> Examples:
    """Reads labelled files, whose labels must be among `labels`."""
    documents = read_documents(pattern, options, labelled=True)
    return collect(documents, str(pattern), labels, grouped=bool(options.group_column))[0]


def collect(
    documents: Iterable[Document],
    source: str,
    labels: LabelSet | None,
    *,
    grouped: bool,
    class_order: Sequence[Label] | None = None,
) -> tuple[Examples, LabelSet]:
    """Gathers documents in one pass. With no `labels`, the classes are those that occur."""
    ids, groups, rows, texts = [], [], [], TextStore()
    finder, encoded = ClassFinder(), bytearray()
    for document in documents:
        row = parse_labels(document.label, document.where)
        if labels is None:
            finder.add(row, document.where, typed=document.typed)
            rows.append(row)
        else:
            encoded += labels.encode(row, document.where).tobytes()
        if grouped and is_missing(document.group):
            raise UserError(
                f"{document.where} has no group. Fill it in, so that the splits can be kept apart."
            )
        ids.append(document.id)
        groups.append(document.group)
        texts.append(document.text)
    if not ids:
        raise UserError(f"{source} holds no documents. Give at least one, with its label.")
    if labels is None:
        labels = finder.label_set(source, class_order)
        if not labels.multi_label and len(labels.classes) == len(ids) >= _MIN_ROWS_TO_DOUBT_LABELS:
            raise UserError(f"Every row of {source} has a different label. Check that these are the labels.")
        for row in rows:
            encoded += labels.encode(row, source).tobytes()
    targets = np.frombuffer(encoded, np.int8).reshape(len(ids), len(labels.classes))
    if (targets == UNKNOWN).all():
        raise UserError(f"Every label of {source} is unknown. Fill some in with 1 or 0.")
    return Examples(ids, texts, targets, groups if grouped else None), labels
