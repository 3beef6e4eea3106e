"""A choice field of a form, as the splits and settings of a model of one label. Imports no TensorFlow."""

import dataclasses
from typing import Any

import numpy as np

from skin_tf.config import Config
from skin_tf.data import Splits
from skin_tf.data.forms import FormSplits
from skin_tf.errors import UserError


def field_splits(form: FormSplits, name: str) -> tuple[np.ndarray, Splits]:
    """Also gives which of the form's documents are the field's, train's first."""
    cells, examples = form.training.cells[name], form.training.examples_of(name)
    assert cells.labels is not None
    # A given dev set may have classes that train lacks.
    kept = np.flatnonzero(examples.targets.any(axis=1) | cells.labels.multi_label)
    rows, examples = cells.rows[kept], examples.subset(kept)
    is_dev = form.is_dev[rows]
    both = is_dev.any() and not is_dev.all()
    train, dev = (examples.subset(~is_dev), examples.subset(is_dev)) if both else (examples, examples)
    return rows, Splits(cells.labels, train, dev, descriptions=cells.descriptions, patients=form.patients)


def with_descriptions(config: Config, splits: Splits) -> Config:
    """The model keeps the descriptions themselves, so that nothing needs their file again."""
    labelled = bool(len(splits.train) or len(splits.dev))
    described = _by_label(splits.labels.names, splits.descriptions)
    return dataclasses.replace(config, label_descriptions=described or None, labelled=labelled)


def form_config(config: Config, form: FormSplits) -> Config:
    """The same for a whole form. It is `labelled` if any choice is."""
    if config.model not in ("skin", "linear") or config.recipe == "paper" or not config.lexical:
        raise UserError(
            "--fields needs --model=skin or linear, --recipe=tuned or quick, and the lexical parts."
        )
    cells = form.training.cells
    described = {
        name: _by_label(each.labels.names, each.descriptions) if each.labels else each.descriptions
        for name, each in cells.items()
    }
    described = {name: each for name, each in described.items() if each}
    labelled = any(each.labels and len(each) for each in cells.values())
    return dataclasses.replace(config, label_descriptions=described or None, labelled=labelled)


def _by_label(names: Any, descriptions: Any) -> dict[str, list[str]]:
    return {name: each for name, each in zip(names, descriptions or (), strict=False) if each}
