"""Where a search stands: its counts, its bound, and how much more reading a higher one would take."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skin_tf.review.cohort.bound import Bound, most_true_for
from skin_tf.review.cohort.records import Read

TARGETS = (80, 90, 95, 99)


class Count(NamedTuple):
    read: int
    found: int


class Goal(NamedTuple):
    """The random checks that it takes to show a recall. None if no number of them can."""

    recall: int
    checks: int | None  # If none of them is true.
    with_a_find: int | None  # If one is.


@dataclass(frozen=True)
class Tally:
    size: int
    known: Count
    likeliest: Count
    random: Count
    earlier: Count  # Checks that were drawn from another input, and so are no sample of this one.
    read: int
    found: int
    unsure: int
    missed: int  # At most, with the bound's confidence. Counts the unsure too.
    recall: int | None  # At least, in percent. None until a case is found.
    goals: list[Goal]

    @classmethod
    def of(cls, size: int, reads: Sequence[Read]) -> "Tally":
        answered = [each for each in reads if each.answer]
        found, unsure = (sum(each.verdict == verdict for each in answered) for verdict in ("yes", "unsure"))
        # A case that still waits for its answer could hide a true one, so the checks after it wait too.
        bound = Bound(size, [each.step for each in itertools.takewhile(lambda each: each.answer, reads)])
        missed = unsure + min(max(bound.most_true() - found - unsure, 0), size - len(answered))

        def count(picked: str) -> Count:
            verdicts = [each.verdict for each in answered if each.picked == picked]
            return Count(len(verdicts), verdicts.count("yes"))

        def goal(recall: int) -> Goal:
            if found + missed <= most_true_for(found, recall):
                return Goal(recall, 0, None)
            needs = (bound.draws_until(most_true_for(found + more, recall), finds=more) for more in (0, 1))
            return Goal(recall, *needs)

        known, likeliest, random, earlier = map(count, ("known", "likeliest", "random", "earlier random"))
        recall = 100 * found // (found + missed) if found else None
        goals = list(map(goal, TARGETS)) if found else []
        return cls(
            size, known, likeliest, random, earlier, len(answered), found, unsure, missed, recall, goals
        )
