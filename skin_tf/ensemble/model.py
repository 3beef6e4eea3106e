"""The Keras model behind every `--model`: named parts, and the cascade that asks them."""

import functools
import operator
import random
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from skin_tf.ensemble.cascade import WORD, Cascade, Step
from skin_tf.ensemble.evidence import leads_of, sentence_evidence, sentence_shares
from skin_tf.ensemble.rivals import Rivals
from skin_tf.errors import UserError
from skin_tf.layers.masking import Tensor
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.models.selection import window_evidence
from skin_tf.parts.base import Part
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs

_POLICIES = {"fp32": "float32", "bf16": "mixed_bfloat16", "fp16": "mixed_float16"}


@keras.saving.register_keras_serializable(package="skin_tf")
class Ensemble(keras.Model):
    """Maps features to `logits` and `probabilities`, `[batch, classes]`, and to `read` and `unfamiliar`.

    Each part's own answer is `<name>_logits`. The evidence is that of `evidence.sentence_evidence` or
    `selection.window_evidence`. `Rivals` adds `conflict`, `unsupported` and the nearest misses.

    Args:
        earlier: A model to share parts with. The others are made, with seeded weights.
        precision: For the new parts: `fp32`, `bf16` or `fp16`.
    """

    def __init__(
        self, spec: ModelSpec, earlier: "Ensemble | None" = None, precision: str = "fp32", **kwargs: Any
    ) -> None:
        super().__init__(**{"name": spec.config.model, "dtype": "float32", **kwargs})
        self.spec = spec
        self.parts: dict[str, Part] = {
            name: earlier.parts[name]
            if earlier and name in earlier.parts
            else _new_part(name, spec, precision)
            for name in spec.parts
        }
        self.cascade = Cascade(spec, name="cascade")
        self.task = self.cascade.task
        self.familiarity: Familiarity | None = earlier.familiarity if earlier else None
        if not earlier and spec.judges_familiarity and Familiarity.kind in spec.ngrams:
            self.familiarity = Familiarity(spec.ngrams[Familiarity.kind], name="familiarity")
        self.rivals = Rivals(spec.num_classes, spec.multi_label, name="rivals") if spec.shows_rivals else None
        self.built = True

    def call(self, features: Features, training: bool = False) -> Features:
        spec, asked = self.spec, _PartsOnDemand(self, features, training)
        answer = self.cascade.answer(asked, features)
        probabilities = self.task.probabilities(answer["logits"])
        outputs = {"logits": answer["logits"], "probabilities": probabilities, "read": answer["read"]}
        outputs["step"] = answer["step"]
        outputs |= {f"{name}_logits": said["logits"] for name, said in asked.said.items()}
        outputs |= {name: value for name, value in asked.context.items() if name.startswith("read_")}
        is_blank = features.get("blank", ops.equal(features["length"], 0))
        outputs["unfamiliar"] = ops.logical_or(is_blank, self.cascade.has_strange_size(features))
        if self.familiarity is not None:
            outputs["unfamiliar"] = ops.logical_or(outputs["unfamiliar"], self.familiarity(features))
        if self.skimmer is not None:
            outputs |= window_evidence(asked.context, probabilities, spec.config.segment_length)
        if spec.shows_sentences and "contributions" in answer:
            predicted = self.task.decide(probabilities, self.thresholds)
            outputs["sentence_shares"] = sentence_shares(answer["contributions"], features, spec.multi_label)
            outputs |= sentence_evidence(
                answer["contributions"], predicted, features, spec.multi_label, spec.config.num_key_segments
            )
            if self.rivals is not None and (word := self.cascade.step(WORD)):
                # Always this step's, whichever answers: they are what training held out.
                spoken, if_asserted = (
                    word.weighed(asked.said, each) for each in ("contributions", "if_asserted")
                )
                given = {"predicted": predicted, "probabilities": probabilities}
                outputs |= self.rivals(spoken, if_asserted, given, features)
        return outputs

    def inputs_of(self, parts: Iterable[str]) -> Inputs:
        """What a model with only these parts wants of a text."""
        own = Inputs(ngrams=frozenset([Familiarity.kind] if self.familiarity else []))
        return inputs_of(parts, self.spec) | own

    @property
    def thresholds(self) -> keras.Variable:
        return self.cascade.thresholds

    @property
    def skimmer(self) -> Any:
        return self.parts.get("skimmer", self.parts.get("paper_skimmer"))

    @property
    def reader(self) -> Any:
        return self.parts.get("reader", self.parts.get("paper_reader"))

    @property
    def part_weights(self) -> dict[str, float]:
        """Each part's weight in the last step, averaged over the classes."""
        scales = np.mean(self.cascade.steps[-1].blend.scale.numpy(), axis=1)
        return dict(zip(self.spec.parts, scales.tolist(), strict=True))

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_json(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Ensemble":
        if "steps" not in config["spec"]:
            raise UserError(
                "An earlier release saved this file. Import skin_tf.storage.keras_files to open it."
            )
        return cls(ModelSpec.from_json(config["spec"]), name=config["name"])


class _PartsOnDemand:
    """The cascade's `Ask`, for fresh documents. Each part runs once, for the first step that hears it."""

    def __init__(self, model: Ensemble, features: Features, training: bool) -> None:
        self._model, self._features, self._training = model, features, training
        self.said: dict[str, Features] = {}
        self.context: Features = {}  # All else that the parts gave.

    def __call__(self, step: Step, wanted: Tensor, before: Features) -> dict[str, Features]:
        # An encoder spends no time on a document with no tokens.
        features = self._features | {"length": ops.where(wanted, self._features["length"], 0)}
        for name in (name for name in step.parts if name not in self.said):
            part, context = self._model.parts[name], dict(self.context)
            if part.gated:
                context["read"] = wanted
                if "contributions" in before:
                    context["leads"] = leads_of(before["contributions"], self._model.spec.multi_label)
            outputs = dict(part(features, context, training=self._training))
            self.said[name] = {"logits": ops.cast(outputs.pop("logits"), "float32")}
            if "contributions" in outputs:
                self.said[name]["contributions"] = own = outputs.pop("contributions")
                self.said[name]["if_asserted"] = outputs.pop("if_asserted", own)
            self.context |= outputs
        return self.said


def inputs_of(parts: Iterable[str], spec: ModelSpec) -> Inputs:
    each = (spec.part_class(name).inputs(spec.config) for name in parts)
    return functools.reduce(operator.or_, each, Inputs())


def _new_part(name: str, spec: ModelSpec, precision: str) -> Part:
    """The caller's own dtype policy and random state are left as they were."""
    policy, state = keras.config.dtype_policy(), random.getstate()
    keras.config.set_dtype_policy(_POLICIES[precision])
    random.seed(spec.config.seed)  # Keras draws its initializers' seeds from here.
    try:
        return spec.part_class(name)(spec, name=name)
    finally:
        keras.config.set_dtype_policy(policy)
        random.setstate(state)
