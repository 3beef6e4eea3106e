import csv
import itertools
import json

import pandas as pd
import pytest

from skin_tf import Classifier
from skin_tf.cli.main import main
from skin_tf.errors import UserError
from skin_tf.text import batching
from tests import toy

TEXTS, LABELS = toy.notes(12, seed=6)


@pytest.fixture
def run(trained, run_folder, monkeypatch, capsys):
    """Runs a command on the trained folder, without tracing its graph again."""
    monkeypatch.setattr(Classifier, "load", lambda path, **settings: trained)

    def run(**given):
        assert main(toy.flags({"output_dir": run_folder} | given)) == 0
        return capsys.readouterr().out

    return run


def test_predictions_go_to_stdout_one_for_each_row(run, tmp_path):
    data = toy.write_csv(tmp_path / "new.csv", [TEXTS[0], "", TEXTS[1]], "???")
    first, empty, last = map(json.loads, run(stage="predict", input=data).splitlines())
    assert list(first) == [
        "id",
        "label",
        "probabilities",
        "evidence",
        "tokens",
        "truncated",
        "read",
        "unfamiliar",
    ]
    assert [(first["id"], first["label"]), (empty["id"], empty["tokens"]), last["label"]] == [
        ("n0", "A"),
        ("n1", 0),
        "B",
    ]
    window = first["evidence"][0]
    assert list(window) == ["start", "end", "text", "score"]
    assert "apple" in window["text"] and window["start"] == TEXTS[0].index(window["text"])


def test_a_spreadsheet_export_gives_the_clean_files_predictions(run, tmp_path):
    clean = run(stage="predict", input=toy.write_csv(tmp_path / "clean.csv", TEXTS, LABELS))
    table = pd.read_csv(tmp_path / "clean.csv").rename(columns={"id": "ID", "text": " Text "})
    messy = "Notes of May\r\n\r\n" + table.to_csv(sep=";", index=False, lineterminator="\r\n") + ";;\r\n"
    (tmp_path / "messy.csv").write_bytes(messy.encode("utf-8-sig"))
    table.to_excel(tmp_path / "book.xlsx", index=False)
    table.to_parquet(tmp_path / "table.parquet")
    for name in ("messy.csv", "book.xlsx", "table.parquet"):
        assert run(stage="predict", input=tmp_path / name) == clean


def test_shards_of_a_pattern_cover_every_row_once(run, tmp_path):
    for part, rows in enumerate((slice(0, 5), slice(5, 12))):
        pd.DataFrame({"text": TEXTS[rows]}).to_parquet(tmp_path / f"part-{part}.parquet")
    shards = [
        run(stage="predict", input=tmp_path / "part-*", num_shards=3, shard_index=index) for index in range(3)
    ]
    records = sorted(
        (each["id"], each["label"]) for shard in shards for each in map(json.loads, shard.splitlines())
    )
    assert records == list(enumerate(LABELS, 1))


def test_predict_fails_if_its_input_does_between_two_chunks(trained, run, run_folder, tmp_path, monkeypatch):
    def breaking(documents):
        yield from itertools.islice(documents, 5)
        raise UserError("The file has gone.")

    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 5)
    monkeypatch.setattr("skin_tf.cli.predict.read_ahead", lambda read: (len(TEXTS), breaking(read())))
    given = {"input": toy.write_csv(tmp_path / "new.csv", TEXTS, LABELS), "predictions": tmp_path / "out.csv"}
    assert main(toy.flags(given | {"stage": "predict", "output_dir": run_folder})) == 1
    assert not given["predictions"].exists()


def test_predict_resumes_without_repeating_work(run, trained, run_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 5)
    given = {
        "stage": "predict",
        "input": toy.write_csv(tmp_path / "new.csv", TEXTS, LABELS),
        "predictions": tmp_path / "out.csv",
        "keep_columns": "label",
    }
    explain, seen = trained.explain_lazily, []

    def stops_once(texts, ids):
        for prediction in explain(texts, ids):
            seen.append(prediction.id)
            if len(seen) == 7:
                raise KeyboardInterrupt
            yield prediction

    monkeypatch.setattr(trained, "explain_lazily", stops_once)
    assert main(toy.flags(given | {"output_dir": run_folder})) == 130
    assert not given["predictions"].exists()
    run(**given)
    assert seen == [f"n{row}" for row in (*range(7), *range(5, len(TEXTS)))]
    with given["predictions"].open(newline="") as file:
        rows = [(row["id"], row["label"], row["input_label"]) for row in csv.DictReader(file)]
    assert rows == [(f"n{index}", label, label) for index, label in enumerate(LABELS)]


def test_eval_prints_a_table_and_writes_scores_and_a_report(run, tmp_path):
    data = toy.write_csv(tmp_path / "test.csv", TEXTS, ["B", "C", "A", *LABELS[3:]])
    assert "0.750" in run(stage="eval", input=data, metrics=tmp_path / "m.json", report=tmp_path / "r.html")
    scores = json.loads((tmp_path / "m.json").read_text())
    assert (scores["accuracy"], scores["share_read"], scores["truncated"]) == (0.75, 1, 0)
    assert {"micro_f1", "macro_f1", "auroc", "ece"} <= scores.keys()
    assert "apple" in (tmp_path / "r.html").read_text()


def test_a_run_remembers_its_columns(tmp_path, capsys):
    texts, labels = toy.multi_label_notes(60)
    data = toy.write_csv(tmp_path / "all.csv", texts, map("|".join, labels), header=("mrn", "note", "codes"))
    layout = {"id_column": "mrn", "text_column": "note", "label_column": "codes", "label_separator": "|"}
    folder = f"--output_dir={tmp_path / 'run'}"
    assert (
        main([folder, *toy.flags(layout | {"model": "linear", "train_file": data, "test_fraction": 0.2})])
        == 0
    )
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["documents"] == 12
    assert main([folder, "--stage=eval", f"--input={data}"]) == 0
    capsys.readouterr()
    assert (
        main([folder, "--stage=predict", f"--input={toy.write_csv(tmp_path / 'new.csv', texts, labels)}"])
        == 0
    )
    assert [json.loads(line)["labels"] for line in capsys.readouterr().out.splitlines()] == labels


@pytest.mark.slow
def test_compare_ranks_models_and_resumes(encoder, tmp_path, capsys):
    data = toy.write_csv(tmp_path / "all.csv", *toy.notes(120, before=(20, 30)))
    blind = "cnn:max_segments=1:segment_length=8:num_train_epochs=1"
    given = {"stage": "compare", "train_file": data, "output_dir": tmp_path / "out", "read_encoder": encoder}
    assert main(toy.flags(given | {"models": "linear"})) == 0
    [finished] = (tmp_path / "out").rglob("trial.safetensors")
    written = finished.stat().st_mtime_ns
    capsys.readouterr()

    assert main(toy.flags(given | {"models": f"{blind},linear"})) == 0
    best, worst = [
        line for line in capsys.readouterr().out.splitlines() if "linear" in line or "cnn" in line
    ][:2]
    assert "linear" in best and "best" in best and "cnn" in worst and "worse" in worst
    assert finished.stat().st_mtime_ns == written and (tmp_path / "out" / "comparison.png").exists()
