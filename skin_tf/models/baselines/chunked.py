"""What the baselines that run one BERT over pieces of a document share."""

from typing import Any

from skin_tf.config import Config
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import split_into_segments
from skin_tf.layers.masking import Tensor
from skin_tf.models.output import OutputLayer
from skin_tf.parts.base import GradientPart
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs


class ChunkedBert(GradientPart):
    """Cuts a document into chunks, pools BERT's output over each, and condenses the chunks' vectors."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.chunk_length, _ = self.tokens_at_once(spec.config)
        self.encoder = Encoder(spec.encoders["read_encoder"], spec.config.trainable_layers, name="encoder")
        self.output_layer = OutputLayer(
            self.build_condenser(self.encoder.width), spec.num_classes, name="output"
        )

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        return config.segment_length, "segment_length"

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs("read_encoder", config.segment_length * config.max_segments)

    def build_condenser(self, width: int) -> int:
        """Makes any layers that `condense` needs, and returns the width of its result."""
        return width

    def chunks(self, token_ids: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Ids and their mask, both `[batch, chunks, chunk_length]`."""
        return split_into_segments(token_ids, length, self.chunk_length)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """`[rows, tokens, d]` to `[rows, d]`."""
        raise NotImplementedError

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        """`[batch, chunks, d]` to the document's vector."""
        raise NotImplementedError

    def prepare(self, features: Features) -> Features:
        token_ids, mask = self.encoder.frame(*self.chunks(features["token_ids"], features["length"]))
        if self.config.trainable_layers == 0:
            return {"vectors": self.encoder.encode(token_ids, mask, self.pool), "chunk_mask": mask[:, :, 0]}
        return {"frozen": self.encoder.frozen_part(token_ids, mask), "mask": mask}

    def logits(self, prepared: Features, training: bool) -> Tensor:
        if "vectors" in prepared:
            vectors, mask = prepared["vectors"], prepared["chunk_mask"]
        else:
            frozen, mask = prepared["frozen"], prepared["mask"]
            vectors, mask = (
                self.encoder.trained_part(frozen, mask, self.pool, training=training),
                mask[:, :, 0],
            )
        return self.output_layer(self.condense(vectors, mask, training), training=training)

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        return {"logits": self.logits(self.prepare(features), training)}
