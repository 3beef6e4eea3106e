"""The review app as a clinician meets it: in a browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from skin_tf.cli.main import main
from skin_tf.data.documents import Document
from skin_tf.review.drafts import Drafts
from skin_tf.review.intake import take_in
from tests import toy
from tests.review.pages import (
    comment,
    enter,
    labels_of,
    mark_by_search,
    press,
    revisit,
    saved_by,
    serving,
    shown_case,
    ticked,
)
from tests.review.reviews import (
    LABELS,
    add_label,
    decide,
    decide_rightly,
    deciding_sentence,
    documents,
    labels_in,
    new_store,
    note,
    patient,
    running,
    store_model,
    store_of,
    truth,
    write_lines,
)
from tests.review.stand_in import StandIn

SLOW = 240_000  # Milliseconds: a first fit imports TensorFlow, at a low priority.


def label_rightly(page, store, count):
    """By keyboard alone: finds and marks each deciding sentence, and confirms or corrects."""
    for _ in range(count):
        wanted = truth(store, shown_case(page))
        if not store.codebook().multi_label:
            mark_by_search(page, toy.MARKERS[LABELS[wanted[0]]])
            saved_by(page, str(wanted[0] + 1))
            continue
        press(page, *(str(LABELS.index(name) + 1) for name in ticked(page).all_inner_texts()))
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
        store_of(tmp_path / "run"),
    )
    original = source.read_bytes()
    flags = [f"--input={source}", f"--read_encoder={encoder}"]
    columns = ["--patient_column=mrn", "--date_column=day"] * (kind == "patients")
    with running(run, *flags, *columns, models=()) as app:
        enter(page, app)
        expect(page.get_by_label("Label 1", exact=True)).to_be_focused()
        if kind == "multi":
            press(page, "Shift+Tab", "Shift+Tab", "ArrowDown", "Tab", "Tab")
        press(page, "A", *["Tab"] * 5, "B", *["Tab"] * 5, "C", "Enter")
        label_rightly(page, store, 10)
    saved_by_kill = [each.decision for each in store.decided()]
    press(page, "h")
    expect(page.get_by_role("alert")).to_contain_text("The app has stopped")

    with running(run, *flags, models=()) as app:
        enter(page, app)
        expect(page.locator("#tally")).to_have_text("10 of 60 reviewed")
        label_rightly(page, store, 15)
        expect(page.locator("#model-status")).to_contain_text("Learnt from 20 ", timeout=SLOW)
        expect(page.locator("#verdict")).to_contain_text("Suggested")
        expect(
            page.locator("#text mark.suggested, #verdict:has-text('No label applies')").first
        ).to_be_visible()
        if kind == "patients":
            expect(page.locator(".note-heading")).to_contain_text(["2020-01-01", "2020-01-02", "2020-01-03"])
        press(page, "p")
        expect(page.locator("#figures")).to_contain_text(
            "In 5 spot checks" if kind == "multi" else "of 5 spot checks", timeout=SLOW
        )
        page.get_by_role("button", name="Keep this review’s model").press("Enter")
        expect(page.locator("#keep-status")).to_contain_text("after 20 ", timeout=SLOW)

    decided = [each.decision for each in store.decided()]
    assert decided[:10] == saved_by_kill
    for decision in decided:
        text = store.case(decision.case).text
        assert decision.labels == truth(store, decision.case)
        marked = sorted((label, text[start:end]) for start, end, label in decision.marks)
        assert marked == [(label, deciding_sentence(LABELS[label])) for label in decision.labels]
    assert source.read_bytes() == original
    assert not list(run.rglob("*.sqlite"))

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


def taught_store(run, count, sentences=6, multi_label=False):
    cases = documents(60)
    for row, case in enumerate(cases):
        case.text = note([LABELS[row % 3]], row, sentences)
    store = new_store(run, cases, multi_label=multi_label)
    decide_rightly(store, count)
    decide_rightly(store, count // 4, held_out=True)
    return store


def test_evidence_comes_first_and_one_key_confirms_corrects_skips_or_undoes(page, run):
    store = taught_store(run, 12, sentences=150)
    with serving(store) as app:
        enter(page, app)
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
        press(page, "Escape")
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
        expect(page.locator("#text mark, #choices .bar:visible, #choices .chosen")).to_have_count(0)

        press(page, "h")
        page.get_by_label("Search ids").fill("sure")
        expect(page.locator("#history-rows tr")).to_have_count(1)
        page.locator("#history-rows button").press("Enter")
        expect(page.locator("#verdict")).to_contain_text("Past decision")
        saved_by(page, str(label + 1))
        expect(page.locator("#history-rows tr")).to_contain_text(f"{LABELS[label]}Confirmed1Sure")


def test_markup_stays_text_and_the_mouse_marks_by_code_point(page, run):
    markup = '<img src="x" onerror="alert(1)">'
    text = f"😀😀 {markup} Größe 𠮷 fine. Seen by Dr. Ng for Crohn’s\ndisease today. Last one."
    with serving(new_store(run, [Document(markup, text, own_id=True)], labels=[])) as app:
        enter(page, app, markup)
        page.get_by_role("button", name="Start reviewing").click()
        expect(page.get_by_role("alert")).to_contain_text("at least one label")
        page.get_by_label("Label 1", exact=True).fill(markup)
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
        page.locator("#choices").get_by_role("button", name=markup).click()
        expect(page.get_by_role("heading", name="Every case has been reviewed")).to_be_visible()
        page.get_by_role("button", name="History").click()
        expect(page.locator("#history-rows td", has_text=markup)).to_have_count(4)
        page.get_by_role("button", name="Download").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="JSON Lines").click()
        row = json.loads(download.value.path().read_text())
        assert page.locator("img").count() == 1  # The logo.
    marked = [text[start:end] for start, end, _ in row["evidence"]]
    assert marked == ["Größe 𠮷", "Seen by Dr. Ng for Crohn’s\ndisease today."]
    assert (row["id"], row["text"], row["label"], row["comment"]) == (markup, text, markup, markup)


def test_many_labels_and_a_passage_of_several_sentences_by_keyboard(page, run):
    names = [f"Finding {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    store = new_store(run, [patient("p1", "One. Two here.", "Three. Four.")], names, multi_label=True)
    with serving(store) as app:
        enter(page, app)
        shown_case(page)
        press(page, "ArrowDown", "ArrowDown", "Shift+ArrowDown", "m", "Shift+Digit2", "0", "/")
        page.keyboard.type("g X")
        press(page, "Enter", "ArrowDown", "m")
        saved_by(page, "Enter")
    decision, text = store.decided()[0].decision, store.case(1).text
    assert decision.labels == [9, 11, 23]
    marked = [(text[start:end], label) for start, end, label in decision.marks]
    assert marked == [("Two here.", 11), ("Three.", 11), ("Four.", 23)]


def downloaded(page, part="All labelled cases"):
    page.locator("#show-downloads").click()
    page.get_by_label(part).check()
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON Lines").click()
    press(page, "Escape")
    return [json.loads(line) for line in download.value.path().read_text().splitlines()]


def test_a_later_export_keeps_the_decision_and_points_out_the_new_note(page, run):
    cases = [patient(f"p{row}", "Seen today.", f"An apple, number {row}.") for row in range(6)]
    store = new_store(run, cases, multi_label=True)
    decide(store, 4, [0], [(14, 22, 0)], "Clear.", reviewer="bo")
    cases[3] = patient("p3", "A berry came.", "Seen today.", "An apple, number 3.")
    take_in(store, cases, "next.csv", patients=True)
    with serving(store) as app:
        enter(page, app)
        assert shown_case(page) == 4
        expect(page.locator("#verdict")).to_contain_text("Earlier answer, in a spot checkAbo")
        expect(page.locator("#case-notices")).to_contain_text("1 new note")
        expect(page.locator("#text [data-tag=New]")).to_have_text("A berry came.")
        expect(page.locator("#text mark.reason")).to_have_text("An apple")
        rows = downloaded(page)
        assert [(row["text"], row["labels"], row["comment"]) for row in rows] == [
            (text, ["A"], "Clear.") for text in ("Seen today.", "An apple, number 3.")
        ]
        press(page, "h")
        expect(page.locator("#history-rows")).to_contain_text("A New text since")
        press(page, "r")
        shown_case(page)
        press(page, "2", "n", "m")
        saved_by(page, "Enter")
        assert [row["evidence"] for row in downloaded(page)] == [[[0, 13, "B"]], [], [[0, 8, "A"]]]


def test_keeping_shows_both_models_first_and_the_earlier_one_comes_back(page, run):
    trained = store_model(run)
    store = new_store(run, documents(60))
    for case in store.open_cases(14, held_out=False):  # A reviewer who mixes two labels up.
        decide(store, case, [{1: 2, 2: 1}.get(truth(store, case)[0], 0)])
    decide_rightly(store, 5, held_out=True)
    with serving(store) as app:
        enter(page, app)
        shown_case(page)
        press(page, "p")
        expect(page.locator("#figures .card").nth(0)).to_contain_text(
            "The trained model, corrected on 14 documents"
        )
        expect(page.locator("#figures .card").nth(1)).to_contain_text("5 of 5 spot checks right")
        page.locator("#keep").click()
        checks = page.locator("#comparison-rows tr", has_text="5 spot checks").locator("td")
        expect(checks.nth(1)).to_contain_text("100% (")
        expect(checks.nth(2)).not_to_contain_text("100% (")
        expect(page.locator("#replace-caution")).to_contain_text("worse")
        press(page, "Enter")  # Cancel has the focus.
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert trained in (run / "run.json").read_text()
        page.locator("#keep").click()
        page.get_by_role("button", name="Replace it anyway").click()
        expect(page.locator("#keep-status")).to_contain_text("after 14 documents")
        assert trained not in (run / "run.json").read_text()
        page.get_by_role("button", name="Bring back").click()
        expect(page.locator("#keep-status")).to_contain_text("the model stored on")
    assert trained in (run / "run.json").read_text()
    assert StandIn.load(run).explain([deciding_sentence("B")])[0].label == "B"


def test_one_finding_is_a_task(page, run):
    store = new_store(run, documents(9), labels=[])
    with serving(store) as app:
        enter(page, app)
        page.get_by_label("Label 1", exact=True).fill("Apple")
        page.get_by_label("Description of label 1").fill("apple")
        page.get_by_role("button", name="Start reviewing").click()
        expect(page.locator("#verdict")).to_contain_text("From the descriptions alone")
        case = shown_case(page)
        press(page, *["1"] * (ticked(page).count() == 0))
        saved_by(page, "Enter")
    assert (labels_of(store, case), store.codebook().multi_label) == ([0], True)


def test_renaming_and_reordering_never_move_a_decision(page, run):
    store_model(run)
    store = taught_store(run, 8)
    before, names = [each.decision for each in store.decided()], page.locator("#choices .name")
    uses = sum(each.labels == [0] for each in before)

    def edit(**typed):
        shown_case(page)
        press(page, "l")
        for row, name in typed.items():
            page.get_by_label(f"Label {row[-1]}", exact=True).fill(name)
        page.get_by_role("button", name="Save labels").click()

    with serving(store) as app:
        enter(page, app)
        edit(row1=" ")
        expect(page.get_by_role("alert")).to_contain_text("“A” has been given to a case")
        page.get_by_role("button", name="Discard changes").click()
        expect(page.get_by_label("Label 1", exact=True)).to_have_value("A")
        press(page, "r")
        edit(row1="B", row2="A")
        expect(page.get_by_role("dialog")).to_contain_text(f"{uses} documents labelled “A” will read “B”")
        page.get_by_role("button", name="Only reorder").click()
        expect(names).to_have_text(["B", "A", "C"])
        assert store.codebook().names == {0: "A", 1: "B", 2: "C"}

        shown_case(page)
        press(page, "l")
        page.get_by_role("button", name="Move up").nth(2).click()
        page.get_by_label("Label 3", exact=True).fill("Apple")
        page.get_by_role("button", name="Save labels").click()
        page.get_by_role("button", name="Rename", exact=True).click()
        expect(names).to_have_text(["B", "C", "Apple"])
        case = shown_case(page)
        expect(page.locator("#verdict")).to_contain_text("From the trained model")
        expect(ticked(page)).to_have_text(store.codebook().names[truth(store, case)[0]])
        saved_by(page, "3")
        assert [each.decision for each in store.decided()][:-1] == before and labels_of(store, case) == [0]

        press(page, "p")
        expect(page.locator("#keep-caveat")).to_contain_text("It still says “A” for “Apple”")
        page.locator("#keep").click()
        page.locator("#replace-yes").click()
        expect(page.locator("#keep-caveat")).to_be_empty()
    assert StandIn.load(run).classes_ == ["Apple", "B", "C"]


def test_work_in_progress_outlives_every_interruption(page, run):
    store = new_store(run, [Document(row, note(["A", "B"], row)) for row in range(20)], multi_label=True)

    def is_all_there():
        expect(page.locator(f"#case[data-number='{case}'][aria-busy=false]")).to_be_visible()
        expect(ticked(page)).to_have_text(["B"])
        expect(page.locator("#text mark.reason")).to_have_text(deciding_sentence("B"))
        expect(page.locator("#comment")).to_have_value("Half done")

    with serving(store, late=True) as app:
        enter(page, app)
        past = shown_case(page)
        saved_by(page, "Enter")
        case = shown_case(page)
        press(page, "2")
        mark_by_search(page, toy.MARKERS["B"])
        comment(page, "Half done")
        page.reload()
        is_all_there()
        saved_by(page, "u")
        assert shown_case(page) == past
        saved_by(page, "Enter")
        is_all_there()
        press(page, "x")
        expect(page.locator("#disputed")).to_be_visible()
        revisit(page, past)
        press(page, "l")
        page.get_by_role("button", name="Add a label").click()
        page.keyboard.type("D")
        page.reload()
        expect(page.get_by_label("Label 4", exact=True)).to_have_value("D")
        page.get_by_role("button", name="Save labels").click()
        is_all_there()
        for key in ("s", "u"):
            saved_by(page, key)
        is_all_there()

    with serving(store, late=True) as app:
        enter(page, app)
        is_all_there()
        add_label(store, "E")
        saved_by(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("The labels have just been changed")
        is_all_there()
        decide(store, case, [0], reviewer="bo")
        saved_by(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("bo has decided this case meanwhile")
        is_all_there()
        assert labels_of(store, case) == [0]
        press(page, "h")
        expect(page.locator("#history-rows")).to_contain_text("Your unsaved changes")
        expect(page.get_by_role("alert")).to_have_count(0)
        revisit(page, case)
        page.get_by_role("button", name="Discard").click()
        expect(ticked(page)).to_have_text(["A"])
    assert Drafts(store).unsaved("ann") == set()


def test_a_slip_of_the_hand_decides_nothing(page, run):
    store = new_store(run, documents(9))
    with serving(store, late=True) as app:
        enter(page, app)
        first = shown_case(page)
        # The second press comes the moment that the next case shows, however slow this machine is.
        page.evaluate("""() => new MutationObserver((_, watcher) => {
          watcher.disconnect();
          setTimeout(() => {
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
            document.querySelector(".choice").click();
          });
        }).observe(document.getElementById("case"), { attributeFilter: ["data-number"] })""")
        saved_by(page, "1")
        second = shown_case(page)
        page.locator(".choice").first.dispatch_event("click", {"detail": 2})
        press(page, "c")
        page.keyboard.type("Unclear.\nSee scan 2")
        expect(page.locator("#comment")).to_have_value("Unclear.\nSee scan 2")
        assert (shown_case(page), [each.case for each in store.history()]) == (second, [first])
        press(page, "Escape")
        saved_by(page, "s")
        assert [row["comment"] for row in downloaded(page, "Skipped")] == ["Unclear.\nSee scan 2"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_late_suggestion_moves_nothing_and_down_starts_from_what_is_in_view(page, run, multi_label):
    store_model(run, multi_label=multi_label)
    text = " ".join([deciding_sentence("B"), *(f"Sentence number {row} is here." for row in range(400))])
    store = new_store(run, [Document(1, text, own_id=True)], multi_label=multi_label)
    assert not store.case(1).held_out

    def layout():
        boxes = [
            each.bounding_box() for each in page.locator(".choice, #confirm, #skip, #find, .cursor").all()
        ]
        return [{name: round(value) for name, value in box.items()} for box in boxes]

    with serving(store, late=True) as app:
        enter(page, app)
        shown_case(page)
        press(page, "PageDown")
        page.wait_for_function("() => document.getElementById('text').scrollTop > 400")
        page.locator("#text").evaluate("(pane) => pane.scrollTo({ top: 600, behavior: 'instant' })")
        press(page, "ArrowDown")
        pointed, before = page.locator(".cursor").inner_text(), layout()
        assert int(pointed.split()[2]) > 50
        expect(page.locator(".cursor")).to_be_in_viewport()
        app.free.set()
        expect(page.locator("#verdict")).to_contain_text("SuggestedB")
        expect(page.locator("#text mark.suggested")).to_have_text(deciding_sentence("B"))
        assert (layout(), ticked(page).count()) == (before, int(not multi_label))
        press(page, "m", "a")
        saved_by(page, "Enter")
    ((start, end, _),) = store.decided(1)[0].decision.marks
    assert (text[start:end], labels_of(store, 1)) == (pointed, [1])


def test_a_reason_stays_with_its_label_and_an_undone_change_leaves_nothing(page, run):
    store = new_store(run, [Document(1, note(["A", "B"], 1))], multi_label=True)
    with serving(store, late=True) as app:
        enter(page, app)
        shown_case(page)
        press(page, "1")
        mark_by_search(page, toy.MARKERS["A"])
        press(page, "1", "2")
        expect(page.locator("#text mark.reason")).to_have_count(0)
        comment(page, "First")
        saved_by(page, "Enter")
        assert (labels_of(store, 1), store.decided(1)[0].decision.marks) == ([1], [])
        revisit(page, 1)
        press(page, "3")
        comment(page, " and second")
        saved_by(page, "Enter")
        revisit(page, 1)
        saved_by(page, "u")
        expect(page.locator("#comment")).to_have_value("First")
        expect(ticked(page)).to_have_text(["B"])


def test_two_tabs_are_two_reviewers_and_agreeing_keeps_the_author(page, run):
    store = taught_store(run, 12)
    with serving(store) as app:
        enter(page, app, "Dr Okafor")
        case = shown_case(page)
        with page.expect_popup() as opened:  # A tab of the same browser.
            page.evaluate("() => open('about:blank', '', 'noopener')")
        other = opened.value
        enter(other, app, "Dr Lind")
        theirs = shown_case(other)
        saved_by(other, "1")
        saved_by(page, "Enter")
        assert [(each.case, each.reviewer) for each in store.history()[-2:]] == [
            (theirs, "Dr Lind"),
            (case, "Dr Okafor"),
        ]
        saved_by(other, "u")
        assert store.decided(theirs) == [] != store.decided(case)
        revisit(other, case)
        saved_by(other, "Enter")
        expect(other.locator("#history-rows tr").first).to_contain_text("ConfirmedDr Okafor (Dr Lind agreed)")
        revisit(other, case)
        expect(other.locator("#case-history-rows tr")).to_contain_text(["Dr OkaforDecided", "Dr LindAgreed"])
        other.close()


def test_disputes_are_a_list_with_evidence_that_can_be_skipped_through(page, run):
    store_model(run, multi_label=True)
    store = new_store(run, [Document(row, note(LABELS, row)) for row in range(20)], multi_label=True)
    (slip, right), (check,) = store.open_cases(2, held_out=False), store.open_cases(1, held_out=True)
    for case, labels in [(slip, [0, 1]), (right, [0, 1, 2]), (check, [])]:
        decide(store, case, labels, reviewer="bo")
    with serving(store) as app:
        enter(page, app)
        expect(page.locator("#disputed-count")).to_have_text("2")
        shown_case(page)
        press(page, "x")
        expect(page.locator("#disputed-rows tr")).to_contain_text(["Spot checkAdd A, B, C", "Add C"])
        press(page, "Enter")
        assert shown_case(page) == check
        press(page, "s")
        expect(page.locator("#case-notices")).to_contain_text("would add C.")
        expect(page.locator("#text mark.suggested")).to_have_text(deciding_sentence("C"))
        saved_by(page, "Enter")
        expect(page.locator("#disputed-rows tr")).to_have_count(1)
        revisit(page, check, "x")
        press(page, "a")
        saved_by(page, "Enter")
        expect(page.locator("#disputed-none")).to_be_visible()
        assert (labels_of(store, check), labels_of(store, slip)) == ([0, 1, 2], [0, 1])
        press(page, "p")
        expect(page.locator("#figures")).to_contain_text("found 0 of 0 findings, and added 3")
        expect(page.locator("#figures")).to_contain_text("1 spot check corrected later")


def test_progress_counts_findings_and_knows_when_nothing_is_left(page, run):
    names = [*LABELS, *(f"A finding with a long name, number {row}" for row in range(10))]
    cases = [Document(row, note([LABELS[row % 3], LABELS[(row + 1) % 3]], row)) for row in range(30)]
    store = new_store(run, cases, names, multi_label=True)
    for case in range(1, 31):  # No text shows the spot checks' last finding, so none is wholly right.
        decide(store, case, truth(store, case) + [12] * store.case(case).held_out)
    decide(
        store,
        taught := next(case for case in range(1, 31) if not store.case(case).held_out),
        list(range(3, 12)),
    )
    with serving(store) as app:
        enter(page, app)
        page.get_by_role("button", name="See progress").click()
        expect(page.locator("#figures .card").first).to_contain_text("80% F1")
        expect(page.locator("#curve svg")).to_have_attribute("aria-label", re.compile("documents: 80%"))
        expect(page.locator("#label-rows tr").last).to_contain_text("Weak: 0%")
        expect(page.locator("#next-step")).to_contain_text("Every case has been reviewed")
        press(page, "h")
        cell = page.locator(f"#history-rows tr:has([data-case='{taught}']) td").nth(1)
        expect(cell).to_contain_text("number 8")
        assert cell.evaluate("(cell) => cell.scrollWidth <= cell.clientWidth")
