"""A pretrained judge of whether one text follows from another."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from skin_tf.encoders.architecture import FAMILIES
from skin_tf.encoders.backbone import read_weight
from skin_tf.encoders.checkpoint import Checkpoint
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.spec import EncoderSpec, most_tokens
from skin_tf.errors import UserError
from skin_tf.layers.masking import Tensor, masked_mean

OUTCOMES = ("entailment", "neutral", "contradiction")


@dataclass(frozen=True)
class EntailmentSpec:
    encoder: EncoderSpec
    separators: int  # How many stand between the premise and the hypothesis.
    activation: str
    normalized: bool  # Whether the head has a layer normalization.
    mean_pooling: bool

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "EntailmentSpec":
        """Raises `UserError` if the checkpoint is not an entailment model."""
        _outcome_columns(checkpoint)
        head = FAMILIES[checkpoint.spec.family].head(checkpoint.config)
        separators = 2 if checkpoint.vocabulary.special[1] == "</s>" else 1
        return cls(checkpoint.spec, separators, head.activation, head.norm is not None, head.mean_pooling)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "EntailmentSpec":
        values: dict[str, Any] = {**stored, "encoder": EncoderSpec(**stored["encoder"])}
        return cls(**values)


@keras.saving.register_keras_serializable(package="skin_tf")
class Entailment(keras.layers.Layer):
    """Gives float32 logits `[..., 3]` for pairs of texts, in the order of `OUTCOMES`. It does not train.

    Token ids are `[pairs, tokens]` or `[batch, n, tokens]`, padded with anything, without special tokens.
    Lengths have the same shape less the last axis. A pair with an empty premise is skipped, and gives zeros.
    A pair longer than `most_tokens` loses the end of its premise, and only then of its hypothesis.

        layer = Entailment.from_checkpoint(locate("nli"))
        logits = layer(premise_ids, premise_lengths, hypothesis_ids, hypothesis_lengths)
    """

    def __init__(self, spec: EntailmentSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec, policy = spec, self.dtype_policy
        self.most_tokens = most_tokens(spec.encoder.architecture) - spec.separators
        has_segments = spec.separators == 1 and spec.encoder.architecture.get("num_segments", 1) > 1
        self.encoder = Encoder(spec.encoder, 0, two_segments=has_segments, dtype=policy, name="encoder")
        self.hidden = keras.layers.Dense(self.encoder.width, spec.activation, dtype=policy, name="hidden")
        self.norm = None
        if spec.normalized:
            self.norm = keras.layers.LayerNormalization(
                epsilon=spec.encoder.epsilon, center=False, dtype=policy, name="norm"
            )
        self.outcomes = keras.layers.Dense(len(OUTCOMES), dtype="float32", name="outcomes")
        for layer in (self.hidden, self.norm, self.outcomes):
            if layer is not None:
                layer.build((None, self.encoder.width))
        self.trainable, self.built = False, True

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, **kwargs: Any) -> "Entailment":
        layer = cls(EntailmentSpec.of(checkpoint), **kwargs)
        layer.load(checkpoint)
        return layer

    def load(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_into(self.encoder.backbone)
        head, columns = FAMILIES[checkpoint.spec.family].head(checkpoint.config), _outcome_columns(checkpoint)
        wanted = {f"{head.hidden}/kernel": self.hidden.kernel}
        wanted |= {f"{head.hidden}/bias": self.hidden.bias} if head.hidden_bias else {}
        wanted |= {f"{head.norm}/gamma": self.norm.gamma} if self.norm is not None else {}
        with checkpoint.weights() as weights:
            for name, variable in wanted.items():
                variable.assign(read_weight(weights, name, str(checkpoint.path), tuple(variable.shape)))
            for kind, variable in (("kernel", self.outcomes.kernel), ("bias", self.outcomes.bias)):
                value = read_weight(
                    weights, f"{head.output}/{kind}", str(checkpoint.path), tuple(variable.shape)
                )
                variable.assign(value[..., columns])

    def stored_weights(self) -> dict[str, keras.Variable]:
        """The weights by their names in a run folder."""
        return self.encoder.stored_weights() | {
            "head/hidden/kernel": self.hidden.kernel,
            "head/hidden/bias": self.hidden.bias,
            **({} if self.norm is None else {"head/LayerNorm/gamma": self.norm.gamma}),
            "head/outcomes/kernel": self.outcomes.kernel,
            "head/outcomes/bias": self.outcomes.bias,
        }

    def call(
        self, premises: Tensor, premise_lengths: Tensor, hypotheses: Tensor, hypothesis_lengths: Tensor
    ) -> Tensor:
        if is_flat := len(premises.shape) == 2:
            premises, premise_lengths = premises[None], premise_lengths[None]
            hypotheses, hypothesis_lengths = hypotheses[None], hypothesis_lengths[None]
        token_ids, mask = self.encoder.frame(
            *self._join(premises, premise_lengths, hypotheses, hypothesis_lengths)
        )
        logits = self.encoder.encode(token_ids, mask, self._classify)
        return logits[0] if is_flat else logits

    def _join(
        self, premises: Tensor, premise_lengths: Tensor, hypotheses: Tensor, hypothesis_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each premise, the separators and its hypothesis, with the mask of those."""
        separators, premise_width = self.spec.separators, ops.shape(premises)[-1]
        second = ops.minimum(ops.cast(hypothesis_lengths, "int32"), self.most_tokens - 1)[..., None]
        first = ops.minimum(ops.cast(premise_lengths, "int32")[..., None], self.most_tokens - second)
        after = ops.pad(hypotheses, [[0, 0], [0, 0], [separators, 0]], constant_values=self.encoder.sep_id)
        both = ops.cast(ops.concatenate([premises, after], axis=-1), "int32")
        places = ops.arange(ops.shape(both)[-1], dtype="int32")[: self.most_tokens + separators]
        mask = ops.logical_and(places < first + separators + second, first > 0)
        sources = ops.where(places < first, places, places - first + premise_width)
        return ops.take_along_axis(both, ops.where(mask, sources, 0), axis=-1), mask

    def _classify(self, states: Tensor, mask: Tensor) -> Tensor:
        vectors = self.hidden(masked_mean(states, mask) if self.spec.mean_pooling else states[:, 0])
        return self.outcomes(vectors if self.norm is None else self.norm(vectors))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"spec": self.spec.to_json()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Entailment":
        return cls(**config | {"spec": EntailmentSpec.from_json(config["spec"])})


def _outcome_columns(checkpoint: Checkpoint) -> list[int]:
    """Models differ in the order of their outputs."""
    columns = {
        str(name).lower(): int(index) for index, name in (checkpoint.config.get("id2label") or {}).items()
    }
    if columns.keys() != set(OUTCOMES):
        raise UserError(
            f"{checkpoint.path} is not an entailment model: id2label in its config must name "
            f"{', '.join(OUTCOMES)}. Choose one that does, such as `nli`."
        )
    return [columns[name] for name in OUTCOMES]
