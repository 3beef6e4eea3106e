"""A text gives the same in many passes as in one."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from skin_tf.data import NOTE_BREAK
from skin_tf.data.cues import read_cues
from skin_tf.lexical.occurrences import sum_occurrences
from skin_tf.text import passes
from skin_tf.text.batching import as_tensor, op_by_op
from skin_tf.text.cases import sentences_of
from skin_tf.text.counting import count_ngrams, count_within_words
from skin_tf.text.inputs import TextRules
from skin_tf.text.ngrams import KINDS, WITHIN_WORDS
from skin_tf.text.words import Words

NOTES = [
    "Family history:\n- asthma",
    "- gout. Café 😀 shut.",
    "",
    "No rash rash. Café 😀 shut.",
    "No rash rash.",
]
CASES = [NOTE_BREAK.join(NOTES), "", NOTE_BREAK.join(NOTES[::-1])]


def test_results_are_joined_and_pointers_moved(monkeypatch):
    monkeypatch.setattr(passes, "PASS_BYTES", 4)

    def backwards(first, stop):
        return {"numbers": tf.range(first, stop), "last": (stop - first)[None] - 1}

    types = {"numbers": tf.int32, "last": tf.int32}
    found = passes.in_runs(backwards, tf.constant([2, 2, 9, 0, 1]), types, {"last": "numbers"})
    assert found["numbers"].numpy().tolist() == [0, 1, 2, 3, 4]
    assert found["last"].numpy().tolist() == [1, 2, 4]


def test_sentences_scopes_and_copies(monkeypatch):
    def found():
        with op_by_op():
            features = sentences_of(TextRules(patients=True, cues=read_cues("english")))(as_tensor(CASES))
        return {name: values.numpy().tolist() for name, values in features.items()}

    whole = found()
    monkeypatch.setattr(passes, "PASS_BYTES", 40)
    assert found() == whole
    for row, text in zip(whole["rows"], whole["texts"], strict=True):
        spans = zip(whole["sentence_starts"][row], whole["sentence_ends"][row], strict=True)
        assert text.decode() in [CASES[row][start:end] for start, end in spans]
    assert [len(text.decode()) for text in whole["text"]] == list(map(len, CASES))
    assert whole["text"][0].decode().count("Café") == 1


@pytest.mark.parametrize("kind", ["phrases", "characters"])
def test_ngrams_are_counted_and_summed_as_a_plain_loop_does(kind, monkeypatch):
    texts, owners = as_tensor(["No rash rash", "a rash no more", "", "No rash", "no RASH"]), [0, 0, 0, 1, 1]
    slots = np.array([0, 1, 2, 3, 4])  # In `[2, 3]`.
    sentences, ids, hashes = (each.numpy() for each in KINDS[kind](Words.of(texts)))
    vocabulary = np.sort(hashes[::2])
    kernel = np.random.default_rng(0).normal(size=(len(vocabulary), 2)).astype("float32")
    counts, unseen, sums = Counter(), [set(), set()], np.zeros((6, 2))
    for sentence, ngram in zip(sentences, hashes[ids], strict=True):
        if ngram in vocabulary:
            counts[owners[sentence], vocabulary.searchsorted(ngram)] += 1
            sums[slots[sentence]] += kernel[vocabulary.searchsorted(ngram)]
        else:
            unseen[owners[sentence]].add(ngram)

    monkeypatch.setattr(passes, "PASS_BYTES", 6)
    count = count_within_words(KINDS[kind]) if kind in WITHIN_WORDS else count_ngrams(KINDS[kind], True)
    with op_by_op():
        found = count(Words.of(texts), tf.constant(owners), tf.constant(vocabulary))
    found = {name: values.numpy() for name, values in found.items()}
    assert sorted(zip(zip(found["rows"], found["ids"], strict=True), found["counts"], strict=True)) == sorted(
        counts.items()
    )
    if kind not in WITHIN_WORDS:
        assert np.bincount(found["unseen_rows"]).tolist() == list(map(len, unseen))
    features = {f"{kind}_{name}": values for name, values in found.items()}
    features |= {f"{kind}_slots": slots[found["sentences"]], "sentence_ends": np.ones((2, 3))}
    summed = sum_occurrences(tf.constant(kernel[found["ids"]]), kind, features)
    np.testing.assert_allclose(summed, sums.reshape(2, 3, 2), atol=1e-5)
