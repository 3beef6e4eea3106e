"""Find cases, in a browser and by keyboard alone."""

import csv
import re

import pytest
from playwright.sync_api import expect

from skin_tf.data.documents import Document
from tests.cohort.searching import FINDINGS, is_true, reports, with_index
from tests.review.pages import enter, press, serving
from tests.review.reviews import add_label, decide, new_store, running, write_lines

SLOW = 240_000  # Milliseconds: counting the words imports TensorFlow, at a low priority.


def shown(page):
    """Waits until the case on the screen can be answered, and gives its text."""
    expect(page.locator("#search-case[aria-busy=false]")).to_be_visible(timeout=SLOW)
    return page.locator("#search-text").inner_text()


def answer(page, key=None):
    text = shown(page)
    with page.expect_response(re.compile("/reads/.*/answers")):
        press(page, key or ("y" if is_true(text) else "n"))
    return text


def start(page, name, description="", known=""):
    expect(page.locator("#search-name")).to_be_focused()
    for words in (name, description, known):
        page.keyboard.type(words)
        press(page, "Tab")
    press(page, "Enter")


def open_search(page, app):
    enter(page, app)
    expect(page.locator("#labels")).to_be_visible()
    press(page, "Escape", "g")


def test_from_one_description_to_a_cohort_and_its_statement(page, run):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with serving(with_index(new_store(run, reports(16, 3), labels=[]))) as app:
        open_search(page, app)
        start(page, "Effusion", "There is a pleural effusion.")
        shown(page)
        assert page.locator("#search-text mark.current").inner_text() in FINDINGS
        assert all(is_true(answer(page)) for _ in range(3))
        expect(page.locator("#search-found")).to_have_text("3")
        expect(page.locator("#search-claim")).to_contain_text("any of the 13 unread could be a true case")
        for _ in range(2):
            answer(page)
        expect(page.locator("#search-picked")).to_contain_text("Random check")
        for _ in range(10):
            assert not is_true(answer(page))
        # One of the 11 is unread. It could be true, since E(1) = 11 is short of 20.
        claim = "With 95% confidence, at most 1 true case is missed, so you have found at least 75% of all."
        expect(page.locator("#search-claim")).to_have_text(claim)
        expect(page.locator("#search-goal-rows tr").first.locator("td")).to_have_text(
            ["80% recall", "1", "1"]
        )

        press(page, "v")
        expect(page.locator("#search-statement")).to_be_focused()
        press(page, "c")
        expect(page.locator("#news")).to_contain_text("Copied")
        statement = page.evaluate("navigator.clipboard.readText()")
        assert "15 of the 16 were read" in statement
        assert "recall (sensitivity) is at least 75%" in statement
        assert not re.search(r"Quill|pleural|\br\d|\bann\b", statement)
        page.locator("[data-cohort=csv]").focus()
        with page.expect_download() as download:
            press(page, "Enter")
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert sorted(row["id"] for row in rows) == ["r0", "r1", "r2"]


def test_a_label_starts_it_and_answers_can_be_undone_and_changed(page, run):
    markup = Document("<b>x</b>", "<img src=x> Left pleural effusion.", own_id=True)
    store = with_index(new_store(run, [*reports(16, 1), markup], labels=["normal"]))
    add_label(store, "effusion", ["Left pleural effusion."])
    decide(store, 1, [1])
    with serving(store) as app:
        enter(page, app)
        expect(page.locator("#case")).to_be_visible()
        press(page, "g")
        expect(page.locator("#search-label")).to_be_focused()
        press(page, "ArrowDown", "ArrowDown", "Tab", "Tab", "Tab")
        page.context.grant_permissions(["clipboard-write"])
        page.evaluate("navigator.clipboard.writeText('r0\\r\\nnobody\\r\\n')")
        press(page, "Control+v", "Enter")
        expect(page.locator("#search-error")).to_contain_text("have the id nobody")
        press(page, "Control+a", "Delete", "Enter")
        assert answer(page, "n") == markup.text
        shown(page)
        press(page, "u")
        expect(page.locator("#search-case-name")).to_have_text("<b>x</b>")
        press(page, "c")
        page.keyboard.type("<i>ask</i>\n")
        answer(page, "s")
        shown(page)

        press(page, "v")
        expect(page.locator("#search-statement")).to_contain_text("1 could not be decided")
        press(page, "Tab", "ArrowDown")
        expect(page.locator("#search-rows td")).to_have_text(["<b>x</b>", "Likeliest", "<i>ask</i>", "ann"])
        press(page, "Escape", "ArrowDown", "Enter")
        expect(page.locator("#search-picked")).to_contain_text("ann answered unsure")
        answer(page, "y")
        expect(page.locator("#search-statement")).to_contain_text("2 true cases were found")


@pytest.mark.slow
def test_from_one_known_case_through_a_kill_and_a_restart(page, run, tmp_path):
    notes = write_lines(tmp_path / "notes.jsonl", [{"id": each.id, "text": each.text} for each in reports()])
    with running(run, f"--input={notes}") as app:
        open_search(page, app)
        start(page, "Effusion", known="r0")
        assert is_true(answer(page))
        waiting = shown(page)
    with running(run) as app:
        open_search(page, app)
        assert shown(page) == waiting
        expect(page.locator("#search-read")).to_have_text("in 2 read, of 60")
