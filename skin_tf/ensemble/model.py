"""The Keras model behind every `--model`: named parts, their blend, and the gate before the dear ones."""

import functools
import operator
import random
from collections.abc import Iterable, Mapping
from typing import Any

import keras
from keras import ops

from skin_tf.config import Config
from skin_tf.ensemble.part import Features, Inputs, Part
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.layers import Blend
from skin_tf.layers.masking import Tensor
from skin_tf.models.selection import window_evidence
from skin_tf.registry import PARTS
from skin_tf.task import make_task

_POLICIES = {"fp32": "float32", "bf16": "mixed_bfloat16", "fp16": "mixed_float16"}


@keras.saving.register_keras_serializable(package="skin_tf")
class Ensemble(keras.Model):
    """Maps features to `logits` and `probabilities`, `[batch, classes]`, and `read`, `[batch]`.

    Each part's own answer is `<name>_logits`. With gated parts, `skim_blend` first combines the others, and
    its answer stands if its confidence is above `read_threshold`. A feature of that name overrules the
    fitted one. With a skimmer, the outputs include those of `selection.window_evidence`.

    Args:
        parts: Any of `spec.parts` that exist already. The others are made, with seeded weights.
        precision: For the new parts: `fp32`, `bf16` or `fp16`.
    """

    def __init__(
        self, spec: ModelSpec, parts: Mapping[str, Part] | None = None, precision: str = "fp32", **kwargs: Any
    ) -> None:
        super().__init__(**{"name": spec.config.model, "dtype": "float32", **kwargs})
        self.spec, self.task = spec, make_task(spec.num_classes, spec.multi_label)
        self.parts = {
            name: parts[name] if parts and name in parts else _new_part(name, spec, precision)
            for name in spec.parts
        }
        self.ungated = tuple(name for name, part in self.parts.items() if not part.gated)
        self.blend = self._new_blend(len(spec.parts), "blend")
        self.thresholds = self._new_constant("thresholds", (spec.num_classes,), 0.5)
        self.read_threshold: keras.Variable | None = None
        if self.ungated != spec.parts:
            self.skim_blend = self._new_blend(len(self.ungated), "skim_blend")
            self.read_threshold = self._new_constant("read_threshold", (), 1.0)
        self.built = True

    @property
    def wanted_inputs(self) -> Inputs:
        return inputs_of(self.spec.parts, self.spec.config)

    @property
    def skimmer(self) -> Any:
        return self.parts.get("skimmer", self.parts.get("paper_skimmer"))

    @property
    def reader(self) -> Any:
        return self.parts.get("reader", self.parts.get("paper_reader"))

    @property
    def part_weights(self) -> dict[str, float]:
        return dict(zip(self.spec.parts, self.blend.scale.numpy().tolist(), strict=True))

    def call(self, features: Features, training: bool = False) -> Features:
        heard: dict[str, Tensor] = {}
        context: Features = {}

        def blended(blend: Blend, names: tuple[str, ...]) -> Tensor:
            for name in names:
                if name not in heard:
                    context.update(self.parts[name](features, dict(context), training=training))
                    heard[name] = ops.cast(context.pop("logits"), "float32")
            return blend(ops.stack([heard[name] for name in names], axis=1))

        if self.read_threshold is None:
            logits = blended(self.blend, self.spec.parts)
            read = ops.zeros_like(logits[:, 0], dtype="bool")
        else:
            skimmed = blended(self.skim_blend, self.ungated)
            confidence = self.task.confidence(self.task.probabilities(skimmed), self.thresholds)
            context["read"] = read = confidence <= features.get("read_threshold", self.read_threshold)
            logits = ops.where(read[:, None], blended(self.blend, self.spec.parts), skimmed)

        outputs = {"logits": logits, "probabilities": self.task.probabilities(logits), "read": read}
        outputs |= {f"{name}_logits": each for name, each in heard.items()}
        if "read_positions" in context:
            outputs["read_positions"] = context["read_positions"]
        if self.skimmer is not None:
            size = self.spec.config.segment_length
            outputs |= window_evidence(context, outputs["probabilities"], features["length"], size)
        return outputs

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_json(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Ensemble":
        return cls(ModelSpec.from_json(config["spec"]), name=config["name"])

    def _new_blend(self, parts: int, name: str) -> Blend:
        blend = Blend(name=name)
        blend.build((None, parts, self.spec.num_classes))
        return blend

    def _new_constant(self, name: str, shape: tuple[int, ...], value: float) -> keras.Variable:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(name=name, shape=shape, initializer=initializer, trainable=False)


def inputs_of(parts: Iterable[str], config: Config) -> Inputs:
    return functools.reduce(operator.or_, (PARTS[name].load().inputs(config) for name in parts), Inputs())


def _new_part(name: str, spec: ModelSpec, precision: str) -> Part:
    """The caller's own dtype policy and random state are left as they were."""
    policy, state = keras.config.dtype_policy(), random.getstate()
    keras.config.set_dtype_policy(_POLICIES[precision])
    random.seed(spec.config.seed)  # Keras draws its initializers' seeds from here.
    try:
        return PARTS[name].load()(spec, name=name)
    finally:
        keras.config.set_dtype_policy(policy)
        random.setstate(state)
