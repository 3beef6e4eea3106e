import csv
import datetime
import errno
import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from skin_tf.data import Document, Examples, LabelSet, Note, ReadOptions, read_documents
from skin_tf.errors import UserError
from skin_tf.results.records import Evidence, Prediction
from skin_tf.results.writer import (
    PredictionWriter,
    check_predictions_count,
    check_predictions_path,
    write_predictions,
)

LABELS = LabelSet(("a", "b"))


def prediction(text="seen", label="a", labels=None):
    evidence = [Evidence(0, len(text), text, 0.5, labels[0] if labels else None)] if text else []
    return Prediction(None, label, labels, {"a": 0.75, "b": 0.25}, 0.75, evidence, 3, False, True, [])


def write(writer, *ids):
    writer.write([Document(id, "") for id in ids], [prediction()] * len(ids))


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".TSV" else ","))


def interrupt(path, job="job"):
    with pytest.raises(KeyboardInterrupt), PredictionWriter(path, LABELS, [], job) as writer:
        write(writer, 1, 2)
        write(writer, 3)
        raise KeyboardInterrupt


def test_json_lines_on_stdout(capsys):
    kept = {"label": "b", "day": datetime.date(2024, 1, 2), "size": float("nan")}
    with PredictionWriter(None, LABELS, list(kept), "job") as writer:
        writer.write([Document("007", "", kept=kept)], [prediction("\ud800")])
    assert json.loads(capsys.readouterr().out) == {
        **{"id": "007", "label": "a", "probabilities": {"a": 0.75, "b": 0.25}},
        "evidence": [{"start": 0, "end": 1, "text": "\ud800", "score": 0.5}],
        **{"tokens": 3, "truncated": False, "read": True, "unfamiliar": False},
        **{"input_label": "b", "day": "2024-01-02", "size": None},
    }


@pytest.mark.parametrize("name", ["out.csv", "out.TSV"])
def test_tables_keep_formulas_as_text_and_numbers_as_numbers(tmp_path, name):
    documents = [Document("=1+1", "", kept={"@x": "-2.5", "p_a": "\t1"}), Document(-3, "", kept={"@x": "+1"})]
    with PredictionWriter(tmp_path / name, LABELS, ["@x", "p_a"], "job") as writer:
        writer.write(documents, [prediction("- a\rb\ud800"), prediction("")])
    header, first, second = cells(tmp_path / name)
    assert header[:5] == ["id", "label", "confidence", "p_a", "p_b"]
    assert header[5:] == [
        "evidence_text",
        "evidence_start",
        "evidence_end",
        "evidence_score",
        *("tokens", "truncated", "read"),
        "'@x",
        "input_p_a",
        "unfamiliar",
    ]
    answer, reading = ["a", "0.75", "0.75", "0.25"], ["3", "False", "True"]
    assert first == ["'=1+1", *answer, "'- a\rb\\ud800", "0", "6", "0.5", *reading, "-2.5", "'\t1", "False"]
    assert second == ["-3", *answer, "", "", "", "", *reading, "'+1", "", "False"]
    assert os.listdir(tmp_path) == [name]


def test_multi_label_table(tmp_path):
    with PredictionWriter(tmp_path / "out.csv", LabelSet(("a", "b"), True), [], "job") as writer:
        writer.write([Document(1, "")], [prediction(label=None, labels=["a", "b"])])
    row = dict(zip(*cells(tmp_path / "out.csv"), strict=True))
    assert (row["labels"], row["evidence_label"]) == ("a;b", "a")


@pytest.mark.parametrize(("name", "lines"), [("out.csv", 1), ("out.jsonl", 0), ("out", 0)])
def test_an_empty_input_gives_a_file(tmp_path, name, lines):
    with PredictionWriter(tmp_path / "new" / name, LABELS, [], "job"):
        pass
    assert len((tmp_path / "new" / name).read_text().splitlines()) == lines


def test_a_torn_chunk_is_cut_off_and_the_run_resumes(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("older results")
    interrupt(path)
    assert path.read_text() == "older results"
    for partial in tmp_path.glob(".*"):
        partial.write_bytes(partial.read_bytes() + b"4 1")
    with pytest.raises(KeyboardInterrupt), PredictionWriter(path, LABELS, [], "job") as writer:
        assert writer.rows_done == 3
        write(writer, 4)
        raise KeyboardInterrupt
    with PredictionWriter(path, LABELS, [], "job") as writer:
        assert writer.rows_done == 4
        write(writer, 5)
    assert [row[0] for row in cells(path)] == ["id", "1", "2", "3", "4", "5"]


def test_another_job_starts_afresh(tmp_path):
    interrupt(tmp_path / "out.csv")
    with PredictionWriter(tmp_path / "out.csv", LABELS, [], "another") as writer:
        assert writer.rows_done == 0
        write(writer, 9)
    assert [row[0] for row in cells(tmp_path / "out.csv")] == ["id", "9"]


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    path = tmp_path / "out.csv"
    with PredictionWriter(path, LABELS, [], "job") as writer:
        write(writer, 1)
        with pytest.raises(UserError, match="Another process"), PredictionWriter(path, LABELS, [], "other"):
            pass
    assert [row[0] for row in cells(path)] == ["id", "1"]


def test_a_full_disk_gets_a_message_and_leaves_no_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        pytest.raises(UserError, match="No space"),
        PredictionWriter(tmp_path / "a", LABELS, [], "") as writer,
    ):
        monkeypatch.setattr(os, "fsync", full)
        write(writer, 1)
    assert os.listdir(tmp_path) == []


def test_the_path_is_checked_early(tmp_path, caplog):
    for name in ("out.xls", "out.parquet.gz", "out.csv.ZIP"):
        with pytest.raises(UserError, match=r"\.jsonl, \.csv or \.tsv"):
            check_predictions_path(tmp_path / name, [])
    with pytest.raises(UserError, match="is a folder"):
        check_predictions_path(tmp_path, [])
    check_predictions_path(None, ["label", "input_label"])
    assert "'input_input_label'" in caplog.text


READERS = {
    "out.xlsx": pd.read_excel,
    "out.parquet": pd.read_parquet,
    "out.csv.gz": pd.read_csv,
    "out.jsonl.gz": lambda path: pd.read_json(path, lines=True),
}


@pytest.mark.parametrize("name", READERS)
def test_packed_and_binary_files_resume_too_and_are_private(tmp_path, name):
    path = tmp_path / "new" / name
    interrupt(path)
    assert {each.stat().st_mode & 0o077 for each in tmp_path.rglob("*")} == {0}
    with PredictionWriter(path, LABELS, [], "job") as writer:
        assert writer.rows_done == 3
        write(writer, 4)
    table = READERS[name](path)
    assert table[["id", "label", "read"]].values.tolist() == [[id, "a", True] for id in (1, 2, 3, 4)]
    assert os.listdir(path.parent) == [name] and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_binary_files_keep_text_as_it_is(tmp_path, name):
    texts = ["=1+1", "a\r\nb\x0c _x0041_", "007", "#N/A"]
    with PredictionWriter(tmp_path / name, LABELS, [], "job") as writer:
        writer.write([Document(id, "") for id in (10**17 + 1, "b", "c", "d")], list(map(prediction, texts)))
    rows = list(read_documents(tmp_path / name, ReadOptions(text_column="evidence_text"), labelled=False))
    assert [row.text for row in rows] == texts and rows[0].id == "100000000000000001"


def test_a_sheet_too_long_is_refused_early(tmp_path):
    check_predictions_count(tmp_path / "out.csv", 2**20)
    with pytest.raises(UserError, match="1,048,575"):
        check_predictions_count(tmp_path / "out.xlsx", 2**20)


def test_new_columns_come_last(tmp_path):
    notes = [[Note("n1", None, 0, 2), Note("n2", "2024-01-02", 5, 12)]]
    examples = Examples(
        ["p"], ["ab\n\x1e\nc seen."], np.eye(1, 2), notes=notes, columns={"decision": ["mine"]}
    )
    answer = replace(
        prediction(), evidence=[Evidence(7, 11, "seen", 0.5)], unfamiliar=True, decision="review"
    )
    for name in ("out.csv", "out.jsonl"):
        write_predictions(tmp_path / name, examples, [answer], LABELS, ["decision"])
    assert list(zip(*cells(tmp_path / "out.csv"), strict=True))[-6:] == [
        *(("read", "True"), ("input_decision", "mine"), ("evidence_note_id", "n2")),
        *(("evidence_date", "2024-01-02"), ("unfamiliar", "True"), ("decision", "review")),
    ]
    record = json.loads((tmp_path / "out.jsonl").read_text())
    assert (record["id"], record["decision"], record["input_decision"]) == ("p", "review", "mine")
    assert record["evidence"] == [
        {"start": 2, "end": 6, "text": "seen", "score": 0.5, "note_id": "n2", "date": "2024-01-02"}
    ]
