"""A form's predictions in every format."""

import csv
import datetime
import json

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest

from skin_tf.data import Document, LabelSet, Note, ReadOptions, load_form_table, parse_fields
from skin_tf.results.form_format import values_frame
from skin_tf.results.records import Cell, Evidence, FormPrediction, in_notes
from skin_tf.results.writer import PredictionWriter

FIELDS = parse_fields("margin,sites:choices,size:number,operated:date")
TEXT = "Clear margin. It measures 3.5 cm."
SIZE = Evidence(14, 33, "It measures 3.5 cm.", 0.9, value_start=26, value_end=29)
MARGIN = [Evidence(0, 13, "Clear margin.", 0.8), Evidence(14, 33, "It measures 3.5 cm.", 0.1)]
PREDICTIONS = [
    FormPrediction(
        0,
        {
            "margin": Cell("-ve", 0.75, MARGIN, {"-ve": 0.75, "not stated": 0.25}, "auto"),
            "sites": Cell(["bone", "liver"], 0.5, [], decision="auto"),
            "size": Cell(3.5, 0.9, [SIZE], decision="review", conflict=True),
            "operated": Cell("2019-04-02", 0.5, [], decision="review"),
        },
        False,
    ),
    FormPrediction(1, {field.name: Cell(None, 0.25, [], decision="auto") for field in FIELDS}, True),
]
DOCUMENTS = [Document("a", "", kept={"text": TEXT, "size": 9}), Document("b", "", kept={"text": "Nothing."})]


def write(path, keep=("text", "size"), predictions=PREDICTIONS):
    with PredictionWriter(path, FIELDS, keep, "job") as writer:
        writer.write(DOCUMENTS[: len(predictions)], predictions)
    return path


def test_json_lines_nest_the_fields(tmp_path):
    first, second = map(json.loads, write(tmp_path / "out.jsonl", ()).read_text().splitlines())
    assert list(first) == ["id", "unfamiliar", "fields"] and first["id"] == "a"
    assert first["fields"]["margin"]["probabilities"] == {"-ve": 0.75, "not stated": 0.25}
    assert first["fields"]["size"] == {
        "value": 3.5,
        "confidence": 0.9,
        "decision": "review",
        "conflict": True,
        "evidence": [
            {"start": 14, "end": 33, "text": SIZE.text, "score": 0.9, "value_start": 26, "value_end": 29}
        ],
    }
    assert second["fields"]["operated"] == {
        "value": None,
        "confidence": 0.25,
        "decision": "auto",
        "evidence": [],
    }


def test_a_table_has_four_columns_for_each_field(tmp_path):
    with write(tmp_path / "out.csv").open(newline="") as file:
        header, first, second = csv.reader(file)
    assert header[:7] == [
        "id",
        "text",
        "input_size",
        "margin",
        "margin_confidence",
        "margin_evidence",
        "margin_decision",
    ]
    assert header[-2:] == ["operated_decision", "unfamiliar"]
    assert first[3:8] == ["'-ve", "0.75", "Clear margin.", "auto", "bone;liver"]
    assert first[11:16] == ["3.5", "0.9", SIZE.text, "review", "2019-04-02"]
    assert second[3::4] == ["not stated"] * 4 + ["True"]


def test_a_workbook_is_typed_and_cells_for_review_stand_out(tmp_path):
    header, *rows = openpyxl.load_workbook(write(tmp_path / "out.xlsx")).active.iter_rows()
    first, second = ({name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows)
    assert first["size"].value == 3.5 and first["operated"].value == datetime.datetime(2019, 4, 2)
    assert second["size"].value == second["operated"].value == "not stated"
    assert [name for name, cell in first.items() if cell.font.bold] == ["size", "operated"]
    assert first["size"].border.left.style == "medium" and first["size"].fill.fill_type == "solid"
    assert not any(cell.font.bold for cell in second.values())


@pytest.mark.parametrize("predictions", [PREDICTIONS, PREDICTIONS[1:], []])
def test_parquet_has_the_same_types_whatever_is_stated(tmp_path, predictions):
    schema = pyarrow.parquet.read_schema(write(tmp_path / "out.parquet", predictions=predictions))
    names = ["margin", "size", "operated", "size_confidence", "unfamiliar"]
    assert [str(schema.field(name).type) for name in names] == [
        "string",
        "double",
        "date32[day]",
        "double",
        "bool",
    ]


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "xlsx", "parquet"])
def test_a_filled_table_is_read_as_it_was_written(tmp_path, ending):
    labels = {"margin": LabelSet(("-ve", "not stated")), "sites": LabelSet(("bone", "liver"), True)}
    table = load_form_table(write(tmp_path / f"out.{ending}"), ReadOptions(), FIELDS, labels)
    assert list(table.cases.texts) == [TEXT, "Nothing."]
    assert table.cells["margin"].targets.tolist() == [[1, 0], [0, 1]]
    assert table.cells["sites"].targets.tolist() == [[1, 1], [0, 0]]
    np.testing.assert_array_equal(table.cells["size"].values, [3.5, np.nan])
    np.testing.assert_array_equal(table.cells["operated"].values, [20190402, np.nan])


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_writing_resumes(tmp_path, ending):
    path, keep = tmp_path / f"out.{ending}", ("text", "size")
    with pytest.raises(KeyboardInterrupt), PredictionWriter(path, FIELDS, keep, "job") as writer:
        writer.write(DOCUMENTS[:1], PREDICTIONS[:1])
        raise KeyboardInterrupt
    with PredictionWriter(path, FIELDS, keep, "job") as writer:
        assert writer.rows_done == 1
        writer.write(DOCUMENTS[1:], PREDICTIONS[1:])
    assert path.read_bytes() == write(tmp_path / f"whole.{ending}").read_bytes()


def test_a_value_counts_in_the_note_that_holds_it():
    case = "A long first note, of no interest.\n\x1e\nNow 3.5 cm."
    notes = [Note("n1", None, 0, 34), Note("n2", "2020-01-02", 37, len(case))]
    cell = Cell(3.5, 1, [Evidence(0, len(case), case, 1, value_start=41, value_end=44)])
    (found,) = in_notes(FormPrediction(0, {"size": cell}, False), notes).fields["size"].evidence
    assert found == Evidence(0, 11, "Now 3.5 cm.", 1, None, "n2", "2020-01-02", 4, 7)


def test_a_frame_holds_just_the_values():
    frame = values_frame(PREDICTIONS, FIELDS)
    assert frame.iloc[0].tolist() == ["-ve", ["bone", "liver"], 3.5, datetime.datetime(2019, 4, 2)]
    assert frame.iloc[1].isna().all() and [each.kind for each in frame.dtypes] == list("OOfM")
    assert list(values_frame([], FIELDS)) == ["margin", "sites", "size", "operated"]
