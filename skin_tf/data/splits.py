"""Train, dev and test sets, and warnings of what would make their scores dishonest."""

import hashlib
import itertools
import logging
from dataclasses import dataclass, field
from typing import Any

from skin_tf.data.documents import check_input, read_documents
from skin_tf.data.examples import Examples, collect, load_examples
from skin_tf.data.holdout import choose_held_out
from skin_tf.data.labels import UNKNOWN, LabelSet, identity, show
from skin_tf.data.options import ReadOptions
from skin_tf.data.texts import encode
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

    def named(self) -> dict[str, Examples]:
        parts = {"train": self.train, "dev": self.dev, "test": self.test}
        return {name: part for name, part in parts.items() if part is not None}

    def summary(self) -> str:
        """Returns a table of the rows and of each class's examples, by split."""
        parts = self.named()
        targets = [part.targets for part in parts.values()]
        rows = [("rows", [len(part) for part in targets])]
        for index, label in enumerate(self.labels.classes[:_MAX_CLASSES_SHOWN]):
            name = str(label) if show(label) == repr(label) else show(label)
            rows.append((f"  {name}", [(part[:, index] == 1).sum() for part in targets]))
        hidden = len(self.labels.classes) - _MAX_CLASSES_SHOWN
        if hidden > 0:
            rows.append((f"  {hidden} more", [(part[:, _MAX_CLASSES_SHOWN:] == 1).sum() for part in targets]))
        if self.labels.multi_label:
            rows.append(("rows with no label", [(part != 1).all(axis=1).sum() for part in targets]))
            rows.append(("unknown labels", [(part == UNKNOWN).sum() for part in targets]))
        title = (
            f"{len(self.labels.classes)} classes, {'multi' if self.labels.multi_label else 'single'}-label"
        )
        width = max(len(title), *(len(name) for name, _ in rows))
        lines = [title.ljust(width) + "".join(f"{name:>10}" for name in parts)]
        lines += [name.ljust(width) + "".join(f"{count:>10,}" for count in counts) for name, counts in rows]
        return "\n".join(lines)


def load_splits(
    train: str,
    dev: str | None,
    test: str | None,
    options: ReadOptions,
    *,
    dev_fraction: float,
    test_fraction: float,
    seed: int,
) -> Splits:
    """Reads the given sets, and holds out from `train` those that are not given."""
    for pattern in filter(None, [train, dev, test]):
        check_input(pattern, options, labelled=True)
    documents = read_documents(train, options, labelled=True)
    examples, labels = collect(documents, str(train), None, grouped=bool(options.group_column))
    return complete_splits(
        labels,
        examples,
        load_examples(dev, options, labels) if dev else None,
        load_examples(test, options, labels) if test else None,
        dev_fraction=dev_fraction,
        test_fraction=test_fraction,
        seed=seed,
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
) -> Splits:
    """Holds out test, then dev from what is left."""
    if not 0 <= test_fraction < 1:
        raise UserError(f"--test_fraction must be at least 0 and below 1, but is {test_fraction}.")
    if dev is None and not 0 < dev_fraction < 1:
        raise UserError(f"With no dev set, --dev_fraction must be between 0 and 1, but is {dev_fraction}.")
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
    if dev is None:
        logger.warning(
            "Too few rows or groups to hold any out: train is also dev, so dev scores will flatter."
        )
    splits = Splits(labels, train, train if dev is None else dev, test)
    _warn_of_absent_classes(splits)
    _warn_of_overlap(
        {name: part for name, part in splits.named().items() if name != "dev" or dev is not None}
    )
    return splits


def _hold_out(examples: Examples, fraction: float, seed: int) -> tuple[Examples, Examples | None]:
    held = choose_held_out(examples.targets, examples.groups, fraction, int(seed))
    return (examples.subset(~held), examples.subset(held)) if held.any() else (examples, None)


def _warn_of_absent_classes(splits: Splits) -> None:
    for name, part in splits.named().items():
        present = (part.targets == 1).any(axis=0)
        absent = [label for label, found in zip(splits.labels.classes, present, strict=True) if not found]
        if absent:
            shown = ", ".join(map(show, absent[:5])) + (", ..." if len(absent) > 5 else "")
            logger.warning("%s has no example of %d class(es): %s.", name, len(absent), shown)


def _warn_of_overlap(parts: dict[str, Examples]) -> None:
    texts = {
        name: {hashlib.sha256(encode(" ".join(text.split()))).digest() for text in part.texts if text.strip()}
        for name, part in parts.items()
    }
    groups = {name: set(map(identity, part.groups or [])) for name, part in parts.items()}
    for kind, values in (("text", texts), ("group", groups)):
        for first, second in itertools.combinations(parts, 2):
            if count := len(values[first] & values[second]):
                logger.warning(
                    "%d %s(s) occur in both %s and %s, so %s scores may be too high.",
                    *(count, kind, first, second, second),
                )
