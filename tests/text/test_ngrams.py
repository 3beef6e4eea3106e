from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from skin_tf.text.ngrams import count_ngrams, ngram_hashes

ANALYZERS = {
    "words": CountVectorizer(ngram_range=(1, 2)).build_analyzer(),
    "characters": CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).build_analyzer(),
}


@pytest.mark.parametrize("kind", ANALYZERS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("abAB1_é腫 .\n\u00a0", max_size=25), min_size=1, max_size=4))
@example(["pT3a, N0. pT3a", "", "N0 pT3a"])
def test_ngrams_are_scikit_learns(kind, texts):
    """Up to their names: both give the same table of counts, document by n-gram."""
    rows, hashes = (each.numpy() for each in ngram_hashes(tf.constant(texts), kind))
    ours = [Counter(hashes[rows == row].tolist()) for row in range(len(texts))]
    theirs = [Counter(ANALYZERS[kind](text)) for text in texts]

    def table(bags):
        return sorted(tuple(bag[ngram] for bag in bags) for ngram in set().union(*bags))

    assert table(ours) == table(theirs)


def test_only_known_ngrams_are_counted():
    known = np.sort(ngram_hashes(tf.constant(["fever"]), "words")[1].numpy())
    rows, ids, counts = count_ngrams(
        tf.constant(["no cough", "Fever, then fever"]), "words", tf.constant(known)
    )
    assert [each.numpy().tolist() for each in (rows, ids, counts)] == [[1], [0], [2]]
