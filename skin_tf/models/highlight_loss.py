"""Highlights as a second loss: a part's attention should fall on the tokens that were marked."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from skin_tf.data.highlights import Highlight
from skin_tf.layers.masking import VERY_LOW, Tensor
from skin_tf.text.inputs import Features

PULL = 0.5  # Beside the loss on the labels.


def token_marks(tokens: Features, highlights: Sequence[Sequence[Highlight]], asked: np.ndarray) -> np.ndarray:
    """Booleans `[batch, tokens, questions]`: whether a highlight for the question touches the token.

    Args:
        asked: Booleans `[batch, questions]`: those that a document's highlights can bear on.
    """
    starts, ends = np.asarray(tokens["token_starts"]), np.asarray(tokens["token_ends"])
    marks, questions = np.zeros((*starts.shape, asked.shape[1]), bool), np.arange(asked.shape[1])
    for row, own in enumerate(highlights):
        for start, end, index in own:
            named = True if index is None or len(questions) == 1 else questions == index
            marks[row, (starts[row] < end) & (ends[row] > start)] |= asked[row] & named
    return marks


def stray_attention(scores: Tensor, marks: Tensor, mask: Tensor) -> Tensor:
    """`-log` of the share of attention on marked tokens, `[batch]`. A question with no mark adds nothing.

    How that share is divided is left free, since a highlight holds idle words too.

    Args:
        scores, marks: `[batch, tokens, questions]`.
        mask: `[batch, tokens]`, false for padding.
    """
    marks = ops.logical_and(marks, mask[..., None])
    everything, marked = (
        ops.logsumexp(ops.where(each, scores, VERY_LOW), axis=1) for each in (mask[..., None], marks)
    )
    return PULL * ops.mean(ops.where(ops.any(marks, axis=1), everything - marked, 0.0), axis=1)
