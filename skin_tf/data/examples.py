"""Labelled documents, ready for training or scoring."""

import hashlib
import itertools
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skin_tf.data import label_checks
from skin_tf.data.copies import with_copies
from skin_tf.data.descriptions import Descriptions
from skin_tf.data.documents import Document, read_documents
from skin_tf.data.highlights import Highlight, HighlightFinder
from skin_tf.data.label_cells import as_flag_table
from skin_tf.data.labels import UNKNOWN, ClassFinder, LabelSet, RowLabels, parse_labels, parse_row, show
from skin_tf.data.measurements import kind_advice, likely_kind
from skin_tf.data.options import AS_WRITTEN, ReadOptions
from skin_tf.data.patients import Note
from skin_tf.data.repeats import BY_ID, groups_of, latest_versions
from skin_tf.data.texts import TextSelection, TextStore, encode
from skin_tf.data.values import Label, id_key, is_missing
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_MIN_ROWS_TO_DOUBT_LABELS = 20


@dataclass(eq=False, repr=False)
class Examples:
    ids: list[Any]
    texts: Sequence[str]
    # int8 [documents, classes]: one-hot, or for multi-label 1, 0 and -1 for unknown. In dev and test, a
    # single-label row is all 0 if its class is not one of training's, so that any answer to it is wrong.
    targets: np.ndarray
    groups: list[Any] | None = None
    weights: np.ndarray | None = None  # float32 [documents]: how much each counts in training.
    highlights: list[list[Highlight]] | None = None  # None if no document has any.
    notes: list[list[Note]] | None = None  # Where each note lies in a patient's text; None without patients.
    columns: dict[str, list[Any]] = field(default_factory=dict)  # Kept and subgroup columns, by name.
    own_ids: bool = False  # Whether the ids name documents, and do not just count a file's rows.
    chosen: list[bool] | None = None  # Whether a model chose each for labelling. None if it chose none.
    left_out: int = 0  # How many more there were before `without_known`.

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
            self.own_ids,
            pick(self.chosen),
        )

    def without_known(self, known: np.ndarray) -> "Examples":
        """The examples to score, given which a model trained on. Copies among them count as one group."""
        if count := int(known.sum()):
            logger.warning(
                "%d of %d documents are training documents or their copies, and are left out of the scores.",
                count,
                len(self),
            )
        rest = self.subset(~known)
        return replace(rest, groups=with_copies(rest.texts, rest.groups)[0], left_out=self.left_out + count)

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
        texts = TextStore(itertools.chain(self.texts, other.texts))
        return Examples(
            self.ids + other.ids,
            texts,
            np.concatenate([self.targets, other.targets]),
            join(self.groups, other.groups, lambda row: f"{BY_ID}row {row}"),
            None if weights is None else np.array(weights, np.float32),
            join(self.highlights, other.highlights, lambda row: []),
            join(self.notes, other.notes, lambda row: [Note(1, None, 0, len(texts[row]))]),
            {
                name: join(self.columns.get(name), other.columns.get(name), lambda row: None)
                for name in self.columns | other.columns
            },
            self.own_ids and other.own_ids,
            join(self.chosen, other.chosen, lambda row: False),
        )


@dataclass
class TrainingExtras:
    """What is known of a training set beside its labelled rows. `collect` adds the unlabelled ones."""

    descriptions: Descriptions | None = None
    multi_label: bool = False
    as_given: bool = False  # Whether labels keep their padding.
    unlabelled: TextStore = field(default_factory=TextStore)
    patients: bool = False
    column: str = "label"  # For messages.

    def add_unlabelled(self, texts: Iterable[str], *, patients: bool) -> None:
        self.patients |= patients
        for text in texts:
            if text.strip():
                self.unlabelled.append(text)


def load_examples(pattern: str, options: ReadOptions, labels: LabelSet) -> Examples:
    """Reads labelled files to score a model of `labels` on."""
    documents = read_documents(pattern, options, labelled=True)
    return collect(documents, str(pattern), labels, grouped=bool(options.group_column))[0]


def collect(
    documents: Iterable[Document],
    source: str,
    labels: LabelSet | None,
    *,
    grouped: bool,
    class_order: Sequence[Label] | None = None,
    extras: TrainingExtras | None = None,
) -> tuple[Examples, LabelSet]:
    """Gathers documents in one pass. With no `labels` they are for training, and give the classes."""
    extras = extras or TrainingExtras()
    everything, store = gather(documents)
    if not everything and not extras.descriptions:
        raise UserError(f"{source} holds no documents. Give at least one, with its label.")
    versions = latest_versions(everything, store, source)
    if labels is None and not extras.descriptions:
        _refuse_measurements(versions, store, extras.column)
    parsed = dict(zip(versions, parse_rows(list(versions.values()), labels, source), strict=True))
    blank = [position for position, row in parsed.items() if row is None]
    if 0 < len(blank) < len(parsed):
        outcome = "count as unlabelled" if labels is None else "are left out"
        logger.warning(
            "%s: %d of %d documents have no label, and %s (first: %s).",
            *(source, len(blank), len(parsed), outcome, versions[blank[0]].where),
        )
    patients = any(document.notes is not None for document in everything)
    extras.add_unlabelled((store[position] for position in blank if labels is None), patients=patients)
    rows = {position: row for position, row in parsed.items() if row is not None}
    chosen, texts = [versions[position] for position in rows], TextSelection(store, np.array(list(rows), int))
    label_checks.refuse_swapped(list(rows.values()), texts, source)
    training = labels is None
    if labels is None:
        labels = _find_classes(chosen, list(rows.values()), texts, source, class_order, extras)
    elif not rows:
        raise UserError(f"{source} has no labels. Fill some in, or check --label_column.")
    in_doubt = [row for position, row in rows.items() if not versions[position].as_written]
    for doubt in label_checks.doubts(in_doubt, labels, training=training, surely_several=extras.multi_label):
        if chosen[0].file:
            raise UserError(f"{source}: {doubt} {AS_WRITTEN}")
        logger.warning(
            "%s: %s", source, doubt
        )  # A program gives its labels on purpose, and has no such flag.
    targets = encode_rows(chosen, list(rows.values()), labels, source)
    examples = as_examples(chosen, texts, targets, everything, grouped=grouped)
    return replace(examples, highlights=find_highlights(chosen, texts, labels)), labels


def gather(documents: Iterable[Document]) -> tuple[list[Document], TextStore]:
    """Returns the documents without their texts, and the texts."""
    store, everything = TextStore(), []
    for document in documents:
        store.append(document.text)
        everything.append(replace(document, text=""))
    return everything, store


def as_examples(
    chosen: list[Document],
    texts: Sequence[str],
    targets: np.ndarray,
    everything: list[Document],
    *,
    grouped: bool,
) -> Examples:
    """`chosen` are those of an input's documents, `everything`, that `texts` and `targets` are of."""
    patients = any(document.notes is not None for document in everything)
    for document in chosen:
        if grouped and is_missing(document.group):
            raise UserError(
                f"{document.where} has no group. Fill it in, so that the splits can be kept apart."
            )
    return Examples(
        [document.id for document in chosen],
        texts,
        targets,
        groups_of(chosen, grouped),
        _weights(chosen),
        None,
        [document.notes or [] for document in chosen] if patients else None,
        {
            name: [document.kept[name] for document in chosen]
            for name in (everything[0].kept if everything else ())
        },
        own_ids=(patients and everything[0].own_id) or not _count_rows(everything),
        chosen=[each.chosen for each in chosen] if any(each.chosen for each in chosen) else None,
    )


def _refuse_measurements(documents: dict[int, Document], texts: Sequence[str], column: str) -> None:
    """Of files only: a program gives its labels on purpose."""
    cells = {at: each.label for at, each in documents.items() if each.file and not each.as_written}
    if kind := likely_kind(list(cells.values()), TextSelection(texts, np.array(list(cells), int))):
        raise UserError(f"{kind_advice(column, kind)} {AS_WRITTEN}")


def parse_rows(documents: list[Document], labels: LabelSet | None, source: str) -> list[RowLabels | None]:
    """Each document's labels, or None if it has none."""
    cells = [document.label for document in documents]
    if (labels is None or labels.multi_label) and (
        table := as_flag_table(cells, labels.classes if labels else None)
    ):
        width = max(len(flags or ()) for flags in table)
        names = range(width) if labels is None else labels.classes
        if len(names) != width:
            raise UserError(f"{source} has rows of {width} flags, but there are {len(names)} classes.")
        cells = [flags and dict(zip(names, flags, strict=True)) for flags in table]
    if labels is not None and labels.multi_label:  # Scoring passes over a row that is wholly unknown.
        return [
            None if is_missing(cell) else parse_labels(cell, document.where)
            for cell, document in zip(cells, documents, strict=True)
        ]
    return [parse_row(cell, document.where) for cell, document in zip(cells, documents, strict=True)]


def _find_classes(
    documents: list[Document],
    rows: list[RowLabels],
    texts: Sequence[str],
    source: str,
    order: Sequence[Label] | None,
    extras: TrainingExtras,
) -> LabelSet:
    if rows and not any(text.strip() for text in texts):
        raise UserError(f"Every text of {source} is empty. Check that --text_column names the documents.")
    finder = ClassFinder(multi_label=extras.multi_label, as_given=extras.as_given)
    for document, row in zip(documents, rows, strict=True):
        finder.add(row, document.where, typed=document.typed, as_written=document.as_written)
    if extras.descriptions:
        finder.add_described(extras.descriptions)
    labels = finder.label_set(source, order)
    all_differ = not labels.multi_label and len(labels.classes) == len(rows) >= _MIN_ROWS_TO_DOUBT_LABELS
    if all_differ and not extras.descriptions:
        raise UserError(f"Every row of {source} has a different label. Check that these are the labels.")
    return labels


def encode_rows(
    documents: list[Document],
    rows: list[RowLabels],
    labels: LabelSet,
    source: str,
    *,
    some_must_fit: bool = True,
) -> np.ndarray:
    targets = np.zeros((len(rows), len(labels.classes)), np.int8)
    unseen: list[Label] = []
    places = []
    for index, (document, row) in enumerate(zip(documents, rows, strict=True)):
        before = len(unseen)
        targets[index] = labels.encode(row, document.where, unseen)
        places += [document.where] * (len(unseen) > before)
    if rows and (targets == UNKNOWN).all() and not unseen:
        raise UserError(f"Every label of {source} is unknown. Fill some in with 1 or 0.")
    hint = " If a cell holds several labels, give --label_separator." if labels.multi_label else ""
    if unseen and some_must_fit and not (targets == 1).any():
        raise UserError(
            f"No label of {source} is one of the model's classes, which include "
            f"{', '.join(map(show, labels.classes[:10]))}. Check --label_column.{hint}"
        )
    if unseen:
        names = list(dict.fromkeys(map(show, unseen)))
        logger.warning(
            "%s: %d row(s) have a label that training never saw%s (first: %s). %s%s",
            source,
            len(places),
            f": {', '.join(names)}" if len(names) <= 5 else "",  # Many more may be free text.
            places[0],
            "The model has no output for it, so it is left out of the scores."
            if hint
            else "Each counts as an error.",
            hint,
        )
    return targets


def _weights(documents: list[Document]) -> np.ndarray | None:
    if not documents or documents[0].weight is None:
        return None
    weights = np.array([document.weight for document in documents], np.float32)
    if not weights.any():
        raise UserError("Every sample_weight is zero. Give some labelled texts a weight above 0.")
    return weights


def find_highlights(
    documents: list[Document], texts: Sequence[str], labels: LabelSet
) -> list[list[Highlight]] | None:
    finder = HighlightFinder(labels)
    found = [
        finder.find(texts[row], each.markings) if each.markings else [] for row, each in enumerate(documents)
    ]
    finder.report()
    return found if any(found) else None


def _count_rows(documents: list[Document]) -> bool:
    """Whether the ids are only the rows' numbers, which another file would use again."""
    ids = [id_key(document.id) for document in documents if document.own_id]
    return any(ids == [str(number) for number in range(start, start + len(ids))] for start in (0, 1))
