"""An upper bound on the number of true cases, which holds at every look.

Suppose that K true cases were unread at the first random draw. A later draw is then true with the chance
(K - those found since) / (cases unread), whatever else was read between draws and however that was chosen.
The product of these chances over the draws is the likelihood L(K). The evidence against K is

    E(K) = (the mean of L(k) over k < K, weighted by 1 / ((k + 1)(k + 2))) / L(K).

If K is right, E(K) is a non-negative supermartingale that starts at 1. By Ville's inequality, the chance
that it ever reaches 1 / RISK is at most RISK. The bound is the largest K whose evidence is below that.
"""

import bisect
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

CONFIDENCE_PERCENT = 95
RISK = (100 - CONFIDENCE_PERCENT) / 100


class Step(NamedTuple):
    """One case that was read."""

    random: bool  # Drawn with equal chances from all that were unread.
    true: bool


class Bound:
    """What reading `steps`, in that order, shows of `size` cases."""

    def __init__(self, size: int, steps: Iterable[Step] = ()) -> None:
        self.found, self.unread = 0, size
        self._has_draws, self._found_since = False, 0
        self._counts = np.arange(size + 1)
        self._log_factorials = gammaln(self._counts + 1)
        self._log_likelihood = np.zeros(size + 1)
        self.extend(steps)

    def extend(self, steps: Iterable[Step]) -> None:
        for step, run in itertools.groupby(steps):
            length = len(list(run))
            if step.random:
                self._has_draws = True
                self._log_likelihood += self._log_chance(self._found_since, self.unread, length, step.true)
            self._found_since += length * (step.true and self._has_draws)
            self.found += length * step.true
            self.unread -= length

    def most_true(self) -> int:
        """How many true cases there can be in all, found or not."""
        return self.found + self._most_unread(self._log_likelihood, self._found_since, self.unread)

    def draws_until(self, most_true: int, *, finds: int = 0) -> int | None:
        """The fewest further draws that bring the bound down to `most_true`, if `finds` of them are true.

        None if no reading can.
        """
        spare = most_true - self.found - finds
        if spare < 0 or finds > self.unread:
            return None
        found, unread = self._found_since + finds, self.unread - finds
        start = self._log_likelihood + self._log_chance(self._found_since, self.unread, finds, True)

        def is_enough(draws: int) -> bool:
            after = start + self._log_chance(found, unread, draws, False)
            return self._most_unread(after, found, unread - draws) <= spare

        return finds + bisect.bisect_left(range(unread), True, key=is_enough)

    def _log_chance(self, found: int, unread: int, draws: int, true: bool) -> np.ndarray:
        """For each K, that so many draws in a row are all true, or all not.

        A K that has been overtaken predicts no more true cases, and so still counts as a rival to the others.
        """
        left = np.clip(self._counts - found, 0, unread)
        alike, factorial = left if true else unread - left, self._log_factorials
        ways = np.where(alike >= draws, factorial[alike] - factorial[np.maximum(alike - draws, 0)], -np.inf)
        return ways - (factorial[unread] - factorial[unread - draws])

    def _most_unread(self, log_likelihood: np.ndarray, found: int, unread: int) -> int:
        counts = self._counts[: found + unread + 1]
        log_likelihood = log_likelihood[counts]
        weighted = log_likelihood - np.log((counts + 1.0) * (counts + 2.0))
        limit = log_likelihood + np.log(np.maximum(counts, 1) / (counts + 1) / RISK)
        # If even the number found is ruled out, the overtaken rivals have misled. Without them, it never is.
        for least_rival in (0, found):
            rivals = np.logaddexp.accumulate(np.where(counts >= least_rival, weighted, -np.inf))
            stands = np.append(-np.inf, rivals[:-1]) < limit
            if stands[found:].any():
                break
        return int(np.flatnonzero(stands)[-1]) - found


def most_true_for(found: int, recall_percent: int) -> int:
    """The most true cases of which `found` are still that share."""
    return 100 * found // recall_percent
