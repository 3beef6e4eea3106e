import numpy as np
import pytest

from skin_tf.data.cues import read_cues
from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.ranking import Ranker

REPORTS = [
    *(f"Film {day}. The heart is normal. There is no pleural effusion." for day in range(20)),
    "🙂 The heart is normal. A small pleural effusion is seen. The bones are intact.",
    "Effusions blunt both costophrenic angles.",
    "Blunted costophrenic angle.",
    "",
    "\ud800",
    "Sarcoidosis. 左侧胸腔积液",
]


@pytest.fixture(scope="module")
def index():
    return Index.of(REPORTS, read_cues("english"))


def search(ranker, description, answers, true, count):
    for _ in range(count):
        row = ranker.likeliest(ranker.weights(description, answers), answers)
        answers[row] = row in true
    return list(answers)


def test_a_description_leads_past_denials_to_cases_that_share_no_word_with_it(index):
    assert search(Ranker(index), "Pleural effusion", {}, {20, 21, 22}, 3) == [20, 21, 22]


def test_one_known_case_is_enough(index):
    assert search(Ranker(index), "", {22: True}, {20, 21, 22}, 1) == [22, 21]


@pytest.mark.parametrize("description", ["SARCOIDOSIS", "sarcoid", "胸腔积液"])
def test_a_word_of_one_case_alone_finds_it(index, description):
    assert search(Ranker(index), description, {}, {25}, 1) == [25]


def test_the_passage_is_the_sentence_that_raised_the_case(index):
    ranker = Ranker(index)
    weights = ranker.weights("pleural effusion", {})
    assert [REPORTS[20][start:end] for start, end in ranker.passages(weights, 20)] == [
        "A small pleural effusion is seen."
    ]
    assert ranker.passages(weights, 23) == []


def test_with_nothing_to_go_by_every_case_is_still_shown_once(index):
    ranker = Ranker(index)
    assert not ranker.weights("xylophone", {}).any()
    assert sorted(search(ranker, "xylophone", {}, set(), len(REPORTS))) == list(range(len(REPORTS)))


def test_cases_with_no_words_at_all():
    assert search(Ranker(Index.of(["", " ", "..."], ())), "effusion", {0: True}, set(), 2) == [0, 1, 2]


def test_a_stored_index_ranks_the_same(index, tmp_path):
    index.save(path := tmp_path / "index.npz")
    stored, fresh = (Ranker(each).weights("effusion", {0: False}) for each in (Index.load(path), index))
    np.testing.assert_array_equal(stored, fresh)
    assert path.stat().st_mode & 0o077 == 0
    assert b"effusion" not in path.read_bytes()
