"""The probability from which an answer without a label goes to review, so that few true cases are lost.

A ceiling is an order statistic of the true cases' probabilities, which needs no model of them.
"""

import math

import numpy as np

from skin_tf.ensemble.binomial import RISK, chance_of_so_few, fewest_documents, independent_count


def fit_ceiling(lost_at: np.ndarray, groups: np.ndarray, target: float, certain: bool) -> tuple[float, int]:
    """Returns the ceiling, and how many more true cases it would take to have one above 0.

    Args:
        lost_at: For each true case, its probability if it would be coded without the label, or else infinity.
        certain: Whether the target must hold with 90% certainty. If not, it holds on average.
    """
    cases, independent = len(lost_at), independent_count(groups)
    fewest = fewest_documents(target) if certain else math.ceil(round(target / (1 - target), 6))
    if independent < fewest:
        return 0.0, math.ceil(fewest - independent)
    ranked = np.sort(lost_at).tolist()
    if certain:
        allowed = int((chance_of_so_few(np.arange(cases), cases, independent, target) <= RISK).sum()) - 1
        return _rounded_down(ranked[allowed]), 0
    # A new case is as likely to fall in any of the gaps between these (Vovk et al., 2005). So the ceiling
    # goes part of the way through a gap, unless that would lose too many of these very cases.
    gaps, part = divmod(round(((1 - target) * (independent + 1) - 1) * cases / independent, 6), 1)
    ceiling = ranked[allowed := int(gaps)]
    if ceiling < math.inf and allowed + 1 <= round((1 - target) * cases, 6):
        ceiling = ceiling ** (1 - part) * min(ranked[allowed + 1], 1) ** part
    return _rounded_down(ceiling), 0


def _rounded_down(probability: float) -> float:
    """To three digits, so that the printed ceiling is the real one."""
    if not 0 < probability < math.inf:
        return probability
    scale = 10 ** (2 - math.floor(math.log10(probability)))
    return math.floor(probability * scale) / scale
