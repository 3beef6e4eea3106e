"""A batch's sentences, laid out by document. For a patient, text that is copied forward counts once."""

import functools
from collections.abc import Callable

import tensorflow as tf

from skin_tf.data.patients import NOTE_MARK
from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.characters import indices, shifted
from skin_tf.text.cue_table import cue_table
from skin_tf.text.inputs import Features, TextRules
from skin_tf.text.passes import in_passes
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
        notes, owners, origins = _notes_of(texts)
        found, batch = _sentences_in(notes, rules), tf.size(texts)
        found["rows"], ages = tf.gather(owners, found["notes"]), tf.zeros_like(found["notes"])
        if rules.patients:
            is_kept, ages = _originals(found, batch)
            copies = (tf.boolean_mask(found[name], ~is_kept) for name in ("notes", "starts", "ends"))
            texts = tf.strings.unsorted_segment_join(_blanked(notes, *copies), owners, batch)
            found = {name: tf.boolean_mask(values, is_kept) for name, values in found.items()}
        starts, ends = (found[name] + tf.gather(origins, found["notes"]) for name in ("starts", "ends"))
        rows = found["rows"]
        places = tf.range(tf.size(rows)) - tf.searchsorted(rows, rows)
        width = tf.maximum(tf.reduce_max(places), 0) + 1
        tables = {
            f"sentence_{name}": tf.scatter_nd(tf.stack([rows, places], axis=1), values, [batch, width])
            for name, values in {"starts": starts, "ends": ends, "ages": ages}.items()
        }
        return tables | {
            "text": texts,
            "texts": found["texts"],
            "marked": found["marked"],
            "rows": rows,
            "slots": rows * width + places,
        }

    return traced(lay_out, TEXTS)


def spellings(sentences: tf.Tensor, marked: tf.Tensor) -> tf.Tensor:
    """What a sentence and its copies have in common. The same words under another heading are no copy."""
    return tf.strings.lower(tf.strings.regex_replace(sentences, r"[\s\pZ\x00]+", " "), "utf-8") + marked


def _notes_of(texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The texts, cut after each note's mark; which text each note is from; and where it starts there."""
    split = tf.raw_ops.StringSplitV2(input=texts, sep=NOTE_MARK)
    owners = tf.cast(split.indices[:, 0], tf.int32)
    notes = split.values + tf.where(owners == shifted(owners, -1, -1), NOTE_MARK, "")
    origins = tf.cumsum(tf.strings.length(notes, unit="UTF8_CHAR"), exclusive=True)
    return notes, owners, origins - tf.gather(origins, tf.searchsorted(owners, owners))


def _sentences_in(notes: tf.Tensor, rules: TextRules) -> Features:
    """Each one's `texts`, `marked`, `notes`, and `starts` and `ends` in its note. No rule looks past one."""
    cues = None if rules.cues is None else cue_table(rules.cues)

    def find(some: tf.Tensor, numbers: tf.Tensor) -> Features:
        sentences = SPLITTERS[rules.splitter](some)
        return {
            "texts": sentences.texts,
            "marked": tf.zeros_like(sentences.texts) if cues is None else mark_scopes(sentences, cues),
            "notes": tf.gather(numbers, sentences.rows),
            "starts": sentences.starts,
            "ends": sentences.ends,
        }

    types = {"texts": tf.string, "marked": tf.string} | dict.fromkeys(("notes", "starts", "ends"), tf.int32)
    return in_passes(find, notes, types)


def _originals(found: Features, batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Which sentences are kept, and the age of those: the number of later notes in which anything is kept."""
    rows, notes = found["rows"], tf.unique(found["notes"]).idx
    spelled = tf.strings.join([tf.strings.as_string(rows), spellings(found["texts"], found["marked"])], " ")
    is_kept = _written_last(tf.unique(spelled).idx, notes)
    rows, notes = tf.boolean_mask(rows, is_kept), tf.unique(tf.boolean_mask(notes, is_kept)).idx
    return is_kept, tf.gather(tf.math.unsorted_segment_max(notes, rows, batch), rows) - notes


def _blanked(notes: tf.Tensor, holders: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """The notes with spaces in place of these spans. `holders` has each span's note."""

    def blank(some: tf.Tensor, numbers: tf.Tensor) -> Features:
        characters = tf.strings.unicode_decode(some, "UTF-8")
        which = holders - tf.reduce_min(numbers)
        own = indices((which >= 0) & (which < tf.size(some)))
        origins = tf.gather(tf.cast(characters.row_splits, tf.int32), tf.gather(which, own))
        opened, closed = (
            tf.math.unsorted_segment_sum(
                tf.ones_like(own), origins + tf.gather(edges, own), tf.size(characters.values) + 1
            )
            for edges in (starts, ends)
        )
        codes = tf.where(tf.cumsum(opened - closed)[:-1] > 0, ord(" "), characters.values)
        return {"notes": tf.strings.unicode_encode(characters.with_values(codes), "UTF-8")}

    return in_passes(blank, notes, {"notes": tf.string})["notes"]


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
