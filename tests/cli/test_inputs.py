"""What the commands read and write, with a stand-in for the model."""

import io
import json
import sys
from types import SimpleNamespace

import pytest

from skin_tf.cli.flags import parse
from skin_tf.cli.inputs import read_splits
from skin_tf.cli.main import main
from skin_tf.config import Config
from skin_tf.results.records import Evidence, Prediction
from skin_tf.storage.run_folder import RunFolder
from tests.data.saving import save, table


class FindsFever:
    validation_, labels = SimpleNamespace(drift=lambda: None), SimpleNamespace(multi_label=False)

    def about(self, scored):
        return None

    def explain_lazily(self, texts, ids):
        for text, id in zip(texts, ids, strict=True):
            evidence = [Evidence(text.find("fever"), text.find("fever") + 5, "fever", 1.0)] * (
                "fever" in text
            )
            yield Prediction(
                id, "ab"[not evidence], None, {"a": 0.5, "b": 0.5}, 0.5, evidence, 1, False, False, []
            )

    def warn_of_truncation(self, count):
        pass


@pytest.fixture
def layout(tmp_path, monkeypatch):
    """What the run folder remembers."""
    stored = {}
    description = {"labels": {"classes": ["a", "b"], "multi_label": False}, "training": {"layout": stored}}
    description["spec"] = {"config": {"target_accuracy": None, "target_recall": None}}
    monkeypatch.setattr(RunFolder, "latest", lambda self: "model")
    monkeypatch.setattr(RunFolder, "description", lambda self, snapshot: description)
    monkeypatch.setitem(sys.modules, "skin_tf.form", SimpleNamespace(open_model=lambda *_: FindsFever()))
    monkeypatch.setitem(
        sys.modules,
        "skin_tf.text.batching",
        SimpleNamespace(chunks=lambda items, text: ([each] for each in items)),
    )
    monkeypatch.chdir(tmp_path)
    return stored


@pytest.fixture
def predict(layout, capsys):
    def predict(flags):
        status, (out, err) = main(f"--stage=predict --output_dir=run {flags}".split()), capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return predict


def test_standard_input(predict, monkeypatch, caplog):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"id,text\n7,a fever\n7,NULL\n")))
    assert [(each["id"], each["label"]) for each in predict("--input=-")[1]] == [("7", "a"), ("7", "b")]
    assert caplog.text.count("repeat an earlier") == caplog.text.count("have no text") == 1


def test_an_empty_night(predict, tmp_path):
    (tmp_path / "night").mkdir()
    save(tmp_path / "nothing.csv", "")
    for pattern in ("night", "night/*.csv", "nothing.csv"):
        assert "--allow_empty" in predict(f"--input={pattern}")[2]
        assert predict(f"--input={pattern} --allow_empty --predictions=out.csv")[0] == 0
        assert (tmp_path / "out.csv").read_text().count("\n") == 1
    save(tmp_path / "night" / "scan.pdf", "")
    assert predict("--input=night --allow_empty")[0] == predict("--input=typo --allow_empty")[0] == 1


def test_a_file_in_another_encoding_is_the_one_blamed(predict, layout, tmp_path):
    layout.update(text_column="note", id_column="mrn", line_column="line")
    save(tmp_path / "in" / "1.txt", "fine")
    assert predict("--input=in")[1][0]["id"] == "1.txt"
    save(tmp_path / "in" / "2.txt", "café".encode("cp1252"))
    assert "2.txt is not UTF-8" in predict("--input=in")[2]


def test_shards_count_patients_and_evidence_names_the_note(predict, layout, tmp_path):
    layout.update(patient_column="mrn", date_column="day")
    rows = [
        ["n1", "p", "2024-02-01", "Has a fever"],
        ["n2", "q", "2024-01-01", "Well"],
        ["n3", "p", "2024-01-01", "Well"],
    ]
    save(tmp_path / "a.csv", table([["id", "mrn", "day", "text"], *rows]))
    [first], [second] = (
        predict(f"--input=a.csv --num_shards=2 --shard_index={index}")[1] for index in (0, 1)
    )
    assert (first["id"], second["id"]) == ("p", "q")
    assert first["evidence"] == [
        {"start": 6, "end": 11, "text": "fever", "score": 1.0, "note_id": "n1", "date": "2024-02-01"}
    ]


def test_a_report_names_a_patients_notes(predict, layout, tmp_path):
    layout.update(patient_column="mrn")
    save(tmp_path / "a.csv", "id,mrn,text\nfirst-note,p,Well\nsecond-note,p,A fever\n")
    assert predict("--input=a.csv --report=r.html")[0] == 0
    assert "second-note" in (tmp_path / "r.html").read_text()


def test_joint_remembers_the_data_flags_of_skim(layout, tmp_path, monkeypatch):
    rows = [[f"café {row}", "ab"[row % 2], row // 4] for row in range(40)]
    save(tmp_path / "a.csv", table([["note", "label", "ward"], *rows]).encode("cp1252"))
    flags = "--train_file=a.csv --text_column=note --group_column=ward --encoding=cp1252 --test_fraction=0.2"
    skim = read_splits(parse(f"--stage=skim --output_dir=run {flags}".split()), Config())
    layout.update(json.loads(json.dumps(skim.layout)))
    monkeypatch.chdir(tmp_path.parent)
    for again in ([], [f"--train_file={tmp_path / 'a.csv'}"]):
        joint = read_splits(parse(["--stage=joint", "--output_dir=run", *again]), Config())
        assert [part.ids for part in joint.named().values()] == [part.ids for part in skim.named().values()]
        assert joint.layout == skim.layout


def test_a_model_of_patients_needs_their_columns(predict, layout, tmp_path):
    layout.update(patient_column="mrn", date_column="day")
    save(tmp_path / "notes.csv", "id,text\n1,Well\n2,A fever\n")
    save(tmp_path / "undated.csv", "mrn,text\np,Well\np,A fever\n")
    for name, flag, results in (("notes", "patient_column", 2), ("undated", "date_column", 1)):
        status, _, message = predict(f"--input={name}.csv")
        assert status == 1 and f"give --{flag}=''" in message
        assert len(predict(f"--input={name}.csv --{flag}=")[1]) == results


def test_a_format_of_dates_is_remembered_until_an_order_is_given(predict, layout, tmp_path):
    layout.update(patient_column="mrn", date_column="day", date_format="%y%m%d")
    save(tmp_path / "a.csv", "mrn,day,text\np,210607,A fever\n")
    for flag, date in (("", "2021-06-07"), ("--date_order=dmy", "2007-06-21")):
        assert predict(f"--input=a.csv {flag}")[1][0]["evidence"][0]["date"] == date
