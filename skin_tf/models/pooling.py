"""Attention over all tokens of a document, computed row by row so that no padded document is ever built."""

from keras import ops

from skin_tf.layers import TokenAttention
from skin_tf.layers.masking import Tensor, masked_softmax


def attend_within_row(
    attention: TokenAttention,
    states: Tensor,
    mask: Tensor,
    prior: Tensor | None = None,
    kernel: Tensor | None = None,
) -> dict[str, Tensor]:
    """Pools each framed row's own tokens, and scores the row by the logsumexp of their scores."""
    # Dropping the first two of the mask and the ends of the states leaves out [CLS] and [SEP].
    vectors, token_scores = attention(states[:, 1:-1], mask=mask[:, 2:], prior=prior)
    row = {"vectors": vectors, "score": ops.logsumexp(token_scores, axis=1), "token_scores": token_scores}
    if kernel is not None:  # Of the output layer.
        row["token_logits"] = ops.matmul(ops.cast(states[:, 1:-1], "float32"), kernel)
    return row


def attend_across_rows(rows: dict[str, Tensor], row_mask: Tensor) -> Tensor:
    """Returns the document's vectors, `[batch, queries, d]`."""
    weights = masked_softmax(rows["score"], row_mask[:, :, None], axis=1)
    return ops.sum(weights[..., None] * ops.cast(rows["vectors"], "float32"), axis=1)
