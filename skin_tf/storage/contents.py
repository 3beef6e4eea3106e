"""A model as plain values, JSON and arrays, and back again."""

from typing import Any, NamedTuple

import numpy as np

from skin_tf.data import LabelSet
from skin_tf.ensemble.model import Ensemble
from skin_tf.errors import UserError
from skin_tf.forms.pipeline import FormPipeline, FormSpec
from skin_tf.forms.row_check import RowCheck
from skin_tf.forms.value_field import ValueField
from skin_tf.keras_internals import without_random_weights
from skin_tf.parts.spec import ModelSpec
from skin_tf.parts.weights import assign, named_weights
from skin_tf.pipeline import Pipeline
from skin_tf.registry import PARTS
from skin_tf.text.vocabulary import Vocabulary
from skin_tf.values.model import ValueModel
from skin_tf.values.spec import ValueSpec

Model = Pipeline | ValueField | FormPipeline
_GROUPS = ("ngrams", "held_out", "fingerprints")  # Dictionaries of arrays, stored beside the weights.


class Contents(NamedTuple):
    description: dict[str, Any]
    vocabularies: dict[str, Vocabulary]
    arrays: dict[str, Any]  # To store, some are still variables.


def contents_of(model: Model) -> Contents:
    """A form holds each field's contents, under `fields/<its number>/`."""
    arrays = {
        f"{group}/{name}": value for group in _GROUPS for name, value in getattr(model, group, {}).items()
    }
    if not isinstance(model, FormPipeline):
        description = {
            "spec": model.model.spec.to_json(),
            "labels": model.labels.to_json(),
            "training": model.training,
        }
        return Contents(description, getattr(model, "vocabularies", {}), named_weights(model.model) | arrays)
    arrays |= named_weights(model.check, "check/") | {"stems": model.stems}
    fields, vocabularies = {}, {}
    for number, (name, member) in enumerate(model.members.items()):
        own = contents_of(member)
        fields[name] = own.description
        vocabularies.update(own.vocabularies)
        arrays |= {f"fields/{number}/{key}": value for key, value in own.arrays.items()}
    marks = np.diff(model.check.bounds).tolist()
    return Contents(
        {"spec": model.spec.to_json(), "fields": fields, "marks": marks, "training": model.training},
        vocabularies,
        arrays,
    )


def rebuilt(contents: Contents, precision: str) -> Pipeline | FormPipeline:
    description, vocabularies, arrays = contents
    if "fields" not in description:
        return _choice(contents, precision)
    spec, members = FormSpec.from_json(description["spec"]), {}
    for number, field in enumerate(spec.in_turn):
        own = Contents(description["fields"][field.name], vocabularies, _under(f"fields/{number}/", arrays))
        members[field.name] = _choice(own, precision) if field.has_classes else _value(own)
    check = RowCheck(len(arrays["stems"]), description["marks"], name="check")
    assign(named_weights(check, "check/"), arrays)
    return FormPipeline(
        spec, members, check, arrays["stems"], description["training"], _under("fingerprints/", arrays)
    )


def _choice(contents: Contents, precision: str) -> Pipeline:
    description, vocabularies, arrays = contents
    spec = ModelSpec.from_json(description["spec"])
    if unknown := [name for name in spec.parts if name not in PARTS]:
        raise UserError(f"The model has a part {unknown[0]!r}, which registry.PARTS lacks.")
    with without_random_weights():
        model = Ensemble(spec, precision=precision)
    assign(named_weights(model), arrays)
    return Pipeline(
        model,
        LabelSet.from_json(description["labels"]),
        {name: each for name, each in vocabularies.items() if name in spec.encoders},
        training=description["training"],
        **{group: _under(f"{group}/", arrays) for group in _GROUPS},
    )


def _value(contents: Contents) -> ValueField:
    model = ValueModel(ValueSpec.from_json(contents.description["spec"]), name="values")
    assign(named_weights(model), contents.arrays)
    return ValueField(model, contents.description["training"], _under("held_out/", contents.arrays))


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}
