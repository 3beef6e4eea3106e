"""The report and the card of a form, in a browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from skin_tf.data import LabelSet
from skin_tf.data.fields import parse_fields
from skin_tf.data.forms import table_from_memory
from skin_tf.ensemble.promise import Promise, Target
from skin_tf.form_validation import score_rows
from skin_tf.report.about import About
from skin_tf.report.card import write_card
from skin_tf.report.form_page import write_form_report
from skin_tf.results.records import Cell, Evidence, FormPrediction
from tests.report.test_page import choose, in_view, listed, marked, open_topic, settled, table, words

FIELDS = parse_fields("stage,sites:choices,size:number,operated:date,grade")
LABELS = {
    "stage": LabelSet(("T1", "T2", "not stated")),
    "sites": LabelSet(("liver", "lung"), multi_label=True),
    "grade": LabelSet(("G1", "G2")),
}
TEXT = (
    "😀 Stage pT2.\n"
    + "Nothing of note.\n" * 90
    + "It measures 3.5 cm.\nSpread to the liver.\nOn 2 April 2019."
)
TRUTH = {
    "stage": ["T2", "T1", "T9", "not stated"],
    "sites": ["liver", "liver;lung", None, "liver"],
    "size": [3.5, 4, None, "not stated"],
    "operated": ["2019-04-02", None, None, None],
}
ABOUT = About(
    "skin",
    title="Registry form",
    fields=[each.name for each in FIELDS],
    promises={
        "stage": Promise(Target(0.9), 4, "fresh", 0.85),
        "sites": Promise(Target(0.9), 200, "held-out", withdrawn="40.0% of the coded answers were wrong"),
        "size": Promise(Target(0.9), 200, "held-out", 0.7),
        "operated": Promise(Target(0.9), 200, "held-out", reachable=0.8),
    },
    chose_cuts=["stage"],
)


def passage(sentence, value=None, label=None):
    start = TEXT.index(sentence)
    span = (TEXT.index(value), TEXT.index(value) + len(value)) if value else (None, None)
    return [Evidence(start, start + len(sentence), sentence, 0.9, label, None, None, *span)]


def row(id, **changes):
    chances = {"T1": 0.05, "T2": 0.9, "not stated": 0.05}
    cells = {
        "stage": Cell("T2", 0.9, passage("Stage pT2."), chances, "auto"),
        "sites": Cell(
            ["liver"], 0.95, passage("the liver.", label="liver"), {"liver": 0.95, "lung": 0.01}, "review"
        ),
        "size": Cell(3.5, 0.8, passage("It measures 3.5 cm.", "3.5"), None, "auto", alternatives=((2, 0.1),)),
        "operated": Cell("2019-04-02", 0.97, passage("On 2 April 2019.", "2 April 2019"), None, "review"),
        "grade": Cell("G1", 0.99, [], {"G1": 0.99, "G2": 0.01}, "review"),
    }
    return FormPrediction(id, cells | changes)


ROWS = [
    row("a"),
    row("b"),
    row("c", operated=Cell(None, 0.85, [], None, "review")),
    row(
        "d",
        stage=Cell(None, 0.6, [], {"T1": 0.2, "T2": 0.2, "not stated": 0.6}, "review"),
        size=Cell(None, 0.9, [], None, "auto"),
    ),
]


@pytest.fixture(scope="module")
def scored():
    filled = table_from_memory([TEXT] * 4, TRUTH | {"grade": [None] * 4}, FIELDS, LABELS, None)
    return {"table": filled, "scores": score_rows(ROWS, filled)}


@pytest.fixture
def open_form(page, tmp_path):
    def open_form(about=ABOUT, **options):
        write_form_report(tmp_path / "page.html", [TEXT] * 4, ROWS, FIELDS, about, **options)
        page.goto((tmp_path / "page.html").as_uri())
        return settled(page)

    return open_form


def test_each_cell_shows_its_passage_and_its_value(open_form, scored):
    page = open_form(**scored)
    assert listed(page) == ["d", "a", "b", "c"]
    assert open_topic(page) == "stage Review not stated"
    assert "True value not stated ✓ Decision Needs review. Its confidence is under the cut of 85%" in words(
        page, "#topic"
    )
    page.keyboard.press("ArrowDown")
    assert (open_topic(page), marked(page)) == ("size 3.5", "It measures 3.5 cm.")
    assert page.inner_text("#text .value") == page.inner_text("#reasons b") == "3.5"
    assert "Next likeliest 2 (10.0%)" in words(page, "#topic")
    in_view(page.locator("#text .value"))
    for topic, sentence in [
        ("operated Review 2019-04-02", "On 2 April 2019."),
        ("grade Review G1", ""),
        ("stage T2", "Stage pT2."),
    ]:
        page.keyboard.press("ArrowRight")
        assert (open_topic(page), marked(page)) == (topic, sentence)
    in_view(page.locator("#text mark"))
    page.fill("#search", "2019-04-02")
    assert listed(page) == ["d", "a", "b"]


def test_filters_and_counts_are_of_one_field_or_of_the_whole_form(open_form, scored):
    page = open_form(**scored)
    assert (choose(page, "result", "Correct"), listed(page)) == (2, ["d", "a"])
    assert (choose(page, "result", "Mistakes"), listed(page)) == (2, ["b", "c"])
    assert page.locator("#list .errors").all_inner_texts() == ["✕ stage, sites, size", "✕ stage"]
    expect(page.locator("#truth")).to_be_disabled()
    choose(page, "field", "sites")
    choose(page, "result", "lung mistakes")
    assert (listed(page), open_topic(page)) == (["b"], "sites ✕ Wrong Review liver")
    page.reload()
    assert listed(page) == ["b"] and "True value liver, lung" in words(page, "#topic")
    choose(page, "field", "size")
    assert listed(page) == ["b"] and "True value 4" in words(page, "#topic")

    page.click("#performance-tab")
    stage, *_, grade = table(page, "fields")
    assert (stage[3:5], stage[-6:-4], stage[-2:]) == (["4", "50.0%"], ["85%", "75.0%†"], ["2", "1"])
    assert grade[3:5] == ["0", "n/a"]
    page.get_by_label("stage, unchecked mistakes").click()
    assert listed(page) == ["b", "c"]
    page.click("#performance-tab")
    page.get_by_text("Each label of stage").click()
    page.get_by_label("True (not in training), predicted T2").click()
    assert listed(page) == ["c"]


def test_the_card_and_the_report_say_the_same(open_form, scored, tmp_path):
    page = open_form(**scored)
    page.click("#performance-tab")
    in_report = words(page, "#in-force").removeprefix("What can go unchecked ")
    assert "Cells right 63.6% Tested cells to review 5" in words(page, ".topbar")
    write_card(tmp_path / "page.html", scored["scores"], ABOUT)
    page.reload()
    assert words(page, "#promise > div") == in_report
    for expected in [
        "fills in 5 fields: stage, sites, size, operated and grade",
        "7 of 11 cells were right (63.6%). Every tested cell was right in 2 of 4 documents",
        "In stage and size, a cell can stand unchecked",
        "A person must check every cell of sites, operated and grade",
        "with 90% certainty, at least 90% of the unchecked cells are right.",
        "The promise for sites is withdrawn: in a test, 40.0%",
        "3 unchecked and right 3 unchecked and wrong 5 for a person to review",
        "Not tested at all: grade",
        "85% 75.0%† 33.3%†",
        "70% 100.0% 66.7% (",
        "Each label of sites",
    ]:
        assert expected in words(page, "main")
    assert not any(each in (tmp_path / "page.html").read_text() for each in ("pT2", "2019", "3.5 cm"))


def test_a_form_with_no_true_values(open_form):
    page = open_form(replace(ABOUT, chose_cuts=()))
    assert "Documents 4 Cells to review 13" in words(page, ".topbar")
    assert "True value" not in words(page, "aside")
    page.click("#performance-tab")
    page.get_by_label("stage, to review").click()
    assert listed(page) == ["d"]
