"""Labelled documents, ready for training or scoring."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skin_tf.data.documents import Document, read_documents
from skin_tf.data.labels import UNKNOWN, ClassFinder, LabelSet, parse_labels
from skin_tf.data.options import ReadOptions
from skin_tf.data.texts import TextSelection, TextStore, encode
from skin_tf.data.values import Label, is_missing
from skin_tf.errors import UserError

_MIN_ROWS_TO_DOUBT_LABELS = 20


@dataclass(eq=False, repr=False)
class Examples:
    ids: list[Any]
    texts: Sequence[str]
    targets: np.ndarray  # int8 [documents, classes]: one-hot, or for multi-label 1, 0 and -1 for unknown.
    groups: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def fingerprint(self) -> str:
        """Returns a hash of the texts and targets in order, whatever format they came in."""
        digest = hashlib.sha256(str(self.targets.shape).encode())
        digest.update(self.targets.astype(np.int8).tobytes())
        for text in self.texts:
            digest.update(hashlib.sha256(encode(text)).digest())
        return digest.hexdigest()

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Examples":
        """Returns the given rows, by position or by a mask."""
        rows = np.arange(len(self))[np.asarray(indices)] if len(indices) else np.zeros(0, int)
        return Examples(
            [self.ids[row] for row in rows],
            TextSelection(self.texts, rows),
            self.targets[rows],
            None if self.groups is None else [self.groups[row] for row in rows],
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
