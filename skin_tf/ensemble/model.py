"""The Keras model behind every `--model`: named parts, their blend, and the gates before the dear ones."""

import functools
import operator
import random
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from skin_tf.config import Config
from skin_tf.ensemble.evidence import leads_of, sentence_evidence, sentence_shares
from skin_tf.ensemble.part import Features, Inputs, Part
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.layers import Blend
from skin_tf.layers.masking import Tensor
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.models.selection import window_evidence
from skin_tf.registry import DESCRIBED, PARTS
from skin_tf.task import make_task

_POLICIES = {"fp32": "float32", "bf16": "mixed_bfloat16", "fp16": "mixed_float16"}

_WIDEST_MARGIN = 12.0  # Between logits, so that no probability rounds to 0 or 1.


@keras.saving.register_keras_serializable(package="skin_tf")
class Ensemble(keras.Model):
    """Maps features to `logits` and `probabilities`, `[batch, classes]`, and to `read` and `unfamiliar`.

    Each part's own answer is `<name>_logits`. They answer in a cascade. `whole_blend`, of the parts that see
    all of a text, stands if its confidence is above `skim_threshold`, or if the text is too long for the
    skimmer. `skim_blend` adds the skimmer, and stands above `read_threshold`. `blend` adds the readers. A
    feature named `read_threshold` overrules the fitted one, and no document under it goes unskimmed.
    `steady_blend`, of the parts that idle text cannot sway, answers a text that is under
    `steady_size`, and a patient with far more text than training's. The evidence is that of
    `evidence.sentence_evidence` or `selection.window_evidence`.

    Args:
        parts: Any of `spec.parts` that exist already. The others are made, with seeded weights.
        precision: For the new parts: `fp32`, `bf16` or `fp16`.
    """

    def __init__(
        self,
        spec: ModelSpec,
        parts: Mapping[str, Part] | None = None,
        precision: str = "fp32",
        familiarity: Familiarity | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": spec.config.model, "dtype": "float32", **kwargs})
        self.spec, self.task = spec, make_task(spec.num_classes, spec.multi_label)
        self.parts = {
            name: parts[name] if parts and name in parts else _new_part(name, spec, precision)
            for name in spec.parts
        }
        self.ungated = tuple(name for name, part in self.parts.items() if not part.gated)
        self.thresholds = self._new_constant("thresholds", (spec.num_classes,), 0.5)
        for name, heard in self.blends_among(spec.parts).items():
            blend = Blend(spec.by_sentence and (spec.multi_label or DESCRIBED in spec.parts), name=name)
            blend.build((None, len(heard), spec.num_classes))
            setattr(self, name, blend)
        self.read_threshold = (
            self._new_constant("read_threshold", (), 1.0) if self.ungated != spec.parts else None
        )
        self.skim_threshold = (
            self._new_constant("skim_threshold", (), 1.0) if hasattr(self, "whole_blend") else None
        )
        if spec.by_sentence:
            self.familiarity = familiarity or Familiarity(spec.ngrams["stems"], name="familiarity")
            self.short_size = self._new_constant("short_size", (), 0.0)
            self.steady_size = self._new_constant("steady_size", (), 0.0)
        if spec.patients:
            self.long_size = self._new_constant("long_size", (), 0.0)
        self.built = True

    def blends_among(self, parts: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """The blends that an ensemble of these parts has, with the parts that each hears."""
        ungated = tuple(name for name in parts if name in self.ungated)
        whole = tuple(name for name in ungated if not self.parts[name].inputs(self.spec.config).max_tokens)
        blends = {"blend": tuple(parts)} | ({} if ungated == tuple(parts) else {"skim_blend": ungated})
        steady = tuple(name for name in whole if not self.parts[name].dilutes)
        if self.spec.shows_sentences and "sentences" in steady != tuple(parts):
            blends["steady_blend"] = steady
        return blends | (
            {"whole_blend": whole} if self.spec.shows_sentences and () != whole != ungated else {}
        )

    def with_parts(self, spec: ModelSpec, precision: str = "fp32") -> "Ensemble":
        """An ensemble that shares what it can with this one. Its blends are not fitted yet."""
        return Ensemble(spec, self.parts, precision, getattr(self, "familiarity", None))

    @property
    def wanted_inputs(self) -> Inputs:
        return inputs_of(self.spec.parts, self.spec.config) | Inputs(ngrams=frozenset(["stems"]))

    @property
    def has_gate(self) -> bool:
        return self.read_threshold is not None or self.skim_threshold is not None

    @property
    def skimmer(self) -> Any:
        return self.parts.get("skimmer", self.parts.get("paper_skimmer"))

    @property
    def reader(self) -> Any:
        return self.parts.get("reader", self.parts.get("paper_reader"))

    @property
    def part_weights(self) -> dict[str, float]:
        return {
            name: float(np.mean(scale))
            for name, scale in zip(self.spec.parts, self.blend.scale.numpy(), strict=True)
        }

    def call(self, features: Features, training: bool = False) -> Features:
        spec, task, blends = self.spec, self.task, self.blends_among(self.spec.parts)
        heard: dict[str, Tensor] = {}
        said: dict[str, Tensor] = {}
        context: Features = {}

        def blended(layer: str) -> Features:
            for name in blends[layer]:
                if name not in heard:
                    context.update(self.parts[name](features, dict(context), training=training))
                    heard[name] = ops.cast(context.pop("logits"), "float32")
                    if (contributions := context.pop("contributions", None)) is not None:
                        said[name] = contributions
            blend = getattr(self, layer)
            answer = {
                "logits": self._tempered(
                    blend(ops.stack([heard[name] for name in blends[layer]], 1)), features
                )
            }
            if terms := [
                blend.scale[index] * said[name] for index, name in enumerate(blends[layer]) if name in said
            ]:
                answer["contributions"] = sum(terms)
            return answer

        def confidence(answer: Features) -> Tensor:
            return task.confidence(task.probabilities(answer["logits"]), self.thresholds)

        # Each of these answers some documents in place of the dearer parts, which then leave them alone.
        overruling, given = [], features
        threshold = features.get(
            "read_threshold", 0.0 if self.read_threshold is None else self.read_threshold
        )
        if "whole_blend" in blends:
            whole = blended("whole_blend")
            settled = confidence(whole) > ops.maximum(self.skim_threshold, threshold)
            overruling.append((ops.logical_or(features["truncated"], settled), whole))
        if "steady_blend" in blends:
            size = ops.cast(features["size"], "float32")
            is_long = size > self.long_size if spec.patients else False
            overruling.append((ops.logical_or(size < self.steady_size, is_long), blended("steady_blend")))
        is_open = ops.ones_like(features["truncated"])
        for overruled, _ in overruling:
            is_open = ops.logical_and(is_open, ops.logical_or(ops.logical_not(overruled), threshold >= 1))
        if "whole_blend" in blends:  # An encoder spends no time on a document with no tokens.
            features = features | {"length": ops.where(is_open, features["length"], 0)}

        answer, read = blended("skim_blend" if "skim_blend" in blends else "blend"), ops.zeros_like(is_open)
        if self.read_threshold is not None:
            context["read"] = read = ops.logical_and(is_open, confidence(answer) <= threshold)
            if "contributions" in answer:
                context["leads"] = leads_of(answer["contributions"], spec.multi_label)
            answer = _either(read, blended("blend"), answer)
        for overruled, other in overruling:
            answer = _either(overruled, other, answer)

        probabilities = task.probabilities(answer["logits"])
        outputs = {"logits": answer["logits"], "probabilities": probabilities, "read": read}
        outputs |= {f"{name}_logits": each for name, each in heard.items()}
        outputs |= {name: context[name] for name in ("read_positions", "read_sentences") if name in context}
        outputs["unfamiliar"] = features.get("blank", ops.equal(given["length"], 0))
        if spec.by_sentence:
            outputs["unfamiliar"] = ops.logical_or(outputs["unfamiliar"], self.familiarity(features))
        if self.skimmer is not None:
            outputs |= window_evidence(context, probabilities, features["length"], spec.config.segment_length)
        if spec.shows_sentences and "contributions" in answer:
            predicted = task.decide(probabilities, self.thresholds)
            outputs["sentence_shares"] = sentence_shares(answer["contributions"], features, spec.multi_label)
            outputs |= sentence_evidence(
                answer["contributions"], predicted, features, spec.multi_label, spec.config.num_key_segments
            )
        return outputs

    def _tempered(self, logits: Tensor, features: Features) -> Tensor:
        """A text that is shorter than nearly all of training's is less sure. No decision changes."""
        if not (self.spec.by_sentence and self.spec.config.calibrate):
            return logits
        sizes = ops.cast(features["size"], "float32")[:, None] + 1
        if self.spec.multi_label:
            pivot = ops.log(self.thresholds) - ops.log1p(-self.thresholds)
        else:
            pivot = ops.max(logits, axis=1, keepdims=True)
        margins = (logits - pivot) * ops.sqrt(sizes / ops.maximum(sizes, self.short_size))
        return pivot + ops.clip(margins, -_WIDEST_MARGIN, _WIDEST_MARGIN)

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_json(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Ensemble":
        return cls(ModelSpec.from_json(config["spec"]), name=config["name"])

    def _new_constant(self, name: str, shape: tuple[int, ...], value: float) -> keras.Variable:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(name=name, shape=shape, initializer=initializer, trainable=False)


def _either(condition: Tensor, yes: Features, no: Features) -> Features:
    """Chooses for each document. An answer with no contributions borrows the other's."""
    return {
        name: ops.where(
            ops.reshape(condition, (-1,) + (1,) * (len(value.shape) - 1)), value, no.get(name, value)
        )
        for name, value in (no | yes).items()
    }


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
