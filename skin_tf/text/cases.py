"""A batch's sentences, laid out by document. For a patient, text that is copied forward counts once."""

import functools
from collections.abc import Callable

import tensorflow as tf

from skin_tf.data.patients import NOTE_BREAK
from skin_tf.ensemble.part import Features
from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.sentences import Sentences, split_sentences
from skin_tf.text.tokenizer import valid_utf8


@functools.cache
def sentences_of(patients: bool) -> Callable[[tf.Tensor], Features]:
    """Maps `string[batch]` to its sentences.

    `texts`, `rows` and `slots` have an entry for each sentence; a slot is its place in a flattened
    `[batch, sentences]`, the shape of `sentence_starts`, `_ends` and `_ages`. `text` is each document as
    valid UTF-8, with spaces in place of a patient's sentences that a later one repeats.
    """

    def lay_out(texts: tf.Tensor) -> Features:
        texts = valid_utf8(texts)
        sentences = split_sentences(texts)
        ages = tf.zeros_like(sentences.rows)
        if patients:
            texts, sentences, ages = _without_copies(texts, sentences)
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
            "rows": rows,
            "slots": rows * width + places,
        }

    return traced(lay_out, TEXTS)


def _without_copies(texts: tf.Tensor, sentences: Sentences) -> tuple[tf.Tensor, Sentences, tf.Tensor]:
    """Keeps each sentence's last occurrence. Its age is the number of later notes that say anything new."""
    spelling = tf.strings.regex_replace(tf.strings.lower(sentences.texts, "utf-8"), r"[\s\pZ]+", " ")
    distinct, ids = tf.unique(tf.strings.join([tf.strings.as_string(sentences.rows), spelling], " "))
    order = tf.range(tf.size(ids))
    is_last = order == tf.gather(tf.math.unsorted_segment_max(order, ids, tf.size(distinct)), ids)

    characters = tf.strings.unicode_decode(texts, "UTF-8")
    codes, origins = characters.values, tf.gather(tf.cast(characters.row_splits, tf.int32), sentences.rows)
    starts, ends = origins + sentences.starts, origins + sentences.ends
    opened, closed = (
        tf.math.unsorted_segment_sum(tf.cast(~is_last, tf.int32), edges, tf.size(codes) + 1)
        for edges in (starts, ends)
    )
    blanked = tf.where(tf.cumsum(opened - closed)[:-1] > 0, ord(" "), codes)

    kept = Sentences(*(tf.boolean_mask(each, is_last) for each in sentences))
    breaks = tf.cumsum(tf.cast(codes == ord(NOTE_BREAK[1]), tf.int32))
    note_ids = tf.unique(tf.gather(breaks, tf.boolean_mask(starts, is_last)) + kept.rows).idx
    ages = tf.gather(tf.math.unsorted_segment_max(note_ids, kept.rows, tf.size(texts)), kept.rows) - note_ids
    return tf.strings.unicode_encode(characters.with_values(blanked), "UTF-8"), kept, ages
