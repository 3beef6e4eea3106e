"""The report, as a user meets it: in a browser."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from skin_tf.errors import UserError
from skin_tf.report.page import MAX_REPORT_DOCUMENTS, write_report
from skin_tf.results.records import Evidence, Prediction, Segment

PASSAGE = "The tumour invades the serosa."
TEXT = "Nothing of note.\n" * 200 + PASSAGE + " Margins are clear."


def window(text, passage, label=None):
    start = text.index(passage)
    return Evidence(start, start + len(passage), passage, 0.8, label)


def prediction(id, label="T1", confidence=0.9, text=TEXT, classes=("T1", "T2"), **changes):
    key = window(text, PASSAGE)
    segments = [Segment(0, key.start, 0.2), Segment(key.start, key.end, 0.8)]
    rest = (1 - confidence) / (len(classes) - 1)
    probabilities = {name: confidence if name == label else rest for name in classes}
    return replace(
        Prediction(id, label, None, probabilities, confidence, [key], 900, False, True, segments), **changes
    )


FOUR = [prediction("a"), prediction("b", "T2", 0.57), prediction("c", "T2", 0.8), prediction("d", "T1", 0.7)]
FOUR_TARGETS = np.array([[1, 0], [1, 0], [0, 1], [1, 0]])


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The report's browser tests need `chromium` on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report. Afterwards, checks that it made no request and logged no error."""
    page = browser.new_page(offline=True)
    path = tmp_path / "report.html"
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(predictions, texts=None, **options):
        write_report(path, texts or [TEXT] * len(predictions), predictions, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
    assert errors == []


def listed(page):
    return page.locator("#list .id").all_text_contents()


def marked(page):
    return "".join(page.locator("#text mark.current").all_text_contents())


def table(page, section):
    return [row.split() for row in page.locator(f"#{section} tbody tr").all_inner_texts()]


def test_filter_open_and_find_the_passage(open_report):
    page = open_report(FOUR, [TEXT, TEXT, TEXT + " Rare\nword", TEXT], targets=FOUR_TARGETS)
    assert listed(page) == ["b", "d", "c", "a"]
    page.select_option("#result", label="Mistakes")
    assert listed(page) == ["b"]
    page.select_option("#result", label="Correct")
    page.select_option("#predicted", label="T2 (2)")
    assert listed(page) == ["c"]
    page.select_option("#truth", label="T1 (3)")
    expect(page.get_by_text("No document matches")).to_be_visible()
    page.click("#clear")
    page.fill("#search", "rare WORD")
    assert listed(page) == ["c"]
    page.fill("#search", "")
    page.fill("#lowest", "70")
    page.fill("#highest", "80")
    page.select_option("#order", label="Most sure first")
    assert listed(page) == ["c", "d"]

    page.locator("#list button").last.click()
    assert page.inner_text("#document-id") == "d"
    assert page.inner_text("#probabilities").split() == ["T1", "70.0%", "T2", "30.0%"]
    assert page.text_content("#text") == TEXT
    assert marked(page) == PASSAGE
    expect(page.locator("#text mark")).to_be_in_viewport()
    expect(page.locator("#text > *")).to_have_class(["shade-2", "shade-8 current", "shade-0"])
    expect(page.get_by_text("not proof of why")).to_be_visible()


def test_scores_and_charts(open_report):
    page = open_report(FOUR, targets=FOUR_TARGETS, read_curve=[(1.0, 0.75), (0.0, 0.5)])
    assert table(page, "confusion") == [["T1", "2", "1"], ["T2", "0", "1"]]
    assert table(page, "classes")[0][:6] == ["T1", "1.000", "1.000", "to", "1.000", "0.667"]
    assert table(page, "reliability")[0] == ["57.0%", "0.0%", "1"]
    assert table(page, "handover")[1] == ["25.0%", "70.0%", "3", "100.0%"]
    assert table(page, "reading") == [["0.0%", "50.0%"], ["100.0%", "75.0%"]]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    page.get_by_label("True T1, predicted T2").click()
    assert listed(page) == ["b"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_shows_as_text(open_report):
    markup = "</script></title><!--<script>\"'><img src=missing.png><u>&amp;{{ 1 }}</u>"
    text = markup + PASSAGE + markup
    one = prediction(markup, markup, 0.9, text, (markup, "T2"), evidence=[window(text, PASSAGE, markup)])
    page = open_report([one], [text], targets=np.array([[1, 0]]), title=markup)
    assert page.title() == page.inner_text("h1") == page.inner_text("#document-id") == markup
    assert listed(page) == [markup]
    assert page.text_content("#text") == text
    for place in ["#answer", "#probabilities", "#windows", "#predicted", "#classes", "#confusion"]:
        assert markup in page.text_content(place)
    assert page.locator("u, img:not([src^='data:'])").count() == 0
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none';")


def test_odd_characters_do_not_shift_the_passage(open_report):
    text = "😀👩‍⚕️\ud83d\ude00 \udc00\0\r\n\r\u2028é" + PASSAGE + "😀"
    page = open_report([prediction("\ud800", "\udc00", 0.9, text, ("\udc00", "T2"))], [text])
    assert marked(page) == PASSAGE
    assert page.text_content("#text") == "😀👩‍⚕️�� ��\r\n\n\u2028é" + PASSAGE + "😀"
    assert listed(page) == ["�"]


def test_multi_label_with_overlapping_windows_and_unknown_labels(open_report):
    evidence = [window(TEXT, "tumour invades", "T1"), window(TEXT, "invades the serosa", "T2")]
    predictions = [
        replace(prediction(id, evidence=evidence), label=None, labels=labels)
        for id, labels in [("both", ["T1", "T2"]), ("neither", []), ("unsure", ["T1"]), ("unlabelled", [])]
    ]
    page = open_report(predictions, targets=np.array([[1, -1], [0, 1], [-1, 0], [-1, -1]]))
    assert marked(page) == "tumour invades"
    page.get_by_role("button", name="Key passage for T2").click()
    assert marked(page) == "invades the serosa"
    assert table(page, "confusion") == [["T1", "1", "0", "0", "1", "2"], ["T2", "0", "1", "0", "1", "2"]]
    page.select_option("#result", label="Correct")
    assert listed(page) == ["both", "unsure"]
    page.get_by_label("T2, rightly absent").click()
    assert listed(page) == ["unsure"]
    page.click("#clear")
    page.select_option("#predicted", label="No label")
    assert listed(page) == ["neither", "unlabelled"]


def test_says_what_was_not_read_or_not_seen(open_report):
    page = open_report([prediction("cut", read=False, truncated=True), prediction("whole")])
    assert "reader did not run" in page.inner_text("#notices")
    assert "Key passage" in page.inner_text("#windows")
    assert page.locator("#text .unseen").all_text_contents() == [" Margins are clear."]
    page.click("#next")
    assert page.inner_text("#notices") == ""
    assert page.locator("#text .unseen").count() == 0


def test_no_evidence_no_labels_and_an_empty_text(open_report):
    plain = prediction(np.int64(7), confidence=np.float32(0.75), evidence=[], segments=[], read=False)
    page = open_report([replace(plain, truncated=True), replace(plain, tokens=0)], [TEXT, ""])
    assert page.text_content("#text") == TEXT
    assert (
        page.inner_text("#notices") == "This document is too long for the model, which saw only part of it."
    )
    assert page.locator("mark, #performance").count() == 0
    expect(page.locator("#result")).to_be_hidden()
    page.click("#next")
    assert "no words" in page.inner_text("#notices")


def test_keyboard_reaches_every_page_of_the_list(open_report):
    page = open_report([prediction(number, confidence=0.6 + number / 1000) for number in range(120)])
    assert listed(page) == [str(number) for number in range(50)]
    page.focus("#clear")
    for key, opened in [("Tab", "0"), ("ArrowDown", "1"), ("End", "119"), ("ArrowUp", "118")]:
        page.keyboard.press(key)
        assert page.inner_text("#list :focus .id") == page.inner_text("#document-id") == opened
    page.click("#previous-page")
    assert listed(page) == [str(number) for number in range(50, 100)]


def test_many_classes_give_the_commonest_mistakes(open_report):
    classes = [f"C{number}" for number in range(41)]
    predictions = [prediction(label, label, classes=classes) for label in ["C0", "C1", "C2", "C2"]]
    page = open_report(predictions, targets=np.eye(41)[[0, 0, 40, 40]])
    assert table(page, "confusion") == [["C40", "C2", "2"], ["C0", "C1", "1"]]


def test_no_documents(open_report):
    assert open_report([]).inner_text("main") == "The input held no documents."


def test_a_failure_leaves_the_older_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("older")
    too_many = MAX_REPORT_DOCUMENTS + 1
    with pytest.raises(UserError, match="at most 20,000"):
        write_report(path, [TEXT] * too_many, FOUR[:1] * too_many)
    with pytest.raises(TypeError):
        write_report(path, [TEXT, None], FOUR[:2])
    with pytest.raises(UserError, match=re.escape(str(path))):
        write_report(path / "inside.html", [TEXT], FOUR[:1])
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("report.html", "older")]


def test_shows_the_excerpts_that_the_reader_read(open_report):
    start = TEXT.index("serosa")
    page = open_report([prediction("a", excerpts=((0, 7), (start, start + 15)))])
    assert page.locator("#text .read").all_text_contents() == ["Nothing", "serosa.", " Margins"]
