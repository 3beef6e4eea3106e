"""The review app as a clinician meets it: in a browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from skin_tf.cli.main import main
from skin_tf.review.store import Store
from tests import toy
from tests.review.reviews import (
    LABELS,
    decide,
    deciding_sentence,
    documents,
    labels_in,
    new_store,
    note,
    patient,
    running,
    truth,
    write_lines,
)
from tests.serving.chromium import watched_page

SLOW = 240_000  # Milliseconds: a first fit imports TensorFlow, at a low priority.


@pytest.fixture(scope="module")
def browser_page():
    with watched_page() as page:
        page.set_viewport_size({"width": 1280, "height": 720})
        expect.set_options(timeout=30_000)
        yield page
        expect.set_options(timeout=5_000)


@pytest.fixture
def page(browser_page):
    yield browser_page
    browser_page.goto("about:blank")


def shown_case(page):
    expect(page.locator("#case:not([aria-busy=true])")).to_be_visible()
    return int(page.locator("#case").get_attribute("data-number"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved_by(page, key):
    with page.expect_response(re.compile("/decisions")):
        press(page, key)
    expect(page.locator("#case[aria-busy=true]")).to_have_count(0)


def mark_by_search(page, words):
    press(page, "f")
    page.keyboard.type(words)
    press(page, "Escape", "m")


def label_rightly(page, store, count):
    """By keyboard alone: finds and marks each deciding sentence, and confirms or corrects."""
    for _ in range(count):
        shown_case(page)
        press(page, "f")  # While a box has the focus, a late suggestion does not redraw the case.
        wanted = truth(store, shown_case(page))
        press(page, "Escape")
        if not store.task().multi_label:
            mark_by_search(page, toy.MARKERS[LABELS[wanted[0]]])
            suggested = page.locator(f"#choices [data-label='{wanted[0]}'][aria-pressed=true]").count()
            saved_by(page, "Enter" if suggested else str(wanted[0] + 1))
            continue
        press(page, "1", "1")
        for ticked in [each.get_attribute("data-label") for each in page.locator("#choices .chosen").all()]:
            press(page, str(int(ticked) + 1))
        for label in wanted:
            press(page, str(label + 1))
            mark_by_search(page, toy.MARKERS[LABELS[label]])
        saved_by(page, "Enter")


def rows_of(kind):
    def labels(row):
        return (
            [LABELS[row % 3]]
            if kind != "multi"
            else [each for bit, each in enumerate(LABELS) if row >> bit & 1]
        )

    if kind != "patients":
        return [{"id": f"n{row}", "text": note(labels(row), row)} for row in range(60)]
    return [
        {
            "mrn": f"p{row}",
            "day": f"2020-01-0{day}",
            "text": note(labels(row) * (day == row % 2 + 1), f"{row} {day}", 3),
        }
        for day in (2, 3, 1)
        for row in range(60)
    ]


@pytest.mark.parametrize(
    "kind", ["single", *(pytest.param(each, marks=pytest.mark.slow) for each in ("multi", "patients"))]
)
def test_from_an_unlabelled_file_to_a_kept_model_through_a_kill(page, kind, encoder, tmp_path):
    source, run, store = (
        write_lines(tmp_path / "notes.jsonl", rows_of(kind)),
        tmp_path / "run",
        Store(tmp_path / "run"),
    )
    original = source.read_bytes()
    flags = [f"--input={source}", f"--read_encoder={encoder}"]
    columns = ["--patient_column=mrn", "--date_column=day"] * (kind == "patients")
    with running(run, *flags, *columns, classifier="") as app:
        page.goto(app.address)
        expect(page.get_by_label("Label 1", exact=True)).to_be_focused()
        if kind == "multi":
            press(page, "Shift+Tab", "ArrowDown", "Tab")
        press(page, "A", *["Tab"] * 3, "B", *["Tab"] * 3, "C", "Enter")
        label_rightly(page, store, 10)
    saved_by_kill = [each.decision for each in store.decided()]
    press(page, "h")
    expect(page.get_by_role("alert")).to_contain_text("The app has stopped")

    with running(run, *flags, classifier="") as app:
        page.goto(app.address)
        expect(page.locator("#tally")).to_have_text("10 of 60 reviewed")
        label_rightly(page, store, 15)
        expect(page.locator("#model-status")).to_have_text("Learnt from 20 labels", timeout=SLOW)
        expect(page.locator("#verdict")).to_contain_text("Suggested")
        expect(
            page.locator("#text mark.suggested, #verdict:has-text('No label applies')").first
        ).to_be_visible()
        if kind == "patients":
            expect(page.locator(".note-heading")).to_contain_text(["2020-01-01", "2020-01-02", "2020-01-03"])
        press(page, "p")
        expect(page.locator("#figures")).to_contain_text("of 5 spot checks", timeout=SLOW)
        page.get_by_role("button", name="Keep this model").press("Enter")
        expect(page.locator("#keep-status")).to_contain_text("with 20 labels", timeout=SLOW)

    decided = [each.decision for each in store.decided()]
    assert decided[:10] == saved_by_kill
    for decision in decided:
        text = store.case(decision.case).text
        assert decision.labels == truth(store, decision.case)
        marked = sorted((label, text[start:end]) for start, end, label in decision.marks)
        assert marked == [(label, deciding_sentence(LABELS[label])) for label in decision.labels]
    assert source.read_bytes() == original

    results = tmp_path / "results.jsonl"
    assert (
        main(["--stage=predict", f"--output_dir={run}", f"--input={source}", f"--predictions={results}"]) == 0
    )
    answers = [json.loads(line) for line in results.read_text().splitlines()]
    texts = {store.case(case).id: store.case(case).text for case in range(1, 61)}
    right = [
        answer.get("labels", [answer.get("label")]) == labels_in(texts[answer["id"]]) for answer in answers
    ]
    assert len(right) == 60 and sum(right) >= 54


def taught_store(folder, count, sentences=6):
    cases = documents(60)
    for row, case in enumerate(cases):
        case.text = note([LABELS[row % 3]], row, sentences)
    store = new_store(folder, cases)
    store.remember("layout", {})
    for case in store.open_cases(count, held_out=False):
        decide(store, case, truth(store, case))
    for case in store.open_cases(count // 4, held_out=True):
        decide(store, case, truth(store, case))
    return store


def test_evidence_comes_first_and_one_key_confirms_corrects_skips_or_undoes(page, tmp_path):
    store = taught_store(tmp_path, 12, sentences=150)
    with running(tmp_path) as app:
        page.goto(app.address)
        expect(page.locator("#verdict")).to_contain_text("Suggested")
        first = shown_case(page)
        (label,) = truth(store, first)
        evidence = page.locator("#text mark.suggested")
        expect(evidence).to_have_text(deciding_sentence(LABELS[label]))
        assert len(page.locator("#text").inner_text()) < 1_400
        press(page, "d")
        assert page.locator("#text").text_content() == store.case(first).text
        expect(evidence).to_be_in_viewport()

        press(page, "m", "c")
        page.keyboard.type("Sure: 1 d s")
        press(page, "Enter")
        saved_by(page, "Enter")
        decision = store.decided(first)[0].decision
        assert (decision.labels, decision.suggested, decision.comment) == ([label], [label], "Sure: 1 d s")
        assert [store.case(first).text[start:end] for start, end, _ in decision.marks] == [
            deciding_sentence(LABELS[label])
        ]

        saved_by(page, "u")
        assert (shown_case(page), store.decided(first)) == (first, [])
        expect(page.get_by_label("Comment", exact=True)).to_have_value("Sure: 1 d s")
        saved_by(page, str((label + 1) % 3 + 1))
        assert store.decided(first)[0].decision.labels == [(label + 1) % 3]

        skipped = shown_case(page)
        saved_by(page, "s")
        assert store.decided(skipped)[0].decision.labels is None
        with page.expect_response(re.compile("/decisions")):
            for _ in range(6):  # Held down.
                page.keyboard.down("s")
                shown_case(page)
        page.keyboard.up("s")
        saved_by(page, "s")
        expect(page.locator("#verdict")).to_contain_text("Spot check")
        assert store.case(shown_case(page)).held_out and len(store.decided()) == 19
        expect(page.locator("#text mark, #choices .bar, #choices .chosen, #confirm:visible")).to_have_count(0)

        press(page, "h")
        page.get_by_label("Search ids").fill("sure")
        expect(page.locator("#history-rows tr")).to_have_count(1)
        page.locator("#history-rows button").press("Enter")
        expect(page.locator("#verdict")).to_contain_text("Past decision")
        saved_by(page, str(label + 1))
        expect(page.locator("#history-rows tr")).to_contain_text(f"{LABELS[label]}Confirmed1Sure")


def test_markup_stays_text_and_the_mouse_marks_by_code_point(page, tmp_path):
    markup = '<img src="x" onerror="alert(1)">'
    text = f"😀😀 {markup} Größe 𠮷 fine. Seen by Dr. Ng for Crohn’s\ndisease today. Last one."
    source = write_lines(tmp_path / "notes.jsonl", [{"id": markup, "text": text}])
    with running(tmp_path, f"--input={source}") as app:
        page.goto(app.address)
        page.get_by_label("Label 1", exact=True).fill(markup)
        page.get_by_role("button", name="Start reviewing").click()
        expect(page.get_by_role("alert")).to_contain_text("at least two labels")
        page.get_by_label("Label 2", exact=True).fill("Other")
        page.get_by_role("button", name="Start reviewing").click()
        shown_case(page)

        def box_of(words):
            return page.evaluate(
                """(words) => {
                  const nodes = [...document.querySelectorAll("#text span")].map((each) => each.firstChild);
                  const node = nodes.find((each) => each.data.includes(words));
                  const range = new Range();
                  range.setStart(node, node.data.indexOf(words));
                  range.setEnd(node, node.data.indexOf(words) + words.length);
                  const { left, right, top } = range.getBoundingClientRect();
                  return [left + 1, right - 1, top + 8];
                }""",
                words,
            )

        left, right, y = box_of("Größe 𠮷")
        page.mouse.move(left, y)
        page.mouse.down()
        page.mouse.move(right, y)
        page.mouse.up()
        for words in ("disease", "Last"):
            page.mouse.click(*box_of(words)[1:])
        page.locator("#text mark", has_text="Last").click()
        page.get_by_label("Find in text").fill("crohn's DISEASE")
        expect(page.locator("#found")).to_have_text("1 of 1")
        page.get_by_label("Comment", exact=True).fill(markup)
        page.get_by_role("button", name=markup).click()
        expect(page.get_by_role("heading", name="Every case has been reviewed")).to_be_visible()
        page.get_by_role("button", name="History").click()
        expect(page.locator("#history-rows td", has_text=markup)).to_have_count(3)
        page.get_by_role("button", name="Progress").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="JSON Lines").click()
        row = json.loads(download.value.path().read_text())
        assert page.locator("img").count() == 1  # The logo.
    marked = [text[start:end] for start, end, _ in row["evidence"]]
    assert marked == ["Größe 𠮷", "Seen by Dr. Ng for Crohn’s\ndisease today."]
    assert (row["id"], row["text"], row["label"], row["comment"]) == (markup, text, markup, markup)


def test_disputes_a_second_reviewer_and_replacing_a_model(page, tmp_path):
    store = taught_store(tmp_path, 28)
    case = store.decided()[0].decision.case
    right = truth(store, case)
    decide(store, case, [(right[0] + 1) % 3])
    with running(tmp_path) as app:
        page.goto(app.address)
        page.locator("#reviewer").click()
        page.locator("#who-name").fill("Dr Okafor")
        press(page, "Enter")
        expect(page.locator("#disputed-count")).to_have_text("1")
        press(page, "x")
        expect(page.locator("#verdict")).to_contain_text(f"The model would say: {LABELS[right[0]]}")
        saved_by(page, str(right[0] + 1))
        expect(page.get_by_role("heading", name="Nothing is disputed")).to_be_visible()
        assert store.decided(case)[0].decision.reviewer == "Dr Okafor"

        press(page, "r")
        expect(page.locator("#verdict")).to_contain_text("Suggested")
        contested = shown_case(page)
        decide(store, contested, [0], reviewer="bo")
        saved_by(page, "2")
        expect(page.get_by_role("alert")).to_contain_text("bo has decided this case meanwhile")
        expect(page.locator("#verdict")).to_contain_text("Past decision")
        assert store.decided(contested)[0].decision.labels == [0]

        press(page, "p")
        page.get_by_role("button", name="Keep this model").click()
        expect(page.locator("#keep-status")).to_contain_text("Kept in")
        first = (tmp_path / "run.json").read_text()
        page.get_by_role("button", name="Keep this model").click()
        expect(page.get_by_role("dialog")).to_contain_text("It will be deleted")
        press(page, "Enter")  # Cancel has the focus.
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert (tmp_path / "run.json").read_text() == first
        page.get_by_role("button", name="Keep this model").click()
        with page.expect_response(re.compile("/keep")):
            page.get_by_role("button", name="Replace it").click()
        assert (tmp_path / "run.json").read_text() != first


def test_many_labels_and_a_passage_of_several_sentences_by_keyboard(page, tmp_path):
    names = [f"Finding {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    store = new_store(tmp_path, [patient("p1", "One. Two here.", "Three. Four.")], names, multi_label=True)
    store.remember("layout", {})
    with running(tmp_path) as app:
        page.goto(app.address)
        shown_case(page)
        press(page, "ArrowDown", "ArrowDown", "Shift+ArrowDown", "m", "Shift+Digit2", "0", "/")
        page.keyboard.type("g X")
        press(page, "Enter", "ArrowDown", "m")
        saved_by(page, "Enter")
    decision, text = store.decided()[0].decision, store.case(1).text
    assert decision.labels == [9, 11, 23]
    marked = [(text[start:end], label) for start, end, label in decision.marks]
    assert marked == [("Two here.", 11), ("Three.", 11), ("Four.", 23)]
