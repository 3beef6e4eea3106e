"""Every number or date in a batch of documents, with its clues. It is the same for all fields of a kind."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from skin_tf.data.cues import SCOPES
from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.scopes import in_scopes, unmark
from skin_tf.values import dates, numbers, units
from skin_tf.values.clues import Slot, clue, word_clues
from skin_tf.values.tokens import Readings, Tokens, group_ids, in_group, tokenize

_READERS = {"number": (numbers.NUMBER, numbers.read_numbers), "date": (dates.DATE, dates.read_dates)}
_JOINTS = r"[-–+/x×*±]|by|to|of"
SETTINGS = 4


class Candidates(NamedTuple):
    """In document order. Each has an entry for each candidate, but `keys`."""

    rows: tf.Tensor
    values: tf.Tensor  # float64, as written.
    units: tf.Tensor
    places: tf.Tensor  # `[candidates, 4]`: the start and end of its sentence, and its own.
    settings: tf.Tensor  # `[candidates, SETTINGS]`. Those that share one may be terms of a sum; -1 for none.
    clues: tf.Tensor  # `[candidates, clues]`: places in `keys`.
    keys: tf.Tensor


@functools.cache
def candidates_of(kind: str) -> Callable[..., Candidates]:
    """Maps sentences' texts, marked words, rows, and `[sentences, 3]` of start, end and age."""
    pattern, read = _READERS[kind]

    def find(texts: tf.Tensor, marked: tf.Tensor, rows: tf.Tensor, spans: tf.Tensor) -> Candidates:
        tokens = tokenize(dates.set_apart(texts) if kind == "date" else texts, rows, spans[:, 0], pattern)
        found, is_value = read(tokens)
        chains = _chains(tokens, is_value)
        is_written = tf.gather(is_value, found.lasts)
        # A word such as "no" is in no chain.
        own_chains = tf.unique(tf.where(is_written, tf.gather(chains, found.lasts), -1 - found.lasts)).idx
        unit = units.unit_after(tokens, found.lasts) * tf.cast(is_written, tf.int32) * (kind == "number")
        chain_ends = in_group("max", tf.range(tf.size(unit)), own_chains)
        unit = tf.where(unit > 0, unit, tf.gather(unit, chain_ends))

        around, pairs = word_clues(tokens, found, is_value, chains, own_chains)
        own_spans = tf.gather(spans, tf.gather(tokens.sentences, found.lasts))
        shapes = _shapes(tokens, found, own_chains, pairs) | {
            Slot.UNIT: unit,
            Slot.MEASURE: tf.gather(units.MEASURES, unit),
            Slot.AGE: _band(own_spans[:, 2]),
        }
        scopes = in_scopes(_scope_bits(tokens, found, marked))
        clues = tf.concat(
            [
                around,
                tf.stack([clue(int(slot), seen) for slot, seen in shapes.items()], 1),
                tf.where(scopes, clue(int(Slot.SCOPE), tf.range(len(SCOPES))), 0),
            ],
            1,
        )
        keys, ids = tf.unique(tf.reshape(clues, [-1]))

        added = tokens.matching(r"\+")
        is_added = tokens.near(added, found.lasts, 1, False) | tokens.near(added, found.firsts, -1, False)
        expressions = tf.cast(
            tf.where(is_added, tf.gather(tokens.starts, _firsts(found, own_chains)), -1), tf.int64
        )
        is_term = is_written & (kind == "number") & (found.ways <= int(numbers.Way.SIGNED))
        settings = tf.where(is_term[:, None], tf.concat([pairs, expressions[:, None]], 1), -1)
        own_places = tf.stack(
            [tf.gather(tokens.starts, found.firsts), tf.gather(tokens.ends, found.lasts)], 1
        )
        return Candidates(
            tf.gather(tokens.rows, found.lasts),
            found.values,
            unit,
            tf.concat([own_spans[:, :2], own_places], 1),
            settings,
            tf.reshape(ids, [-1, clues.shape[1]]),
            keys,
        )

    return traced(find, TEXTS, TEXTS, tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, 3], tf.int32))


def _chains(tokens: Tokens, is_value: tf.Tensor) -> tf.Tensor:
    """For each token, how many chains have begun. "3 x 2", "3 cm x 2 cm", "2/14" and "3+4" are chains."""
    places = tf.range(tf.size(is_value))

    def back(flags: tf.Tensor, steps: int) -> tf.Tensor:
        return tokens.near(flags, places, -steps, False)

    goes_on = back(tokens.matching(_JOINTS), 1) & back(is_value, 2)
    goes_on |= back(tokens.matching("[x×]"), 1) & back(is_value, 3)
    return tf.cumsum(tf.cast(is_value & ~goes_on, tf.int32))


def _firsts(found: Readings, chains: tf.Tensor) -> tf.Tensor:
    return in_group("min", found.firsts, chains)


def _shapes(tokens: Tokens, found: Readings, chains: tf.Tensor, pairs: tf.Tensor) -> dict[Slot, tf.Tensor]:
    """Small numbers that say how each candidate is written, and how it stands among the others."""
    rows, values = tf.gather(tokens.rows, found.lasts), found.values
    documents, order = tf.unique(rows).idx, tf.range(tf.size(rows))
    like = group_ids(rows, pairs[:, 0])

    def is_extreme(of: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
        """0 to 3: whether it is its group's least, and whether its greatest."""
        least, greatest = (tf.cast(of == in_group(each, of, groups), tf.int32) for each in ("min", "max"))
        return least + 2 * greatest

    def count(groups: tf.Tensor) -> tf.Tensor:
        return in_group("sum", tf.ones_like(groups), groups)

    def from_first(groups: tf.Tensor) -> tf.Tensor:
        return order - in_group("min", order, groups)

    length = tf.gather(tokens.ends, tf.searchsorted(tokens.rows, rows, "right") - 1)
    start = tf.gather(tokens.starts, found.firsts)
    decimals = tf.strings.length(
        tf.strings.regex_replace(tokens.distinct, r"(?s)^[0-9]+[.·]([0-9]+)$|.", r"\1")
    )
    joined, is_word = tokens.joined(), tokens.matching(r"\pL+")
    after_word = tf.gather(joined, found.firsts) & tokens.near(is_word, found.firsts, -1, False)
    before_word = tokens.near(joined & is_word, found.lasts, 1, False)
    times = tokens.near(tokens.matching("[x×*]|by"), found.lasts, 1, False)
    is_dimension = in_group("max", tf.cast(times, tf.int32), chains)
    return {
        Slot.ANY: tf.zeros_like(rows),
        Slot.WAY: found.ways,
        Slot.DECIMALS: tf.minimum(tf.gather(decimals, tf.gather(tokens.ids, found.lasts)), 3),
        Slot.IN_CHAIN: 4 * tf.minimum(count(chains), 4) + tf.minimum(from_first(chains), 3),
        Slot.CHAIN_RANK: tf.where(count(chains) > 1, is_extreme(values, chains) + 4 * is_dimension, 8),
        Slot.REPEATS: _band(count(group_ids(rows, values))),
        Slot.FIFTH: tf.cast(5 * tf.cast(start, tf.int64) // tf.cast(length, tf.int64), tf.int32),
        Slot.ORDER: _band(from_first(documents)),
        Slot.FIRST_OF_ITS_LIKE: is_extreme(order, like),
        Slot.EXTREME: is_extreme(values, documents) + 4 * is_extreme(values, like),
        Slot.JOINED: tf.cast(after_word, tf.int32) + 2 * tf.cast(before_word, tf.int32),
    }


def _band(counts: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(np.array([1, 2, 3, 5, 9, 17, 33], "int32"), counts, "right")


def _scope_bits(tokens: Tokens, found: Readings, marked: tf.Tensor) -> tf.Tensor:
    """Scopes are marked on other tokens than ours, so each is found by its sentence and its first digits."""
    words = tf.raw_ops.StringSplitV2(input=marked, sep="")
    distinct, ids = tf.unique(words.values)
    spelled, bits = unmark(distinct)
    spellings = tf.concat([spelled, tokens.distinct], 0)
    spellings = tf.strings.regex_replace(spellings, r"([0-9]),([0-9]{3})", r"\1\2")
    heads = tf.unique(tf.strings.regex_replace(spellings, r"(?s)^−?([0-9]+|\pL+).*", r"\1")).idx
    groups = group_ids(
        tf.concat([tf.cast(words.indices[:, 0], tf.int32), tf.gather(tokens.sentences, found.lasts)], 0),
        tf.gather(heads, tf.concat([ids, tf.size(distinct) + tf.gather(tokens.ids, found.lasts)], 0)),
    )
    unknown = tf.fill(tf.shape(found.lasts), tf.int32.max)
    least = in_group("min", tf.concat([tf.gather(bits, ids), unknown], 0), groups)[tf.size(ids) :]
    return tf.where(least == unknown, 0, least)
