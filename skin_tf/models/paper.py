"""SkIn as Zhao and Che describe it, with their equation numbers. `docs/paper.md` lists where we differ.

Training (§3.4) has three stages: the skimmer learns alone, it selects each document's key segment once, and
then both encoders learn through the reader's output layer.
"""

from typing import Any

from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import split_into_segments
from skin_tf.layers import KeySegmentSelector, SelfAdaptiveAttention
from skin_tf.layers.masking import Tensor, masked_mean
from skin_tf.models.output import OutputLayer
from skin_tf.models.selection import key_windows, readers_tokens, window_positions
from skin_tf.parts.base import GradientPart, Objective
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs


class PaperSkimmer(GradientPart):
    """Skims (§3.1) and selects (§3.2). Stage 1 trains it, with the loss of Eq. 15."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = Encoder(spec.encoders["skim_encoder"], name="encoder")  # The lite encoder.
        self.attention = SelfAdaptiveAttention(name="attention")
        self.attention.build((None, None, self.encoder.width))
        self.output_layer = OutputLayer(self.encoder.width, spec.num_classes, name="output")
        self.selector = KeySegmentSelector(spec.config.segment_length, name="selector")

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        # Eq. 3: n segments of l tokens, [batch, n, l], each then put between [CLS] and [SEP].
        segments = split_into_segments(features["token_ids"], features["length"], self.config.segment_length)
        segments, mask = self.encoder.frame(*segments)
        # Eq. 4 to 6: each segment is encoded, and its tokens are averaged. p is [batch, n, d_g].
        p = self.encoder.encode(segments, mask, masked_mean, training=training)
        # Eq. 7: g = softmax(W_a pᵀ / √d_g) weighs the segments. Eq. 8: r_g = g p is the global vector.
        r_g, g = self.attention(p, mask=mask[:, :, 0])
        # Eq. 9: the skimmer's own answer.
        logits = self.output_layer(r_g, training=training)
        # Algorithm 1: the heaviest segment, with a quarter of a segment on each side.
        windows = key_windows(self.selector, features, g[..., None], self.config.windows_for(self.task))
        return windows | {
            "logits": logits,
            "global_vectors": r_g[:, None],
            "segment_weights": g[..., None],
            "segment_shares": g,
            "segment_logits": self.output_layer(p[:, :, None]),
        }

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs("skim_encoder", config.segment_length * config.max_segments)

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        return config.segment_length, "segment_length"


class PaperReader(GradientPart):
    """Reads the key segment intensively (§3.3), and gives SkIn's answer."""

    gated = True

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = Encoder(spec.encoders["read_encoder"], spec.config.trainable_layers, name="encoder")
        width = self.encoder.width + spec.encoders["skim_encoder"].architecture["hidden_dim"]
        self.output_layer = OutputLayer(width, spec.num_classes, name="output")

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        key_segment, positions = self.select(features, context)
        logits = self.read(key_segment, context["global_vectors"][:, 0], training)
        return {"logits": logits, "read_positions": positions}

    def select(self, features: Features, skim: Features) -> tuple[Features, Tensor]:
        """Eq. 10: the key segment, ready for the strong encoder, and its place in the document."""
        positions = window_positions(skim, self.tokens_at_once(self.config)[0])
        token_ids, mask, _ = readers_tokens(features, positions, self.spec)
        token_ids, mask = self.encoder.frame(token_ids, mask)
        return {"frozen": self.encoder.frozen_part(token_ids, mask), "mask": mask}, positions

    def read(self, key_segment: Features, r_g: Tensor, training: bool) -> Tensor:
        frozen, mask = key_segment["frozen"], key_segment["mask"]
        # Eq. 11, 12: the key segment is encoded, and its tokens are averaged. So are several key segments.
        r_l = self.encoder.trained_part(frozen, mask, masked_mean, training=training)
        r_l = masked_mean(r_l, mask[:, :, 0])
        # Eq. 13: the local and the global vector side by side.
        r = ops.concatenate([r_l, r_g], axis=1)
        # Eq. 14: SkIn's answer.
        return self.output_layer(r, training=training)

    def objective(self, skimmer: PaperSkimmer) -> Objective:
        def stage_2(features: Features) -> Features:
            return self.select(features, skimmer(features, {}))[0] | skimmer.prepare(features)

        def stage_3(prepared: Features, training: bool) -> Tensor:  # With the loss of Eq. 16.
            r_g = skimmer(prepared, {}, training=training)["global_vectors"][:, 0]
            return self.read(prepared, r_g, training)

        return Objective(stage_2, stage_3, [self, skimmer])

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs(second_encoder="read_encoder")

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        return KeySegmentSelector(config.segment_length).window_length, "segment_length"
