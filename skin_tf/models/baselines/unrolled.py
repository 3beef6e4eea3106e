"""Unrolled BERT (Mulyar et al., 2019): each chunk's `[CLS]` vector, condensed in one of four ways."""

import keras
from keras import ops
from keras_hub.layers import SinePositionEncoding, TransformerEncoder

from skin_tf.encoders.backbone import block_slots
from skin_tf.layers.masking import Tensor, count, masked_max
from skin_tf.models.baselines.chunked import ChunkedBert
from skin_tf.storage.weights import named_weights


class Unrolled(ChunkedBert):
    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        return states[:, 0]

    def stored_weights(self) -> dict[str, keras.Variable]:
        shared = named_weights(self.encoder, "encoder/") | named_weights(self.output_layer, "output/")
        return shared | self.condenser_weights()

    def condenser_weights(self) -> dict[str, keras.Variable]:
        return {}


class UnrolledLstm(Unrolled):
    """An LSTM's state after the document's last chunk."""

    def build_condenser(self, width: int) -> int:
        # An export that holds the cuDNN kernel does not load on a CPU.
        self.lstm = keras.layers.LSTM(width, return_sequences=True, use_cudnn=False, name="lstm")
        self.lstm.build((None, None, width))
        return width

    def condenser_weights(self) -> dict[str, keras.Variable]:
        return dict(
            zip(("lstm/kernel", "lstm/recurrent_kernel", "lstm/bias"), self.lstm.weights, strict=True)
        )

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        last = ops.one_hot(ops.maximum(count(mask) - 1, 0), ops.shape(mask)[1])
        states = self.lstm(vectors, training=training)
        return ops.einsum("bn,bnd->bd", ops.cast(last, states.dtype), states)


class UnrolledTransformer(Unrolled):
    """One Transformer layer over the chunks, then max pooling."""

    def build_condenser(self, width: int) -> int:
        heads = self.encoder.backbone.num_heads
        self.positions = SinePositionEncoding(name="positions")
        self.transformer = TransformerEncoder(
            width, heads, dropout=0.1, normalize_first=True, name="transformer"
        )
        self.transformer.build((None, None, width))
        return width

    def condenser_weights(self) -> dict[str, keras.Variable]:
        slots = block_slots("transformer", self.transformer, self.encoder.width, self.encoder.width)
        return {name: variable for name, variable, _ in slots}

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        vectors = ops.cast(vectors, self.compute_dtype)
        states = self.transformer(vectors + self.positions(vectors), padding_mask=mask, training=training)
        return masked_max(states, mask)


class UnrolledLinear(Unrolled):
    """The chunks side by side, with zeros for those that a document lacks."""

    def build_condenser(self, width: int) -> int:
        return width * self.config.max_segments

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        chunks = self.config.max_segments
        padded = ops.pad(vectors, [[0, 0], [0, chunks - ops.shape(vectors)[1]], [0, 0]])
        return ops.reshape(padded, (-1, chunks * self.encoder.width))


class UnrolledMax(Unrolled):
    """Each dimension's largest value over the chunks."""

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        return masked_max(vectors, mask)
