import io
import json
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
    for expected in [
        "model-0a1b2c3d Trained 2031-05-01 Scored 2031-05-06",
        "Accuracy 81.2%",
        "in 1 subgroup: site = S0 (25.0%)",
        "S0 20 25.0% 11.2 to 46.9% Weak",
        "(4 pooled values) 80",
        "confidence of 87.5% or more",
        "These documents chose the cut",
        "Label Cases Precision Recall F1",
        "2.5% were unlike",
        "linear 70.0% 65.0 to 75.0% This model is better (p < 0.001)",
        "were calibrated",
        "1,128 documents, train.csv, fingerprint ffffffffffff",
        "words × 0.25, reader × 0.75",
        "seed=7",
    ]:
        assert expected in words
    assert "V00000" not in (tmp_path / "page.html").read_text()
    assert json.loads(json.dumps(ABOUT.to_json()))["promise"]["cut"] == 0.875


def test_the_card_says_what_was_not_validated(open_card):
    markup = "<u>&amp;\udc00"
    few = score(Outcomes([[1, 0]] * 2, [[1, 0]] * 2, [[1, 0]] * 2, [markup, "b"], False), intervals=True)
    words = open_card(few, About(markup, folds=2))
    for expected in [
        "2-fold",
        "34.2 to 100.0%",
        "No accuracy was",
        "No other model",
        "No subgroups",
        "not calibrated",
    ]:
        assert expected in words
    assert words.count("<u>&amp;�") == 2


@pytest.mark.parametrize(
    ("classes", "sites", "name", "left_out"),
    [
        (4, 16, "{}", False),
        (22, 30, "{}", False),
        (22, 20, "{}, Malignant Neoplasm of Overlapping Sites", False),
        (90, 90, "{}", True),
    ],
)
def test_it_prints_on_one_a4_page_with_nothing_cut_off(
    open_card, page, printer, classes, sites, name, left_out
):
    about = replace(ABOUT, settings={f"setting_{number}": number for number in range(80)})
    words = open_card(scores(classes, sites, name, multi_label=classes == 22), about)
    assert ("lowest of" in words) == ("more rows" in words) == left_out
    assert page.locator("#subgroups .weak").count() == 1
    printer(millimetres=188)
    spills = "[...document.querySelectorAll('html, section')].filter(e => e.scrollWidth > e.clientWidth)"
    assert page.evaluate(f"{spills}.length") == 0
    (sheet,) = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert (sheet.mediabox.width, sheet.mediabox.height) == pytest.approx((595, 842), abs=1)
    assert "Settings" in sheet.extract_text()
