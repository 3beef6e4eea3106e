"""From what each sentence contributed to the logits, to the sentences that are shown."""

from keras import ops

from skin_tf.layers.masking import Tensor
from skin_tf.models.selection import gather_tokens
from skin_tf.text.inputs import Features

SENTENCES = 3  # For a single label.
SENTENCES_PER_LABEL, MOST_LABELS = 2, 30
_LEAST_SHARE = 0.25  # A further sentence is shown only if it contributed this much of what the best did.


def relative(contributions: Tensor, multi_label: bool) -> Tensor:
    """Under a softmax, what a sentence adds to every class alike decides nothing."""
    return contributions if multi_label else contributions - ops.mean(contributions, axis=2, keepdims=True)


def leads_of(contributions: Tensor, multi_label: bool) -> Tensor:
    """How much each sentence speaks for any class, `[batch, sentences]`."""
    return ops.max(relative(contributions, multi_label), axis=2)


def sentence_shares(contributions: Tensor, features: Features, multi_label: bool) -> Tensor:
    """The leads as shares of their sum."""
    leads = ops.where(
        features["sentence_ends"] > 0, ops.maximum(leads_of(contributions, multi_label), 1e-9), 0.0
    )
    return leads / ops.maximum(ops.sum(leads, axis=1, keepdims=True), 1e-9)


def sentence_evidence(
    contributions: Tensor, predicted: Tensor, features: Features, multi_label: bool, how_many: int | None
) -> Features:
    """`evidence_start`, `_end`, `_score` and `_class`, best first, padded with -1 and 0.

    Each predicted label gets its best sentence before any gets a second. A score is the sentence's share of
    all that spoke for its label.

    Args:
        contributions: `[batch, sentences, classes]`.
        predicted: Booleans, `[batch, classes]`.
    """
    classes = contributions.shape[2]
    each = SENTENCES_PER_LABEL if multi_label else how_many or SENTENCES
    width = min(how_many or (min(classes, MOST_LABELS) + 2 if multi_label else each), each * classes)
    mask = (features["sentence_ends"] > 0)[:, None]
    support = ops.where(mask, ops.transpose(relative(contributions, multi_label), (0, 2, 1)), -1e9)
    values, places = ops.top_k(ops.pad(support, [[0, 0], [0, 0], [0, each]], constant_values=-1e9), each)
    scores = ops.maximum(values, 0) / ops.maximum(
        ops.sum(ops.maximum(support, 0), axis=2, keepdims=True), 1e-9
    )

    is_best = ops.equal(ops.arange(each), 0)
    earns_it = ops.where(
        is_best, values > -1e9, ops.logical_and(values > 0, values >= _LEAST_SHARE * values[..., :1])
    )
    shown = ops.logical_and(earns_it, predicted[..., None])
    priority = ops.where(shown, 1 + scores + ops.cast(is_best, "float32"), 0.0)
    scores, places, priority = (
        ops.reshape(table, (-1, classes * each)) for table in (scores, places, priority)
    )
    priority, kept = ops.top_k(priority, width)
    order = ops.top_k(ops.where(priority > 0, gather_tokens(scores, kept), -1.0), width)[1]
    kept, found = gather_tokens(kept, order), gather_tokens(priority, order) > 0
    places = ops.where(found, gather_tokens(places, kept), 0)
    return {
        "evidence_start": ops.where(found, gather_tokens(features["sentence_starts"], places), -1),
        "evidence_end": ops.where(found, gather_tokens(features["sentence_ends"], places), -1),
        "evidence_score": ops.where(found, gather_tokens(scores, kept), 0.0),
        "evidence_class": kept // each,
    }
