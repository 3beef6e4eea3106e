"""A trained model as files: JSON and safetensors, so that loading runs no code."""

import json
from pathlib import Path

from skin_tf.data import LabelSet
from skin_tf.encoders import Vocabulary
from skin_tf.errors import UserError
from skin_tf.files import remove, write_json
from skin_tf.models.spec import ModelSpec
from skin_tf.pipeline import Pipeline, build_model
from skin_tf.storage.run_folder import DESCRIPTION, RunFolder
from skin_tf.storage.weights import assign, named_weights, read_arrays, values_of, write_arrays
from skin_tf.text.ngrams import join_vocabularies, split_vocabularies

VOCABULARIES = "vocabularies.json"
WEIGHTS = "weights.safetensors"


def save_snapshot(pipeline: Pipeline, folder: RunFolder) -> str:
    """Adds the model to the folder, unpublished, and returns its name."""

    def write(path: Path) -> None:
        kinds, hashes = split_vocabularies(pipeline.ngrams)
        description = {
            "spec": pipeline.model.spec.to_json(),
            "labels": pipeline.labels.to_json(),
            "ngrams": kinds,
            "training": pipeline.training,
        }
        write_json(path / DESCRIPTION, description)
        write_json(
            path / VOCABULARIES, {name: each.to_json() for name, each in pipeline.vocabularies.items()}
        )
        write_arrays(path / WEIGHTS, values_of(named_weights(pipeline.model)) | hashes)

    return folder.add_snapshot(pipeline.model.spec.stages[-1], write)


def load_snapshot(folder: RunFolder, snapshot: str, dtype: str = "fp32") -> Pipeline:
    description = folder.description(snapshot)
    vocabularies = json.loads(folder.verified(snapshot, VOCABULARIES).read_bytes())
    values, _ = read_arrays(folder.verified(snapshot, WEIGHTS))
    model = build_model(ModelSpec.from_json(description["spec"]), "fp32" if dtype == "int8" else dtype)
    assign(named_weights(model), values)
    if dtype == "int8":
        from skin_tf.encoders.int8 import quantize  # LiteRT is optional.

        for layer in model._flatten_layers():
            if getattr(layer, "backbone", 0) is model.pretrained.get("read_encoder"):
                quantize(layer)
    return Pipeline(
        model,
        LabelSet.from_json(description["labels"]),
        {name: Vocabulary.from_json(stored) for name, stored in vocabularies.items()},
        join_vocabularies(description["ngrams"], values),
        description["training"],
    )


def save_model(pipeline: Pipeline, folder: RunFolder, overwrite: bool) -> None:
    """Makes `pipeline` the folder's model. Saving the model that is there already changes nothing."""
    occupied = not overwrite and (folder.published() or folder.work.exists())
    name = save_snapshot(pipeline, folder)
    if not occupied:
        folder.publish({pipeline.model.spec.stages[-1]: name})
        remove(folder.work)
        return
    unchanged = folder.published() and folder.checksums(name) == folder.checksums(folder.latest())
    remove(folder.path / name)
    if not unchanged:
        raise UserError(f"{folder.path} holds another model or run. Pass overwrite=True to replace it.")
