"""Whole patients, as a user meets them. Training's patients have two to four made-up notes each."""

import datetime
import json
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf import Classifier
from skin_tf.cli.main import main
from skin_tf.data.patients import NOTE_BREAK
from skin_tf.text import batching
from skin_tf.text.cases import sentences_of
from skin_tf.text.inputs import TextRules
from tests import toy

WHO = (
    "Her son",
    "The nurse",
    "A friend",
    "The porter",
    "Her sister",
    "The student",
    "A neighbour",
    "The team",
)
DID = ("asked about", "brought", "mentioned", "checked", "changed", "wrote down", "forgot", "arranged")
WHAT = ("lunch", "parking", "the pillows", "her glasses", "the forms", "transport", "the radio", "a visit")
WHEN = ("today", "at noon", "twice", "again", "last night", "early", "on the ward", "by phone")
RASH, NO_RASH, SMOKES, QUIT = "There is a rash.", "There is no rash.", "She smokes daily.", "She has quit."
# Astral and accented characters come before the finding, so that offsets must count code points.
BY_HAND = ["The nurse brought lunch today.", "Café 😀 closed. There is a rash.", "Her son forgot the forms."]


def note(generator, *told):
    sentences = [" ".join(map(generator.choice, (WHO, DID, WHAT, WHEN))) + "." for _ in range(2)]
    sentences += [*told, *[NO_RASH] * (not told and generator.random() < 0.4)]
    generator.shuffle(sentences)
    return " ".join(sentences)


def chart(generator, size, told_in=None):
    return [note(generator, *[RASH] * (position == told_in)) for position in range(size)]


def charts(count, seed=0):
    generator, labels = random.Random(seed), ["rash", "clear"] * (count // 2)
    sizes = [generator.randint(2, 4) for _ in labels]
    return [
        chart(generator, size, generator.randrange(size) if label == "rash" else None)
        for size, label in zip(sizes, labels, strict=True)
    ], labels


def histories(count, seed=0):
    """Any note may state the rash. The last word on smoking decides, whatever came before it."""
    generator, patients, labels = random.Random(seed), *charts(count, seed)
    labels = [[label] * (label == "rash") for label in labels]
    for notes, own in zip(patients, labels, strict=True):
        said = generator.choices([SMOKES, QUIT], k=len(notes))
        notes[:] = map(" ".join, zip(notes, said, strict=True))
        own += ["smoker"] * (said[-1] == SMOKES)
    return patients, labels


def as_table(patients, labels):
    start = datetime.date(2019, 4, 1)
    rows = [
        (f"p{number:02}", f"n{number}-{day}", str(start + datetime.timedelta(day)), text, label)
        for number, (notes, label) in enumerate(zip(patients, labels, strict=True))
        for day, text in enumerate(notes)
    ]
    return pd.DataFrame(rows, columns=["patient", "id", "date", "text", "label"]).sample(
        frac=1, random_state=0
    )


def write(table, path):
    table.to_csv(path, index=False)
    return path


NEW, NEW_LABELS = (each + [more] for each, more in zip(charts(10, seed=1), (BY_HAND, "rash"), strict=True))
READING = {"patient_column": "patient", "date_column": "date"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    place = tmp_path_factory.mktemp("patients")
    given = {"train_file": write(as_table(*charts(80)), place / "train.csv"), "output_dir": place / "run"}
    assert main(toy.flags(given | READING | {"recipe": "quick", "read_encoder": encoder})) == 0
    return place / "run"


@pytest.fixture(scope="module")
def model(folder):
    return Classifier.load(folder)


@pytest.fixture(scope="module")
def multi_label():
    return Classifier(recipe="quick", frozen_reader=False).fit(*histories(200))


@pytest.fixture(scope="module")
def export(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("export"))


@pytest.fixture
def run(model, folder, monkeypatch, capsys):
    """Runs a command on the trained folder, without tracing its graph again. Returns what it printed."""
    monkeypatch.setattr(Classifier, "load", lambda path, **settings: model)

    def run(**given):
        assert main(toy.flags({"output_dir": folder} | given)) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def new(tmp_path):
    return write(as_table(NEW, NEW_LABELS), tmp_path / "new.csv")


def by_patient(printed):
    records = [json.loads(line) for line in printed.splitlines()]
    assert len({record["id"] for record in records}) == len(records)
    return {record["id"]: record for record in records}


def test_each_patient_gets_one_result_whose_evidence_counts_in_its_note(run, new):
    records = by_patient(run(stage="predict", input=new))
    assert [records[name]["label"] for name in sorted(records)] == NEW_LABELS
    best = records["p10"]["evidence"][0]
    expected = {"start": 15, "end": 31, "text": RASH, "note_id": "n10-1", "date": "2019-04-02"}
    assert best == expected | {"score": best["score"]}
    notes = pd.read_csv(new).set_index("id").text
    for each in (each for record in records.values() for each in record["evidence"]):
        assert notes[each["note_id"]][each["start"] : each["end"]] == each["text"]


def test_row_order_files_and_shards_change_no_result(run, new, tmp_path):
    expected, table = by_patient(run(stage="predict", input=new)), pd.read_csv(new)[::-1]
    (tmp_path / "parts").mkdir()
    for part in (0, 1):
        write(table[part::2], tmp_path / "parts" / f"{part}.csv")
    shards = [run(stage="predict", input=tmp_path / "parts", num_shards=2, shard_index=i) for i in (0, 1)]
    assert [len(by_patient(each)) for each in shards] == [6, 5]
    for name, record in by_patient("".join(shards)).items():
        assert record["probabilities"] == pytest.approx(expected[name]["probabilities"], abs=1e-5)
        assert record["evidence"][0]["note_id"] == expected[name]["evidence"][0]["note_id"]


def test_predict_resumes_after_whole_patients(run, model, folder, new, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 4)
    given = {"stage": "predict", "input": new, "predictions": tmp_path / "out.csv"}
    explain, seen = model.explain_lazily, []

    def stops_once(texts, ids):
        for prediction in explain(texts, ids):
            seen.append(prediction.id)
            if len(seen) == 6:
                raise KeyboardInterrupt
            yield prediction

    monkeypatch.setattr(model, "explain_lazily", stops_once)
    assert main(toy.flags(given | {"output_dir": folder})) == 130
    run(**given)
    assert len(seen) == 6 + 7 and seen[4:6] == seen[6:8]  # The first chunk is not done again.
    table = pd.read_csv(given["predictions"]).sort_values("id")
    assert table.label.tolist() == NEW_LABELS
    assert table.iloc[-1][["evidence_note_id", "evidence_date", "evidence_start"]].tolist() == [
        *("n10-1", "2019-04-02", 15)
    ]


def test_eval_and_its_report_count_patients(run, new, tmp_path):
    run(stage="eval", input=new, metrics=tmp_path / "scores.json", report=tmp_path / "report.html")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["documents"], scores["accuracy"]) == (11, 1.0)
    page = (tmp_path / "report.html").read_text()
    assert "n10-1" in page and "2019-04-02" in page


def test_cross_validation_counts_patients(tmp_path):
    given = {"stage": "cv", "folds": 2, "model": "linear", "metrics": tmp_path / "scores.json"}
    data = write(as_table(*charts(24)), tmp_path / "all.csv")
    assert main(toy.flags(given | READING | {"train_file": data})) == 0
    assert json.loads(given["metrics"].read_text())["documents"] == 24


def test_python_takes_lists_of_notes(model):
    dated = [
        {"text": text, "id": f"n{day}", "date": f"{day + 13}/4/2019"} for day, text in enumerate(BY_HAND)
    ]
    plain, shuffled = model.explain([BY_HAND, [dated[1], dated[2], dated[0]]])
    assert plain.probabilities == pytest.approx(shuffled.probabilities, abs=1e-6)
    assert [
        (best.note_id, best.date, best.start, best.end) for best in (plain.evidence[0], shuffled.evidence[0])
    ] == [(1, None, 15, 31), ("n1", "2019-04-14", 15, 31)]
    assert [each.evidence for each in model.explain([[], ["", " "]])] == [[], []]


def test_the_export_takes_padded_notes(model, export):
    serve = tf.saved_model.load(str(export)).signatures["notes"]
    patients = [BY_HAND, [RASH], ["", "A\x1eB.", f"Yes. {RASH}"], []]
    outputs = serve(notes=tf.constant([notes + [""] * (4 - len(notes)) for notes in patients]))
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(patients), atol=1e-5)
    best = np.stack([outputs[f"evidence_{name}"][:, 0] for name in ("note", "start", "end")], axis=1)
    assert best.tolist() == [[1, 15, 31], [0, 0, 16], [2, 5, 21], [-1, -1, -1]]


@pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Spark needs Java.")
@pytest.mark.slow
def test_spark_scores_patients(export, tmp_path):
    # A copy counts where it was first written, so the evidence shows which note came first.
    repeated = [("p11", f"n{number}", "2019-04-01", RASH, "rash") for number in (10, 9)]
    dates = {"a": "2019-04-01", "z": " ", "c": "", "b": None}
    repeated += [("p12", name, date, RASH, "rash") for name, date in dates.items()]
    table = as_table(NEW, NEW_LABELS)
    table = pd.concat([table, pd.DataFrame(repeated, columns=table.columns)])
    table.to_parquet(tmp_path / "in.parquet")
    local = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--master local[1] --conf spark.ui.enabled=false pyspark-shell",
    }
    script = (toy.ROOT / "examples" / "score_with_spark.py").read_text()
    arguments = (export, tmp_path / "in.parquet", tmp_path / "out", "patient", "date")
    toy.run_python(script, *arguments, env=os.environ | local, cwd=tmp_path)
    scored = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert scored.label.tolist() == [*NEW_LABELS, "rash", "rash"]
    assert scored.iloc[10][["id", "evidence"]].tolist() == ["p10", RASH]
    assert scored.note_id.tolist()[10:] == ["n10-1", "n9", "z"]

    table.replace({"p11": None, "p12": " "}).to_parquet(tmp_path / "in.parquet")
    command = [sys.executable, "-c", script, *arguments]
    refused = subprocess.run(command, env=os.environ | local, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1 and "6 row(s) have no patient" in refused.stderr


@pytest.mark.parametrize(
    "copied",
    [
        lambda notes: [" ".join(notes[: count + 1]) for count in range(len(notes))],
        lambda notes: [each for text in notes for each in [text, text.upper(), text.replace(" ", "  ")]],
        lambda notes: notes + notes[:1] * 200,
    ],
    ids=["carried forward", "respelled", "an old note again"],
)
def test_copies_change_no_probability(model, multi_label, copied):
    generator = random.Random(2)
    patients = [
        [note(generator, SMOKES), note(generator, RASH), note(generator, QUIT)],
        [note(generator, QUIT), note(generator, SMOKES)],
        ["Seen. Well. Home."],  # Short enough to be tempered.
    ]
    for each in (model, multi_label):
        np.testing.assert_allclose(
            each.predict_proba(list(map(copied, patients))), each.predict_proba(patients), atol=1e-5
        )


def kept(notes):
    text = NOTE_BREAK.join(notes)
    found = sentences_of(TextRules(patients=True))(batching.as_tensor([notes[-1], text]))
    table = zip(*(found[f"sentence_{name}"][1].numpy() for name in ("starts", "ends", "ages")), strict=True)
    return [(text[start:end], text[:start].count(NOTE_BREAK), age) for start, end, age in table if end]


def test_carried_text_grows_old_and_what_is_said_again_is_new():
    assert kept([SMOKES, f"{SMOKES} {QUIT}"]) == [(SMOKES, 0, 1), (QUIT, 1, 0)]
    assert kept([SMOKES, "", SMOKES, QUIT]) == [(SMOKES, 0, 1), (QUIT, 3, 0)]
    assert kept([SMOKES, QUIT, SMOKES]) == [(QUIT, 1, 1), (SMOKES, 2, 0)]
    assert kept([f"{RASH} {SMOKES}", SMOKES]) == [(RASH, 0, 1), (SMOKES, 1, 0)]


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([RASH, NO_RASH, SMOKES, QUIT]), max_size=4), min_size=1, max_size=6))
def test_every_sentence_is_kept_exactly_once(notes):
    found = [sentence for sentence, _, _ in kept([" ".join(each) for each in notes])]
    assert sorted(found) == sorted({sentence for each in notes for sentence in each})


def test_the_latest_note_can_decide(multi_label):
    patients, labels = histories(40, seed=3)
    generator = random.Random(3)
    for before, last in ((SMOKES, QUIT), (QUIT, SMOKES)):
        patients.append([*(note(generator, before) for _ in range(200)), note(generator, last)])
    assert [each.labels for each in multi_label.explain(patients)] == [*labels, [], ["smoker"]]


@pytest.mark.parametrize("size", [6, 20, 201])
def test_one_telling_sentence_survives_more_notes_than_training_had(model, multi_label, size):
    generator, places = random.Random(size), [0, size // 2, size - 1, None]
    patients = [chart(generator, size, place) for place in places]
    for each in (model, multi_label):
        *told, untold = each.explain(patients)
        assert untold.probabilities["rash"] < 0.2
        for place, prediction in zip(places, told, strict=False):
            best = next(one for one in prediction.evidence if one.label in ("rash", None))
            assert "rash" in (prediction.labels or [prediction.label])
            assert prediction.probabilities["rash"] > 0.7 and (best.note_id, best.text) == (place, RASH)
