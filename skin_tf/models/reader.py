"""The reader: the paper's key segment classifier (§3.3)."""

import functools
from typing import Any

import keras
from keras import ops

from skin_tf.encoders.encoder import Encoder
from skin_tf.layers import TokenAttention
from skin_tf.layers.masking import Tensor, masked_mean
from skin_tf.models.base import Features, OutputLayer
from skin_tf.models.pooling import attend_across_rows, attend_within_row
from skin_tf.models.spec import ModelSpec

# The skimmer's scores are halved: it is surer on the documents that it trained on than it should be.
PRIOR_STRENGTH = 0.5


class Reader(keras.layers.Layer):
    """Encodes the chosen passages with the larger BERT, and classifies them.

    Args:
        num_questions: Guided pooling pools once for each.
        global_width: Size of the skimmer's `r_g` if it joins the reader's vector (Eq. 13), else 0.
    """

    def __init__(self, spec: ModelSpec, num_questions: int, global_width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder = Encoder(spec.encoders["read_encoder"], spec.config.trainable_layers, name="encoder")
        self.attention = None
        if spec.config.read_pooling == "guided":
            self.attention = TokenAttention(num_questions, name="attention")
            self.attention.build((None, None, self.encoder.width))
        self.output_layer = OutputLayer(self.encoder.width + global_width, spec.num_classes, name="output")
        self.built = True

    def prepare(self, token_ids: Tensor, mask: Tensor, token_scores: Tensor) -> Features:
        """Runs the frozen layers on passages `[batch, rows, tokens]`. `token_scores` are the skimmer's."""
        prior = ops.where(mask[..., None], PRIOR_STRENGTH * token_scores, 0.0)
        token_ids, mask = self.encoder.frame(token_ids, mask)
        return {"frozen": self.encoder.frozen_part(token_ids, mask), "mask": mask, "prior": prior}

    def call(
        self, prepared: Features, global_vectors: Tensor | None = None, training: bool = False
    ) -> Tensor:
        frozen, mask = prepared["frozen"], prepared["mask"]
        if self.attention is None:
            rows = self.encoder.trained_part(frozen, mask, masked_mean, training=training)  # Eq. 11, 12
            vectors = ops.cast(masked_mean(rows, mask[:, :, 0]), "float32")[:, None]
        else:
            pool = functools.partial(attend_within_row, self.attention)
            rows = self.encoder.trained_part(frozen, mask, pool, prepared["prior"], training=training)
            vectors = attend_across_rows(rows, mask[:, :, 0])
        if global_vectors is not None:  # Eq. 13. Either side may have one vector for each question.
            global_vectors = ops.cast(global_vectors, "float32")
            vectors = ops.concatenate(
                [vectors + 0 * global_vectors[..., :1], global_vectors + 0 * vectors[..., :1]], axis=2
            )
        return self.output_layer(vectors, training=training)  # Eq. 14
