"""A trained model as files: JSON and safetensors, so that loading runs no code."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.errors import UserError
from skin_tf.files import remove, write_json
from skin_tf.forms.pipeline import FormPipeline
from skin_tf.pipeline import Pipeline
from skin_tf.storage import format_1, format_2, keras_files  # noqa: F401  (Importing it registers it.)
from skin_tf.storage.contents import Contents, contents_of, rebuilt
from skin_tf.storage.run_folder import DESCRIPTION, FORMAT_VERSION, RunFolder
from skin_tf.storage.weights import read_arrays, write_arrays
from skin_tf.text.vocabulary import Vocabulary

VOCABULARIES = "vocabularies.json"
WEIGHTS = "weights.safetensors"


def save_snapshot(pipeline: Pipeline | FormPipeline, folder: RunFolder, earlier: Sequence[str] = ()) -> str:
    """Adds the model to the folder, unpublished, and returns its name. It needs the `earlier` snapshots."""

    def write(path: Path) -> None:
        description, vocabularies, arrays = contents_of(pipeline)
        write_json(path / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})
        write_json(path / VOCABULARIES, {name: each.to_json() for name, each in vocabularies.items()})
        _write_each_once(path / WEIGHTS, arrays, folder, earlier)

    return folder.add_snapshot(pipeline.spec.stages[-1], write)


def load_snapshot(folder: RunFolder, snapshot: str, precision: str = "fp32") -> Any:
    description = folder.description(snapshot)
    vocabularies = json.loads(folder.verified(snapshot, VOCABULARIES).read_bytes())
    values = read_weights(folder, snapshot)
    if description["format_version"] == 1:
        values = format_1.migrate_weights(values, description["spec"])
    if description["format_version"] <= 2:
        description["training"] = format_2.migrate_training(description, values)
        values = format_2.migrate_weights(values, description["spec"])
    vocabularies = {name: Vocabulary.from_json(stored) for name, stored in vocabularies.items()}
    return rebuilt(Contents(description, vocabularies, values), precision)


def read_weights(folder: RunFolder, snapshot: str) -> dict[str, np.ndarray]:
    """A snapshot's arrays, whichever file holds each."""
    values, repeats = read_arrays(folder.verified(snapshot, WEIGHTS))
    files = {"": values}
    for name, (home, first_name) in (repeats or {}).items():
        if home not in files:
            files[home] = read_arrays(folder.verified(home, WEIGHTS))[0]
        values[name] = files[home][first_name]
    return values


def _write_each_once(path: Path, arrays: dict[str, Any], folder: RunFolder, earlier: Sequence[str]) -> None:
    """A frozen encoder is the same in every stage, reader and field. A repeat only names its first copy."""
    homes = {
        _digest(array): (snapshot, name)
        for snapshot in earlier
        for name, array in read_arrays(folder.verified(snapshot, WEIGHTS))[0].items()
    }
    firsts, repeats = {}, {}
    for name, each in sorted(arrays.items()):
        array = np.asarray(each.numpy() if hasattr(each, "numpy") else each)
        if (home := homes.setdefault(_digest(array), ("", name))) == ("", name):
            firsts[name] = array
        else:
            repeats[name] = home
    write_arrays(path, firsts, repeats)


def _digest(array: np.ndarray) -> tuple:
    return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest()


def save_model(pipeline: Pipeline | FormPipeline, folder: RunFolder, overwrite: bool) -> None:
    """Makes `pipeline` the folder's model. Saving the model that is there already changes nothing."""
    if not overwrite:
        folder.refuse_lost_manifest()
    occupied = not overwrite and (folder.published() or folder.work.exists())
    names = [save_snapshot(pipeline, folder)]
    if not occupied:
        folder.publish({pipeline.spec.stages[-1]: names[0]})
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
