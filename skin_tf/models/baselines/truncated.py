"""The baselines that give BERT as much of a document as fits (SkIn paper, §4.4)."""

from keras import ops

from skin_tf.config import Config
from skin_tf.layers.masking import Tensor, masked_mean, sequence_mask
from skin_tf.models.baselines.chunked import ChunkedBert
from skin_tf.text.inputs import Inputs


class TruncatedBert(ChunkedBert):
    """BERT on the first `segment_length` tokens, mean-pooled."""

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs("read_encoder", config.segment_length)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(states, mask)

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        return vectors[:, 0]


class HeadTail(TruncatedBert):
    """BERT on the first and the last `segment_length` tokens, joined by `[SEP]` (BERT-128HT)."""

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        return 2 * config.segment_length + 1, "segment_length"

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs("read_encoder", 2 * config.segment_length, tail=config.segment_length)

    def chunks(self, token_ids: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        side = ops.minimum(length, self.config.segment_length)[:, None]
        positions = ops.arange(self.chunk_length, dtype="int32")[None, :]
        source = ops.where(positions < side, positions, length[:, None] - 2 * side - 1 + positions)
        joined = ops.take_along_axis(token_ids, ops.clip(source, 0, ops.shape(token_ids)[1] - 1), axis=1)
        joined = ops.where(ops.equal(positions, side), self.encoder.sep_id, joined)
        mask = sequence_mask(ops.where(length > 0, 2 * side[:, 0] + 1, 0), self.chunk_length)
        return joined[:, None], mask[:, None]
