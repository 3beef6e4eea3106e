"""What training, prediction and export need from every model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.spec import most_tokens
from skin_tf.errors import UserError
from skin_tf.layers import Blend, PresenceLinear, TfidfLinear
from skin_tf.layers.masking import Tensor
from skin_tf.models.spec import ModelSpec
from skin_tf.task import make_task

Features = dict[str, Tensor]


@dataclass(frozen=True)
class Inputs:
    """What a model wants made of a text. `text/features.py` makes it.

    Attributes:
        encoder: The setting whose vocabulary gives `token_ids`, `token_starts` and `token_ends`, each
            `[batch, tokens]`, and `length`, `[batch]`. `None` for no tokens.
        max_tokens: The most tokens that the model takes.
        tail: How many of those come from the end of a longer document.
        second_encoder: The setting whose vocabulary gives `second_token_ids` and `second_length`, and
            `second_owners`: the position of the first vocabulary's token in which each of these starts.
    """

    encoder: str | None = None
    max_tokens: int = 0
    tail: int = 0
    second_encoder: str | None = None


@dataclass(frozen=True)
class Stage:
    """One round of gradient descent.

    Attributes:
        prepare: The part of the model that the stage leaves alone. It runs once for each document, and
            its results are cached. They must be batch-first, with zeros for padding on the second axis.
        logits: The rest: `(prepared, training)` to `[batch, classes]`.
        layers: The layers whose trainable weights learn.
        output: The last dense layer, whose bias starts at the classes' shares.
        changes_prepare: Whether `layers` feed `prepare` too. Training keeps the cached results, but dev is
            prepared afresh each epoch, as a saved model would do it.
    """

    prepare: Callable[[Features], Features]
    logits: Callable[[Features, bool], Tensor]
    layers: list[keras.layers.Layer]
    output: keras.layers.Layer
    changes_prepare: bool = False


class DocumentModel(keras.Model):
    """Maps features to `logits` and `probabilities`, `[batch, classes]`, and `read`, `[batch]`.

    `opinions` holds the logits that `blend` calibrates and combines, `[batch, classifiers, classes]`.
    A model that can skip its last classifier has a `read_threshold`, and a `skim_blend` for the others.
    """

    def __init__(self, spec: ModelSpec, classifiers: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = spec
        self.task = make_task(spec.num_classes, spec.multi_label)
        self.blend = self.new_blend(classifiers, "blend")
        self.thresholds = self.new_constant("thresholds", (spec.num_classes,), 0.5)
        self.read_threshold: keras.Variable | None = None
        self.lexical = (
            TfidfLinear(spec.num_ngrams, spec.num_classes, name="lexical") if spec.num_ngrams else None
        )
        self.presence = (
            PresenceLinear(spec.num_ngrams, spec.num_classes, name="presence")
            if spec.num_ngrams and spec.config.naive_bayes
            else None
        )
        self.quantities = (
            PresenceLinear(spec.num_quantities, spec.num_classes, name="quantities")
            if spec.num_quantities
            else None
        )

    @property
    def wanted_inputs(self) -> Inputs:
        raise NotImplementedError

    @property
    def pretrained(self) -> dict[str, Any]:
        """The `BertBackbone`s that start from a checkpoint, by the setting that names it."""
        return {}

    def start_from(self, setting: str, checkpoint: Any) -> None:
        """Loads the pretrained weights that `setting` names."""
        if setting in self.pretrained:
            checkpoint.load_into(self.pretrained[setting])

    def stage(self, name: str) -> Stage | None:
        """The stage's gradient descent, if it has any."""
        raise NotImplementedError

    def lexical_opinions(self, features: Features) -> list[Tensor]:
        """The logits of each classifier of the lexical branch, if the model has one."""
        if self.lexical is None:
            return []
        rows, ids, length = features["ngram_rows"], features["ngram_ids"], features["length"]
        opinions = [self.lexical(rows, ids, features["ngram_counts"], length)]
        if self.presence is not None:
            opinions.append(self.presence(rows, ids, length))
        if self.quantities is not None:
            opinions.append(self.quantities(features["quantity_rows"], features["quantity_ids"], length))
        return opinions

    def outputs_from(self, opinions: list[Tensor]) -> Features:
        stacked = ops.stack([ops.cast(logits, "float32") for logits in opinions], axis=1)
        logits = self.blend(stacked)
        return {
            "opinions": stacked,
            "logits": logits,
            "probabilities": self.task.probabilities(logits),
            "read": ops.zeros_like(logits[:, 0], dtype="bool"),
        }

    def new_blend(self, classifiers: int, name: str) -> Blend:
        blend = Blend(name=name)
        blend.build((None, classifiers, self.spec.num_classes))
        return blend

    def new_constant(self, name: str, shape: tuple[int, ...], value: float) -> keras.Variable:
        initializer = keras.initializers.Constant(value)
        return self.add_weight(
            name=name, shape=shape, initializer=initializer, dtype="float32", trainable=False, autocast=False
        )

    @classmethod
    def tokens_at_once(cls, config: Config, setting: str) -> tuple[int, str]:
        """The most tokens that an encoder is given in one row, and the setting that decides it."""
        return 0, "segment_length"

    @classmethod
    def check_encoder(cls, config: Config, setting: str, architecture: dict[str, int]) -> None:
        (tokens, cause), most = cls.tokens_at_once(config, setting), most_tokens(architecture)
        if tokens > most:
            raise UserError(
                f"--{cause}={getattr(config, cause)} gives --{setting} {tokens} tokens at a time, and it "
                f"takes at most {most}. Lower --{cause}."
            )

    def get_config(self) -> dict[str, Any]:
        return {"spec": self.spec.to_json(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "DocumentModel":
        return cls(ModelSpec.from_json(config["spec"]), name=config["name"])


class OutputLayer(keras.layers.Layer):
    """Dropout and a dense layer: `[batch, d]` to float32 logits.

    It also takes `[batch, 1, d]`, or `[batch, classes, d]` with a vector for each class.
    """

    def __init__(self, width: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.dropout = keras.layers.Dropout(0.1, dtype="float32", name="dropout")
        initializer = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
        self.kernel = self.add_weight(name="kernel", shape=(width, num_classes), initializer=initializer)
        self.bias = self.add_weight(name="bias", shape=(num_classes,), initializer="zeros")
        self.built = True

    def call(self, vectors: Tensor, training: bool = False) -> Tensor:
        vectors = self.dropout(vectors, training=training)
        if len(vectors.shape) == 2:
            return ops.matmul(vectors, self.kernel) + self.bias
        return ops.sum(vectors * ops.transpose(self.kernel), axis=-1) + self.bias


class OneStageModel(DocumentModel):
    """A model that is `prepare`, then `encode`, then the output layer."""

    output_layer: OutputLayer

    def prepare(self, features: Features) -> Features:
        raise NotImplementedError

    def encode(self, prepared: Features, training: bool) -> Tensor:
        """The document's vector, `[batch, d]`."""
        raise NotImplementedError

    def stage(self, name: str) -> Stage:
        return Stage(self.prepare, self._logits, self.layers, self.output_layer)

    def call(self, features: Features, training: bool = False) -> Features:
        return self.outputs_from([self._logits(self.prepare(features), training)])

    def _logits(self, prepared: Features, training: bool) -> Tensor:
        return self.output_layer(self.encode(prepared, training), training=training)
