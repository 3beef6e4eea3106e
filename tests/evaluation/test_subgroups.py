import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from skin_tf.evaluation.metrics import Outcomes, format_scores, score
from skin_tf.evaluation.subgroups import score_subgroups


def answers(right, groups=None):
    predicted = np.column_stack([right, np.logical_not(right)])
    return Outcomes([[1, 0]] * len(right), predicted, predicted, ["a", "b"], False, groups)


def test_a_weak_subgroup_comes_first_and_rare_values_are_pooled():
    sizes = {"colon": (98, 100), "cervix": (10, 20), "lung": (16, 20), "eye": (1, 2), "thymus": (10, 10)}
    right = np.concatenate([np.arange(size) < hits for hits, size in sizes.values()])
    sites = [site for site, (_, size) in sizes.items() for _ in range(size)]
    scores = json.loads(json.dumps(score(answers(right), columns={"site": sites})))
    rows = scores["subgroups"]["site"]
    assert [(row["value"], row["documents"], row["score"], row["weak"]) for row in rows] == [
        ("cervix", 20, 0.5, True),
        ("lung", 20, 0.8, False),
        ("colon", 100, 0.98, False),
        ("(2 pooled values)", 12, 11 / 12, False),
    ]
    assert "cervix 0.500 0.299 to 0.701 20 weak lung" in " ".join(format_scores(scores).split())


def named(column, value, groups=None):
    return score_subgroups(answers([True] * 12, groups), {column: [value] * 12})[column][0]["value"]


@pytest.mark.parametrize(
    "value", ["TCGA-55-6972", "4471902", "p017", "2019-04-02", "1/2/99", "a@b.org", "word " * 20]
)
def test_a_value_like_an_id_is_never_named(value):
    assert named("site", value) == "(1 pooled value)"


@pytest.mark.parametrize(
    "value", ["2019", "2015-2019", "2019-03", "60-69", "C50.9", "C509", "8140/3", "Ward 7"]
)
def test_years_bands_and_codes_are_named(value):
    assert named("site", value) == value


def test_one_patients_many_notes_are_never_named():
    assert named("Patient ID", "Smith") == named("town", "Ely", ["p"] * 12) == "(1 pooled value)"


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *[
            ("signed_by", "Okafor"),
            ("Pathologist", "lindqvist"),
            ("attendingProvider", "Ruiz"),
            ("site", "Dr. Ng"),
        ],
        *[("x", "Imke Brandt"), ("x", "OKAFOR, ADA"), ("x", "J. O'Hara"), ("unit", "Ada Okafor, MD")],
    ],
)
def test_a_clinician_is_never_named(column, value):
    assert named(column, value) == "(1 pooled value)"


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("site", "Mount Pleasant"),
        ("provider_type", "Nurse Practitioner"),
        ("race", "Native Hawaiian"),
        ("x", "Female"),
    ],
)
def test_places_and_kinds_are_named(column, value):
    assert named(column, value) == value


def test_blanks_and_whole_numbers():
    assert [named("age", value) for value in (None, np.nan, " ", 60.0)] == ["(blank)"] * 3 + ["60"]


def test_multi_label_is_micro_f1_over_the_labelled_documents():
    random = np.random.default_rng(0)
    targets, predicted = random.integers(2, size=(2, 60, 3))
    targets[:10] = -1
    outcomes = Outcomes(targets, predicted, predicted, list("abc"), True)
    rows = {row["value"]: row for row in score_subgroups(outcomes, {"sex": ["F"] * 30 + ["M"] * 30})["sex"]}
    assert rows["F"]["documents"] == 20
    assert rows["F"]["score"] == pytest.approx(f1_score(targets[10:30], predicted[10:30], average="micro"))
    assert rows["F"]["interval"][0] < rows["F"]["score"] < rows["F"]["interval"][1]
