import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader

from skin_tf.ensemble.promise import Promise, Target
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.report.about import About, Baseline, DataSet
from skin_tf.report.card import write_card

ABOUT = About(
    "skin",
    "default",
    version="model-0a1b2c3d",
    software="9.9.9",
    trained="2031-05-01",
    scored="2031-05-06",
    settings={"seed": 7},
    data=[DataSet("Training", 1128, "f" * 64, "train.csv"), DataSet("Test", 600, "e" * 64, "test.csv")],
    promise=Promise(Target(0.95), 1128, "fresh", 0.875, coded=700, accuracy=0.97),
    chose_cut=True,
    parts={"words": 0.25, "reader": 0.75},
    baseline=Baseline("linear", 0.7, [0.65, 0.75], 0.0004),
    calibrated=True,
    title="T stage from pathology reports",
)


def scores(classes=4, sites=4, name="{}", multi_label=False):
    """Twenty documents a site. The first site is a quarter right, and the others wholly."""
    number = np.arange(20 * sites)
    right = (number >= 20) | (number < 5)
    targets, predicted = np.eye(classes)[number % classes], np.eye(classes)[(number + ~right) % classes]
    names = [name.format(f"L{each}") for each in range(classes)]
    outcomes = Outcomes(
        targets, 0.9 * predicted + 0.1 / classes, predicted, names, multi_label, None, number >= 0, number < 2
    )
    columns = {
        "site": [name.format(f"S{each}") for each in number // 20],
        "visit": [f"V{each:06}" for each in number // 20],
    }
    return json.loads(json.dumps(score(outcomes, intervals=True, columns=columns)))


@pytest.fixture
def open_card(page, tmp_path):
    def open_card(scores, about=ABOUT):
        write_card(tmp_path / "page.html", scores, about)
        page.goto((tmp_path / "page.html").as_uri())
        return " ".join(page.inner_text("main").split())

    return open_card


def test_the_card_says_what_was_validated(open_card, tmp_path):
    words = open_card(scores())
    opening, technical = words.split("Technical details")
    for expected in [
        "T stage from pathology reports Version model-0a1b2c3d Trained 2031-05-01 Tested 2031-05-06",
        "gives one of 4 labels: L0, L1, L2 or L3",
        "right for 65 of 80 documents (81.2%)",
        "confidence in it is 87.5% or more",
        "with 90% certainty, at least 95% of the unchecked answers are right",
        "65 unchecked and right 15 unchecked and wrong",
        "† These same documents were used to choose the cut",
        "It missed L1 in 4 of 20 true cases",
        "where site is S0 (25.0%)",
        "Label True cases Sensitivity Specificity PPV Found or reviewed†",
        "S0 20 25.0% 11.2 to 46.9% Weak",
        "(4 pooled values) 80",
    ]:
        assert expected in opening
    # L0 is missed 3 times in 20, and given to 4 of the 60 others.
    assert re.search(r"L0 20 85.0% \(\S+\) 93.3% \(\S+\) 81.0% \(\S+\) 85.0% \(64.0–94.8\)", opening)
    assert not re.search("skin|held-out|F1|recipe|reader", opening)
    for expected in [
        "against 70.0% (65.0 to 75.0%) for the model “linear”. This model is better (p < 0.001)",
        "were calibrated",
        "1,128 documents, train.csv. Fingerprint ffffffffffff",
        "words (weight 0.25), reader (0.75)",
        "seed=7",
    ]:
        assert expected in technical
    assert "V00000" not in (tmp_path / "page.html").read_text()
    assert json.loads(json.dumps(ABOUT.to_json()))["promise"]["cut"] == 0.875


def test_the_card_says_what_was_not_validated(open_card):
    markup = "<u>&amp;\udc00"
    few = score(Outcomes([[1, 0]] * 2, [[1, 0]] * 2, [[1, 0]] * 2, [markup, "b"], False), intervals=True)
    words = open_card(few, About("skin", folds=2, title=markup))
    for expected in [
        "2-fold",
        "34.2 to 100.0%",
        "Nothing. A person must check every answer",
        "Too few true cases to judge: <u>&amp;� (found 2 of 2), b (none)",
        "No other model",
        "No subgroups",
        "not calibrated",
    ]:
        assert expected in words
    assert words.count("<u>&amp;�") == 4


def test_each_state_of_a_promise_is_put_in_words(open_card, page):
    patients, found = scores(multi_label=True), "18.8% of the coded answers were wrong (15 of 80)"
    for promise, chose_cut, expected in [
        (
            Promise(Target(0.9), 80, "fresh", reachable=0.72),
            True,
            "Nothing. A person must check every answer. The target was that at least 90% of the unchecked "
            "patients have every label right. That cannot be shown from the 80 patients of this test, of "
            "which only 65 were wholly right. The highest target that they could meet is 72%",
        ),
        (Promise(Target(0.9), 300, "held-out", withdrawn=found), False, f"But in a test, {found}."),
        (Promise(Target(0.9), 0, "held-out"), False, "No random sample of labelled patients"),
        (
            Promise(Target(None, 0.98, ("L1", "L2")), 300, "held-out", 0.0, {"L1": 0.02}, lacking={"L2": 9}),
            False,
            "too few true cases of L2, so any answer that leaves it out needs review. The model marks each "
            "answer “coded alone” or “needs review”. The promise: with 90% certainty, at least 98% of the "
            "true cases of each of L1 and L2 are either found or sent to review.",
        ),
    ]:
        words = open_card(patients, replace(ABOUT, promise=promise, chose_cut=chose_cut, patients=True))
        assert expected in " ".join(page.inner_text("#promise").split())
        assert "Every label was right for 65 of 80 patients" in words
        assert ("withdrawn" in words) == bool(promise.withdrawn)
        assert "document" not in words and "†" not in words


def test_the_card_claims_no_check_that_the_model_does_not_make(open_card):
    assert re.search("text contradicts it.*is unlike those of training", open_card(scores()))
    plain = replace(ABOUT, checks_passages=False, checks_familiarity=False)
    assert "Even then it needs review if the text is empty." in open_card(scores(), plain)


def test_with_no_test_set_the_figures_are_those_that_chose_the_cut(open_card):
    held_out = {name: value for name, value in scores().items() if "auto" not in name}
    promise = Promise(Target(0.95), 80, "held-out", 0.875, coded=40, accuracy=0.975)
    words = open_card(
        held_out, replace(ABOUT, promise=promise, chose_cut=False, data=ABOUT.data[:1], folds=5)
    )
    assert (
        "In training, 40 of 80 documents (50.0%†) could stand unchecked. Of those, 97.5%† were right."
        in words
    )


@pytest.mark.parametrize(
    ("classes", "sites", "name", "left_out"),
    [(22, 20, "{}, Malignant Neoplasm of Overlapping Sites", False), (70, 70, "{}", True)],
)
def test_it_prints_on_a4_at_a_readable_size_and_names_the_model_on_every_page(
    open_card, page, printer, classes, sites, name, left_out
):
    words = open_card(scores(classes, sites, name, multi_label=classes == 22))
    assert ("lowest of" in words) == ("more rows" in words) == left_out
    assert page.locator("#subgroups .weak").count() == 1
    printer(millimetres=180)
    spills = "[...document.querySelectorAll('html, section')].filter(e => e.scrollWidth > e.clientWidth)"
    assert page.evaluate(f"{spills}.length") == 0
    sizes = "[...document.querySelectorAll('main *')].map(e => parseFloat(getComputedStyle(e).fontSize))"
    assert min(page.evaluate(sizes)) * 0.75 >= 8.49  # In points.
    sheets = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert (sheets[0].mediabox.width, sheets[0].mediabox.height) == pytest.approx((595, 842), abs=1)
    texts = [" ".join(each.extract_text().split()) for each in sheets]
    assert all(ABOUT.title in each for each in texts)
    assert "The promise:" in texts[0] and "Settings" in texts[-1]
