"""Highlights, on notes in which a decoy word predicts training's labels as well as the marked word does."""

import random

import numpy as np
import pytest

from skin_tf import Classifier
from skin_tf.data import splits_from_memory
from skin_tf.data.highlights import Highlight
from skin_tf.models.highlight_loss import PULL, stray_attention, token_marks
from skin_tf.parts.corpus import Corpus
from skin_tf.text.inputs import TextRules
from tests import toy

TELLING, DECOYS = {"A": "apple", "B": "berry"}, {"A": "cherry", "B": "well"}
FILLER = [word for word in toy.FILLER if word != "well"]


def notes(count, seed=0, misleading=False):
    """The decoy is said more often, so that it wins unless something says otherwise."""
    generator, texts, labels = random.Random(seed), [], ["A", "B"] * (count // 2)
    for label in labels:
        decoy = DECOYS["BA"["AB".index(label)] if misleading else label]
        sentences = [f"The {TELLING[label]} {TELLING[label]}.", f"The {decoy} {decoy} {decoy}."]
        sentences += [" ".join(generator.choices(FILLER, k=4)).capitalize() + "." for _ in range(3)]
        generator.shuffle(sentences)
        texts.append(" ".join(sentences))
    return texts, labels


def marks(labels):
    """Every third row has none."""
    return [f"{TELLING[label]} {TELLING[label]}" if row % 3 else None for row, label in enumerate(labels)]


def accuracy_by_part(classifier):
    texts, labels = notes(40, seed=1, misleading=True)
    answers = list(classifier.pipeline_.answers(texts))
    return {
        name: np.mean(classifier.classes_[[each[f"{name}_logits"].argmax() for each in answers]] == labels)
        for name in classifier.model.parts
    }


def test_the_quick_recipe_follows_the_marked_word_and_shows_it(encoder):
    texts, labels = notes(40)
    misleading = notes(40, seed=1, misleading=True)
    assert Classifier(recipe="quick", frozen_reader=False).fit(texts, labels).score(*misleading) < 0.6
    taught = Classifier(recipe="quick", read_encoder=encoder, read_threshold=1)
    predictions = taught.fit(texts, labels, evidence=marks(labels)).explain(misleading[0])
    assert [each.label for each in predictions] == misleading[1]
    assert all(TELLING[each.label] in each.evidence[0].text for each in predictions)
    assert accuracy_by_part(taught)["frozen_reader"] > 0.7


@pytest.mark.slow
def test_the_skimmer_and_the_reader_follow_the_marked_word(quick):
    texts, labels = notes(120)
    settings = quick | {"lexical": False, "read_threshold": 1}
    plain, taught = (
        accuracy_by_part(Classifier(**settings).fit(texts, labels, evidence=evidence))
        for evidence in (None, marks(labels))
    )
    assert max(plain.values()) < 0.6
    assert taught["skimmer"] > 0.9 and taught["reader"] > 0.9


def test_the_loss_is_the_log_of_the_attention_on_marks():
    scores = np.log(np.tile(np.float32([1, 2, 5, 100])[None, :, None], (3, 1, 2)))
    marked = np.zeros((3, 4, 2), bool)
    marked[0, [0, 1], 0] = marked[0, 2, 1] = marked[1, 1, 0] = marked[2, 3] = True  # The last is padding.
    loss = stray_attention(scores, marked, np.tile([True, True, True, False], (3, 1)))
    np.testing.assert_allclose(loss, PULL / 2 * np.log([8 / 3 * 8 / 5, 8 / 2, 1]), atol=1e-6)


def test_a_mark_teaches_the_label_that_it_names_or_else_all_that_the_document_has():
    tokens = {"token_starts": [[0, 4, 8, 0]] * 2, "token_ends": [[3, 7, 11, 0]] * 2}
    highlights = [[Highlight(0, 4), Highlight(6, 9, 2), Highlight(4, 7, 1)], []]
    found = token_marks(tokens, highlights, np.array([[True, False, True]] * 2))
    assert np.argwhere(found).tolist() == [[0, 0, 0], [0, 0, 2], [0, 1, 2], [0, 2, 2]]


def test_a_mark_on_a_copy_moves_to_the_sentence_that_counts():
    patients, labels = [["No calls. A new rash.", "No calls. A new rash. Home."], ["Well."]], ["A", "B"]
    given = {"dev": (patients, labels), "dev_fraction": 0.1, "seed": 0, "evidence": [[(40, 44)], None]}
    corpus = Corpus(splits_from_memory(patients, labels, **given).train, TextRules(patients=True))
    assert corpus.examples.highlights == [[Highlight(16, 20)], []]
    assert list(corpus.sentence_texts(corpus.marked_sentences(0))) == ["A new rash."]
