import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse, special
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from skin_tf.data import splits_from_memory
from skin_tf.lexical import bags
from skin_tf.lexical.sentence_scorer import SentenceScorer, fit_soft_maximum
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import resolve
from skin_tf.text.features import Featurizer
from skin_tf.text.inputs import TextRules
from skin_tf.training.fit import cross_validate
from tests import toy

TEXTS, LABELS = toy.notes(60, before=(2, 8), after=(2, 8), run=1)
NEW = [f"{text} {' '.join(toy.FILLER)}" for text in toy.notes(6, seed=1, before=(9, 9), after=(9, 9))[0]]


def fitted(kind):
    """The part, and a function from texts to its outputs."""
    corpus = Corpus(splits_from_memory(TEXTS, LABELS, dev=(TEXTS, LABELS), dev_fraction=0.1, seed=0).train)
    inputs = kind.inputs(resolve({}))
    ngrams = {name: corpus.counts(name).hashes for name in inputs.ngrams}
    part = kind(ModelSpec(resolve({}), 3, False, ngrams={name: len(each) for name, each in ngrams.items()}))
    part.fit(corpus, np.arange(len(TEXTS)))
    featurize = Featurizer(inputs, {}, {}, ngrams, TextRules())
    return part, lambda texts: {
        name: each.numpy() for name, each in part(featurize(tf.constant(texts)), {}).items()
    }


def each_against_the_rest(fit):
    return np.stack([fit(np.array(LABELS) == name) for name in "ABC"], axis=1)


def test_the_word_svm_equals_scikit_learns_pipeline():
    tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=5, binary=True)  # Each text is one sentence.
    train, new = tfidf.fit_transform(TEXTS), tfidf.transform(NEW)
    theirs = each_against_the_rest(
        lambda answers: LinearSVC(class_weight="balanced").fit(train, answers).decision_function(new)
    )
    np.testing.assert_allclose(fitted(bags.Phrases)[1](NEW)["logits"], theirs, atol=0.02)


def test_the_naive_bayes_svm_equals_one_built_from_scikit_learns_parts():
    words = CountVectorizer(ngram_range=(1, 2), min_df=5, binary=True)
    train, new = words.fit_transform(TEXTS).toarray(), words.transform(NEW).toarray()

    def fit(answers):
        ratios = np.diff(MultinomialNB().fit(train, answers).feature_log_prob_, axis=0)
        ratios /= np.linalg.norm(train * ratios) / np.sqrt(len(train))
        return LinearSVC(class_weight="balanced").fit(train * ratios, answers).decision_function(new * ratios)

    np.testing.assert_allclose(
        fitted(bags.NaiveBayes)[1](NEW)["logits"], each_against_the_rest(fit), atol=0.02
    )


@pytest.mark.parametrize("patients", [False, True])
@pytest.mark.parametrize("kind", [bags.Characters, bags.NaiveBayes, SentenceScorer])
def test_scores_from_the_counts_equal_scores_from_the_text(kind, patients):
    notes = [f"{text}. Size {row % 4} cm, size {row % 3}. {text}." for row, text in enumerate(TEXTS[:11])] + [
        "?"
    ]
    cases = [[note, notes[row - 1], note] for row, note in enumerate(notes)] if patients else notes
    examples = splits_from_memory(
        cases, LABELS[:12], dev=(cases, LABELS[:12]), dev_fraction=0.1, seed=0
    ).train
    corpus, inputs = Corpus(examples, TextRules(patients)), kind.inputs(resolve({}))
    ngrams = {name: corpus.counts(name).hashes for name in inputs.ngrams}
    sizes = {name: len(each) for name, each in ngrams.items()}
    part = kind(ModelSpec(resolve({}), 3, False, ngrams=sizes, patients=patients))
    logits, contributions = cross_validate({"it": part}, corpus, np.arange(12), np.zeros(12, int), True)
    features = Featurizer(inputs, {}, {}, ngrams, TextRules(patients))(tf.constant(list(examples.texts)))
    fresh = part(features, {})
    np.testing.assert_allclose(logits["it"], fresh["logits"], atol=1e-5)
    np.testing.assert_allclose(
        contributions["it"], fresh["contributions"][features["sentence_ends"] > 0], atol=2e-3
    )


def test_an_ngrams_weight_is_shared_among_the_sentences_that_hold_it():
    _, run = fitted(bags.NaiveBayes)
    alone, shared = run(["Apple.", "Apple. Unheard of. Apple."])["contributions"]
    assert alone[0, 0] > 0
    np.testing.assert_allclose(shared, [alone[0] / 2, [0, 0, 0], alone[0] / 2], atol=1e-6)


def test_one_word_alone_does_not_outshout_a_whole_document():
    part, run = fitted(bags.Phrases)
    floored = run(["apple"])["contributions"][0, 0, 0]
    part.shortest.assign(0.0)
    assert 0 < floored < 0.6 * run(["apple"])["contributions"][0, 0, 0]


def test_the_sentence_scorer_takes_the_soft_maximum_of_its_sentences():
    part, run = fitted(SentenceScorer)
    first, second, both, blank = (
        run(["The apple was.", "Berry today.", "The apple was. Berry today.", ""])["logits"]
        - part.bias.numpy()
    )
    np.testing.assert_allclose(both, np.logaddexp(first, second), atol=1e-5)
    assert (first.argmax(), second.argmax()) == (0, 1) and not blank.any()


def test_with_one_sentence_a_document_its_solver_is_logistic_regression_that_ignores_unknown_answers():
    random = np.random.default_rng(0)
    features = (random.random((2000, 5)) < 0.4).astype("float32")
    targets = (random.random(2000) < special.expit(features @ [2, -1, 0, 1, 0] - 0.5)).astype("int8")
    known = np.arange(2000) % 4 > 0
    theirs = LogisticRegression(C=2, l1_ratio=1, solver="saga", tol=1e-6).fit(features[known], targets[known])
    kernel, bias = fit_soft_maximum(
        sparse.csr_matrix(features),
        np.ones(2000, int),
        np.where(known, targets, -1)[:, None],
        np.ones(2000),
        np.zeros((2000, 1), bool),
        True,
    )
    assert [*kernel[:, 0], *bias] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.05)
