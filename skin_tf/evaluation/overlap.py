"""Whether a test's documents are ones that were answered before. Only the answers are kept, so those tell."""

import numpy as np
from scipy import spatial

from skin_tf.evaluation.outcomes import UNSEEN_CLASS, Outcomes

_ROUNDING = 2e-6  # How far a probability may move with the batch that its document is in.


def mostly_the_same(first: Outcomes, second: Outcomes) -> bool:
    """Whether most of one set's answers, with their true labels, are also in the other."""
    few, many = sorted((_distinct_answers(first), _distinct_answers(second)), key=len)
    if not len(few):
        return False
    distances, _ = spatial.KDTree(many).query(few, p=np.inf, distance_upper_bound=_ROUNDING)
    return bool(np.isfinite(distances).mean() > 0.5)


def _distinct_answers(outcomes: Outcomes) -> np.ndarray:
    own = [name != UNSEEN_CLASS for name in outcomes.names]
    return np.unique(np.column_stack([outcomes.probabilities[:, own], outcomes.targets[:, own]]), axis=0)
