"""The last step of calibration, for a single label.

One scale for all logits is a compromise. A few confident mistakes, such as wrong labels, hold it down, and
the answers in the middle are then too unsure. So wide margins may count for less than narrow ones.
"""

import numpy as np
from keras import ops

from skin_tf.ensemble.blending import HeldOut, covered, scale_alone
from skin_tf.ensemble.spec import Bend
from skin_tf.layers.masking import Tensor

WIDEST_MARGIN = 12.0  # Between logits, so that no probability rounds to 0 or 1.
_KNEES = (1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)


def bent(logits: Tensor, bend: Bend) -> Tensor:
    """Each margin `m` below the top logit becomes `slope · knee · ln(1 + m / knee)`. No label changes."""
    margins = ops.minimum(ops.max(logits, axis=1, keepdims=True) - logits, WIDEST_MARGIN)
    return -ops.minimum(bend.slope * bend.knee * ops.log1p(margins / bend.knee), WIDEST_MARGIN)


def fit_bend(held_out: HeldOut, logits: np.ndarray) -> Bend | None:
    """The best bend, if it beats a straight line by more than chance, by Schwarz's criterion."""
    rows = covered(logits)
    judges, logits = held_out.subset(rows), logits[rows].astype("float32")

    def with_knee(knee: float) -> tuple[float, Bend]:
        bend = Bend(scale_alone(judges, np.asarray(bent(logits, Bend(1.0, knee)))), knee)
        return len(rows) * judges.loss(np.asarray(bent(logits, bend))), bend

    straight, _ = with_knee(1e6)
    loss, bend = min(map(with_knee, _KNEES))
    return bend if bend.slope > 0 and straight - loss > np.log(max(len(rows), 100)) else None
