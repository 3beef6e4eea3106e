"""Binomial tests on documents that may come in groups, such as a patient's notes."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

RISK = 0.1  # The chance that a promise is made and is false.


def independent_counts(groups: np.ndarray) -> np.ndarray:
    """For each number of the first documents, how many independent ones they are worth.

    This is Kish's effective size, `(Σ n)² / Σ n²` over the groups. It assumes the worst: that a group's
    documents are all right or all wrong together.
    """
    earlier = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    return np.arange(1, len(groups) + 1) ** 2 / np.cumsum(2 * earlier + 1)


def independent_count(groups: np.ndarray) -> float:
    return float(independent_counts(groups)[-1]) if len(groups) else 0.0


def chance_of_so_few(mistakes: Any, documents: Any, independent: Any, target: float) -> Any:
    """The chance of at most this share of mistakes, if the true share of right answers were only `target`."""
    wrong = mistakes * independent / documents
    return special.betainc(independent - wrong, wrong + 1, target)


def chance_of_so_many(mistakes: int, documents: int, independent: float, target: float) -> float:
    """The chance of at least this share of mistakes, if the true share of right answers were `target`."""
    return float(chance_of_so_few(documents - mistakes, documents, independent, 1 - target))


def fewest_documents(target: float) -> int:
    """How many right answers in a row it takes to show the target."""
    return math.ceil(math.log(RISK) / math.log(target))
