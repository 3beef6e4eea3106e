"""When a search turns from the likeliest cases to random checks, and back. The bound holds for any rule."""

from collections.abc import Sequence

from skin_tf.review.cohort.bound import Step

_FINDS_EXPECTED, _LONGEST_SHARE = 5, 0.1


def until_checks(size: int, steps: Sequence[Step]) -> int:
    """How many more of the likeliest cases to read, if none of them is true. At 0, a random check is due.

    The wait is as long as reading at random would take to meet five true cases, were there as many as have
    been found, and at most a tenth of all cases. So a rare condition is given up later than a common one.
    """
    found = sum(step.true for step in steps)
    since_last = next((count for count, step in enumerate(reversed(steps)) if step.true), len(steps))
    wait = size * min(_FINDS_EXPECTED / max(found, 1), _LONGEST_SHARE)
    return max(round(max(wait, 1)) - since_last, 0)
