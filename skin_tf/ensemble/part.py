"""A part: one classifier of the ensemble. A new one is a subclass and a line in `registry.PARTS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from skin_tf.config import Config
from skin_tf.encoders.spec import most_tokens
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.errors import UserError
from skin_tf.layers.masking import Tensor
from skin_tf.task import make_task

if TYPE_CHECKING:
    from skin_tf.training.corpus import Corpus

Features = dict[str, Tensor]
SENTENCE_TOKENS = 96


@dataclass(frozen=True)
class Inputs:
    """What a part wants made of a text. `text/features.py` makes it.

    Attributes:
        encoder: The setting whose vocabulary gives `token_ids`, `token_starts` and `token_ends`, each
            `[batch, tokens]`, and `length`, `[batch]`. `None` for no tokens.
        max_tokens: The most tokens that the part takes.
        tail: How many of those come from the end of a longer document.
        second_encoder: If this setting's vocabulary is another, it gives `second_token_ids`, `second_length`
            and `second_owners`: the position of the first vocabulary's token in which each of these starts.
        ngrams: Kinds of n-gram. Each gives `<kind>_slots` and the results of `ngrams.count_ngrams`.
        sentence_encoders: Settings whose vocabulary gives `<setting>_sentence_ids`,
            `[batch, sentences, SENTENCE_TOKENS]`, and `_lengths`.
        candidates: Whether to give `candidate_<name>`, for the results of `candidates.candidates_for`. In
            place of `texts` come `likeness_encoder_ids` and `_lengths`, and so for `entailment_encoder`.
    """

    encoder: str | None = None
    max_tokens: int = 0
    tail: int = 0
    second_encoder: str | None = None
    ngrams: frozenset[str] = frozenset()
    sentence_encoders: frozenset[str] = frozenset()
    candidates: bool = False

    def __or__(self, other: "Inputs") -> "Inputs":
        theirs = vars(other)
        return Inputs(
            **{
                name: ours | theirs[name] if isinstance(ours, frozenset) else ours or theirs[name]
                for name, ours in vars(self).items()
            }
        )


class Part(keras.layers.Layer):
    """Maps features to `logits`, `[batch, classes]`, and to anything else that later parts can use.

    With `contributions`, `[batch, sentences, classes]`, it also has a say in the evidence.
    A part that has `fit` is quick to fit, so it is cross-validated, and then fitted on all the data.

    Call arguments:
        features: What `inputs` asked for.
        context: What the earlier parts gave beside their logits. A gated part also finds `read`, `[batch]`,
            and `leads`, `[batch, sentences]`: how much each sentence has spoken for any class so far.
    """

    gated = False  # Whether it is dear enough to run only for the documents that are still in doubt.
    dilutes = True  # Whether much idle text drowns one telling sentence.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.spec, self.config = spec, spec.config
        self.task = make_task(spec.num_classes, spec.multi_label)
        self.built = True

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs()

    def study(self, corpus: "Corpus", rows: np.ndarray) -> None:
        """Does once what no fold changes. Anything put in `corpus.studied` needs `studied_logits` too."""

    def studied_logits(self, corpus: "Corpus", rows: np.ndarray) -> np.ndarray:
        """The logits that `call` would give, from what `study` kept."""
        raise NotImplementedError

    def studied_contributions(self, corpus: "Corpus", row: int) -> np.ndarray:
        """The same for one document's contributions, `[sentences, classes]`. A gated part needs none."""
        raise NotImplementedError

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

    def start_from(self, checkpoint: Any) -> None:
        """Loads the pretrained weights of the encoder that the part's registry entry names."""
        checkpoint.load_into(self.encoder.backbone)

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


def by_sentence(values: Tensor, slots: Tensor, features: Features) -> Tensor:
    """Sums `[n, d]` into `[batch, sentences, d]`. `slots` are places in a flattened `[batch, sentences]`."""
    batch, width = keras.ops.shape(features["sentence_ends"])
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
    """

    prepare: Callable[[Features], Features]
    logits: Callable[[Features, bool], Tensor]
    parts: list[Any]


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
