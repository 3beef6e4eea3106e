"""The baseline that reads every segment with the large BERT (SkIn paper, §4.4)."""

from skin_tf.layers.masking import Tensor, masked_max, masked_mean
from skin_tf.models.baselines.chunked import ChunkedBert


class SlideWindow(ChunkedBert):
    """Max-pools each segment's tokens, and averages the segments."""

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        return masked_max(states, mask)

    def condense(self, vectors: Tensor, mask: Tensor, training: bool) -> Tensor:
        return masked_mean(vectors, mask)
