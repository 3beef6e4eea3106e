import random

import numpy as np
import pytest
import tensorflow as tf

from skin_tf.data.highlights import Highlight
from skin_tf.data.patients import NOTE_BREAK
from skin_tf.parts.weights import assign, named_weights, values_of
from skin_tf.text.batching import TEXTS, as_tensor
from skin_tf.values.clues import SLOTS
from skin_tf.values.model import ValueModel
from skin_tf.values.spec import ValueSpec
from skin_tf.values.tokens import hashed
from tests.serving.serving_ops import ops_of, unsupported_ops
from tests.values.forms import answers, features_of, fit, shown


def numbers(size, count, low=11, high=99):
    draw = random.Random(0)
    return [draw.sample(range(low, high), count) for _ in range(size)]


def size_report(size, other):
    return f"The specimen is {other} cm long. The tumour measures {size}."


@pytest.fixture(scope="module")
def sizes():
    """Half of the reports are blank though they state a size, and one value is a slip."""
    rows = numbers(90, 2)
    texts = [size_report(f"{size / 10} cm", other) for size, other in rows]
    texts[:4] = [text.replace("measures", "zyxwv measures") for text in texts[:4]]
    return fit(texts, [size / 10 for size, _ in rows[:44]] + [123.4])


def test_an_unseen_value_in_an_unseen_unit_is_found_with_its_evidence(sizes):
    text = size_report("21 x 35.5 mm", 14)
    answer = answers(sizes[0], [text])
    assert (answer["value"][0], shown(answer, text), sizes[0].spec.unit) == (3.55, ["35.5"], "cm")
    assert text[answer["evidence_start"][0, 0] : answer["evidence_end"][0, 0]] == text[28:]
    assert answer["alternatives"][0, 0] == 2.1


def test_a_value_that_is_not_in_its_text_is_reported(sizes):
    held_out = sizes[1]
    assert np.flatnonzero(~held_out["findable"]).tolist() == [44]
    assert held_out["value"][:44].tolist() == [size / 10 for size, _ in numbers(44, 2)]


def test_with_no_support_there_is_no_value(sizes):
    answer = answers(sizes[0], ["", "Seen in room 4 on day 12.", "The specimen is 14 cm long."])
    assert np.isnan(answer["value"]).all()
    assert (answer["evidence_start"] == -1).all()


def test_a_word_of_four_patients_leaves_no_trace(sizes):
    kept = sizes[0].clue_keys.numpy() // SLOTS
    assert np.isin(hashed(as_tensor(["zyxwv", "tumour"])), kept).tolist() == [False, True]


def test_a_rebuilt_and_exported_model_answers_alike_in_any_batch(sizes, tmp_path):
    model = ValueModel(ValueSpec.from_json(sizes[0].spec.to_json()))
    assign(named_weights(model), values_of(named_weights(sizes[0])))
    module = tf.Module()
    module.held = [each.value for each in model.weights]
    module.answer = tf.function(lambda texts: model(features_of(model, texts)), input_signature=[TEXTS])
    tf.saved_model.save(module, str(tmp_path))
    assert not unsupported_ops(ops_of(tmp_path))
    texts = [size_report("4 cm", 20), "", "1 2 3 " * 50, size_report("12 mm", 9)]
    together = module.answer(as_tensor(texts))
    for row, text in enumerate(texts):
        for name, alone in answers(sizes[0], [text]).items():
            np.testing.assert_allclose(together[name][row], alone[0], atol=1e-5)


def test_a_sum_shows_each_term():
    def report(one, two, age):
        return f"Aged {age}. We gave the drug (n = {one}) or a placebo (n = {two}) for a week."

    rows = numbers(40, 3)
    model, _ = fit([report(*row) for row in rows], [one + two for one, two, _ in rows])
    answer = answers(model, [report(120, 85, 60)])
    assert (answer["value"][0], shown(answer, report(120, 85, 60))) == (205, ["120", "85"])


@pytest.mark.parametrize(
    "rule", [max, lambda row: row[0], lambda row: row[-1]], ids=["largest", "first", "latest"]
)
def test_it_learns_which_of_a_patients_values_counts(rule):
    rows = numbers(70, 4)
    texts = [NOTE_BREAK.join(f"Seen today. The marker is {each} now." for each in row) for row in rows]
    model, _ = fit(texts[:50], [rule(row) for row in rows[:50]], patients=True)
    assert answers(model, texts[50:])["value"].tolist() == [rule(row) for row in rows[50:]]


def test_a_like_score_on_another_scale_is_not_stated_though_only_blanks_show_it():
    rows = numbers(60, 2, 2, 10)
    scales = ["Alpha"] * 30 + ["Beta"] * 25 + ["Alpha"] * 5
    texts = [
        f"Block {block} was cut. In all the {scale} total score is {score} points."
        for (score, block), scale in zip(rows, scales, strict=True)
    ]
    model, _ = fit(texts, [score for score, _ in rows[:30]])
    expected = [np.nan] * 25 + [score for score, _ in rows[55:]]
    np.testing.assert_equal(answers(model, texts[30:])["value"], expected)


def test_hints_decide_between_zero_and_a_count():
    counts = [count for (count,) in numbers(40, 1, 2, 9)]
    texts = [f"Nodes with {count} deposits or no deposits." for count in counts]
    hints = np.eye(2)[np.arange(40) % 2]
    model, _ = fit(texts, counts * hints[:, 1], hints=hints)
    answer = answers(model, texts[:1] * 2, np.eye(2))
    assert answer["value"].tolist() == [0, counts[0]]
    assert shown(answer, texts[0]) == ["no"]


def test_only_a_doubtful_value_gives_way_and_only_to_a_surer_cell(sizes):
    doubtful = " ".join(f"The tumour measures {size} cm." for size in (4.1, 4.2, 4.3, 4.4, 4.5, 4.6))
    features = features_of(sizes[0], as_tensor([doubtful] * 3 + [size_report("4 cm", 20)]))
    answer = sizes[0](features | {"against": np.float32([[1, 0], [0, 0.01], [0, 1], [0, 1]])})
    assert np.isfinite(answer["first_value"]).all()
    assert np.isnan(answer["value"]).tolist() == [False, False, True, False]


def test_highlights_tell_equal_numbers_apart():
    def report(left, right):
        return f"The left side has {left} marks. The right side has {right} marks."

    values = [value for (value,) in numbers(20, 1)]
    texts = [report(value, value) for value in values]
    model, _ = fit(texts, values, highlights=[[Highlight(35, 50, None)]] * 20)
    assert answers(model, [report(31, 47)])["value"].tolist() == [47]


@pytest.mark.parametrize(("name", "expected"), [("serumSodium", 131), ("chloride_mmol", 97)])
def test_the_columns_name_tells_equal_numbers_apart(name, expected):
    values = [value for (value,) in numbers(8, 1, 90, 140)]
    model, _ = fit([f"Sodium {value}. Chloride {value}." for value in values], values, name=name)
    assert answers(model, ["Sodium 131. Chloride 97."])["value"].tolist() == [expected]


def test_the_order_of_day_and_month_is_learnt():
    days = [(day, month) for day, month in numbers(30, 2, 1, 13)]
    texts = [f"Born 1/1/1950. Operated on {day}/{month}/2019." for day, month in days]
    model, _ = fit(texts, [20190000 + 100 * month + day for day, month in days], "date")
    assert answers(model, ["Born 2/3/1961. Operated on 4/7/2023."])["value"].tolist() == [20230704]


def test_a_description_alone_gives_uncalibrated_answers():
    model, _ = fit([], [], descriptions=["The tumour's largest dimension, in cm."])
    answer = answers(model, ["Aged 61. The specimen weighs 40 g. Tumor: 21 x 35 mm.", "Aged 61."])
    np.testing.assert_equal(answer["value"], [3.5, np.nan])
    assert not model.spec.calibrated


@pytest.mark.parametrize("values", [[3], [np.nan] * 3, [3, 4, 5]])
def test_texts_without_any_number_still_train(values):
    model, held_out = fit(["plain words"] * 4, values)
    assert np.isnan(held_out["value"]).all()
    assert held_out["findable"].tolist() == np.isnan(values).tolist()
    assert np.isnan(answers(model, ["plain words"])["value"][0])
