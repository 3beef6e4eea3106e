"""Unrolled BERT (Mulyar et al., 2019): a vector for each chunk, condensed in one of four ways."""

from typing import Any

import keras
from keras import ops
from keras_hub.layers import SinePositionEncoding, TransformerEncoder

from skin_tf.encoders.backbone import block_slots
from skin_tf.errors import UserError
from skin_tf.layers.masking import Tensor, count, masked_max
from skin_tf.models.baselines.chunked import ChunkedBert
from skin_tf.parts.weights import named_weights


class Unrolled(ChunkedBert):
    """A chunk's vector is its `[CLS]` state or, in the authors' form, BERT's pooled output."""

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        first = states[:, 0]
        return self.encoder.backbone.pooled_dense(first) if self.config.unrolled_form == "source" else first

    def start_from(self, checkpoints: Any) -> None:
        super().start_from(checkpoints)
        pooler = getattr(self.encoder.backbone, "pooled_dense", None)
        if self.config.unrolled_form == "source" and not (pooler and pooler.kernel.numpy().any()):
            raise UserError(
                "--read_encoder has no pooler, which the authors' form needs. Give --unrolled_form=plain."
            )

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
    """Transformer layers over the chunks, then max pooling.

    The plain form has one layer, and knows the chunks' order. The authors' has six, and does not.
    """

    def build_condenser(self, width: int) -> int:
        heads, self.plain = self.encoder.backbone.num_heads, self.config.unrolled_form == "plain"
        self.positions = SinePositionEncoding(name="positions")
        sizes = (width, heads) if self.plain else (2048, heads if width % 6 else 6)
        names = ["transformer"] if self.plain else [f"transformer_{index}" for index in range(6)]
        self.blocks = [
            TransformerEncoder(*sizes, dropout=0.1, normalize_first=self.plain, name=name) for name in names
        ]
        for block in self.blocks:
            block.build((None, None, width))
        return width

    def condenser_weights(self) -> dict[str, keras.Variable]:
        return {
            name: variable
            for block in self.blocks
            for name, variable, _ in block_slots(
                block.name, block, self.encoder.width, block.intermediate_dim
            )
        }

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        states = ops.cast(vectors, self.compute_dtype)
        if self.plain:
            states += self.positions(states)
        for block in self.blocks:
            states = block(states, padding_mask=mask, training=training)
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
