"""The tuned skimmer: the paper's, with attention over tokens in place of each segment's mean."""

import functools
from typing import Any

from keras import ops

from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import merge_axes, split_into_segments
from skin_tf.layers import KeySegmentSelector, TokenAttention
from skin_tf.layers.masking import Tensor, masked_softmax, sequence_mask
from skin_tf.models.highlight_loss import stray_attention
from skin_tf.models.output import OutputLayer
from skin_tf.models.paper import PaperSkimmer
from skin_tf.models.pooling import attend_across_rows, attend_within_row
from skin_tf.models.selection import key_windows
from skin_tf.parts.base import GradientPart, Objective, sum_by_sentence
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features

# A segment's weight sums its tokens' attention to this power, so that one telling phrase outweighs a
# hundred faint words.
SHARPNESS = 2.0


class Skimmer(GradientPart):
    """Encodes every segment with a small BERT, and classifies the attention-weighted mean of all tokens.

    There is one query for each of the task's questions. A token's contribution is its attention
    times its segment's logits. Beside the usual outputs and the key windows it gives:
        global_vectors: `[batch, queries, d]`.
        segment_weights: `[batch, segments, queries]`; `segment_shares` mixes the queries.
        segment_logits: What each segment alone would give, `[batch, segments, classes]`.
        token_scores: `[batch, segments · segment_length, queries]`; `token_shares` is their mixed softmax.
    """

    inputs, tokens_at_once = PaperSkimmer.inputs, PaperSkimmer.tokens_at_once

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = Encoder(spec.encoders["skim_encoder"], name="encoder")
        self.attention = TokenAttention(self.task.num_questions, name="attention")
        self.attention.build((None, None, self.encoder.width))
        self.output_layer = OutputLayer(self.encoder.width, spec.num_classes, name="output")
        self.selector = KeySegmentSelector(spec.config.segment_length, name="selector")

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        tokens = split_into_segments(features["token_ids"], features["length"], self.config.segment_length)
        segments, mask = self.encoder.frame(*tokens)
        pool = functools.partial(attend_within_row, self.attention)
        rows = self.encoder.encode(segments, mask, pool, training=training)
        vectors = attend_across_rows(rows, mask[:, :, 0])
        logits = self.output_layer(vectors, training=training)

        # How much each query counts, [batch, 1, queries]: a label that is absent has no evidence.
        relevance = ops.softmax(ops.log_sigmoid(logits))[:, None] if self.task.multi_label else 1.0
        sharpened = ops.logsumexp(SHARPNESS * rows["token_scores"], axis=2)
        weights = masked_softmax(sharpened, mask[:, :, :1], axis=1)
        token_scores = merge_axes(rows["token_scores"], 1)
        attention = masked_softmax(token_scores, merge_axes(tokens[1], 1)[..., None], axis=1)
        windows = key_windows(
            self.selector, features, weights * relevance, self.config.windows_for(self.task)
        )
        segment_logits = self.output_layer(rows["vectors"])
        if "token_slots" in features:
            spoken = ops.repeat(segment_logits - self.output_layer.bias, self.config.segment_length, axis=1)
            terms = (attention * spoken)[:, : ops.shape(features["token_slots"])[1]]
            windows["contributions"] = sum_by_sentence(terms, features["token_slots"], features)
        return windows | {
            "logits": logits,
            "global_vectors": vectors,
            "segment_weights": weights,
            "segment_shares": ops.sum(weights * relevance, axis=2),
            "segment_logits": segment_logits,
            "token_scores": token_scores,
            "token_shares": ops.sum(attention * relevance, axis=2),
        }

    def objective(self, skimmer: Any) -> Objective:
        def with_highlights(prepared: Features) -> tuple[Tensor, Tensor]:
            outputs, width = self(prepared, {}, training=True), ops.shape(prepared["marks"])[1]
            mask = sequence_mask(prepared["length"], width)
            return outputs["logits"], stray_attention(
                outputs["token_scores"][:, :width], prepared["marks"], mask
            )

        return Objective(self.prepare, self.logits, [self], with_highlights)
