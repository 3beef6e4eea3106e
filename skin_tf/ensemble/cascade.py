"""From parts' logits to an answer. Training calls this on held-out logits, and prediction on fresh ones."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
from keras import ops

from skin_tf.layers import Blend
from skin_tf.layers.masking import Tensor
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS
from skin_tf.task import make_task
from skin_tf.text.inputs import Features

SENTENCE, WORD, SKIM, READ = "sentence", "word", "skim", "read"
_WIDEST_MARGIN = 12.0  # Between logits, so that no probability rounds to 0 or 1.

# Given a step, the documents that still need it and the answer of the step before, it gives each of the
# step's parts' `logits` and, where they have any, `contributions`.
Ask = Callable[["Step", Tensor, Features], Mapping[str, Features]]


def plan_steps(spec: ModelSpec, parts: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """The steps for these parts, cheapest first. Each hears the parts of the one before, and more.

    | Step     | Adds                                 | Answers                                        |
    | sentence | The parts that idle text cannot sway | Very short texts, and very long patients       |
    | word     | The other parts that see all of it   | When it is sure, or the skimmer would truncate |
    | skim     | The skimmer, or a baseline           | When it is sure                                |
    | read     | The readers                          | The rest                                       |
    """
    kinds = {name: spec.part_class(name) for name in parts}
    skim = tuple(name for name in parts if not kinds[name].gated)
    word = tuple(
        name for name in skim if spec.shows_sentences and not kinds[name].inputs(spec.config).max_tokens
    )
    sentence = tuple(name for name in word if not kinds[name].dilutes)
    # Descriptions alone would not know a label that has none.
    can_answer = sentence != parts and any(PARTS[name].needs_labels for name in sentence)
    steps = {SENTENCE: sentence} if can_answer else {}
    for step, heard, before in ((WORD, word, ()), (SKIM, skim, word), (READ, parts, skim)):
        if heard != before:
            steps[step] = heard
    return steps


class Step(keras.layers.Layer):
    """Some parts, their blend, and a gate. The gate starts shut: it leaves every document to the next step.

    Attributes:
        sure_above: It answers when its confidence is above this,
        shorter_than, longer_than: and whenever a text's size in characters is outside these.
    """

    def __init__(self, name: str, parts: tuple[str, ...], num_classes: int) -> None:
        super().__init__(name=name, dtype="float32")
        self.parts = tuple(parts)
        self.blend = Blend(per_class=True, name="blend")
        self.blend.build((None, len(parts), num_classes))
        self.sure_above = _constant(self, "sure_above", 1.0)
        self.shorter_than = _constant(self, "shorter_than", 0.0)
        self.longer_than = _constant(self, "longer_than", math.inf)
        self.built = True

    def blended(self, said: Mapping[str, Features]) -> Features:
        answer = {"logits": self.blend(ops.stack([said[name]["logits"] for name in self.parts], 1))}
        contributions = self.weighed(said, "contributions")
        return answer | ({} if contributions is None else {"contributions": contributions})

    def weighed(self, said: Mapping[str, Features], output: str) -> Tensor | None:
        """The weighted sum of an output, over the parts that give it."""
        terms = [
            self.blend.scale[index] * said[name][output]
            for index, name in enumerate(self.parts)
            if output in said[name]
        ]
        return sum(terms) if terms else None

    def must_answer(self, features: Features) -> Tensor:
        size = ops.cast(features["size"], "float32")
        is_odd = ops.logical_or(size < self.shorter_than, size > self.longer_than)
        return ops.logical_or(is_odd, features["truncated"]) if self.name == WORD else is_odd


class Cascade(keras.layers.Layer):
    """The first step whose gate takes a document answers it, and the last step takes the rest.

    Attributes:
        thresholds: For each label of a multi-label task, the probability from which it is given.
        short_size: A text with fewer characters is shorter than nearly all of training's.
        least_size, most_size: A text outside these is far outside training's lengths.
    """

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs, dtype="float32")
        self.task = make_task(spec.num_classes, spec.multi_label)
        self.steps = [Step(name, parts, spec.num_classes) for name, parts in spec.steps.items()]
        self.thresholds = _constant(self, "thresholds", 0.5, spec.num_classes)
        self.short_size = _constant(self, "short_size", 0.0)
        self.least_size = _constant(self, "least_size", 0.0)
        self.most_size = _constant(self, "most_size", math.inf)
        widest = _WIDEST_MARGIN if spec.config.calibrate else math.inf
        self.widest_margin = _constant(self, "widest_margin", widest)
        self.built = True

    def answer(self, ask: Ask, features: Features) -> Features:
        """Gives `logits`, any `contributions`, the number of the `step` that answered, and
        `read`: whether the readers were asked.

        Args:
            features: Each document's `size` and `truncated`. A `read_threshold` overrules the fitted one.
        """
        read_threshold: Tensor = features.get("read_threshold", self.read_threshold)
        is_open = ops.ones_like(features["truncated"])
        answer: Features = {}
        own: Features = {}
        for number, step in enumerate(self.steps):
            wanted = ops.logical_or(is_open, read_threshold >= 1)  # 1 reads even what is answered already.
            own = step.blended(ask(step, wanted, own))
            own["logits"] = self._tempered(own["logits"], features["size"])
            own["step"] = ops.full_like(features["size"], number, "float32")
            answer = _either(is_open, own, answer)
            # No step may keep from the readers what they should read.
            bar = (
                read_threshold
                if step is self.before_reading
                else ops.maximum(step.sure_above, read_threshold)
            )
            settled = ops.logical_or(step.must_answer(features), self.confidence(own["logits"]) > bar)
            is_open = ops.logical_and(is_open, ops.logical_not(settled))
        # The readers are in the last step, which `wanted` is now for.
        return answer | {"read": ops.logical_and(wanted, self.before_reading is not None)}

    def has_strange_size(self, features: Features) -> Tensor:
        size = ops.cast(features["size"], "float32")
        return ops.logical_or(size < self.least_size, size > self.most_size)

    def confidence(self, logits: Tensor) -> Tensor:
        return self.task.confidence(self.task.probabilities(logits), self.thresholds)

    def step(self, name: str) -> Step | None:
        return next((step for step in self.steps if step.name == name), None)

    @property
    def before_reading(self) -> Step | None:
        return self.steps[-2] if self.steps[-1].name == READ else None

    @property
    def read_threshold(self) -> Tensor:
        return 0.0 if self.before_reading is None else self.before_reading.sure_above

    @property
    def gates(self) -> list[Step]:
        """The steps that answer when they are sure, and else leave it to a dearer one."""
        return [step for step in self.steps[:-1] if step.name != SENTENCE]

    def _tempered(self, logits: Tensor, size: Tensor) -> Tensor:
        """Makes the answer for a short text less sure. No label changes."""
        sizes = ops.cast(size, "float32")[:, None] + 1
        if self.task.multi_label:
            pivot = ops.log(self.thresholds) - ops.log1p(-self.thresholds)
        else:
            pivot = ops.max(logits, axis=1, keepdims=True)
        margins = (logits - pivot) * ops.sqrt(sizes / ops.maximum(sizes, self.short_size))
        widest = ops.convert_to_tensor(self.widest_margin)  # JAX's `clip` takes no variable.
        return pivot + ops.clip(margins, -widest, widest)


def _either(condition: Tensor, yes: Features, no: Features) -> Features:
    """Chooses for each document. What `no` lacks, it borrows."""
    return {
        name: ops.where(
            ops.reshape(condition, (-1,) + (1,) * (len(value.shape) - 1)), value, no.get(name, value)
        )
        for name, value in yes.items()
    }


def _constant(layer: keras.layers.Layer, name: str, value: float, *shape: int) -> keras.Variable:
    initializer = keras.initializers.Constant(value)
    return layer.add_weight(name=name, shape=shape, initializer=initializer, trainable=False)
