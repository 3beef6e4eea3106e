"""Which section each passage is in, and which lead-in it follows, told from the layout."""

import tensorflow as tf

from skin_tf.text.characters import indices
from skin_tf.text.sentences import BLANK_LINE, COLON, ITEM, LABEL, NEW_NOTE, NEWLINE, Sentences


def inherited(
    sentences: Sentences,
    is_heading: tf.Tensor,
    heading: tf.Tensor,
    lead_in: tf.Tensor,
    has_statement: tf.Tensor,
) -> tf.Tensor:
    """The scopes, as bits, that each passage has from its section and its lead-in.

    In doubt a section or a list ends: a scope that runs on too far hides what the note asserts.

    Args:
        is_heading: Whether the passage starts with a heading that the cue file knows.
        heading: That heading's scopes.
        lead_in: The scopes that are open at the passage's colon.
        has_statement: Whether it reads as a sentence, and not as an entry in a list.
    """

    def starts(pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(sentences.texts, f"(?s)(?:{pattern}).*")

    def gap_has(pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(sentences.gaps, f"(?s).*(?:{pattern}).*")

    first, new_line, blank_line = gap_has(NEW_NOTE), gap_has(NEWLINE), gap_has(BLANK_LINE)
    item, label = starts(ITEM), starts(LABEL)
    leads = starts(rf".*{COLON}[ \t,]*(?:{NEWLINE}|$)")
    bare = starts(rf".*{COLON}[ ,]*$") | (is_heading & ~label)  # Nothing follows it in its passage.
    apart = blank_line & ~item & ~_previous(bare)

    opener = latest(is_heading | first)
    inline = tf.gather(label & ~leads, opener)
    titled = starts(rf"\p{{Lu}}[\p{{Lu}} /&-]{{3,}}{COLON}") | (label & (leads | inline))
    leaves = apart | (~item & ((titled & (lead_in == 0)) | (inline & new_line)))
    section = tf.where(latest(leaves) > opener, 0, tf.gather(heading, opener))

    leader, indent = latest(leads | first), _indents(sentences.gaps)
    marker = tf.strings.regex_replace(tf.strings.substr(sentences.texts, 0, 1, unit="UTF8_CHAR"), r"\d", "0")
    sibling = (marker == tf.gather(marker, leader)) & (indent <= tf.gather(indent, leader))
    line_is_item = tf.gather(item, latest(new_line | first))
    plain_entry = new_line & ~label & ~has_statement & ~is_heading & ~_previous(line_is_item & ~leads)
    member = tf.where(item, ~sibling, plain_entry & ~apart)
    leaves = ~member & (new_line | ~line_is_item)
    in_list = member & tf.gather(leads, leader) & (latest(leaves) <= leader)
    return tf.bitwise.bitwise_or(section, tf.where(in_list, tf.gather(lead_in, leader), 0))


def latest(flags: tf.Tensor) -> tf.Tensor:
    """For each place, the last one up to it that is flagged, or -1."""
    # Counting up from each flag is several times as fast as a running sum.
    bounds = tf.concat([[-1], indices(flags), tf.shape(flags)], 0)
    since = tf.raw_ops.RaggedRange(starts=0, limits=bounds[1:] - bounds[:-1], deltas=1, Tsplits=tf.int32)[1]
    return tf.range(tf.size(flags)) - since[1:]


def _previous(flags: tf.Tensor) -> tf.Tensor:
    return tf.concat([[False], flags], 0)[:-1]


def _indents(gaps: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(gaps, f"(?s)^.*(?:{NEWLINE}|{NEW_NOTE})", ""))
