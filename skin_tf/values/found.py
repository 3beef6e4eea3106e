"""A corpus's candidates, found once for all fields, and which of their clues a model may keep."""

import re
import string

import numpy as np
import tensorflow as tf

from skin_tf.data.copies import FEWEST_PATIENTS
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.privacy import FEW_PATIENTS
from skin_tf.text.batching import as_tensor, chunks
from skin_tf.values.candidates import Candidates, candidates_of
from skin_tf.values.clues import SLOTS, Slot, stems
from skin_tf.values.tokens import hashed

_CHUNK_CHARACTERS = 500_000
_WORD = re.compile(r"[^\W\d_]+")


def candidates_in(corpus: Corpus, kind: str, rows: np.ndarray) -> Candidates:
    """As arrays, with sorted `keys`. Their `rows` are places in `rows`, of which there must be some."""
    cache = corpus.precomputed.setdefault(f"{kind} candidates", {})
    missing = [row for row in rows if row not in cache]
    for chunk in chunks(missing, corpus.examples.texts.__getitem__, _CHUNK_CHARACTERS):
        cache.update(zip(chunk, _find(corpus, kind, chunk), strict=True))
    each = [cache[row] for row in rows]
    chunk_keys = {id(one.keys): one.keys for one in each}
    keys = np.unique(np.concatenate(list(chunk_keys.values())))
    moved = {name: np.searchsorted(keys, own).astype("int32") for name, own in chunk_keys.items()}
    as_found = ("values", "units", "places", "settings")
    return Candidates(
        rows=np.repeat(np.arange(len(rows), dtype="int32"), [len(one.rows) for one in each]),
        clues=np.concatenate([moved[id(one.keys)][one.clues] for one in each]),
        keys=keys,
        **{name: np.concatenate([getattr(one, name) for one in each]) for name in as_found},
    )


def _find(corpus: Corpus, kind: str, rows: list[int]) -> list[Candidates]:
    each = [corpus.sentences_of(row) for row in rows]
    sentences = np.concatenate(each)
    texts, marked = (as_tensor(corpus.sentence_texts(sentences, source)) for source in ("texts", "marked"))
    owners = np.repeat(np.arange(len(rows)), list(map(len, each)))
    spans = np.column_stack([corpus.sentence_spans[sentences], corpus.sentence_ages[sentences]])
    found = candidates_of(kind)(texts, marked, tf.constant(owners, tf.int32), tf.constant(spans, tf.int32))
    *fields, keys = (field.numpy() for field in found)
    bounds = np.searchsorted(fields[0], np.arange(1, len(rows)))
    by_document = zip(*(np.split(field, bounds) for field in fields), strict=True)
    return [Candidates._make((*own, keys)) for own in by_document]


def shareable(corpus: Corpus, rows: np.ndarray, found: Candidates) -> np.ndarray:
    """Marks the keys whose word, pair or band of size is beside a candidate in five patients' notes.

    As in `parts.privacy`, a small set also keeps what two patients hold, in words that it has in lower case.
    """
    seen, things = np.unique(found.keys // SLOTS, return_inverse=True)
    patients = corpus.groups[rows]
    bounds = np.searchsorted(found.rows, np.arange(len(rows) + 1))
    holders, last_holder = np.zeros(len(seen), int), np.full(len(seen), -1)
    for place in np.argsort(patients, kind="stable"):
        held = things[found.clues[bounds[place] : bounds[place + 1]].ravel()]
        holders[held[last_holder[held] != patients[place]]] += 1  # A repeated index counts once.
        last_holder[held] = patients[place]
    kept = holders >= FEWEST_PATIENTS
    if len(np.unique(patients)) < FEW_PATIENTS:
        words = {word for text in corpus.texts(rows) for word in _WORD.findall(text) if word == word.lower()}
        ordinary = as_tensor([*words, *string.punctuation, "0"])
        kept |= (holders >= 2) & np.isin(seen, [hashed(ordinary), hashed(stems(ordinary))])
    slots = found.keys % SLOTS
    is_shape = (slots >= Slot.ANY) & (slots < Slot.SIZE)
    return (kept[things] | is_shape) & (slots != Slot.NOTHING)
