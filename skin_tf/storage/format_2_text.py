"""How format 2 cut a text into sentences, and found its numbers. Its models need these as they are."""

import tensorflow as tf

from skin_tf.text.ngrams import Found, once_a_text, sized_numbers
from skin_tf.text.sentences import Sentences
from skin_tf.text.words import Words

MAX_CHARACTERS = 300

_MARK = "\x1e"  # Free to mark cuts with, once a text has been split at its own.
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))  # What Python's `str.strip` removes.
_SPACE, _SOLID = f"[{_BLANKS}]", f"[^{_BLANKS}]"
_NEWLINE = r"[\n\r\x0b\f\x85\x{2028}\x{2029}]"
_CLOSERS = r"""[\p{Pe}\p{Pf}"'“]*"""
_STOP = f"[.!?…؟۔।॥։።]{_CLOSERS}"
_WIDE_STOP = f"[。｡！？]+{_CLOSERS}"  # Needs no space after it.
_BULLET = "[•‣◦▪●■]"
_COLON = "[:：]"
_WORD_START = rf"(?:^|[{_BLANKS}\p{{Ps}}])"
_CONSONANT = "[b-df-hj-np-tv-xz]"
_NUMERAL = r"(?:\d{1,2}|[A-Za-z]|[IVX]{2,4}|[ivx]{2,4})"
_ITEM = rf"{_BULLET}|(?:[-–*+#>]+|\(?{_NUMERAL}[.)]){_SPACE}"
_LABEL = rf"\pL[^:：.]{{0,40}}{_COLON}"
_ABBREVIATION = "|".join(
    [
        rf"(?:{_WORD_START}\p{{Lu}}|{_WORD_START}\pL\.\pL|\.\pL\.\pL)\.",  # J. and e.g.
        rf"{_WORD_START}\p{{Lu}}(?:\p{{Ll}}|{_CONSONANT}{{2,3}})\.",  # Dr. and Mrs.
        rf"(?:^|\D{_SPACE}|\p{{Ps}}){_CONSONANT}{{1,3}} ?\.",  # vs., but not the unit in 3 cm.
    ]
)
# A line that was wrapped is at least this long. It takes a fuller one if no small letter follows.
_WRAPPED_LINE, _FULL_LINES = 30, (60, 100)


def quantities(words: Words) -> Found:
    """A number had no sign, and a comma split it."""
    word_or_number = r"([\pL\pM]+|[0-9]+(?:\.[0-9]+)?)|[^\pL\pM0-9]+"
    spaced = tf.strings.regex_replace(words.distinct, word_or_number, r"\1 ")
    return once_a_text(*sized_numbers(*words.tokens(spaced)))


def split_sentences(texts: tf.Tensor) -> Sentences:
    """Splits valid UTF-8 `texts` into trimmed sentences, which hold every character but spaces.

    The separators U+001D and U+001E end a section, which is split just as it would be alone.
    """
    # A space takes each separator's place, so that the lengths of the parts add up to offsets.
    sections, rows = _split(tf.strings.regex_replace(texts, r"[\x1d\x1e]", " " + _MARK))
    pieces, section_ids = _split(_mark_possible_ends(sections))
    opens = _opens_sentence(pieces, section_ids)
    sentences = tf.strings.unsorted_segment_join(
        pieces, _run_ids(opens), tf.math.count_nonzero(opens, dtype=tf.int32)
    )
    rows = tf.gather(rows, tf.boolean_mask(section_ids, opens))
    sentences, sources = _split(_mark_overflows(sentences))
    return _trimmed(sentences, tf.gather(rows, sources))


def _mark_possible_ends(sections: tf.Tensor) -> tf.Tensor:
    """A piece keeps the spaces that follow it."""
    end = f"^{_SPACE}+|{_STOP}{_SPACE}+|(?:{_WIDE_STOP}|{_NEWLINE}){_SPACE}*"
    marked = tf.strings.regex_replace(sections, end, rf"\0{_MARK}")
    unspaced = r"(\p{Ll}\p{Ll}[.!?],?)(\p{Lu}\pL|\d\d?\. )"
    marked = tf.strings.regex_replace(marked, unspaced, rf"\1{_MARK}\2")
    return tf.strings.regex_replace(marked, rf"([ \t])({_BULLET})", rf"\1{_MARK}\2")


def _opens_sentence(pieces: tf.Tensor, section_ids: tf.Tensor) -> tf.Tensor:
    def starts(pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(pieces, f"(?s)(?:{pattern}).*")

    def follows(pattern: str) -> tf.Tensor:
        return _previous(tf.strings.regex_full_match(pieces, f"(?s).*(?:{pattern}){_SPACE}*"), False)

    first = section_ids != _previous(section_ids, -1)
    small, item, label = starts(r"\p{Ll}"), starts(_ITEM), starts(_LABEL)
    new_line, stopped = follows(_NEWLINE), follows(f"{_STOP}|{_WIDE_STOP}")
    entry = item | label

    # Where most sentences have a capital, a stop before a small letter is stray or shortens a word.
    votes = tf.cast(starts(r"\p{Lu}"), tf.int32) - tf.cast(small & (stopped | first), tf.int32)
    stray = small & (_totals(votes, section_ids) >= 0) & follows(r"\.")
    # Capitals give no such sign, but few sentences end on a very short word.
    stray |= follows(r"\p{Lu},? \p{Lu}{2,3}\.") & starts(r"\p{Lu}\p{Lu}")
    shortened = follows(_ABBREVIATION) & ~label & (~item | starts(r"\p{Lu}\."))
    shortened |= follows(rf"{_WORD_START}\pL{{1,6}}\.") & starts(r"\d") & ~item
    shortened |= follows(r"\([^()]*\.") & starts(r"[^()]*\)")  # Within brackets.
    unfinished = follows(rf"(?:[^.][,，、]|{_COLON}|\pL-)\.?|{_COLON}{_SPACE}+1\.")

    width = _previous(_totals(_length(pieces), _run_ids(first | new_line)), 0)
    full = (width >= _FULL_LINES[0]) & (width <= _FULL_LINES[1]) & ~starts(r"\p{Lu}\p{Ll}")
    in_table = starts(rf".*(?:\||{_SOLID}(?: *\t| {{3}})[ \t]*{_SOLID})")
    wrapped = new_line & ~stopped & ~in_table & ~_previous(in_table, False)
    wrapped &= full | (small & (width >= _WRAPPED_LINE))

    mended = ~entry & (wrapped | unfinished)
    mended |= stray & ~item & ~(new_line & label)
    mended |= ~new_line & (shortened | follows(rf"^\(?{_NUMERAL}\.") | ~starts(r".*[\pL\pN]"))
    paragraph = follows(rf"\n{_SPACE}*\n|\r{_SPACE}*\r|[\f\x{{2029}}]|^")
    return first | paragraph | ~mended


def _mark_overflows(sentences: tf.Tensor) -> tf.Tensor:
    """Counts characters with tensors, since a pattern that counts to 300 exhausts RE2's fast matcher."""
    long = tf.where(_length(sentences) > MAX_CHARACTERS)
    chosen = tf.gather_nd(sentences, long)
    joined, lengths = tf.strings.reduce_join(chosen), _length(chosen)
    characters, offsets = tf.strings.unicode_decode_with_offsets(joined, "UTF-8")
    firsts = tf.cumsum(lengths, exclusive=True)
    cuts = _cuts(characters, firsts, firsts + lengths)

    bounds = tf.concat([tf.gather(tf.cast(offsets, tf.int32), cuts), [tf.strings.length(joined)]], 0)
    parts = tf.strings.substr(joined, bounds[:-1], bounds[1:] - bounds[:-1])
    owners = tf.searchsorted(firsts, cuts, side="right") - 1
    marked = tf.strings.unsorted_segment_join(parts, owners, tf.size(chosen), separator=_MARK)
    return tf.tensor_scatter_nd_update(sentences, long, marked)


def _cuts(characters: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Where the parts of long sentences start: after a clause if possible, else a word, else anywhere."""

    def among(choices: str) -> tf.Tensor:
        return tf.reduce_any(characters[:, None] == [ord(each) for each in choices], axis=1)

    def places(mask: tf.Tensor) -> tf.Tensor:
        found = tf.cast(tf.where(mask)[:, 0], tf.int32)
        return tf.concat([[-1], found, [tf.int32.max]], 0)  # So that every search finds one.

    space, half = among(_BLANKS), MAX_CHARACTERS // 2
    solids = places(~space)
    # Worst first, each with the shortest part that it may leave.
    options = [
        (places(_previous(among("，、；"), False)), half),
        (places(space), 1),
        (places(space & _previous(among(",;."), False)), half),
    ]

    def step(turn: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, found: tf.TensorArray) -> tuple:
        stops = limits = starts + MAX_CHARACTERS
        for option, shortest in options:
            last = tf.gather(option, tf.searchsorted(option, limits, side="right") - 1)
            stops = tf.where(last >= starts + shortest, last, stops)
        following, beyond = (tf.gather(solids, tf.searchsorted(solids, each)) for each in (stops, limits))
        more = tf.where(beyond < ends)[:, 0]
        return turn + 1, tf.gather(following, more), tf.gather(ends, more), found.write(turn, starts)

    found = tf.TensorArray(tf.int32, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
    *_, found = tf.while_loop(
        lambda turn, starts, *_: (turn == 0) | (tf.size(starts) > 0),
        step,
        (tf.constant(0), starts, ends, found),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None]), None),
    )
    return tf.sort(found.concat())


def _trimmed(sentences: tf.Tensor, rows: tf.Tensor) -> Sentences:
    """Only trailing spaces are left to trim: those that lead a section are a piece of their own."""
    offsets = tf.cumsum(tf.cast(_length(sentences), tf.int64), exclusive=True)
    starts = tf.cast(offsets - tf.gather(offsets, tf.searchsorted(rows, rows)), tf.int32)
    texts = tf.strings.regex_replace(sentences, f"{_SPACE}+$", "")
    kept = tf.where(texts != "")[:, 0]
    fields = (texts, rows, starts, starts + _length(texts), tf.fill(tf.shape(rows), " "))
    return Sentences(*(tf.gather(each, kept) for each in fields))


def _split(marked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The parts between marks that are not empty, and which string each came from."""
    parts = tf.raw_ops.StringSplit(input=marked, delimiter=_MARK, skip_empty=True)
    return parts.values, tf.cast(parts.indices[:, 0], tf.int32)


def _length(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(texts, unit="UTF8_CHAR")


def _previous(values: tf.Tensor, before_first: bool | int) -> tf.Tensor:
    return tf.concat([[before_first], values], 0)[:-1]


def _run_ids(opens: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(opens, tf.int32)) - 1


def _totals(values: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """For each value, the sum of all with its id."""
    return tf.gather(tf.math.segment_sum(values, ids), ids)
