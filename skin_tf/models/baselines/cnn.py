"""The convolutional baselines (SkIn paper, §4.4)."""

from typing import Any

import keras
from keras import ops

from skin_tf.config import Config
from skin_tf.layers.masking import masked_max, sequence_mask
from skin_tf.models.output import OutputLayer
from skin_tf.parts.base import GradientPart
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs

KERNEL_WIDTHS = (3, 4, 5)
FILTERS = 100  # The paper gives no number; this is the usual one for this model.


class Cnn(GradientPart):
    """300-dimensional embeddings, three ReLU convolutions, and max pooling. Uses BERT's vocabulary."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        vocabulary_size = spec.encoders["read_encoder"].architecture["vocabulary_size"]
        self.embedding = keras.layers.Embedding(vocabulary_size, self.embedding_width, name="embedding")
        self.embedding.build((None, None))
        self.convolutions = [
            keras.layers.Conv1D(
                FILTERS, width, padding="same", activation="relu", name=f"convolution_{width}"
            )
            for width in KERNEL_WIDTHS
        ]
        for convolution in self.convolutions:
            convolution.build((None, None, self.embedding_width))
        self.output_layer = OutputLayer(FILTERS * len(KERNEL_WIDTHS), spec.num_classes, name="output")

    @property
    def embedding_width(self) -> int:
        return 300

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs("read_encoder", config.segment_length * config.max_segments)

    def start_from(self, checkpoints: Any) -> None:
        """Only the vocabulary is BERT's."""

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        mask = sequence_mask(features["length"], ops.shape(features["token_ids"])[1])
        vectors = self.embedding(features["token_ids"])
        # Padding must look like the zeros that a convolution sees past the end of an unpadded document.
        vectors *= ops.cast(mask[:, :, None], vectors.dtype)
        pooled = ops.concatenate([masked_max(layer(vectors), mask) for layer in self.convolutions], axis=1)
        return {"logits": self.output_layer(pooled, training=training)}


class CnnOnBertEmbeddings(Cnn):
    """The same, starting from BERT's word embeddings."""

    @property
    def embedding_width(self) -> int:
        return self.spec.encoders["read_encoder"].architecture["hidden_dim"]

    def start_from(self, checkpoints: Any) -> None:
        self.embedding.embeddings.assign(checkpoints["read_encoder"].word_embeddings())
