"""A trained model as files: JSON and safetensors, so that loading runs no code."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skin_tf.data import LabelSet
from skin_tf.ensemble.model import Ensemble
from skin_tf.errors import UserError
from skin_tf.files import remove, write_json
from skin_tf.keras_internals import without_random_weights
from skin_tf.parts.spec import ModelSpec
from skin_tf.parts.weights import assign, named_weights, values_of
from skin_tf.pipeline import Pipeline
from skin_tf.registry import PARTS
from skin_tf.storage import format_1, format_2, keras_files  # noqa: F401  (Importing it registers it.)
from skin_tf.storage.run_folder import DESCRIPTION, FORMAT_VERSION, RunFolder
from skin_tf.storage.weights import read_arrays, write_arrays
from skin_tf.text.vocabulary import Vocabulary

VOCABULARIES = "vocabularies.json"
WEIGHTS = "weights.safetensors"
_ARRAYS = ("ngrams", "held_out", "fingerprints")  # Fields of `Pipeline` that are stored beside the weights.


def save_snapshot(pipeline: Pipeline, folder: RunFolder, earlier: Sequence[str] = ()) -> str:
    """Adds the model to the folder, unpublished, and returns its name. It needs the `earlier` snapshots."""

    def write(path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "spec": pipeline.model.spec.to_json(),
            "labels": pipeline.labels.to_json(),
            "training": pipeline.training,
        }
        write_json(path / DESCRIPTION, description)
        write_json(
            path / VOCABULARIES, {name: each.to_json() for name, each in pipeline.vocabularies.items()}
        )
        arrays = {
            f"{group}/{name}": value for group in _ARRAYS for name, value in getattr(pipeline, group).items()
        }
        _write_each_once(path / WEIGHTS, values_of(named_weights(pipeline.model)) | arrays, folder, earlier)

    return folder.add_snapshot(pipeline.model.spec.stages[-1], write)


def load_snapshot(folder: RunFolder, snapshot: str, precision: str = "fp32") -> Pipeline:
    description = folder.description(snapshot)
    vocabularies = json.loads(folder.verified(snapshot, VOCABULARIES).read_bytes())
    values, training = read_weights(folder, snapshot), description["training"]
    if description["format_version"] == 1:
        values = format_1.migrate_weights(values, description["spec"])
    if description["format_version"] <= 2:
        training = format_2.migrate_training(description, values)
        values = format_2.migrate_weights(values, description["spec"])
    if unknown := [name for name in description["spec"]["parts"] if name not in PARTS]:
        raise UserError(f"The model in {folder.path} has a part {unknown[0]!r}, which registry.PARTS lacks.")
    with without_random_weights():
        model = Ensemble(ModelSpec.from_json(description["spec"]), precision=precision)
    assign(named_weights(model), values)
    arrays = {
        group: {name.split("/")[1]: value for name, value in values.items() if name.startswith(f"{group}/")}
        for group in _ARRAYS
    }
    return Pipeline(
        model,
        LabelSet.from_json(description["labels"]),
        {name: Vocabulary.from_json(stored) for name, stored in vocabularies.items()},
        training=training,
        **arrays,
    )


def read_weights(folder: RunFolder, snapshot: str) -> dict[str, np.ndarray]:
    """A snapshot's arrays, whichever file holds each."""
    values, repeats = read_arrays(folder.verified(snapshot, WEIGHTS))
    files = {"": values}
    for name, (home, first_name) in (repeats or {}).items():
        if home not in files:
            files[home] = read_arrays(folder.verified(home, WEIGHTS))[0]
        values[name] = files[home][first_name]
    return values


def _write_each_once(
    path: Path, arrays: dict[str, np.ndarray], folder: RunFolder, earlier: Sequence[str]
) -> None:
    """A frozen encoder is the same in every stage, and in two readers. A repeat only names its first copy."""
    homes = {
        _digest(array): (snapshot, name)
        for snapshot in earlier
        for name, array in read_arrays(folder.verified(snapshot, WEIGHTS))[0].items()
    }
    found = {name: homes.setdefault(_digest(array), ("", name)) for name, array in sorted(arrays.items())}
    repeats = {name: home for name, home in found.items() if home != ("", name)}
    write_arrays(path, {name: array for name, array in arrays.items() if name not in repeats}, repeats)


def _digest(array: np.ndarray) -> tuple:
    return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest()


def save_model(pipeline: Pipeline, folder: RunFolder, overwrite: bool) -> None:
    """Makes `pipeline` the folder's model. Saving the model that is there already changes nothing."""
    if not overwrite:
        folder.refuse_lost_manifest()
    occupied = not overwrite and (folder.published() or folder.work.exists())
    names = [save_snapshot(pipeline, folder)]
    if not occupied:
        folder.publish({pipeline.model.spec.stages[-1]: names[0]})
        remove(folder.work)
        return
    try:
        if folder.published():  # Stored afresh, as it may be in an older format.
            names.append(save_snapshot(load_snapshot(folder, folder.latest()), folder))
        unchanged = len(names) == 2 and folder.checksums(names[0]) == folder.checksums(names[1])
    finally:
        for name in names:
            remove(folder.path / name)
    if not unchanged:
        raise UserError(f"{folder.path} holds another model or run. Pass overwrite=True to replace it.")
