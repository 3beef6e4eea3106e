"""SkIn: skim every segment, select, and read the selection if the skim left any doubt."""

from typing import Any

import keras
from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.spec import most_tokens
from skin_tf.layers import KeySegmentSelector
from skin_tf.layers.masking import Tensor, sequence_mask
from skin_tf.models.base import DocumentModel, Features, Inputs, Stage
from skin_tf.models.reader import Reader
from skin_tf.models.selection import gather_tokens, heaviest, key_windows, phrase_weights, token_weights
from skin_tf.models.skimmer import Skimmer
from skin_tf.models.spec import ModelSpec


@keras.saving.register_keras_serializable(package="skin_tf")
class SkIn(DocumentModel):
    """The skimmer, and after the joint stage the reader too.

    Beside the usual outputs it gives, as token positions, `evidence_first` and `evidence_stop` of the key
    windows and `segment_first` and `segment_stop` of all segments, each with a `_score`. With a reader,
    `read_positions` lists the tokens that were read, padded with -1.
    """

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        config, reads, skimming = spec.config, "joint" in spec.stages, 1 + spec.lexical_classifiers
        super().__init__(spec, classifiers=skimming + reads, **kwargs)
        self.skimmer = Skimmer(spec, self.task.num_questions, name="skimmer")
        self.selector = KeySegmentSelector(config.segment_length, name="selector")
        self.num_windows = config.num_key_segments or min(3, self.task.num_questions)
        self.concatenates = config.fusion == "concat"
        self.reader = None
        if reads:
            global_width = self.skimmer.encoder.width if self.concatenates else 0
            self.reader = Reader(spec, self.task.num_questions, global_width, name="reader")
            self.skim_blend = self.new_blend(skimming, "skim_blend")
            self.read_threshold = self.new_constant("read_threshold", (), 1.0)
            if self.concatenates:  # Eq. 14 has heard the skimmer already.
                self.blend.scale.assign([1 / skimming] * (skimming - 1) + [0.0, 1 / skimming])
        self.built = True

    @classmethod
    def tokens_at_once(cls, config: Config, setting: str) -> tuple[int, str]:
        if setting == "skim_encoder":
            return config.segment_length, "segment_length"
        if _reads_excerpts(config):
            return config.read_tokens, "read_tokens"
        return KeySegmentSelector(config.segment_length).window_length, "segment_length"

    @property
    def wanted_inputs(self) -> Inputs:
        return Inputs(
            "skim_encoder",
            self.spec.config.segment_length * self.spec.config.max_segments,
            second_encoder=None if self.spec.one_vocabulary else "read_encoder",
        )

    @property
    def pretrained(self) -> dict[str, Any]:
        parts = {"skim_encoder": self.skimmer, "read_encoder": self.reader}
        return {setting: part.encoder.backbone for setting, part in parts.items() if part is not None}

    def call(self, features: Features, training: bool = False) -> Features:
        skim = self.skimmer(features["token_ids"], features["length"], training=training)
        windows = self._windows(features, skim)
        opinions = [*self.lexical_opinions(features), skim["logits"]]
        if self.reader is None:
            outputs = self.outputs_from(opinions)
        else:
            skimmed = self.skim_blend(ops.stack(opinions, axis=1))
            confidence = self.task.confidence(self.task.probabilities(skimmed), self.thresholds)
            read = confidence <= self.read_threshold
            chosen, chosen_mask, passages = self._passages(features, skim, windows, read)
            reader = self.reader

            def reading() -> Tensor:
                return self._read(reader.prepare(*passages), skim, training)

            # On JAX, dropout cannot move its seed on from inside a branch.
            reader_logits = reading() if training else ops.cond(ops.any(read), reading, lambda: 0 * skimmed)
            outputs = self.outputs_from([*opinions, reader_logits])
            logits = ops.where(read[:, None], outputs["logits"], skimmed)
            outputs |= {"logits": logits, "probabilities": self.task.probabilities(logits), "read": read}
            outputs["read_positions"] = ops.where(chosen_mask, chosen, -1)
        return outputs | self._evidence(skim, windows, outputs["probabilities"], features["length"])

    def stage(self, name: str) -> Stage:
        if self.reader is None:
            return Stage(_tokens_only, self._skim_logits, [self.skimmer], self.skimmer.output_layer)
        layers = [self.reader, self.skimmer] if self.concatenates else [self.reader]
        return Stage(self._select, self._joint_logits, layers, self.reader.output_layer, self.concatenates)

    def _skim_logits(self, prepared: Features, training: bool) -> Tensor:
        """The paper's stage 1."""
        return self.skimmer(prepared["token_ids"], prepared["length"], training=training)["logits"]

    def _select(self, features: Features) -> Features:
        """The paper's stage 2."""
        assert self.reader is not None
        skim = self.skimmer(features["token_ids"], features["length"], training=False)
        *_, passages = self._passages(features, skim, self._windows(features, skim), features["length"] >= 0)
        return self.reader.prepare(*passages) | (_tokens_only(features) if self.concatenates else {})

    def _joint_logits(self, prepared: Features, training: bool) -> Tensor:
        """The paper's stage 3."""
        skim = (
            self.skimmer(prepared["token_ids"], prepared["length"], training=training)
            if self.concatenates
            else {}
        )
        return self._read(prepared, skim, training)

    def _read(self, prepared: Features, skim: Features, training: bool) -> Tensor:
        assert self.reader is not None
        passages = {name: prepared[name] for name in ("frozen", "mask", "prior")}
        return self.reader(passages, skim["vectors"] if self.concatenates else None, training=training)

    def _relevance(self, skim: Features) -> Tensor:
        """How much each query counts, `[batch, queries]`: a label that is absent has no evidence."""
        if skim["segment_weights"].shape[-1] == 1:
            return ops.ones_like(skim["logits"][:, :1])
        return ops.softmax(ops.log_sigmoid(skim["logits"]))

    def _windows(self, features: Features, skim: Features) -> Features:
        support = skim["segment_weights"] * self._relevance(skim)[:, None, :]
        return key_windows(
            self.selector, features["token_ids"], features["length"], support, self.num_windows
        )

    def _passages(
        self, features: Features, skim: Features, windows: Features, read: Tensor
    ) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor, Tensor]]:
        """Returns the positions to read and their mask, and the arguments of `Reader.prepare`."""
        length = ops.where(read, features["length"], 0)
        weights = phrase_weights(token_weights(skim["token_scores"], length, self._relevance(skim)), length)[
            :, None
        ]
        if _reads_excerpts(self.spec.config):
            chosen, mask = heaviest(weights, self.spec.config.read_tokens)
        else:
            chosen = windows["first"][..., None] + ops.arange(self.selector.window_length, dtype="int32")
            mask = ops.logical_and(chosen < windows["stop"][..., None], read[:, None, None])
            chosen = ops.where(mask, chosen, 0)
        if self.spec.one_vocabulary:
            token_ids = gather_tokens(features["token_ids"], chosen)
            return chosen, mask, (token_ids, mask, gather_tokens(skim["token_scores"], chosen))

        # The reader's own tokens of the same characters. Should they be too many, the lightest are left out.
        owners = features["second_owners"]
        is_chosen = ops.any(
            ops.equal(owners[:, None, :, None], ops.where(mask, chosen, -1)[:, :, None, :]), axis=3
        )
        is_token = sequence_mask(features["second_length"], ops.shape(owners)[1])[:, None]
        own_weights = ops.where(
            ops.logical_and(is_chosen, is_token), gather_tokens(weights[:, 0], owners)[:, None], 0.0
        )
        own, own_mask = heaviest(own_weights, most_tokens(self.spec.encoders["read_encoder"].architecture))
        scores = gather_tokens(skim["token_scores"], gather_tokens(owners, own))
        return chosen, mask, (gather_tokens(features["second_token_ids"], own), own_mask, scores)

    def _evidence(self, skim: Features, windows: Features, probabilities: Tensor, length: Tensor) -> Features:
        weights, size = skim["segment_weights"], self.selector.segment_length
        key_weights = gather_tokens(weights, windows["segment"])  # [batch, windows, queries]
        leaning = ops.sigmoid(gather_tokens(skim["segment_logits"], windows["segment"]))
        supported = ops.cast(ops.argmax(key_weights * leaning * probabilities[:, None, :], axis=2), "int32")
        shading = ops.sum(weights * self._relevance(skim)[:, None, :], axis=2)
        first = (
            ops.zeros_like(shading, dtype="int32") + ops.arange(ops.shape(weights)[1], dtype="int32") * size
        )
        return {
            "evidence_first": windows["first"],
            "evidence_stop": windows["stop"],
            "evidence_score": gather_tokens(shading, windows["segment"]),
            "evidence_class": supported,
            "segment_first": first,
            "segment_stop": ops.minimum(first + size, length[:, None]),
            "segment_score": shading,
        }


def _reads_excerpts(config: Config) -> bool:
    """Excerpts need token scores, which mean pooling does not give."""
    return config.read_tokens > 0 and config.skim_pooling == "attention"


def _tokens_only(features: Features) -> Features:
    return {"token_ids": features["token_ids"], "length": features["length"]}
