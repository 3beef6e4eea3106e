"""Signs that a column of labels does not mean what it is read as."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from skin_tf.data.label_cells import BARE_LIST, NUMBER_LIST
from skin_tf.data.labels import LabelSet, RowLabels, show
from skin_tf.data.values import spells_missing
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_ROWS_COMPARED = 200
_SIGNS = re.compile(r"[^\w\s]+|[\n\t]| and | ")


def refuse_swapped(rows: Sequence[RowLabels], texts: Sequence[str], source: str) -> None:
    """Comes before any message that names a label, which would then be quoting a document."""
    labels = [
        " ".join(map(str, row)) if isinstance(row, list) else row
        for row in rows[:_ROWS_COMPARED]
        if isinstance(row, str | list)
    ]
    sample = list(texts[:_ROWS_COMPARED])
    more_varied = len(set(labels)) > max(len(set(sample)), len(sample) / 2)
    wordier = sum(len(label.split()) for label in labels) > sum(len(text.split()) or 1 for text in sample)
    if more_varied and wordier and len(set(sample)) > 1:
        raise UserError(
            f"The labels of {source} look like documents, and its texts like labels. Check that they are not "
            "swapped (--label_column, --text_column)."
        )


def warn_of_odd_classes(labels: LabelSet, source: str) -> None:
    names = {name.strip() for name in labels.names}
    if blanks := sorted(filter(spells_missing, names)):
        logger.warning(
            "%s: %s is read as a class. If it means that the label is missing, give --missing_values='%s'.",
            *(source, " and ".join(map(repr, blanks)), ",".join(blanks)),
        )
    for name in sorted(names):
        if name != (bare := name.strip(" .,;:!\"'")) and bare in names:
            logger.warning(
                "%s: the class %s is also written with a sign at one end, which makes another class. "
                "If they are one, spell them alike.",
                *(source, show(bare)),
            )
    if any(map(NUMBER_LIST.fullmatch, names)) and all(map(BARE_LIST.fullmatch, names)):
        logger.warning(
            "%s: the labels look like lists of numbers, but each is read as one class. If the numbers are "
            "labels, give --label_separator=','.",
            source,
        )
        return
    signs = {","} if all(map(BARE_LIST.fullmatch, names)) else set()
    for sign in sorted(
        signs or _joining_signs({name.strip() for name in labels.classes if isinstance(name, str)})
    ):
        logger.warning(
            "%s: some labels look like several joined by %r, but each is read as one class. "
            "For a multi-label task, give --label_separator=%s.",
            *(source, sign, f"'{sign}'" if sign.isprintable() else f"${sign!r}"),
        )


def warn_of_unlabelled_negatives(
    targets: np.ndarray, rows: Sequence[RowLabels], labels: LabelSet, source: str
) -> None:
    """Tools write an empty list for a row that nobody has looked at, and people leave a blank for no."""
    empty = [row == [] for row in rows]
    count = sum(empty)
    run = max((len(list(same)) for value, same in itertools.groupby(empty) if value), default=0)
    in_one_block = count and (count / len(rows)) ** run * (len(rows) - count) < 0.001
    if in_one_block or (count and (targets == 1).sum(axis=1).max() == 1):
        logger.warning(
            "%s: %d row(s) have an empty list of labels, so count as negative for every label, but they look "
            "unannotated. If they are, give --missing_values='[]', or move them to --unlabelled_file.",
            *(source, count),
        )
    if never := [
        label
        for label, column in zip(labels.classes, targets.T, strict=True)
        if column.min() < 0 and 0 not in column and 1 in column
    ]:
        logger.warning(
            "%s: %d label(s), such as %s, are never 0. A blank counts as unknown; if it means no, write 0.",
            *(source, len(never), show(never[0])),
        )


def _joining_signs(names: set[str]) -> set[str]:
    """Signs that cut a name into other classes; or, for those that names seldom hold, into shared parts."""
    found = set()
    cuts = [
        (sign, {part.strip() for part in name.split(sign)})
        for name in names
        for sign in set(_SIGNS.findall(name))
    ]
    uses = Counter((sign, part) for sign, parts in cuts for part in parts)
    for sign, parts in cuts:
        shared = [part in names or uses[sign, part] > 1 for part in parts]
        if len(parts) > 1 and (parts <= names or (sign[0] in ";|" and any(shared))):
            found.add(sign)
    return found
