"""A form's rows, its models' work and its downloads, with no browser."""

import csv
import datetime
import io
import json
import random

import openpyxl
import pytest

from skin_tf.cli.main import main
from skin_tf.data import ReadOptions
from skin_tf.data.forms import load_form_splits
from skin_tf.errors import UserError
from skin_tf.review.codebook import Field
from skin_tf.review.forms.adviser import FormAdviser
from skin_tf.review.forms.download import write_table
from skin_tf.review.forms.guesses import FILE_NAME, SUGGESTED, Guesses
from skin_tf.review.forms.model import named
from skin_tf.review.forms.records import Entry, Saving
from skin_tf.review.forms.score import progress
from skin_tf.review.forms.sheet import Sheet
from skin_tf.review.forms.work import TARGET, Desk
from skin_tf.review.forms.written import dates_in, numbers_in, read_typed, unit_of
from skin_tf.review.intake import take_in
from skin_tf.review.records import Conflict, Mark
from skin_tf.review.run_models import RunModels
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder
from tests.review.reviews import patient, store_of, write_lines
from tests.review.stand_in_form import (
    FIELDS,
    StandInFiller,
    fill,
    fill_rightly,
    new_desk,
    report,
    reports,
    store_form,
    true_cells,
    truth_of,
)

STAGE, SPREAD, SIZE, NODES, OPERATED = range(1, 6)


def advised(desk):
    said = []
    adviser = FormAdviser(desk.run, StandInFiller, {}, said.append)
    while adviser.catch_up([]):
        pass
    assert said[-1].problem is None
    return adviser, said[-1]


def table_of(desk):
    work = desk.work()
    form = work.codebook.form
    return {
        row.id: {form[field].name: named(cell.entry.value, form[field]) for field, cell in row.cells.items()}
        for row in work.begun
    }


def downloaded(desk, extension, part="all", with_text=True):
    write_table(desk, part, extension, file := io.BytesIO(), with_text=with_text)
    return file.getvalue()


@pytest.fixture
def start(run, monkeypatch):
    """Runs the command up to where it would serve the page."""
    monkeypatch.setattr(web, "run", lambda *_: None)
    monkeypatch.setattr("skin_tf.cli.review.Worker", lambda *_: io.StringIO())

    def started(rows, *flags):
        source = [f"--input={write_lines(run.with_name('sheet.jsonl'), rows)}"] if rows else []
        status = main(["--stage=review", f"--output_dir={run}", "--port=0", *source, *flags])
        return None if status else Desk(RunModels(store_of(run), RunFolder(run)))

    return started


def test_a_spreadsheet_gives_its_cells_and_never_overrules_a_reviewer(start):
    rows = [{"id": f"r{row}", "text": report(row)} for row in range(6)]
    rows[0] |= truth_of(0)
    rows[1] |= {"stage": "T2", "size_cm": "2.5", "operated": "14 Feb 2019", "nodes": "Not stated"}
    desk = start(rows, f"--fields={FIELDS}")
    second = {"stage": "T2", "size_cm": 2.5, "operated": "2019-02-14", "nodes": "not stated"}
    assert table_of(desk) == {"r0": truth_of(0), "r1": second}
    assert sorted(desk.work().open) == [2, 3, 4, 5, 6]
    assert desk.work().asked(desk.work().rows[2]) == {SPREAD}

    fill(desk, 2, {"size_cm": 9})
    rows[1] |= {"size_cm": 3, "stage": "T1"}
    desk = start(rows, "--fields=stage,size_cm,grade")
    assert table_of(desk)["r1"] == second | {"size_cm": 9, "stage": "T1"}
    assert [field.kind for field in desk.store.codebook().fields][2:] == [
        "number",
        "number",
        "date",
        "choice",
    ]
    assert len(start(rows, "--fields=stage,size_cm,grade").work().rows[2].savings) == 3
    assert table_of(start(None)) == table_of(desk)


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        ({"size": "2-3"}, ["--fields=size:number"], "a bound or a range"),
        ({}, ["--fields=size,Size"], "twice"),
        ({}, ["--fields=evidence"], "of their own"),
        ({}, ["--fields=stage", "--multi_label"], "the kind choices"),
    ],
)
def test_a_bad_form_is_refused_before_any_case_is_stored(start, run, capsys, cells, flags, message):
    assert start([{"text": report(0)} | cells], *flags) is None
    assert message in capsys.readouterr().err
    assert not store_of(run).path.exists() or not store_of(run).versions()


def test_a_model_gives_its_fields_and_its_target_and_the_input_none_of_its_cells(start, run):
    store_form(run)
    desk = start([{"text": report(0)} | truth_of(0)], "--target_accuracy=0.9")
    assert [(each.name, list(each.names.values())) for each in desk.store.codebook().fields][:3] == [
        ("stage", ["T1", "T2", "T3"]),
        ("spread", ["bone", "liver"]),
        ("size_cm", []),
    ]
    assert (desk.work().target, table_of(desk)) == (0.9, {})


def test_descriptions_reach_the_model_and_a_restart_leaves_the_pages_edits_alone(start, run):
    (path := run.with_name("descriptions.csv")).write_text(
        'field,label,description\nstage,T1,It is small.\nstage,T2,It is large.\nsize,,"The size, in mm."\n'
    )
    flags = ["--fields=stage,size:number,seen_on:date", f"--label_descriptions={path}"]
    desk = start([{"text": report(0)}], *flags)
    rows = desk.store.codebook().field_rows()
    desk.store.set_codebook(
        desk.store.codebook().with_fields([rows[0], (2, "width", "number", ["Its width."]), rows[2]])
    )
    adviser, _ = advised(start(None, *flags))
    adviser.keep(adviser.propose()["token"])
    assert StandInFiller.load(run, {}).given["settings"]["label_descriptions"] == {
        "stage": {"T1": ["It is small."], "T2": ["It is large."]},
        "width": ["Its width."],
        "seen_on": ["seen on"],
    }


def test_what_has_been_filled_keeps_its_meaning(run):
    desk = new_desk(run, reports(3))
    store, codebook = desk.store, desk.store.codebook()
    number = fill(desk, 1, {"stage": "T1", "nodes": "blank"})
    rows = codebook.field_rows()
    for changed in (
        codebook.with_fields(rows[1:]),
        codebook.with_fields([(STAGE, "stage", "choices", []), *rows[1:]]),
        codebook.including(codebook.only(STAGE).with_labels(codebook.only(STAGE).rows()[1:])),
        codebook.without_form(),
    ):
        with pytest.raises(UserError, match=r"cannot be removed|stays a form"):
            store.set_codebook(changed)
    for field, value in (
        (STAGE, [0, 1]),
        (STAGE, [3]),
        (SIZE, "2019-01-01"),
        (OPERATED, "2019-02-30"),
        (9, 1),
    ):
        with pytest.raises(UserError, match=r"no answer|no such field"):
            desk.sheet.save(Saving(1, "bo", {field: Entry(value, [])}), replacing=number, revision=1)
    with pytest.raises(Conflict, match="ann has decided"):
        desk.sheet.save(Saving(1, "bo", {}), replacing=None, revision=1)
    store.set_codebook(codebook.with_fields([(STAGE, "T", "choice", []), *rows[1:3]]))
    with pytest.raises(Conflict, match="fields have just been changed"):
        desk.sheet.save(Saving(2, "bo", {}), replacing=None, revision=1)
    assert json.loads(downloaded(desk, "jsonl", with_text=False).splitlines()[0])["T"] == "T1"


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_in_memory_are_those_on_the_disk_after_any_savings_and_undoings(run, seed):
    desk, chance, stacks = new_desk(run, reports(4)), random.Random(seed), {case: [] for case in range(1, 5)}
    for _ in range(30):
        stack = stacks[case := chance.randint(1, 4)]
        if stack and chance.random() < 0.35:
            desk.store.take_back(stack.pop()[0], "ann")
        else:
            cells = dict(chance.sample(list(truth_of(chance.randrange(9)).items()), 2))
            stack.append((fill(desk, case, cells), cells))
        wanted = {
            f"r{case - 1}": {k: v for _, cells in own for k, v in cells.items()}
            for case, own in stacks.items()
        }
        assert table_of(desk) == {name: cells for name, cells in wanted.items() if cells}
    assert Sheet(desk.store).rows() == desk.sheet.rows()


def test_spot_checks_get_no_suggestion_teach_nothing_and_score_each_field(run):
    desk = new_desk(run, reports(60))
    fill_rightly(desk, 29)
    check = desk.work().coming(1)[0]
    fill(desk, check, true_cells(desk, check) | {"size_cm": 99, "nodes": "blank"})
    fill(desk, check, true_cells(desk, check))  # A second look changes no score.
    adviser, advice = advised(desk)
    work = desk.work()
    assert (len(work.checks), advice.trained_on) == (6, 24)
    assert set(work.answers[SUGGESTED]) <= {row.version for row in work.open.values() if not row.held_out}
    scores = {
        each["id"]: (each["score"]["right"], each["score"]["cases"]) for each in progress(work)["fields"]
    }
    assert scores == {STAGE: (6, 6), SPREAD: (6, 6), SIZE: (5, 6), NODES: (5, 5), OPERATED: (6, 6)}

    adviser.keep(adviser.propose()["token"])
    given = StandInFiller.load(run, {}).given
    assert given["documents"] == [desk.store.case(row.number).text for row in work.taught]
    assert given["table"]["size_cm"] == [true_cells(desk, row.number)["size_cm"] for row in work.taught]
    assert set(given["chosen_by"]) == {"random"}


def test_each_slip_is_disputed_in_its_own_field(run):
    store_form(run)
    desk = new_desk(run, reports(12))
    slips = {
        2: {"stage": "T3"},
        3: {"spread": ["bone", "liver"]},
        4: {"size_cm": 45},
        6: {"operated": "not stated"},
    }
    for case in range(1, 13):
        fill(desk, case, true_cells(desk, case) | slips.get(case, {}))
    form = desk.store.codebook().form
    found = {
        each.case: (form[each.field].name, named(each.guess.value, form[each.field]))
        for each in advised(desk)[1].objections
    }
    assert found == {
        case: (name, true_cells(desk, case)[name]) for case, cells in slips.items() for name in cells
    }


def test_a_target_leaves_only_unsure_cells_and_the_download_trains_on_peoples_alone(run):
    store_form(run)
    desk = new_desk(run, reports(40))
    for case in range(33, 41):
        fill(desk, case, true_cells(desk, case))
    desk.store.remember(TARGET, 0.9)
    assert (len(desk.work().unread), desk.work().open) == (32, {})
    advised(desk)
    work = desk.work()
    assert {case: work.asked(row) for case, row in work.open.items()} == {
        case: {SIZE} for case in range(1, 33, 4)
    }
    fill(desk, 1, {"size_cm": "not stated"}, chosen_by="model")
    fill(desk, 5, {"size_cm": "blank"}, chosen_by="model")
    assert desk.work().cells[SIZE] == {"person": 10, "model": 24, "left": 6}

    lines = list(csv.DictReader(io.StringIO(downloaded(desk, "csv").decode("utf-8-sig"))))
    assert [(lines[row]["size_cm"], lines[row]["size_cm_filled_by"]) for row in (0, 1, 4, 8, 32)] == [
        ("not stated", "person"),
        ("2.5", "model"),
        ("", "person"),
        ("", ""),
        ("33.5", "person"),
    ]
    assert (lines[3]["spread"], lines[3]["stage_evidence"]) == ("bone;liver", "The stage is T1.")
    for extension in ("csv", "xlsx", "jsonl"):
        (path := run.with_name(f"table.{extension}")).write_bytes(downloaded(desk, extension))
        options = ReadOptions(evidence_column="evidence")
        table = load_form_splits(
            FIELDS, str(path), None, None, options, dev_fraction=0.1, test_fraction=0, seed=0
        ).training
        assert {name: len(cells) for name, cells in table.cells.items()} == {
            "stage": 8,
            "spread": 8,
            "size_cm": 9,
            "nodes": 8,
            "operated": 8,
        }
        assert sorted(table.cells["operated"].values)[0] == 20190119

    desk.store.remember(TARGET, 0.99)  # No cell of the lower target may stand for this one.
    assert desk.work().cells[STAGE]["model"] == 0


def test_rows_that_a_target_chose_count_as_random_only_once_the_queue_has_passed_them(run):
    desk = new_desk(run, reports(20))
    first, second, third = [case for case, row in desk.work().rows.items() if not row.held_out][:3]
    for case in (first, third):
        fill(desk, case, true_cells(desk, case), chosen_by="model")
    assert desk.work().random == set()
    fill(desk, second, true_cells(desk, second))
    assert desk.work().random == {first, second}


def test_a_patients_cells_stand_for_the_notes_that_they_were_filled_from(run):
    desk = new_desk(
        run, [patient("r1", "=Nothing.", "The stage is T2."), patient("r2", "Well.")], "stage,date:date"
    )
    start = desk.store.case(1).notes[1].start
    entries = {1: Entry([1], [Mark(start, start + 16)]), 2: Entry("1899-05-06", [])}
    desk.sheet.save(Saving(1, "ann", entries), replacing=None, revision=1)
    take_in(
        desk.store, [patient("r2", "Well."), patient("r1", "The stage is T3.")], "later.csv", patients=True
    )
    desk = Desk(desk.run)
    assert (desk.work().coming(1)[0], desk.work().asked(desk.work().rows[1])) == (1, {1, 2})
    header, *lines = openpyxl.load_workbook(io.BytesIO(downloaded(desk, "xlsx"))).active.values
    columns = [header.index(name) for name in ("patient", "stage", "date", "text", "evidence")]
    assert [[line[at] for at in columns] for line in lines] == [
        ["r1", "T2", "1899-05-06", "=Nothing.", "[]"],
        ["r1", "T2", "1899-05-06", "The stage is T2.", '[[0, 16, "stage"]]'],
        ["r2", None, None, "Well.", "[]"],
    ]
    assert len(downloaded(desk, "jsonl", with_text=False).splitlines()) == 2


def test_guesses_go_with_their_texts_and_a_damaged_file_of_them_is_begun_again(start, run):
    advised(start([{"text": report(row)} for row in range(9)], "--fields=size_cm:number"))
    folder = store_of(run).folder
    assert Guesses(folder).answers() and (folder / FILE_NAME).stat().st_mode & 0o777 == 0o600
    assert start([{"text": report(20)}]).work().answers == {}
    (folder / FILE_NAME).write_text("damaged" * 99)
    assert start(None).work().answers == {}


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        (
            "size_cm",
            "35 x 20 mm, .5 cm, 2 in. 9 mm3 in B14",
            {"35": [3.5], "20": [2], ".5": [0.5], "2": [2], "9": [9]},
        ),
        ("weight_kg", "154 lb (70kg)", {"154": [69.85], "70": [70]}),
        (
            "nodes",
            "Two of 14 (2-3, -1); twenty-one; 1,250",
            {"Two": [2], "14": [14], "2": [2], "3": [3], "-1": [-1], "1,250": [1250, 1.25]},
        ),
    ],
)
def test_a_number_in_the_text_is_read_in_its_fields_unit(name, text, found):
    written = numbers_in(text, unit_of(Field(1, name, "number")))
    assert {text[start:end]: values for start, end, values in written} == found


def test_a_date_is_read_as_the_texts_others_are_or_else_both_ways():
    def read(text, order=None):
        return [values for *_, values in dates_in(text, order)]

    assert read("Page 3 of 12. Seen 03/04/2019 and on May 6th, 2020.") == [
        ["2019-03-04", "2019-04-03"],
        ["2020-05-06"],
    ]
    assert read("03/04/2019", "dmy") == [["2019-04-03", "2019-03-04"]]
    assert read("03/04/2019, 25.12.2019; 31/02/2019") == [["2019-04-03"], ["2019-12-25"]]


@pytest.mark.parametrize("seed", range(2))
def test_any_date_is_found_however_it_is_written(seed):
    chance, field = random.Random(seed), Field(1, "seen", "date")
    for spelling in ("%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%Y", "%m/%d/%Y", "%d.%m.%Y") * 10:
        day = datetime.date(1950, 1, 1) + datetime.timedelta(chance.randrange(25_000))
        ((start, end, values),) = dates_in(f"Seen on {day:{spelling}} in clinic.", None)
        assert (start, end - start) == (8, len(f"{day:{spelling}}"))
        assert day.isoformat() in values == read_typed(f"{day:{spelling}}", field, None)


def test_what_is_typed_is_one_value_or_is_refused():
    size, seen = Field(1, "size", "number", descriptions=["The size, in cm."]), Field(2, "seen", "date")
    assert [read_typed(each, size, None) for each in ("3,5", "35 mm", "-2")] == [[3.5], [3.5], [-2]]
    assert read_typed("3/4/2019", seen, "dmy") == ["2019-04-03"]
    for field, typed in (
        (size, "2-3"),
        (size, "3 kg"),
        (size, "<1"),
        (seen, "May 2019"),
        (seen, "45000"),
        (seen, "30 Feb 2019"),
    ):
        with pytest.raises(UserError):
            read_typed(typed, field, None)
