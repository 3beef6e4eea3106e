import math
import re
from collections import Counter

import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from skin_tf.storage.format_1_parts import _whole_words
from skin_tf.text.counting import count_ngrams
from skin_tf.text.ngrams import KINDS, distinct_pairs
from skin_tf.text.words import Words

ANALYZERS = {
    "words of format 1": CountVectorizer(ngram_range=(1, 2)).build_analyzer(),
    "characters": CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).build_analyzer(),
}


def ngram_hashes(texts, kind):
    rows, ids, hashes = KINDS.get(kind, _whole_words)(Words.of(texts))
    return rows, tf.gather(hashes, ids)


def table(bags):
    return sorted(tuple(bag[ngram] for bag in bags) for ngram in set().union(*bags))


@pytest.mark.parametrize("kind", ANALYZERS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("abAB1_é腫 .\n\u00a0", max_size=25), min_size=1, max_size=4))
@example(["pT3a, N0. pT3a", "", "N0 pT3a"])
def test_ngrams_are_scikit_learns(kind, texts):
    """Up to their names: both give the same table of counts, document by n-gram."""
    rows, hashes = (each.numpy() for each in ngram_hashes(tf.constant(texts), kind))
    ours = [Counter(hashes[rows == row].tolist()) for row in range(len(texts))]
    theirs = [Counter(ANALYZERS[kind](text)) for text in texts]
    assert table(ours) == table(theirs)


def quantities(*texts):
    rows, hashes = (each.numpy() for each in ngram_hashes(tf.constant(texts), "numbers"))
    return [set(hashes[rows == row].tolist()) for row in range(len(texts))]


def test_close_values_of_one_name_share_features():
    usual, *others = quantities(
        "BMI 32", "bmi: 32.4", "BMI32", "BMI 36", "BMI 40", "BMI 64", "age 32", "32 BMI"
    )
    assert [len(usual & other) for other in others] == [3, 3, 2, 1, 0, 0, 0]
    assert len(set(map(frozenset, quantities(*(f"grade {number}" for number in range(11)))))) == 11


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("aB腫0137. \n", max_size=20), min_size=1, max_size=4))
@example(["size", "3 cm", "", "a 1.2.3 b .5", "id " + "9" * 400])
def test_quantities_are_those_of_plain_python(texts):
    def pairs(text):
        tokens = re.findall(r"[^\W\d]+|\d+(?:\.\d+)?", re.sub(r"(?<!\S)\.(?=\d)", "0.", text.lower()))
        return {
            (word, round(6 * math.log2(max(float(token[:15]), 1e-6))) + step)
            for place, token in enumerate(tokens)
            for word in tokens[max(0, place - 2) : place]
            for step in (-1, 0, 1)
            if token[0].isdigit() and word.isalpha()
        }

    assert table(list(map(Counter, quantities(*texts)))) == table([Counter(pairs(text)) for text in texts])


def test_a_number_keeps_its_sign_and_its_thousands():
    for same in (
        ["T-score -2.5", "T-score −2.5", "T score: (–2.5)"],
        ["CK 1,200", "CK 1200."],
        ["cm 1,5", "cm 1.5"],
    ):
        assert len(set(map(frozenset, quantities(*same)))) == 1
    negative, positive, hyphen = quantities("T-score -2.5", "T-score 2.5", "T-score-2.5")
    assert not negative & positive and hyphen == positive


@pytest.mark.parametrize("kind", ["words", "scoped_characters"])
def test_a_word_that_is_set_aside_is_another_word_but_a_past_one_is_not(kind):
    rows, hashes = (
        each.numpy() for each in ngram_hashes(tf.constant(["gout", "1:gout", "8:gout", "16:gout"]), kind)
    )
    asserted, denied, relatives, past = (set(hashes[rows == row]) for row in range(4))
    assert asserted and not (asserted & denied or asserted & relatives or denied & relatives)
    assert asserted <= past


def test_whole_words_tell_apart_what_stems_do_not():
    texts = tf.constant(["pneumonia", "pneumothorax"])
    assert [len(set(ngram_hashes(texts, kind)[1].numpy())) for kind in ("stems", "words")] == [1, 2]


def test_stems_are_shared_by_the_forms_of_a_word_and_by_unspaced_scripts():
    texts = ["Effusion, pT3a <5", "EFFUSIONS pt3 a < 5", "胸水", "水 胸"]
    rows, hashes = (each.numpy() for each in ngram_hashes(tf.constant(texts), "stems"))
    first, second, third, fourth = (set(hashes[rows == row]) for row in range(4))
    assert (first, third) == (second, fourth) and (len(first), len(third)) == (5, 2)


def test_known_ngrams_are_counted_once_a_sentence_and_traced_to_it():
    known = ngram_hashes(tf.constant(["fever"]), "stems")[1]
    sentences = tf.constant(["no cough", "Fever, then fever", "Calm.", "fever"])
    counted = count_ngrams(KINDS["stems"], True)(Words.of(sentences), tf.constant([0, 1, 1, 1]), known)
    assert {name: value.numpy().tolist() for name, value in counted.items()} == {
        **{"rows": [1], "ids": [0], "counts": [2], "sentences": [1, 3], "entries": [0, 0]},
        "unseen_rows": [0, 0, 1, 1],
    }


@pytest.mark.parametrize("last", [3, 2**20])
def test_pairs_stay_apart_when_their_keys_outgrow_32_bits(last):
    found = distinct_pairs(tf.constant([0, last, 0, last]), tf.constant([7, 7, 7, 9]), tf.constant(2**12))
    assert [each.numpy().tolist() for each in found] == [[0, last, last], [7, 7, 9], [0, 1, 0, 2]]


@pytest.mark.parametrize("kind", ["stems", "phrases", "characters", "numbers", "words", "claims"])
def test_a_nul_is_a_space(kind):
    spaced, with_nul = (ngram_hashes(tf.constant([f"No{gap}Fever of 39"]), kind)[1] for gap in " \0")
    assert len(spaced) and spaced.numpy().tolist() == with_nul.numpy().tolist()
