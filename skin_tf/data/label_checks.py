"""Signs that a column of labels does not mean what it would be read as."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from skin_tf.data.label_cells import BARE_LIST
from skin_tf.data.labels import UNKNOWN, LabelSet, RowLabels, identity, show
from skin_tf.data.values import spells_missing
from skin_tf.errors import UserError

_ROWS_COMPARED = 200
_ENOUGH_ROWS = 10
_SEPARATORS = ";|,\n\t"  # Not / or +, as left/right and ER+PR are classes in their own right.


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


def doubts(rows: Sequence[RowLabels], labels: LabelSet, *, training: bool, surely_several: bool) -> list[str]:
    """Says how these rows would probably be misread, and how to read them."""
    return [
        *_doubts_of_names(rows, labels, training),
        *_doubts_of_negatives(rows, surely_several or not training),
    ]


def _doubts_of_names(rows: Sequence[RowLabels], labels: LabelSet, training: bool) -> Iterator[str]:
    """Labels that are probably no class. When scoring, the model's own classes are beyond doubt."""
    used = {
        label
        for row in rows
        if not isinstance(row, dict)
        for label in (row if isinstance(row, list) else [row])
    }
    names = {str(label).strip() for label in used if training or labels.index_of(label) is None}
    everything = names | {name.strip() for name in labels.names}
    if blanks := sorted(name for name in names if _means_missing(name, everything)):
        yield (
            f"{' and '.join(map(repr, blanks))} would be a class. If it means that there is no label, give "
            f"--missing_values={_for_a_shell(','.join(blanks))}."
        )
    if all(map(BARE_LIST.fullmatch, names)) and any(re.search(r"[, ]|^..$", name) for name in names):
        yield "the labels look like lists. To split them, give --label_separator=','."
    for sign in _separators(names, everything):
        yield f"some labels look like several. To split them, give --label_separator={_for_a_shell(sign)}."


def _doubts_of_negatives(rows: Sequence[RowLabels], surely_several: bool) -> Iterator[str]:
    """Tools write an empty list for a row that nobody has looked at, and people leave a blank for no."""
    empty = [row == [] for row in rows]
    count = sum(empty)
    run = max((len(list(same)) for value, same in itertools.groupby(empty) if value), default=0)
    in_one_block = count and (count / len(rows)) ** run * (len(rows) - count) < 0.001
    one_each = all(isinstance(row, list) and len(row) < 2 for row in rows) and not surely_several
    if count < len(rows) and (in_one_block or (count and one_each and len(rows) - count >= _ENOUGH_ROWS)):
        reason = "they lie in one block" if in_one_block else "no row has several labels"
        yield (
            f"{count} row(s) have an empty list of labels, which says that none applies. But {reason}, "
            "so they look unannotated. If they are, give --missing_values='[]'."
        )
    flags = Counter(pair for row in rows if isinstance(row, dict) for pair in row.items())
    for label, flag in flags:
        if flag == 1 and not flags[label, 0] and flags[label, UNKNOWN] > 2 and not count:
            yield f"the label {show(label)} is never 0, and a blank is unknown. If a blank means no, write 0."


def _separators(names: set[str], classes: set[str]) -> Iterator[str]:
    """Signs that cut a name into `classes`; or, for those that names seldom hold, into shared parts."""
    for sign in _SEPARATORS:
        cuts = [parts for name in names if len(parts := set(map(str.strip, name.split(sign))) - {""}) > 1]
        uses = Counter(itertools.chain(classes, *cuts))
        if any(
            parts <= classes or (sign in ";|" and max(uses[part] for part in parts) > 1) for parts in cuts
        ):
            yield sign


def _means_missing(name: str, names: set[str]) -> bool:
    others = {other for other in names if identity(other) != identity(name)}
    if re.fullmatch(r"-(1|9+)", identity(name)):  # A code, unless it is one end of a scale.
        return not any(other.startswith("-") for other in others) and set(map(identity, others)) != {"1"}
    if name.lower() in ("none", "nil"):  # A grade, unless it is Python's word among classes unlike it.
        return name == "None" and not any(other[:1].isupper() for other in others)
    if name.startswith("-"):
        return spells_missing(name) and not any("+" in other for other in others)
    return spells_missing(name)


def _for_a_shell(value: str) -> str:
    if re.fullmatch(r"[\w,/.-]*\w", value):
        return value
    return f"'{value}'" if value.isprintable() else f"${value!r}"
