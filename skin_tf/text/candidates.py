"""The few passages of each document that bear most on each description, and what their words settle."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.data.cues import SCOPES
from skin_tf.text.batching import TEXTS, as_tensor, traced
from skin_tf.text.cue_table import CueTable, cue_table, tokenize
from skin_tf.text.inputs import Features, TextRules
from skin_tf.text.mentions import KeyWords, Mentions

MOST = {False: 8, True: 16}  # For each description, however long a document is. True is for a patient.
FULL_OVERLAP, LEAST_OVERLAP = 0.85, 0.5  # To be settled by words, and to be worth reading.
_SCOPE_SPREAD = 3  # A scope over a third of the key words covers the claim: "the heart is not enlarged".
_RULED_OUT = np.isin(SCOPES, ["denied", "hypothetical", "someone else", "resolved"])
_FEW_TOKENS = 30  # Too few to tell a language by.
_LAYOUT = {"texts": TEXTS, "marked": TEXTS, "sentence_ages": tf.TensorSpec([None, None], tf.int32)}
_LAYOUT |= dict.fromkeys(("rows", "slots"), tf.TensorSpec([None], tf.int32))


@functools.lru_cache(maxsize=4)
def candidates_for(
    descriptions: tuple[str, ...], classes: tuple[int, ...], rules: TextRules, must_choose: bool
) -> Callable[[Features], Features]:
    """Maps the result of `cases.sentences_of` to `[batch, descriptions, candidates]`.

    | places       | Among the document's sentences, or -1                                                |
    | ages         | How many of a patient's notes come later                                             |
    | overlaps     | The share of the description's key words that the passage has                        |
    | scopes       | On a last axis of `SCOPES`: from 0 to 1, how far each covers those words             |
    | settled      | Whether it has them all, together and not ruled out                                  |
    | contradicted | Whether it is uncertain, past or background, and this note or a later one denies it  |
    | open         | Whether it is left to the encoders                                                   |
    | indices      | Into `texts`, the batch's distinct open passages. The others point at an empty one.  |

    Args:
        classes: Each description's class.
        must_choose: Whether one class is the answer. If words settle none, any passage may then be open.
    """
    most, count, cues = MOST[rules.patients], len(descriptions), cue_table(rules.cues or ())
    with tf.init_scope():
        key_words = KeyWords(descriptions, classes, cues)
        described_in_language = cues.is_word("language", tokenize(as_tensor(descriptions))).numpy().any()
    siblings = np.equal.outer(classes, classes).astype("float32")

    def choose(found: Features) -> Features:
        batch, width = tf.unstack(tf.shape(found["sentence_ages"]), 2)
        mentions = key_words.find(found["marked"])
        understood = _in_language(found, cues, described_in_language)
        facts, priority = _weigh(mentions, found, understood, count)

        # Ties go to the later sentence, and so to a patient's later note.
        slots, cells = found["slots"], [batch * width, count]
        at = tf.stack([tf.gather(slots, mentions.passages), mentions.descriptions], axis=1)
        numbers = tf.scatter_nd(slots[:, None], tf.range(1, tf.size(slots) + 1), [batch * width])
        table = tf.where(numbers[:, None] > 0, tf.scatter_nd(at, priority, cells), -1.0)
        table = tf.pad(
            tf.reshape(table, [batch, width, count]), [[0, 0], [most, 0], [0, 0]], constant_values=-1
        )
        best, from_end = tf.math.top_k(tf.reverse(tf.transpose(table, [0, 2, 1]), [2]), most)
        is_real, places = best >= 0, tf.maximum(width - 1 - from_end, 0)
        chosen = places + tf.range(batch)[:, None, None] * width
        entries = tf.reshape(tf.scatter_nd(at, tf.range(1, tf.size(priority) + 1), cells), [-1])
        entries = tf.where(is_real, tf.gather(entries, chosen * count + tf.range(count)[:, None]), 0)
        picked = {
            name: tf.gather(tf.pad(value, [[1, 0], [0, 0]][: value.shape.rank]), entries)
            for name, value in facts.items()
        }

        settled = tf.cast(tf.reduce_any(picked["settled"], axis=2), tf.float32)
        is_open = (picked["overlaps"] >= LEAST_OVERLAP) & (tf.matmul(settled, siblings) == 0)[..., None]
        if must_choose:
            is_open |= (tf.reduce_sum(settled, axis=1) == 0)[:, None, None]
        is_open &= is_real & ~picked.pop("ruled_out")
        passages = tf.where(is_open, tf.gather(numbers, chosen), 0)
        texts, indices = tf.unique(
            tf.gather(tf.concat([[""], found["texts"]], 0), tf.reshape(passages, [-1]))
        )
        return picked | {
            "texts": texts,
            "indices": tf.reshape(indices, tf.shape(places)),
            "open": is_open,
            "places": tf.where(is_real, places, -1),
            "ages": tf.gather(found["sentence_ages"], places, batch_dims=1),
        }

    function = traced(choose, _LAYOUT)
    return lambda found: function({name: found[name] for name in _LAYOUT})


def _weigh(
    mentions: Mentions, found: Features, understood: tf.Tensor, descriptions: int
) -> tuple[Features, tf.Tensor]:
    """What the words say of each mention, and its priority as a candidate."""
    rows, overlaps = tf.gather(found["rows"], mentions.passages), mentions.overlaps
    ages = tf.gather(tf.reshape(found["sentence_ages"], [-1]), tf.gather(found["slots"], mentions.passages))
    scopes = tf.minimum(_SCOPE_SPREAD * mentions.scopes, 1.0)
    ruled_out = tf.reduce_max(scopes * _RULED_OUT, axis=1) >= 0.5
    hedged = tf.reduce_max(scopes * ~_RULED_OUT, axis=1) >= 0.5
    is_full = (overlaps >= FULL_OVERLAP) & mentions.is_close
    settled = is_full & ~ruled_out & tf.gather(understood, rows)

    denials = tf.where(is_full & (scopes[:, SCOPES.index("denied")] >= 0.5), ages, tf.int32.max)
    groups = rows * descriptions + mentions.descriptions
    last_denial = tf.math.unsorted_segment_min(denials, groups, tf.size(understood) * descriptions)
    facts = {"overlaps": overlaps, "scopes": scopes, "settled": settled, "ruled_out": ruled_out}
    facts["contradicted"] = hedged & (tf.gather(last_denial, groups) <= ages)
    priority = (overlaps + tf.cast(settled, tf.float32)) * tf.where(hedged, 0.75, 1.0)
    return facts, priority * tf.where(ruled_out, 0.25, 1.0)


def _in_language(found: Features, cues: CueTable, if_short: bool) -> tf.Tensor:
    """Whether the cues know each document's language. If not, they would miss its denials."""
    tokens, batch = tokenize(found["texts"]), tf.shape(found["sentence_ages"])[0]
    rows, is_known = (
        tf.gather(found["rows"], tokens.rows),
        tf.cast(cues.is_word("language", tokens), tf.int32),
    )
    known, total = (
        tf.math.unsorted_segment_sum(each, rows, batch) for each in (is_known, tf.ones_like(rows))
    )
    return (known > 0) | ((total < _FEW_TOKENS) & if_short)
