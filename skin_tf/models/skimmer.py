"""The skimmer: the paper's PrC-SaA (§3.1)."""

import functools
from typing import Any

import keras
from keras import ops

from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import merge_axes, split_into_segments
from skin_tf.layers import SelfAdaptiveAttention, TokenAttention
from skin_tf.layers.masking import Tensor, masked_mean, masked_softmax, sequence_mask
from skin_tf.models.base import OutputLayer
from skin_tf.models.pooling import attend_across_rows, attend_within_row
from skin_tf.models.spec import ModelSpec

# A segment's weight sums its tokens' attention to this power, so that one telling phrase outweighs a
# hundred faint words.
SHARPNESS = 2.0


class Skimmer(keras.layers.Layer):
    """Encodes every segment with a small BERT, weighs the segments, and classifies their weighted mean.

    Call arguments:
        token_ids: `[batch, tokens]`.
        length: `[batch]`.

    Returns a dictionary. `queries` is 1, or with attention pooling the number of questions:
        logits: `[batch, classes]` (Eq. 9).
        vectors: `r_g`, `[batch, queries, d]` (Eq. 8).
        segment_weights: `g`, `[batch, segments, queries]` (Eq. 7).
        segment_logits: What each segment alone would give, `[batch, segments, classes]`.
        token_scores: `[batch, segments · segment_length, queries]`. Mean pooling scores all tokens 0.
    """

    def __init__(self, spec: ModelSpec, num_questions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.segment_length = spec.config.segment_length
        self.by_attention = spec.config.skim_pooling == "attention"
        self.encoder = Encoder(spec.encoders["skim_encoder"], name="encoder")
        self.attention = (
            TokenAttention(num_questions, name="attention")
            if self.by_attention
            else SelfAdaptiveAttention(name="attention")
        )
        self.attention.build((None, None, self.encoder.width))
        self.output_layer = OutputLayer(self.encoder.width, spec.num_classes, name="output")
        self.built = True

    def call(self, token_ids: Tensor, length: Tensor, training: bool = False) -> dict[str, Tensor]:
        token_mask = split_into_segments(sequence_mask(length, ops.shape(token_ids)[1]), self.segment_length)
        segments, mask = self.encoder.frame(split_into_segments(token_ids, self.segment_length), token_mask)
        if self.by_attention:
            pool = functools.partial(attend_within_row, self.attention)
            rows = self.encoder.encode(segments, mask, pool, training=training)
            vectors = attend_across_rows(rows, mask[:, :, 0])
            segment_vectors, token_scores = rows["vectors"], rows["token_scores"]
            weights = masked_softmax(ops.logsumexp(SHARPNESS * token_scores, axis=2), mask[:, :, :1], axis=1)
        else:
            segment_vectors = self.encoder.encode(segments, mask, masked_mean, training=training)  # Eq. 4-6
            vectors, weights = self.attention(segment_vectors, mask=mask[:, :, 0])
            vectors, weights, segment_vectors = (
                vectors[:, None],
                weights[..., None],
                segment_vectors[:, :, None],
            )
            token_scores = ops.zeros_like(token_mask, dtype="float32")[..., None]
        return {
            "logits": self.output_layer(vectors, training=training),
            "vectors": ops.cast(vectors, "float32"),
            "segment_weights": weights,
            "segment_logits": self.output_layer(segment_vectors),
            "token_scores": merge_axes(token_scores, 1),
        }
