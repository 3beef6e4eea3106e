"""Which unit a column is in, told from its values."""

import numpy as np

from skin_tf.values import unit_table, units
from skin_tf.values.candidates import Candidates

_LEAST_SHARE = 0.3  # Of the values, that must be written with a unit of the kind.


def learn_unit(found: Candidates, truths: np.ndarray, described: int) -> tuple[int, np.ndarray]:
    """The unit that explains most values, and its `conversions`. 0 leaves every number as it is written.

    That suits a count, and a column whose unit is in another column.
    """
    stated = truths[np.isfinite(truths)]
    if not len(stated):
        return described, unit_table.conversions(described)
    decimals = next((each for each in range(4) if np.mean(np.round(stated, each) == stated) >= 0.95), 4)
    has_unit = (found.units > 0) & np.isfinite(truths[found.rows])
    rows, values, written = found.rows[has_unit], found.values[has_unit], found.units[has_unit]

    def explained(target: int, measure: int) -> int:
        exact, near = (
            np.asarray(units.converted(values, written, unit_table.conversions(target, each))) == truths[rows]
            for each in (6, decimals)
        )
        # Rounded to one digit, or to 0, a conversion matches by chance.
        matches = (exact & (values != 0)) | (near & (np.abs(truths[rows]) * 10**decimals >= 10))
        return len(np.unique(rows[matches & (units.MEASURES[written] == measure)]))

    counts = [
        explained(unit, measure) + 0.5 * (unit == described) for unit, measure in enumerate(units.MEASURES)
    ]
    best = int(np.argmax(counts))
    if counts[best] < _LEAST_SHARE * len(stated):
        best = described
    elif counts[best] < 0.9 * explained(0, units.MEASURES[best]):
        best = 0
    return best, unit_table.conversions(best, decimals)
