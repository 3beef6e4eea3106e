"""A batch's sentences, laid out by document. For a patient, text that is copied forward counts once."""

import functools
from collections.abc import Callable

import tensorflow as tf

from skin_tf.data.patients import NOTE_MARK
from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.cue_table import cue_table
from skin_tf.text.inputs import Features, TextRules
from skin_tf.text.scopes import mark_scopes
from skin_tf.text.sentences import Sentences, split_sentences
from skin_tf.text.tokenizer import valid_utf8

SPLITTERS: dict[str, Callable[[tf.Tensor], Sentences]] = {"passages": split_sentences}

_BRIEF_NOTE = 2  # A note of so few sentences may well be written twice.
_CARRIED_SHARE = 0.75  # A note that has this much of the one before was copied from it.


@functools.lru_cache(maxsize=8)
def sentences_of(rules: TextRules) -> Callable[[tf.Tensor], Features]:
    """Maps `string[batch]` to its sentences.

    `texts`, `marked` (see `mark_scopes`), `rows` and `slots` have an entry for each sentence; a slot is its
    place in a flattened `[batch, sentences]`, the shape of `sentence_starts`, `_ends` and `_ages`. `text` is
    each document as valid UTF-8, with spaces in place of the sentences that a patient has elsewhere too.
    """

    def lay_out(texts: tf.Tensor) -> Features:
        texts = valid_utf8(texts)
        sentences = SPLITTERS[rules.splitter](texts)
        ages, marked = tf.zeros_like(sentences.rows), tf.zeros_like(sentences.texts)
        if rules.cues is not None:
            marked = mark_scopes(sentences, cue_table(rules.cues))
        if rules.patients:
            texts, is_kept, ages = _without_copies(texts, sentences, marked)
            sentences = Sentences(*(tf.boolean_mask(each, is_kept) for each in sentences))
            marked = tf.boolean_mask(marked, is_kept)
        rows, batch = sentences.rows, tf.size(texts)
        places = tf.range(tf.size(rows)) - tf.searchsorted(rows, rows)
        width = tf.maximum(tf.reduce_max(places), 0) + 1
        tables = {
            f"sentence_{name}": tf.scatter_nd(tf.stack([rows, places], axis=1), values, [batch, width])
            for name, values in {"starts": sentences.starts, "ends": sentences.ends, "ages": ages}.items()
        }
        return tables | {
            "text": texts,
            "texts": sentences.texts,
            "marked": marked,
            "rows": rows,
            "slots": rows * width + places,
        }

    return traced(lay_out, TEXTS)


def spellings(sentences: tf.Tensor, marked: tf.Tensor) -> tf.Tensor:
    """What a sentence and its copies have in common. The same words under another heading are no copy."""
    return tf.strings.lower(tf.strings.regex_replace(sentences, r"[\s\pZ\x00]+", " "), "utf-8") + marked


def _without_copies(texts: tf.Tensor, sentences: Sentences, marked: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The texts without copies, which sentences are kept, and the age of those.

    An age is the number of later notes in which anything is kept.
    """
    characters = tf.strings.unicode_decode(texts, "UTF-8")
    codes, origins = characters.values, tf.gather(tf.cast(characters.row_splits, tf.int32), sentences.rows)
    starts, ends = origins + sentences.starts, origins + sentences.ends
    breaks = tf.cumsum(tf.cast(codes == ord(NOTE_MARK), tf.int32))
    notes = tf.unique(tf.gather(breaks, starts) + sentences.rows).idx
    ids = tf.unique(
        tf.strings.join([tf.strings.as_string(sentences.rows), spellings(sentences.texts, marked)], " ")
    ).idx
    is_kept = _written_last(ids, notes)

    opened, closed = (
        tf.math.unsorted_segment_sum(tf.cast(~is_kept, tf.int32), edges, tf.size(codes) + 1)
        for edges in (starts, ends)
    )
    blanked = tf.where(tf.cumsum(opened - closed)[:-1] > 0, ord(" "), codes)
    rows, notes = tf.boolean_mask(sentences.rows, is_kept), tf.unique(tf.boolean_mask(notes, is_kept)).idx
    ages = tf.gather(tf.math.unsorted_segment_max(notes, rows, tf.size(texts)), rows) - notes
    return tf.strings.unicode_encode(characters.with_values(blanked), "UTF-8"), is_kept, ages


def _written_last(ids: tf.Tensor, notes: tf.Tensor) -> tf.Tensor:
    """Marks, for each id, the latest occurrence that is no copy.

    Copies are what a note takes over along with most of the note before, and all of a note that repeats an
    earlier one whole. So text that is carried along grows old, and what is said afresh is new.
    """
    size = tf.size(ids)
    order = tf.range(size)
    contents = tf.unique(tf.strings.unsorted_segment_join(tf.strings.as_string(ids), notes, size, " ")).idx
    is_first = order == tf.gather(tf.math.unsorted_segment_min(order, contents, size), contents)
    is_brief = tf.math.unsorted_segment_sum(tf.ones_like(notes), notes, size) <= _BRIEF_NOTE
    places = tf.boolean_mask(order, tf.gather(is_first | is_brief, notes))

    own_ids, own_notes = tf.gather(ids, places), tf.unique(tf.gather(notes, places)).idx
    keys = tf.cast(own_ids, tf.int64) * 2**31 + tf.cast(own_notes, tf.int64)
    by_key = tf.argsort(keys, stable=True)
    keys, own_notes = tf.gather(keys, by_key), tf.gather(own_notes, by_key)
    gaps = keys - tf.pad(keys, [[1, 0]], constant_values=-2)[:-1]  # In notes, since it last occurred.
    distinct, taken_over = (
        tf.math.unsorted_segment_sum(tf.cast(each, tf.float32), own_notes, size)
        for each in (gaps > 0, gaps == 1)
    )
    carries = taken_over >= _CARRIED_SHARE * tf.pad(distinct, [[1, 0]])[:-1]
    is_written = gaps > tf.cast(tf.gather(carries, own_notes), tf.int64)
    written = tf.gather(places, tf.boolean_mask(by_key, is_written))
    return order == tf.gather(tf.math.unsorted_segment_max(written, tf.gather(ids, written), size), ids)
