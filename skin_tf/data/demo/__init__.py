"""A synthetic corpus of long discharge notes, in which one sentence says where the patient goes next.

Other sentences answer a form, `DEMO_FIELDS`.
"""

import csv
import io
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skin_tf.data.columns import fold
from skin_tf.data.demo.form import DEMO_FIELDS, add_form
from skin_tf.data.demo.notes import DECIDING_SENTENCES, write_note
from skin_tf.data.descriptions import read_descriptions
from skin_tf.data.documents import Document
from skin_tf.data.examples import TrainingExtras, collect
from skin_tf.data.fields import parse_fields
from skin_tf.data.forms import FormSplits, load_form_splits
from skin_tf.data.options import ReadOptions
from skin_tf.data.splits import Splits, complete_splits
from skin_tf.errors import UserError
from skin_tf.files import write_text

_SIZES = {"train": 240, "dev": 48, "test": 96}  # Test is enough to show an accuracy of 95%.
_FORM_COLUMNS = [field.name for field in parse_fields(DEMO_FIELDS)]
_DESCRIPTIONS = """label,description
home,The patient goes home.
hospice,The patient moves to a hospice.
rehabilitation,The patient goes to rehabilitation.
"""


def demo_splits(seed: int = 0, *, descriptions: Any = None, multi_label: bool = False) -> Splits:
    extras = TrainingExtras(None if descriptions is None else read_descriptions(descriptions), multi_label)
    train, labels = collect(_documents("train", seed), "The demo corpus", None, grouped=False, extras=extras)
    dev, test = (collect(_documents(name, seed), name, labels, grouped=False)[0] for name in ("dev", "test"))
    return complete_splits(
        labels, train, dev, test, dev_fraction=0, test_fraction=0, seed=seed, extras=extras
    )


def demo_form_splits(fields: Any = DEMO_FIELDS, seed: int = 0, *, descriptions: Any = None) -> FormSplits:
    """`fields` are some of `DEMO_FIELDS`, or `label`."""
    fields = parse_fields(fields)
    for field in fields:
        if fold(field.name) not in ("label", *_FORM_COLUMNS):
            raise UserError(f"The demo corpus has no column {field.name!r}. Give --fields={DEMO_FIELDS}.")
    with tempfile.TemporaryDirectory() as folder:
        write_demo(Path(folder), seed)
        train, dev, test = (str(Path(folder, f"{split}.csv")) for split in _SIZES)
        return load_form_splits(
            fields,
            train,
            dev,
            test,
            ReadOptions(),
            dev_fraction=0,
            test_fraction=0,
            seed=seed,
            descriptions=descriptions,
        )


def write_demo(folder: Path, seed: int = 0) -> None:
    """Writes train, dev, test and descriptions, as CSV. Never replaces a file that holds something else."""
    tables = {Path(folder, f"{split}.csv"): _table(split, seed) for split in _SIZES}
    tables[Path(folder, "descriptions.csv")] = _DESCRIPTIONS
    try:
        for path, table in tables.items():
            if path.exists() and path.read_bytes() != table.encode():
                raise UserError(f"{path} exists and holds other data. Choose another folder.")
        for path, table in tables.items():
            write_text(path, table)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None


def _table(split: str, seed: int) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["id", "text", "label", *_FORM_COLUMNS])
    for document, form in _rows(split, seed):
        writer.writerow([document.id, document.text, document.label, *(form[name] for name in _FORM_COLUMNS)])
    return buffer.getvalue()


def _documents(split: str, seed: int) -> list[Document]:
    return [document for document, _ in _rows(split, seed)]


def _rows(split: str, seed: int) -> Iterator[tuple[Document, dict[str, Any]]]:
    generator, for_forms = random.Random(f"{split} {seed}"), random.Random(f"{split} {seed} form")
    labels = list(DECIDING_SENTENCES) * (_SIZES[split] // len(DECIDING_SENTENCES))
    generator.shuffle(labels)
    for number, label in enumerate(labels, start=1):
        text, form = add_form(write_note(label, generator), for_forms)
        yield Document(f"{split}-{number:03}", text, label), form
