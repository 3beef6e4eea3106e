"""Which words are asserted, after ConText (Harkema et al., 2009), as TensorFlow ops.

A cue opens a scope, forwards or backwards, which runs until something closes it. A heading or a lead-in
passes its scopes on to the passages under it. The words are in a cue file; the code knows only punctuation.
"""

import numpy as np
import tensorflow as tf

from skin_tf.data.cues import END, SCOPES, START
from skin_tf.text.cue_table import EVERY_BIT, WALL, CueTable, Tokens, tokenize
from skin_tf.text.outline import inherited, latest
from skin_tf.text.sentences import NEW_NOTE, Sentences
from skin_tf.text.words import WORD

_BITS = 1 << np.arange(len(SCOPES), dtype="int32")
# A word in one of these is not claimed of the patient. One that is only past still is.
SET_ASIDE = EVERY_BIT - (1 << SCOPES.index("past"))
DENIED = 1 << SCOPES.index("denied")
_BLOCK_BYTES = 2**20
_REACH = 15  # Tokens from a cue, or from the last comma. It bounds the harm in text with no stops.
# "If she has a fever and she is drowsy" goes on through statements that would end a denial.
_RUNS_ON = np.isin(SCOPES, ["hypothetical", "someone else"])[:, None]


def mark_scopes(sentences: Sentences, cues: CueTable) -> tf.Tensor:
    """Each passage's words in lower case. One in any scope has its bits before it: `no 1:effusion`."""
    # Whole notes, a block at a time, so that a long history takes no more memory than its longest note.
    sizes = tf.cumsum(tf.strings.length(sentences.texts), exclusive=True)
    blocks = tf.gather(sizes // _BLOCK_BYTES, latest(sentences.gaps == NEW_NOTE))
    bounds = tf.pad(tf.cumsum(tf.unique_with_counts(blocks).count), [[1, 0]])

    def step(turn: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        block = Sentences(*(each[bounds[turn] : bounds[turn + 1]] for each in sentences))
        return turn + 1, tf.concat([found, _mark_block(block, cues)], 0)

    return tf.while_loop(
        lambda turn, _: turn + 1 < tf.size(bounds),
        step,
        (tf.constant(0), tf.constant([], tf.string)),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
        parallel_iterations=1,
    )[1]


def _mark_block(sentences: Sentences, cues: CueTable) -> tf.Tensor:
    tokens = tokenize(_framed(sentences))
    bits = _scopes(tokens, sentences, cues)
    kept = tf.where(tokens.matching(WORD))[:, 0]
    bits, rows, ids = (tf.gather(each, kept) for each in (bits, tokens.rows, tokens.ids))
    pairs, which = tf.unique(tf.cast(ids, tf.int64) * (EVERY_BIT + 1) + tf.cast(bits, tf.int64))
    prefixes = tf.gather(["", *(f"{each}:" for each in range(1, EVERY_BIT + 1))], pairs % (EVERY_BIT + 1))
    marked = tf.gather(prefixes + tf.gather(tokens.distinct, pairs // (EVERY_BIT + 1)), which)
    return tf.strings.unsorted_segment_join(marked, rows, tf.size(sentences.texts), " ")


def without_marks(marked: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(marked, r"\d+:", "")


def unmark(marked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The words and the bits of single marked words."""
    is_marked = tf.strings.regex_full_match(marked, r"\d+:.*")
    bits = tf.where(is_marked, tf.strings.regex_replace(marked, ":.*", ""), "0")
    return without_marks(marked), tf.strings.to_number(bits, tf.int32)


def in_scopes(bits: tf.Tensor) -> tf.Tensor:
    """Booleans, on a new last axis of `SCOPES`."""
    return tf.bitwise.bitwise_and(bits[..., None], _BITS) > 0


def standing(bits: tf.Tensor) -> tf.Tensor:
    """0 for asserted, 2 for denied, and 1 for set aside in another way."""
    return sum(tf.cast(tf.bitwise.bitwise_and(bits, each) > 0, tf.int64) for each in (SET_ASIDE, DENIED))


def _framed(sentences: Sentences) -> tf.Tensor:
    """Puts `START` and `END` around each passage. A sentence that was cut for its length stays whole."""
    goes_on = sentences.gaps == ""
    texts = tf.strings.regex_replace(sentences.texts, f"[{START}{END}]", " ")
    is_cut = tf.concat([goes_on, [False]], 0)[1:]
    return tf.strings.join([tf.where(goes_on, "", START), texts, tf.where(is_cut, "", END)], " ")


def _scopes(tokens: Tokens, sentences: Sentences, cues: CueTable) -> tf.Tensor:
    """Each token's bits. Within, a set of scopes is booleans `[scopes, tokens]`."""
    starts, stops, roles = cues.find(tokens)
    size, passages = tf.size(tokens.ids), tf.size(sentences.texts)

    def at(places: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
        """No two cues share a start or a stop."""
        return tf.math.unsorted_segment_sum(bits, places + 1, size + 2)[1:-1]

    ends = at(starts, roles["ends"])
    edge, own_ends = tokens.matching(f"[{START}{END}]"), _unpacked(ends)
    wall, comma = edge | (ends >= WALL), tokens.matching(",")
    counts = tf.cumsum(at(starts, roles["is no cue"]) - at(stops, roles["is no cue"])) == 0
    statement, conjunction = (cues.is_word(each, tokens) & counts for each in ("statement", "and"))
    before, after = at(stops, roles["before"]), at(starts - 1, roles["after"])
    forward_joints, backward_joints = _closing_joints(tokens, cues, wall, statement, conjunction, after > 0)

    closes = wall | own_ends | (forward_joints & ~_RUNS_ON)
    opened = _latest(_unpacked(before))
    closes |= tokens.matching(r"\)") & (opened > latest(tokens.matching(r"\(")))
    forward = _packed(_reach(opened, closes, comma))

    # What ends a scope going forwards need not stand in the way of an answer: "Pain after meals: no".
    closes = wall | backward_joints | (own_ends & ~tokens.matching(r"\pL+|:"))
    backward = _packed(_reach(_latest(_unpacked(after[::-1])), closes[:, ::-1], comma[::-1]))[::-1]

    def by_passage(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        rows = tf.gather(tokens.rows, places)
        return tf.maximum(tf.math.unsorted_segment_max(tf.cast(values, tf.int32), rows, passages), 0)

    colons = tf.cast(tf.where(tokens.matching(":"))[:, 0], tf.int32)
    led = tf.bitwise.bitwise_or(tf.gather(forward, colons), tf.gather(tf.pad(before, [[0, 1]]), colons + 1))
    from_above = inherited(
        sentences,
        is_heading=by_passage(roles["is heading"], starts) > 0,
        heading=by_passage(roles["headings"], starts),
        lead_in=by_passage(led, colons),
        has_statement=by_passage(statement, tf.range(size)) > 0,
    )
    # Only its own ends, such as "patient" in a family history, stop an inherited scope.
    stopped = _latest(own_ends & ~tokens.matching(":")) > latest(edge)
    above = _packed(_unpacked(tf.gather(from_above, tokens.rows)) & ~stopped)

    bits = forward
    for more in (backward, above, at(stops, roles["word before"]), at(starts - 1, roles["word after"])):
        bits = tf.bitwise.bitwise_or(bits, more)
    return bits


def _closing_joints(
    tokens: Tokens,
    cues: CueTable,
    wall: tf.Tensor,
    statement: tf.Tensor,
    conjunction: tf.Tensor,
    before_cue: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The commas and "and"s that part two clauses, and not two items: for scopes forwards, and backwards."""
    comma = tokens.matching(",")
    joint, alternative = comma | conjunction, cues.is_word("or", tokens)

    def comes(flags: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
        """Whether a flag follows each token, sooner than a limit."""
        return tf.concat([(latest(flags[::-1]) > latest(limit[::-1]))[::-1], [False]], 0)[1:]

    stated_before = tf.concat([[False], latest(statement) > latest(joint | wall)], 0)[:-1]
    forward = joint & comes(statement, joint | wall) & ~comes(alternative, wall)
    in_list = comes(alternative | (conjunction & ~statement) | tokens.matching(r"[?:]"), wall)
    is_question = comes(tokens.matching(r"\?"), wall)
    backward = joint & ((stated_before & ~is_question) | ((comma | statement) & ~in_list)) & ~before_cue
    return forward, backward


def _reach(opened: tf.Tensor, closes: tf.Tensor, comma: tf.Tensor) -> tf.Tensor:
    places = tf.range(tf.size(comma))
    spent = places - tf.maximum(opened, latest(comma)) >= _REACH
    return opened > _latest(closes | spent)


def _latest(flags: tf.Tensor) -> tf.Tensor:
    """`latest`, for each scope."""
    size = tf.shape(flags)[1]
    flat = tf.reshape(latest(tf.reshape(flags, [-1])), [len(SCOPES), size])
    return tf.maximum(flat - tf.range(len(SCOPES))[:, None] * size, -1)


def _unpacked(bits: tf.Tensor) -> tf.Tensor:
    return tf.bitwise.bitwise_and(bits[None], _BITS[:, None]) > 0


def _packed(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32) * _BITS[:, None], axis=0)
