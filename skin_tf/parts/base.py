"""A part: one classifier of the ensemble. A new one is a subclass and a line in `registry.PARTS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from skin_tf.config import Config
from skin_tf.encoders.spec import most_tokens
from skin_tf.errors import UserError
from skin_tf.layers.masking import Tensor
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS
from skin_tf.task import make_task
from skin_tf.text.inputs import Features, Inputs

if TYPE_CHECKING:  # They import TensorFlow, which a part on another backend does without.
    from skin_tf.data import Splits
    from skin_tf.encoders import Checkpoint
    from skin_tf.parts.corpus import Corpus
    from skin_tf.text.features import Featurizer


class Part(keras.layers.Layer):
    """Maps features to `logits`, `[batch, classes]`, and to anything else that later parts can use.

    With `contributions`, `[batch, sentences, classes]`, it also has a say in the evidence. With
    `if_asserted`, what those would be if no word were denied or set aside, it points out nearest misses.

    A part needs `fit` and `call`, and `inputs` if it wants n-grams. It is cross-validated: for each fold,
    `fit` gets the other rows, and `call` gets `Corpus.features` of the fold. Then it is fitted on all rows.
    `corpus.targets` are 1, 0, or -1 for unknown. The other methods are for a part with a pretrained encoder.

    Call arguments:
        features: What `inputs` asked for, `size` in characters, and `sentence_starts`, `_ends` and `_ages`.
        context: What the earlier parts gave beside their logits. In a fold it is empty.
            A gated part also finds `read`, `[batch]`,
            and `leads`, `[batch, sentences]`: how much each sentence has spoken for any class so far.
    """

    gated = False  # Whether it is dear enough to run only for the documents that are still in doubt.
    dilutes = True  # Whether much idle text drowns one telling sentence.
    features_suit_any_field = True  # Whether a form's fields can share the results of `own_features`.
    favoured_by_highlights = False  # Whether highlights teach it more than a few held-out documents can show.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.spec, self.config = spec, spec.config
        self.task = make_task(spec.num_classes, spec.multi_label)
        self.built = True

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs()

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        """Learns from `rows` alone, and forgets any earlier fit."""
        raise NotImplementedError

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        raise NotImplementedError

    def new_weight(self, name: str, *shape: int) -> keras.Variable:
        """A weight for `fit` to assign."""
        return self.add_weight(
            name=name, shape=shape, initializer="zeros", dtype="float32", trainable=False, autocast=False
        )

    @classmethod
    def extend_spec(
        cls, spec: ModelSpec, splits: "Splits", checkpoints: Mapping[str, "Checkpoint"]
    ) -> ModelSpec:
        """Adds whatever else the part must know to be built again."""
        return spec

    def start_from(self, checkpoints: Mapping[str, "Checkpoint"]) -> None:
        """Loads the pretrained weights of the encoder that the part's registry entry names."""
        if setting := PARTS[self.name].encoder:
            checkpoints[setting].load_into(self.encoder.backbone)

    @property
    def pretrained_weights(self) -> list[keras.Variable]:
        return self.encoder.weights if PARTS[self.name].encoder else []

    def own_features(self, featurizer: "Featurizer", sentences: Features, shared: Features) -> Features:
        """Features that only this part wants, made from the results of `cases.sentences_of`."""
        return {}

    def precompute(self, corpus: "Corpus", rows: np.ndarray) -> Any:
        """Does once what no fold changes, such as running an encoder. `corpus.precomputed` keeps it."""

    def stand_ins(self, corpus: "Corpus", rows: np.ndarray) -> Features:
        """What was precomputed for these rows, as features. Given them, `call` does not run its encoder."""
        return {}

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        """The most tokens that the encoder is given in one row, and the setting that decides it."""
        return 0, "segment_length"

    @classmethod
    def check_encoder(cls, config: Config, setting: str, architecture: dict[str, int]) -> None:
        (tokens, cause), most = cls.tokens_at_once(config), most_tokens(architecture)
        if tokens > most:
            raise UserError(
                f"--{cause}={getattr(config, cause)} gives --{setting} {tokens} tokens at a time, and it "
                f"takes at most {most}. Lower --{cause}."
            )


def sum_by_sentence(values: Tensor, slots: Tensor, features: Features) -> Tensor:
    """Sums `[..., d]` into `[batch, sentences, d]`. `slots` index a flattened `[batch, sentences]`."""
    batch, width = keras.ops.shape(features["sentence_ends"])
    values, slots = keras.ops.reshape(values, (-1, values.shape[-1])), keras.ops.ravel(slots)
    sums = keras.ops.segment_sum(values, slots, num_segments=batch * width)
    return keras.ops.reshape(sums, (batch, width, values.shape[-1]))


@dataclass(frozen=True)
class Objective:
    """What gradient descent works on.

    Attributes:
        prepare: The work that training leaves alone. It runs once for each document, and its results are
            cached. They must be batch-first, with zeros for padding on the second axis.
        logits: The rest: `(prepared, training)` to `[batch, classes]`.
        parts: Those whose trainable weights learn. The first has the output layer. Any others feed `prepare`
            too: training keeps the cached results, but dev is prepared afresh, as a saved model would do it.
        with_highlights: For a part that attends to tokens, it trains in place of `logits`. It maps what was
            prepared, with `marks`, to the logits and `highlight_loss.stray_attention`.
    """

    prepare: Callable[[Features], Features]
    logits: Callable[[Features, bool], Tensor]
    parts: list[Any]
    with_highlights: Callable[[Features], tuple[Tensor, Tensor]] | None = None


class GradientPart(Part):
    """A part that learns by gradient descent. That is too slow for folds, so dev is its one held-out fold."""

    output_layer: Any

    def prepare(self, features: Features) -> Features:
        return {"token_ids": features["token_ids"], "length": features["length"]}

    def objective(self, skimmer: Any) -> Objective:
        """`skimmer` is the model's, if it has one yet."""
        return Objective(self.prepare, self.logits, [self])

    def logits(self, prepared: Features, training: bool) -> Tensor:
        return self(prepared, {}, training=training)["logits"]
