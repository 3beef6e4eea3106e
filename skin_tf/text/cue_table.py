"""Finds the cues in passages, as TensorFlow ops."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from skin_tf.data.cues import END, EVERY_SCOPE, GRAMMAR, SCOPES, START, phrases_of
from skin_tf.errors import UserError
from skin_tf.text.words import APART, WORD, Words, spaced_tokens, with_characters_apart, with_plain_numbers

MAX_CUE_TOKENS = 12
EVERY_BIT = 2 ** len(SCOPES) - 1
WALL = EVERY_BIT + 1  # Among `ends`, the bit of what ends every scope.
_MARKS = rf"[{START}{END},;:?()\[\]\-\p{{So}}□◻⊠]"
_BUCKETS = 2**50  # A phrase's hash adds up its tokens', doubled at each place, and must fit int64.
# What a cue does. Each is a set of scopes, but for the last two, which are 0 or 1.
ROLES = ("before", "after", "word before", "word after", "ends", "headings", "is heading", "is no cue")


class Tokens(NamedTuple):
    """`distinct[ids]` are the words and marks of all texts, and `rows` says which text each is in."""

    distinct: tf.Tensor
    rows: tf.Tensor
    ids: tf.Tensor

    def matching(self, pattern: str) -> tf.Tensor:
        return tf.gather(tf.strings.regex_full_match(self.distinct, pattern), self.ids)


def tokenize(texts: tf.Tensor) -> Tokens:
    words = Words.of(texts)
    plain = with_plain_numbers(words.distinct)
    for pattern, usual in (
        ("[，、]", ","),
        ("：", ":"),
        ("；", ";"),
        ("[？؟]", "?"),
        (r"([\pL\pN])-+", rf"\1{APART}"),
    ):
        plain = tf.strings.regex_replace(plain, pattern, usual)
    distinct, rows, ids = words.tokens(spaced_tokens(with_characters_apart(plain), f"{WORD}|{_MARKS}"))
    return Tokens(distinct, tf.cast(rows, tf.int32), ids)


class CueTable:
    """The phrases of some cue files, by their hashes."""

    def __init__(self, files: tuple[str, ...]) -> None:
        phrases = phrases_of(files)
        tokens = _token_hashes(
            {word for each in phrases.values() for phrase in each for word in phrase.split()}
        )
        self.endings = [each.lower() for each in phrases.get((GRAMMAR, "endings"), [])]
        roles: dict[tuple[int, ...], list[int]] = {}
        self._grammar: dict[str, list[int]] = {}
        for (section, key), each in phrases.items():
            for phrase in each:
                hashes = tuple(token for word in phrase.split() for token in tokens[word])
                if not 0 < len(hashes) <= MAX_CUE_TOKENS - 2:
                    raise UserError(f"The cue {phrase!r} must have 1 to {MAX_CUE_TOKENS - 2} words or marks.")
                if section == GRAMMAR:
                    self._grammar.setdefault(key, []).extend(hashes)
                    continue
                forms = [hashes]
                if key == "headings":
                    forms = [(*tokens[START], *hashes, *tokens[last]) for last in (":", END)]
                for form in forms:
                    row = roles.setdefault(form, [0] * len(ROLES))
                    row[-2] |= key == "headings"
                    row[-1] |= key == "not cues"
                    if section != EVERY_SCOPE:
                        row[ROLES.index(key)] |= 1 << SCOPES.index(section)
                    elif key == "ends":
                        row[ROLES.index(key)] = row[ROLES.index(key)] | WALL
        roles[-1,] = [0] * len(ROLES)  # No text has it, and no table is empty.
        keys = np.array([sum(token << place for place, token in enumerate(form)) for form in roles])
        order = np.argsort(keys)
        self._keys, self._roles = keys[order], np.array(list(roles.values()), "int32")[order]
        self._firsts, self._longest = [form[0] for form in roles], max(map(len, roles))

    def is_word(self, key: str, tokens: Tokens) -> tf.Tensor:
        """Whether each token is listed under that key of the files' grammar."""
        return tf.gather(among(hashed(tokens.distinct), self._grammar.get(key, [])), tokens.ids)

    def find(self, tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor, dict[str, tf.Tensor]]:
        """Each cue's first token, the token after it, and its `ROLES`.

        A cue is left out if it lies within a longer one, or starts within a phrase that is no cue.
        """
        distinct = hashed(tokens.distinct)
        starts = tf.cast(tf.where(tf.gather(among(distinct, self._firsts), tokens.ids))[:, 0], tf.int32)
        hashes = tf.pad(tf.gather(distinct, tokens.ids), [[0, self._longest]], constant_values=_BUCKETS)
        places = np.arange(self._longest, dtype="int32")
        keys = tf.cumsum(tf.gather(hashes, starts[:, None] + places) * (1 << places.astype("int64")), axis=1)
        table = tf.constant(self._keys)
        entries = tf.minimum(tf.searchsorted(table, tf.reshape(keys, [-1])), len(self._keys) - 1)
        entries = tf.reshape(entries, [-1, self._longest])
        lengths = tf.reduce_max(tf.where(tf.gather(table, entries) == keys, places + 1, 0), axis=1)

        found = tf.where(lengths > 0)[:, 0]
        starts, lengths, entries = (tf.gather(each, found) for each in (starts, lengths, entries))
        stops, entries = starts + lengths, tf.gather(entries, lengths - 1, batch_dims=1)
        roles, earlier = tf.gather(self._roles, entries), tf.range(tf.size(stops))[:, None] + places

        def furthest_before(ends: tf.Tensor) -> tf.Tensor:
            return tf.reduce_max(tf.gather(tf.pad(ends, [[self._longest, 0]]), earlier), axis=1)

        voided = furthest_before(tf.where(roles[:, ROLES.index("is no cue")] > 0, stops, 0))
        # "Excluded" before a stop still lies within "cannot be excluded".
        ends_on_mark = ~tf.gather(tokens.matching(WORD), stops - 1) & (lengths > 1)
        kept = tf.where(
            (stops - tf.cast(ends_on_mark, tf.int32) > furthest_before(stops)) & (starts >= voided)
        )[:, 0]
        roles = tf.unstack(tf.gather(roles, kept), len(ROLES), axis=1)
        return tf.gather(starts, kept), tf.gather(stops, kept), dict(zip(ROLES, roles, strict=True))


@functools.lru_cache(maxsize=4)
def cue_table(files: tuple[str, ...]) -> CueTable:
    with tf.init_scope():  # The first use may be inside a graph.
        return CueTable(files)


def _token_hashes(words: set[str]) -> dict[str, list[int]]:
    listed = sorted(words | {START, END, ":"})
    tokens = tokenize(tf.constant(listed))
    hashes: dict[str, list[int]] = {word: [] for word in listed}
    for row, value in zip(tokens.rows.numpy(), hashed(tokens.distinct).numpy()[tokens.ids], strict=True):
        hashes[listed[row]].append(int(value))
    return hashes


def hashed(tokens: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(tokens, _BUCKETS)


def among(hashes: tf.Tensor, known: list[int]) -> tf.Tensor:
    table = tf.constant(np.unique([*known, _BUCKETS]))
    return tf.gather(table, tf.searchsorted(table, hashes)) == hashes
