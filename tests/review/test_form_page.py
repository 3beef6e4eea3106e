"""Filling a form, as an abstractor meets it: in a browser."""

import csv
import datetime
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from skin_tf.cli.main import main
from skin_tf.review.forms.model import named
from skin_tf.review.forms.work import Desk
from skin_tf.review.intake import take_in
from skin_tf.review.run_models import RunModels
from skin_tf.storage.run_folder import RunFolder
from tests.review import stand_in
from tests.review.pages import comment, enter, press, revisit, saved_by, serving, shown_case
from tests.review.reviews import new_store, patient, running, store_of, write_lines
from tests.review.stand_in_form import (
    CLASSES,
    FIELDS,
    fill,
    new_desk,
    report,
    reports,
    store_form,
    true_cells,
    truth_of,
)

SLOW = 400_000  # Milliseconds: a first fit imports TensorFlow, at a low priority.


def cell(page, name, part=""):
    return page.locator(f"#cells [data-field='{name}'] {part}")


def cells_of(desk, case):
    form, row = desk.store.codebook().form, desk.sheet.rows()[case]
    return {form[field].name: named(each.entry.value, form[field]) for field, each in row.cells.items()}


def type_rightly(page, truth, stop=None):
    """By keyboard alone, whatever is suggested. The last key saves the row."""
    for name, value in truth.items():
        if name == stop:
            return
        expect(cell(page, name)).to_have_attribute("aria-current", "true")
        if value == "not stated":
            press(page, "n")
        elif name == "stage":
            press(page, str(CLASSES[name].index(value) + 1))
        elif name == "spread":  # A suggestion may arrive at any time, until the cell is settled.
            press(page, "n", "ArrowUp", *(str(CLASSES[name].index(each) + 1) for each in value))
            press(page, "ArrowDown")
        else:
            page.keyboard.type(f"{value}\n")


def fill_rows(page, desk, count):
    for _ in range(count):
        truth = true_cells(desk, shown_case(page))
        with page.expect_response(re.compile("/decisions")):
            type_rightly(page, truth)
        expect(page.locator("#case[aria-busy=true]")).to_have_count(0)


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_from_an_unlabelled_file_through_a_kill_to_a_saved_model_and_a_filled_workbook(page, run, real):
    source = write_lines(
        run.with_name("reports.jsonl"), [{"id": f"r{row}", "text": report(row, 1)} for row in range(70)]
    )
    flags, models = (
        [f"--input={source}", "--frozen_reader=false", "--title=Operations"],
        () if real else stand_in.NAMES,
    )
    with running(run, *flags, models=models) as app:
        enter(page, app)
        page.get_by_role("button", name="A form of several fields").press("Enter")
        for at, field in enumerate(FIELDS.split(","), 1):
            name, _, kind = field.partition(":")
            if at > 3:
                page.get_by_role("button", name="Add a field").press("Enter")
            page.get_by_label(f"Field {at}", exact=True).fill(name)
            page.get_by_label(f"Kind of field {at}").select_option(kind or "choice")
            if name in CLASSES:
                page.get_by_label(f"Labels of field {at}").fill(", ".join(CLASSES[name]))
        page.get_by_role("button", name="Start filling").press("Enter")
        shown_case(page)
        desk = Desk(RunModels(store_of(run), RunFolder(run)))
        fill_rows(page, desk, 2)
        begun = shown_case(page)
        type_rightly(page, true_cells(desk, begun), stop="nodes")
        with page.expect_response(re.compile("/draft")):
            comment(page, "?")
        page.evaluate("async () => (await import('/static/shell.js')).draftsSent()")

    for _ in range(35 if real else 8):  # More rows, without the wait for each.
        case = next(each for each in desk.work().coming(2) if each != begun)
        fill(desk, case, true_cells(desk, case))
    with running(run, *flags, models=models) as app:
        enter(page, app)
        assert shown_case(page) == begun
        expect(page.locator("h1")).to_have_text("Operations")
        expect(page.locator("#cells .done")).to_have_count(3)
        with page.expect_response(re.compile("/decisions")):
            type_rightly(page, dict(list(true_cells(desk, begun).items())[3:]))
        expect(page.locator("#news")).to_contain_text("Saved")
        assert cells_of(desk, begun) == true_cells(desk, begun)
        by_people = {row.id for row in desk.work().begun}

        press(page, "t")
        expect(page.locator("#table-keep[aria-disabled=false]")).to_be_focused()
        press(page, "Enter")
        page.locator("#target").fill("80", timeout=SLOW)
        press(page, "Enter")
        expect(page.locator("#check-cells")).to_be_visible()
        expect(page.locator("#table-figures")).not_to_contain_text("still to read", timeout=SLOW)
        for case, row in list(desk.work().open.items())[2:]:
            names = [desk.store.codebook().form[field].name for field in desk.work().asked(row)]
            fill(desk, case, {name: true_cells(desk, case)[name] for name in names}, chosen_by="model")
        press(page, "r")
        while desk.work().open:
            truth = true_cells(desk, shown_case(page))
            with page.expect_response(re.compile("/decisions")):
                type_rightly(
                    page, {name: truth[name] for name in page.locator("#cells .name").all_inner_texts()}
                )
            expect(page.locator("#case[aria-busy=true]")).to_have_count(0)
        expect(page.locator("#empty-title")).to_have_text("The table is filled")
        page.locator("#empty-download").press("Enter")
        with page.expect_download() as download:
            page.get_by_role("button", name="Excel").press("Enter")
        download.value.save_as(workbook := run.with_name("table.xlsx"))

    header, *lines = openpyxl.load_workbook(workbook).active.values
    right = {"person": [], "model": []}
    for line in (dict(zip(header, each, strict=True)) for each in lines):
        for name, value in truth_of(int(line["id"][1:])).items():
            value = datetime.datetime.fromisoformat(value) if name == "operated" else value
            right[line[f"{name}_filled_by"]].append(
                line[name] == (";".join(value) if isinstance(value, list) else value)
            )
            assert line["id"] not in by_people or line[f"{name}_filled_by"] == "person"
    assert (len(lines), all(right["person"])) == (70, True)
    assert sum(right["model"]) >= max(0.8 * len(right["model"]), 80)
    if real:
        filled = run.with_name("filled.csv")
        assert not main(
            ["--stage=predict", f"--output_dir={run}", f"--input={source}", f"--predictions={filled}"]
        )
        assert (
            next(line for line in csv.DictReader(filled.open(encoding="utf-8-sig")) if line["id"] == "r7")[
                "size_cm"
            ]
            == "8.5"
        )


@pytest.fixture
def desk(run):
    store_form(run)
    return new_desk(run, reports(30, sentences=14))


def test_each_field_brings_its_value_into_view_and_one_key_accepts_a_cell_or_the_row(page, desk):
    with serving(desk.store) as app:
        enter(page, app)
        truth = true_cells(desk, first := shown_case(page))
        for name, words in (("stage", f"The stage is {truth['stage']}."), ("operated", truth["operated"])):
            cell(page, name).click()
            marked = page.locator("#text .value" if name == "operated" else "#text .suggested")
            expect(marked).to_have_text(words)
            expect(marked).to_be_in_viewport()
        press(page, *["Enter"] * 4)
        expect(page.locator("#cells .done")).to_have_count(4)
        assert not desk.work().begun
        saved_by(page, "Enter")
        second = shown_case(page)
        press(page, "a", "a", "Enter")  # The presses after the first were not meant for the next row.
        expect(page.locator("#case")).not_to_have_attribute("data-number", str(second))
        shown_case(page)
        expect(page.locator("#cells .done")).to_have_count(0)
        assert [cells_of(desk, case) for case in (first, second)] == [truth, true_cells(desk, second)]

        press(page, "u")
        expect(page.locator(f"#case[data-number='{second}'] .done")).to_have_count(5)
        assert cells_of(desk, second) == {}
        saved_by(page, "Enter")
        assert cells_of(desk, second) == true_cells(desk, second)


def test_a_value_is_corrected_by_a_candidate_a_click_or_typing(page, desk):
    with serving(desk.store) as app:
        enter(page, app)
        case, size = shown_case(page), cell(page, "size_cm", ".answer-of")
        press(page, "/")
        page.keyboard.type("T4\n")
        expect(page.locator("#editor-note")).to_contain_text("is no label yet")
        press(page, "Enter")
        expect(cell(page, "spread")).to_have_attribute("aria-current", "true")
        press(page, "b", "ArrowRight")
        expect(size).to_have_text("24")
        press(page, "Backspace", "j")  # The next in the text is 240 mm.
        expect(page.locator("#text .value")).to_have_text("240")
        expect(size).to_have_text("24")
        page.keyboard.type("2-3\n")
        expect(page.locator("#editor-note")).to_contain_text("not one number")
        press(page, "Escape")
        page.keyboard.type("35 mm")
        cell(page, "nodes").click()  # What was typed is not dropped.
        expect(size).to_have_text("3.5")
        press(page, "n")
        page.locator("#text .written", has_text="03/04/2021").click()
        expect(page.locator("#editor-note")).to_have_text("Is it 4 Mar 2021 or 3 Apr 2021?")
        press(page, "Enter", "a")
        assert not desk.work().begun
        saved_by(page, "2")
    wanted = {
        "stage": "T4",
        "spread": "blank",
        "size_cm": 3.5,
        "nodes": "not stated",
        "operated": "2021-04-03",
    }
    assert cells_of(desk, case) == wanted
    marks = [mark for each in desk.sheet.rows()[case].cells.values() for mark in each.entry.marks]
    assert [desk.store.case(case).text[start:end] for start, end, _ in marks] == ["03/04/2021"]


def test_a_cell_that_was_never_on_the_screen_or_was_skipped_is_not_recorded(page, run):
    names = [f"size_{number}" for number in range(24)]
    desk = new_desk(run, reports(9), ",".join(f"{name}:number" for name in names))
    with serving(desk.store, late=True) as app:
        enter(page, app)
        case = shown_case(page)
        press(page, "a", "Enter", "7", "Enter")  # There is nothing to accept yet.
        app.free.set()
        expect(cell(page, "size_1", "small")).to_have_text("A guess")
        expect(cell(page, "size_0", ".answer-of")).to_have_text("7")
        shown_case(page)
        press(page, "a")
        expect(cell(page, "size_1", "small")).to_have_text("Accepted")
        accepted = page.locator("#cells .done").count()
        saved_by(page, "s")
        press(page, "h")
        expect(page.locator("#history-rows")).to_contain_text("Skipped")
    assert 5 < accepted < 16
    assert list(cells_of(desk, case)) == names[:accepted]
    assert case not in desk.work().open


def test_spot_checks_disputes_progress_and_history_are_by_field(page, desk):
    rows = desk.work().rows
    taught = [case for case, row in rows.items() if not row.held_out][:4]
    for case in taught:
        fill(desk, case, true_cells(desk, case) | ({"nodes": 40} if case == taught[1] else {}))
    with serving(desk.store) as app:
        enter(page, app, "bo")
        check = shown_case(page)
        expect(page.locator("#form-title")).to_have_text("Spot check")
        expect(page.locator("#cells .answer-of:not(:empty), #text .suggested")).to_have_count(0)
        with page.expect_response(re.compile("/decisions")):
            type_rightly(page, true_cells(desk, check) | {"size_cm": 0})
        shown_case(page)
        press(page, "p")
        expect(page.locator("#field-scores td:nth-child(6)")).to_have_text(
            [re.compile(f"^{share}% of 1") for share in (100, 100, 0, 100, 100)]
        )
        press(page, "x")
        expect(page.locator("#disputed-rows button").first).to_be_focused()
        page.locator("#disputed-field").select_option("nodes")
        expect(page.locator("#disputed-rows tr")).to_have_count(1)
        press(page, "Escape")
        revisit(page, taught[1], "x")
        expect(page.locator("#editor-note")).to_contain_text("ann gave 40. The model would say")
        saved_by(page, "Enter")  # It stands, and is not raised again.
        app.wake().result()
        assert [(each.case, each.field) for each in app.advice.objections] == [(check, 3)]
        revisit(page, taught[1])
        press(page, "ArrowDown", "ArrowDown", "ArrowDown", "n")
        saved_by(page, "Enter")
    assert cells_of(desk, taught[1]) == true_cells(desk, taught[1]) | {"nodes": "not stated"}
    assert desk.sheet.rows()[taught[1]].cells[1].author.reviewer == "ann"


def test_two_reviewers_of_one_row_lose_nothing_and_a_new_field_brings_rows_back(page, desk):
    with serving(desk.store) as app:
        enter(page, app, "bo")
        case = shown_case(page)
        press(page, "n")
        fill(desk, case, true_cells(desk, case))
        saved_by(page, "a")
        expect(page.locator("#trouble")).to_contain_text("ann has decided this case")
        expect(cell(page, "stage")).to_contain_text("Not stated")
        assert cells_of(desk, case) == true_cells(desk, case)
        saved_by(page, "Enter")

        press(page, "l")
        page.get_by_label("Field 3", exact=True).fill("<b>width</b>")
        page.get_by_role("button", name="Add a field").click()
        page.keyboard.type("grade\n")
        expect(page.locator("#rename-effects")).to_have_text("1 cell of “size_cm” will read “<b>width</b>”.")
        page.get_by_role("button", name="Rename").click()
        shown_case(page)
        expect(page.locator("#cells .name").nth(2)).to_have_text("<b>width</b>")
        assert desk.work().asked(desk.work().open[case]) == {6}
        assert cells_of(desk, case)["stage"] == "not stated"


def test_labels_become_a_form_and_a_patients_new_note_brings_back_the_earlier_answers(page, run):
    store = new_store(run, [patient("r1", "Well.", "Her size is 2.5 cm.")])
    with serving(store, late=True) as app:
        enter(page, app)
        shown_case(page)
        press(page, "l")
        page.locator("#to-form").click()
        page.get_by_label("Field 1", exact=True).fill("size_cm")
        page.get_by_label("Kind of field 1").select_option("number")
        page.locator("#save-fields").click()
        expect(cell(page, "size_cm")).to_be_visible()
        expect(page.locator("#verdict")).to_be_hidden()
        shown_case(page)
        press(page, "j")
        saved_by(page, "Enter")
    take_in(store, [patient("r1", "New, and 30 mm.", "Well.", "Her size is 2.5 cm.")], "later", patients=True)
    with serving(store) as app:
        enter(page, app)
        expect(page.locator("#case-notices")).to_contain_text("1 new note")
        expect(cell(page, "size_cm")).to_contain_text("Earlier")
        expect(page.locator("#text .value")).to_have_text("2.5")
        shown_case(page)
        press(page, "k")
        saved_by(page, "Enter")
    assert cells_of(Desk(RunModels(store, RunFolder(run))), 1) == {"size_cm": 3}
