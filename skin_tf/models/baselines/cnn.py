"""The convolutional baselines (SkIn paper, §4.4)."""

from typing import Any

import keras
from keras import ops
from keras_hub.models import BertBackbone

from skin_tf.layers.masking import Tensor, masked_max, sequence_mask
from skin_tf.models.base import Features, Inputs, OneStageModel, OutputLayer
from skin_tf.models.spec import ModelSpec

KERNEL_WIDTHS = (3, 4, 5)
FILTERS = 100  # The paper gives no number; this is the usual one for this model.


@keras.saving.register_keras_serializable(package="skin_tf")
class Cnn(OneStageModel):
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
        self.built = True

    @property
    def embedding_width(self) -> int:
        return 300

    @property
    def wanted_inputs(self) -> Inputs:
        return Inputs("read_encoder", self.spec.config.segment_length * self.spec.config.max_segments)

    def prepare(self, features: Features) -> Features:
        return {"token_ids": features["token_ids"], "length": features["length"]}

    def encode(self, prepared: Features, training: bool) -> Tensor:
        mask = sequence_mask(prepared["length"], ops.shape(prepared["token_ids"])[1])
        vectors = self.embedding(prepared["token_ids"])
        # Padding must look like the zeros that a convolution sees past the end of an unpadded document.
        vectors *= ops.cast(mask[:, :, None], vectors.dtype)
        return ops.concatenate([masked_max(layer(vectors), mask) for layer in self.convolutions], axis=1)


@keras.saving.register_keras_serializable(package="skin_tf")
class CnnOnBertEmbeddings(Cnn):
    """The same, starting from BERT's word embeddings."""

    @property
    def embedding_width(self) -> int:
        return self.spec.encoders["read_encoder"].architecture["hidden_dim"]

    def start_from(self, setting: str, checkpoint: Any) -> None:
        bert = BertBackbone(**checkpoint.architecture)
        checkpoint.load_into(bert)
        self.embedding.embeddings.assign(ops.convert_to_numpy(bert.token_embedding.embeddings))
