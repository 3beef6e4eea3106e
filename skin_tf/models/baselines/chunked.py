"""What the baselines that run one BERT over pieces of a document share."""

from typing import Any

from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import split_into_segments
from skin_tf.layers.masking import Tensor, sequence_mask
from skin_tf.models.base import Features, Inputs, OneStageModel, OutputLayer
from skin_tf.models.spec import ModelSpec


class ChunkedBert(OneStageModel):
    """Cuts a document into chunks, pools BERT's output over each, and condenses the chunks' vectors."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.chunk_length, _ = self.tokens_at_once(spec.config, "read_encoder")
        self.encoder = Encoder(spec.encoders["read_encoder"], spec.config.trainable_layers, name="encoder")
        self.output_layer = OutputLayer(
            self.build_condenser(self.encoder.width), spec.num_classes, name="output"
        )
        self.built = True

    @classmethod
    def tokens_at_once(cls, config: Config, setting: str) -> tuple[int, str]:
        return config.segment_length, "segment_length"

    @property
    def wanted_inputs(self) -> Inputs:
        return Inputs("read_encoder", self.spec.config.segment_length * self.spec.config.max_segments)

    @property
    def pretrained(self) -> dict[str, Any]:
        return {"read_encoder": self.encoder.backbone}

    def build_condenser(self, width: int) -> int:
        """Makes any layers that `condense` needs, and returns the width of its result."""
        return width

    def chunks(self, token_ids: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Ids and their mask, both `[batch, chunks, chunk_length]`."""
        mask = sequence_mask(length, ops.shape(token_ids)[1])
        return split_into_segments(token_ids, self.chunk_length), split_into_segments(mask, self.chunk_length)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """`[rows, tokens, d]` to `[rows, d]`."""
        raise NotImplementedError

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        """`[batch, chunks, d]` to the document's vector."""
        raise NotImplementedError

    def prepare(self, features: Features) -> Features:
        token_ids, mask = self.encoder.frame(*self.chunks(features["token_ids"], features["length"]))
        if self.spec.config.trainable_layers == 0:
            return {"vectors": self.encoder.encode(token_ids, mask, self.pool), "chunk_mask": mask[:, :, 0]}
        return {"frozen": self.encoder.frozen_part(token_ids, mask), "mask": mask}

    def encode(self, prepared: Features, training: bool) -> Tensor:
        if "vectors" in prepared:
            return self.condense(prepared["vectors"], prepared["chunk_mask"], training)
        vectors = self.encoder.trained_part(
            prepared["frozen"], prepared["mask"], self.pool, training=training
        )
        return self.condense(vectors, prepared["mask"][:, :, 0], training)
