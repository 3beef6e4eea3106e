"""Train, dev and test sets, and warnings of what would make their scores dishonest."""

import hashlib
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from skin_tf.data.columns import MissingColumnError
from skin_tf.data.copies import Fingerprints, group_numbers, with_copies
from skin_tf.data.descriptions import Descriptions, read_descriptions
from skin_tf.data.documents import check_input, files_of, fit_options, read_documents, without_warnings
from skin_tf.data.examples import Examples, TrainingExtras, collect, load_examples
from skin_tf.data.holdout import choose_held_out
from skin_tf.data.labels import UNKNOWN, LabelSet, identity, show
from skin_tf.data.options import FormOptions, ReadOptions
from skin_tf.data.paths import check_one_split
from skin_tf.data.repeats import BY_ID
from skin_tf.data.texts import TextSelection, encode
from skin_tf.data.values import id_key, is_missing, printable, some_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_MAX_CLASSES_SHOWN = 30


@dataclass(eq=False)
class Splits:
    labels: LabelSet
    train: Examples
    dev: Examples
    test: Examples | None = None
    layout: dict[str, Any] = field(default_factory=dict)  # Read options for a run to remember.
    unlabelled: Sequence[str] = ()  # None of them is empty, or is in train, dev or test.
    descriptions: list[list[str]] | None = None  # Each class's sentences, in class order; some may have none.
    patients: bool = False  # Whether a document is a patient's notes, joined.

    def named(self) -> dict[str, Examples]:
        parts = {"train": self.train, "dev": self.dev, "test": self.test}
        return {name: part for name, part in parts.items() if part is not None}

    def summary(self) -> str:
        """Returns a table of the rows and of each class's examples, by split."""
        parts = self.named()
        targets = [part.targets for part in parts.values()]
        rows = [("patients" if self.patients else "rows", [len(part) for part in targets])]
        for index, label in enumerate(self.labels.classes[:_MAX_CLASSES_SHOWN]):
            name = printable(str(label)) if show(label) == repr(label) else show(label)
            rows.append((f"  {name}", [(part[:, index] == 1).sum() for part in targets]))
        hidden = len(self.labels.classes) - _MAX_CLASSES_SHOWN
        if hidden > 0:
            rows.append((f"  {hidden} more", [(part[:, _MAX_CLASSES_SHOWN:] == 1).sum() for part in targets]))
        if self.labels.multi_label:
            rows.append(("rows with no label", [(part != 1).all(axis=1).sum() for part in targets]))
            rows.append(("unknown labels", [(part == UNKNOWN).sum() for part in targets]))
        for name in ("notes", "highlights"):
            if any(lists := [getattr(part, name) for part in parts.values()]):
                rows.append((name, [sum(map(len, each or ())) for each in lists]))
        if self.unlabelled:
            rows.append(("unlabelled", [len(self.unlabelled)]))
        title = (
            f"{len(self.labels.classes)} classes, {'multi' if self.labels.multi_label else 'single'}-label"
        )
        width = max(len(title), *(len(name) for name, _ in rows))
        lines = [title.ljust(width) + "".join(f"{name:>10}" for name in parts)]
        lines += [name.ljust(width) + "".join(f"{count:>10,}" for count in counts) for name, counts in rows]
        return "\n".join(lines)


class Inputs(NamedTuple):
    """Each set's files, with the options that fit them."""

    train: tuple[str, ReadOptions] | None
    dev: tuple[str, ReadOptions] | None
    test: tuple[str, ReadOptions] | None
    piles: list[tuple[str, ReadOptions]]

    def unlabelled_texts(self) -> Iterator[str]:
        return (each.text for pile in self.piles for each in read_documents(*pile, labelled=False))


def load_splits(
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
    multi_label: bool | None = None,
) -> Splits:
    """Reads the given sets, and holds out from `train` those that are not given.

    With `descriptions`, a file or a dict, there need be no `train`, nor any label in it.
    """
    described = None if descriptions is None else read_descriptions(descriptions, options.encoding)
    extras = TrainingExtras(described, bool(multi_label), patients=bool(options.patient_column))
    extras.column = options.label_column or extras.column
    inputs = check_inputs(train, dev, test, unlabelled, options, described=bool(described))
    source = str(train or "The training set")
    documents = read_documents(*inputs.train, labelled=True) if inputs.train else ()
    examples, labels = collect(documents, source, None, grouped=bool(options.group_column), extras=extras)
    extras.add_unlabelled(inputs.unlabelled_texts(), patients=False)
    return complete_splits(
        labels,
        examples,
        load_examples(*inputs.dev, labels) if inputs.dev else None,
        load_examples(*inputs.test, labels) if inputs.test else None,
        dev_fraction=dev_fraction,
        test_fraction=test_fraction,
        seed=seed,
        extras=extras,
    )


def check_inputs(
    train: str | None,
    dev: str | None,
    test: str | None,
    unlabelled: str | None,
    options: ReadOptions,
    *,
    described: bool,
) -> Inputs:
    """Looks at every file's columns before any is read through."""
    piles = [unlabelled] if unlabelled else []
    # Highlights are wanted of train alone, and the columns that go with scores of what is scored.
    for_scores = ["subgroup_columns", "keep_columns"] if test else []
    try:
        train_options = fit_options(train, options, for_scores, labelled=True) if train else options
    except MissingColumnError as error:
        if not (described and train and error.flag == "label_column" and not options.label_column):
            raise
        logger.warning("%s has no column of labels, so its documents count as unlabelled.", train)
        piles.insert(0, train)
        train, train_options = None, options
    if isinstance(options, FormOptions):  # What is only scored need not have every field.
        options = replace(options, optional_fields=options.field_columns)
    dev_options = (
        fit_options(dev, options, ["evidence_column", *for_scores], labelled=True) if dev else options
    )
    test_options = options.without("evidence_column")
    if test:
        check_input(test, test_options, labelled=True)
    bare = options.without("keep_columns")
    pile_options = [fit_options(pile, bare, ["id_column"], labelled=False) for pile in piles]
    if train:
        with without_warnings():
            files = files_of(train, options)
        check_one_split(train, files)
    return Inputs(
        (train, train_options) if train else None,
        (dev, dev_options) if dev else None,
        (test, test_options) if test else None,
        list(zip(piles, pile_options, strict=True)),
    )


def complete_splits(
    labels: LabelSet,
    train: Examples,
    dev: Examples | None,
    test: Examples | None,
    *,
    dev_fraction: float,
    test_fraction: float,
    seed: int,
    extras: TrainingExtras | None = None,
) -> Splits:
    extras = extras or TrainingExtras()
    train, dev, test = divide(
        train, dev, test, dev_fraction=dev_fraction, test_fraction=test_fraction, seed=seed
    )
    splits = Splits(labels, train, train if dev is None else dev, test, patients=extras.patients)
    _warn_of_absent_classes(splits)
    unlabelled = not_among(extras.unlabelled, splits.named().values())
    return replace(splits, unlabelled=unlabelled, descriptions=in_class_order(extras.descriptions, labels))


def divide(
    train: Examples,
    dev: Examples | None,
    test: Examples | None,
    *,
    dev_fraction: float,
    test_fraction: float,
    seed: int,
) -> tuple[Examples, Examples | None, Examples | None]:
    """Holds out test, then dev from what is left. There is no dev if no row can be spared."""
    if not 0 <= test_fraction < 1:
        raise UserError(f"--test_fraction must be at least 0 and below 1, but is {test_fraction}.")
    if dev is None and not 0 < dev_fraction < 1:
        raise UserError(f"With no dev set, --dev_fraction must be between 0 and 1, but is {dev_fraction}.")
    _warn_of_overlap({"train": train, "dev": dev, "test": test})
    train, dev = _with_copies_together(train, dev)
    if test is not None and len(train):
        test = _unseen(test, train if dev is None else train.joined(dev))
    if test is not None and test_fraction:
        logger.warning("There is a test set already, so --test_fraction is not used.")
    elif test_fraction:
        train, test = _hold_out(train, test_fraction, seed)
        if test is None:
            raise UserError(
                "Too few rows or groups to hold out a test set. Add some, or drop --test_fraction."
            )
    if dev is None:
        train, dev = _hold_out(train, dev_fraction, seed)
    if dev is None and len(train):
        logger.warning(
            "Too few rows or groups to hold any out: train is also dev, so dev scores will flatter."
        )
    return train, dev, test


def _with_copies_together(train: Examples, dev: Examples | None) -> tuple[Examples, Examples | None]:
    """Copies join one group, so that no split or fold parts them, and no promise counts them twice."""
    both = train if dev is None else train.joined(dev)
    groups, copies = with_copies(both.texts, both.groups)
    if not copies or groups is None:
        return train, dev
    logger.info(
        "%d of the %d labelled documents are copies or near-copies of others. They stay together in every "
        "split and fold.",
        *(copies, len(both)),
    )
    return replace(train, groups=groups[: len(train)]), dev and replace(dev, groups=groups[len(train) :])


def _unseen(test: Examples, training: Examples) -> Examples | None:
    known = Fingerprints.of(training.texts, group_numbers(training.groups, len(training))).knows(test.texts)
    if known.all():
        logger.warning(
            "Every test document is a training document, or a copy of one, so there is no test set."
        )
        return None
    return test.without_known(known)


def not_among(texts: Sequence[str], parts: Iterable[Examples]) -> Sequence[str]:
    """A pile of documents often holds the labelled ones too, and training must not see test's."""
    labelled = {_digest(text) for part in parts for text in part.texts} if len(texts) else set()
    rows = [row for row, text in enumerate(texts) if _digest(text) not in labelled]
    if len(rows) < len(texts):
        logger.info(
            "%d unlabelled document(s) are labelled elsewhere, and count there.", len(texts) - len(rows)
        )
    return TextSelection(texts, np.array(rows, int))


def in_class_order(descriptions: Descriptions | None, labels: LabelSet) -> list[list[str]] | None:
    if descriptions is None:
        return None
    by_index = {labels.index_of(label): sentences for label, sentences in descriptions.items()}
    return [by_index.get(index, []) for index in range(len(labels.classes))]


def _digest(text: str) -> bytes:
    return hashlib.sha256(encode(" ".join(text.split()))).digest()


def _hold_out(examples: Examples, fraction: float, seed: int) -> tuple[Examples, Examples | None]:
    if not len(examples):
        return examples, None
    held = choose_held_out(examples.targets, examples.groups, fraction, int(seed))
    return (examples.subset(~held), examples.subset(held)) if held.any() else (examples, None)


def _warn_of_absent_classes(splits: Splits) -> None:
    for name, part in splits.named().items():
        present = (part.targets == 1).any(axis=0)
        absent = [label for label, found in zip(splits.labels.classes, present, strict=True) if not found]
        if absent and len(part):
            logger.warning(
                "%s has no example of %d class(es): %s.", name, len(absent), some_of(map(show, absent))
            )


def _warn_of_overlap(given: dict[str, Examples | None]) -> None:
    parts = {name: part for name, part in given.items() if part is not None}
    ids = {
        name: {id_key(each) for each in part.ids if part.own_ids and not is_missing(each)}
        for name, part in parts.items()
    }
    groups = {
        name: {identity(group) for group in part.groups or () if not str(group).startswith(BY_ID)}
        for name, part in parts.items()
    }
    unit = "id" if parts["train"].notes is None else "patient"
    for kind, values in (("group", groups), (unit, ids)):
        for first, second in itertools.combinations(parts, 2):
            if count := len(values[first] & values[second]):
                logger.warning(
                    "%d %s(s) occur in both %s and %s, so %s scores may be too high.",
                    *(count, kind, first, second, second),
                )
