"""Documents with a form's filled cells, ready for training or scoring."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skin_tf.data.cells import CellReader, Cells, TooFewValuesError
from skin_tf.data.descriptions import Descriptions
from skin_tf.data.examples import Examples, TrainingExtras, as_examples, find_highlights, gather
from skin_tf.data.fields import Field
from skin_tf.data.highlights import Highlight
from skin_tf.data.labels import LabelSet, identity
from skin_tf.data.options import ReadOptions
from skin_tf.data.repeats import latest_versions
from skin_tf.data.rows import Document
from skin_tf.data.texts import TextSelection
from skin_tf.data.values import some_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class FormTable:
    cases: Examples  # Each row that has any filled cell. Its targets have no columns.
    cells: dict[str, Cells]

    def __len__(self) -> int:
        return len(self.cases)

    def subset(self, rows: Sequence[int] | np.ndarray) -> "FormTable":
        """Returns the given rows, by position or by a mask."""
        rows = np.arange(len(self))[np.asarray(rows)] if len(rows) else np.zeros(0, int)
        return FormTable(self.cases.subset(rows), self.cells_among(rows))

    def without_known(self, known: np.ndarray) -> "FormTable":
        """The rows to score, given which a model trained on."""
        return FormTable(self.cases.without_known(known), self.cells_among(np.flatnonzero(~known)))

    def cells_among(self, rows: np.ndarray) -> dict[str, Cells]:
        return {name: cells.among(rows) for name, cells in self.cells.items()}

    def examples_of(self, name: str) -> Examples:
        """A field's filled rows, with its highlights and, if it has classes, its targets."""
        cells = self.cells[name]
        examples = replace(self.cases.subset(cells.rows), highlights=cells.highlights)
        return examples if cells.targets is None else replace(examples, targets=cells.targets)

    def strata(self) -> np.ndarray:
        """Targets to spread over splits and folds: every class, and whether each value is stated."""
        blocks = []
        for cells in self.cells.values():
            marks = cells.targets if cells.values is None else np.isfinite(cells.values)[:, None]
            assert marks is not None
            blocks.append(np.zeros((len(self), marks.shape[1]), np.int8))
            blocks[-1][cells.rows] = marks
        return np.concatenate(blocks, axis=1)

    def fingerprint(self) -> str:
        """Returns a hash of all that is learnt from, in order, whatever format it came in."""
        digest = hashlib.sha256(self.cases.fingerprint().encode())
        for name, cells in self.cells.items():
            answers = cells.values if cells.targets is None else cells.targets
            assert answers is not None
            described = [name, cells.field.kind, cells.labels and cells.labels.names, cells.highlights]
            digest.update(json.dumps([*described, cells.rows.tolist(), answers.tolist()]).encode())
        return digest.hexdigest()


def training_table(
    documents: Iterable[Document],
    source: str,
    fields: Sequence[Field],
    options: ReadOptions,
    descriptions: Mapping[str, Descriptions],
    extras: TrainingExtras,
) -> tuple[FormTable, dict[str, str]]:
    """Also returns why each field that is left out cannot be learnt. Blank rows go to `extras`."""
    filled, cases = _cases(documents, source, options, extras)
    if len(cases) and not any(text.strip() for text in cases.texts):
        raise UserError(f"Every text of {source} is empty. Check that --text_column names the documents.")
    cells, skipped, faults = {}, {}, []
    for field in fields:
        reader = CellReader(field, filled, source, options)
        try:
            cells[field.name] = reader.for_training(cases.texts, descriptions.get(field.name))
        except TooFewValuesError as reason:
            skipped[field.name] = str(reason)
        except UserError as error:
            faults.append(str(error))
    _refuse(faults)
    reasons = [f"{name!r} {reason}" for name, reason in skipped.items()]
    if not cells:
        raise UserError(
            f"No field of {source} can be learnt: {some_of(reasons, '; ')}. Fill in more rows, or give "
            "--label_descriptions."
        )
    for each in reasons:
        logger.warning("The field %s, so it is left out.", each)
    return _with_highlights(FormTable(cases, cells), filled, fields), skipped


def scoring_table(
    documents: Iterable[Document],
    source: str,
    fields: Sequence[Field],
    options: ReadOptions,
    labels: Mapping[str, LabelSet],
) -> FormTable:
    filled, cases = _cases(documents, source, options, None)
    cells, faults = {}, []
    for field in fields:
        reader = CellReader(field, filled, source, options)
        try:
            cells[field.name] = reader.for_scoring(labels[field.name] if field.has_classes else None)
        except UserError as error:
            faults.append(str(error))
    _refuse(faults)
    blank = [repr(name) for name, each in cells.items() if not len(each)]
    if len(blank) == len(cells):
        raise UserError(f"{source} has no filled cell in a column {some_of(blank, ' or ')}. Fill some in.")
    if blank:
        logger.warning("%s has no filled cell in a column %s.", source, some_of(blank, " or "))
    return _with_highlights(FormTable(cases, cells), filled, fields)


def _cases(
    documents: Iterable[Document], source: str, options: ReadOptions, extras: TrainingExtras | None
) -> tuple[list[Document], Examples]:
    everything, store = gather(documents)
    versions = latest_versions(everything, store, source)
    blank = [position for position, document in versions.items() if not document.cells]
    if 0 < len(blank) < len(versions):
        outcome = "are left out" if extras is None else "count as unlabelled"
        logger.warning(
            "%s: %d of %d documents have no filled cell, and %s (first: %s).",
            *(source, len(blank), len(versions), outcome, versions[blank[0]].where),
        )
    if extras is not None:
        patients = any(document.notes is not None for document in everything)
        extras.add_unlabelled((store[position] for position in blank), patients=patients)
    positions = [position for position, document in versions.items() if document.cells]
    filled, texts = [versions[at] for at in positions], TextSelection(store, np.array(positions, int))
    targets = np.zeros((len(filled), 0), np.int8)
    return filled, as_examples(filled, texts, targets, everything, grouped=bool(options.group_column))


def _refuse(faults: list[str]) -> None:
    """All columns' faults at once, so that a table is corrected in one go."""
    if faults:
        raise UserError("\n".join(faults))


def _with_highlights(table: FormTable, documents: list[Document], fields: Sequence[Field]) -> FormTable:
    """A highlight may name a field, a class, or both, as in "stage=T2". With no name, it bears on all."""
    if not any(document.markings for document in documents):
        return table
    meanings: dict[str, dict[str, int | None]] = defaultdict(dict)  # By name: each field's class, if any.
    for field in fields:
        meanings[identity(field.name)][field.name] = None
    for name, cells in table.cells.items():
        for index, label in enumerate(cells.labels.classes if cells.labels else ()):
            meanings[identity(f"{name}={label}")][name] = meanings[identity(label)][name] = index
    found = find_highlights(documents, table.cases.texts, LabelSet(tuple(meanings)))
    if found is None:
        return table
    by_index = list(meanings.values())

    def bearing_on(name: str, row: int) -> list[Highlight]:
        return [
            each if each.class_index is None else each._replace(class_index=by_index[each.class_index][name])
            for each in found[row]
            if each.class_index is None or name in by_index[each.class_index]
        ]

    for name, cells in table.cells.items():
        own = [bearing_on(name, row) for row in cells.rows]
        cells.highlights = own if any(own) else None
    table.cases.highlights = [sorted({Highlight(*each[:2]) for each in row}) for row in found]
    return table
