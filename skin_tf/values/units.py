"""Units, and how a value in one becomes a value in the column's."""

import numpy as np
import tensorflow as tf

from skin_tf.values.tokens import Tokens, look_up
from skin_tf.values.unit_table import DECIMALS, PLACES, UNITS

_KINDS = list(dict.fromkeys(unit.measures for unit in UNITS))
MEASURES = np.array([_KINDS.index(unit.measures) for unit in UNITS], "int32")


def unit_after(tokens: Tokens, places: tf.Tensor) -> tf.Tensor:
    """The place in `UNITS` of the unit that follows each token, as in "3 cm", "3-cm" and "(3) cm"."""
    places += tf.cast(tokens.near(tokens.matching(r"[-‐‑)]"), places, 1, False), tf.int32)
    spellings = tf.concat([tokens.distinct, [""]], 0)
    ids = tokens.near(tokens.ids + 1, places[:, None], tf.range(1, 4), 0)
    one, two, three = tf.unstack(tf.gather(spellings, (ids - 1) % tf.size(spellings)), 3, axis=1)
    # Neither "mg/kg" nor "cm3" is the unit that it starts with, but "70 kg/170 cm" has one.
    goes_on = (two == "/") & tf.strings.regex_full_match(three, r"\pL+")
    goes_on |= tf.strings.regex_full_match(two, "[23²³]") & tokens.near(tokens.joined(), places, 2, False)
    spans = tf.concat([tf.where(goes_on, "", one), one + two, one + two + three], 0)
    return tf.reduce_max(tf.reshape(tf.cast(look_up(spans, PLACES), tf.int32), [3, -1]), axis=0)


def converted(values: tf.Tensor, units: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    factors, shifts, steps = tf.unstack(tf.gather(table, units), 3, axis=1)
    return tf.round((values * factors + shifts) * steps) / steps + 0.0  # Adding 0 turns -0 into 0.


def rounded(values: tf.Tensor) -> tf.Tensor:
    return tf.round(values * 10.0**DECIMALS) / 10.0**DECIMALS + 0.0
