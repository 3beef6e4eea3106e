"""A form, from a table to a filled one, on reports that state each field among distracting numbers."""

import datetime
import json
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tensorflow as tf

from skin_tf import Classifier, Form, UserError
from skin_tf.cli.main import main
from skin_tf.parts.counts import Counts
from skin_tf.training.stages import Stage
from tests import toy
from tests.reports import WORDS
from tests.serving.serving_ops import ops_of, unsupported_ops

FIELDS = "nodes:number,stage,operated:date,features:choices,side"
STAGES = {"N0": "The lymph nodes are free of tumour.", "N1": "Metastatic tumour involves the lymph nodes."}


def abstracted(count, seed=0):
    generator, rows = random.Random(seed), []
    for row in range(count):
        stage, side = list(STAGES)[row % 2], generator.choice(["left", "right", "not stated"])
        nodes = generator.randint(1, 9) * (stage == "N1")
        day = datetime.date(2019, 1, 1) + datetime.timedelta(generator.randrange(700))
        features = [each for each in ("necrosis", "ulceration") if generator.random() < 0.5]
        sentences = [
            f"Received on {day + datetime.timedelta(3):%Y-%m-%d}.",
            f"The operation took place on {day:%B} {day.day}, {day.year}.",
            f"The specimen weighs {generator.randint(10, 90)} g.",
            f"Positive nodes: {nodes}. Nodes examined: {generator.randint(10, 30)}.",
            STAGES[stage],
            *(f"There is {each}." for each in features),
            *([f"It is from the {side} breast."] if side != "not stated" else []),
            f"The {' '.join(generator.choices(WORDS, k=30))}.",
        ]
        generator.shuffle(sentences)
        cells = {
            "nodes": nodes,
            "stage": stage,
            "operated": day.isoformat(),
            "features": features,
            "side": side,
        }
        rows.append({"id": f"r{seed}-{row}", "text": " ".join(sentences), **cells})
    return pd.DataFrame(rows)


def saved(table, path):
    table.assign(features=[";".join(each) or "not stated" for each in table.features]).to_csv(
        path, index=False
    )
    return path


TRAIN, FRESH = abstracted(120), abstracted(60, seed=1)
TRAIN.loc[::3, "side"] = None


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("form")
    flags = [f"--train_file={saved(TRAIN, folder / 'train.csv')}", "--recipe=quick", "--frozen_reader=false"]
    flags += ["--title=Node form", f"--card={folder / 'card.html'}"]
    assert main([*flags, f"--fields={FIELDS}", f"--output_dir={folder / 'run'}"]) == 0
    return folder / "run"


@pytest.fixture(scope="module")
def form(original):
    return Form.load(original)


@pytest.fixture(scope="module")
def rows(form):
    return form.explain(FRESH.text)


def test_it_fills_every_kind_of_field(form):
    filled = form.predict(FRESH.text.set_axis(FRESH.id))
    assert list(filled.columns) == ["nodes", "stage", "operated", "features", "side"]
    assert list(filled.index) == list(FRESH.id)
    filled = filled.assign(operated=filled.operated.astype(str), side=filled.side.fillna("not stated"))
    filled["features"] = [each or [] for each in filled.features]
    for name in filled:
        right = [ours == true for ours, true in zip(filled[name], FRESH[name], strict=True)]
        assert np.mean(right) >= 0.95, name


def test_evidence_slices_the_text_and_holds_the_value(rows):
    for row, text in zip(rows, FRESH.text, strict=True):
        assert all(
            text[each.start : each.end] == each.text for cell in row.fields.values() for each in cell.evidence
        )
        day, nodes, side = (row.fields[name] for name in ("operated", "nodes", "side"))
        found = day.evidence[0]
        assert pd.Timestamp(text[found.value_start : found.value_end]) == pd.Timestamp(day.value)
        assert nodes.evidence[0].start <= nodes.evidence[0].value_start < nodes.evidence[0].end
        assert (side.value in side.evidence[0].text) if side.value else side.evidence == []


def test_a_blank_cell_leaves_its_row_out_of_that_field_alone(original):
    scores = json.loads((original / "metrics.json").read_text())
    assert {name: each["documents"] for name, each in scores["fields"].items()} == {
        **dict.fromkeys(["nodes", "stage", "operated", "features"], 120),
        "side": 80,
    }
    assert scores["fields"]["stage"]["commonest"] == 0.5 and scores["rows_right"] > 0.8


def test_cells_that_never_go_together_are_sent_to_review(original):
    text = FRESH.text[1].replace(STAGES["N1"], STAGES["N0"])
    usual, odd = Form.load(original, target_accuracy=0.9).explain([FRESH.text[1], text])
    assert [usual.fields[name].decision for name in ("stage", "nodes")] == ["auto", "auto"]
    if odd.fields["stage"].value == "N0" and odd.fields["nodes"].value:  # Else one has heeded the other.
        assert [odd.fields[name].decision for name in ("stage", "nodes", "operated")] == [
            "review",
            "review",
            "auto",
        ]
    check = Form.load(original).pipeline_.check
    marks = [[[1, 0]] * 2, [[0, 0]] * 2, [[1, 0, 0]] * 2, [[0, 1], [1, 0]], np.zeros((2, 0))]
    clashes = check.conflicts(
        [tf.constant(each, tf.float32) for each in marks]
    )  # N0, with nodes and without.
    sure = [tf.constant([0.7, 0.9])] * 3
    against = check.against([tf.constant(each, tf.float32) for each in marks[:3]], sure)
    np.testing.assert_allclose(against, [[0, 0.7], [0, 0.9]])
    assert [each.numpy().tolist() for each in clashes] == [
        [True, False],
        *[[False] * 2] * 2,
        [True, False],
        [False] * 2,
    ]


def test_a_cell_goes_to_review_where_its_field_was_always_left_blank(rows):
    """`side` is blank at random, so it has no such documents."""
    assert not any(row.fields["side"].out_of_scope for row in rows)
    table = abstracted(100, seed=3)
    is_colon = table.index % 5 < 2
    table["text"] += np.where(is_colon, " Sigmoid colon with mesentery.", " Mastectomy with nipple and skin.")
    table["stage"] = table.stage.mask(is_colon)
    form = Form("stage,side", model="linear", target_accuracy=0.7).fit(table.text[:90], table[:90])
    for row, colon in zip(form.explain(table.text[90:]), is_colon[90:], strict=True):
        assert (row.fields["stage"].decision, row.fields["stage"].out_of_scope) == (
            ("review", True) if colon else ("auto", False)
        )


def test_the_export_gives_predicts_values(original, rows, tmp_path):
    export = Form.load(original, target_accuracy=0.9).export(tmp_path)
    assert not unsupported_ops(ops_of(export))
    served = tf.saved_model.load(str(export)).signatures["serving_default"](
        text=tf.constant([*FRESH.text[:12], ""])
    )
    for name in ("nodes", "stage", "operated", "side"):
        cells = [row.fields[name] for row in rows[:12]]
        values, passages = (
            served[key].numpy().astype(str).tolist()[:12] for key in (name, f"{name}_evidence")
        )
        assert values == ["not stated" if cell.value is None else str(cell.value) for cell in cells]
        assert passages == [cell.evidence[0].text if cell.evidence else "" for cell in cells]
        np.testing.assert_allclose(
            served[f"{name}_confidence"][:12], [cell.confidence for cell in cells], atol=1e-4
        )
    assert [served[name][12] for name in ("nodes", "unfamiliar", "stage_decision")] == [
        b"not stated",
        True,
        b"review",
    ]


def test_eval_stores_each_fields_cut_and_predict_writes_a_typed_workbook(original, tmp_path, capsys):
    run = f"--output_dir={shutil.copytree(original, tmp_path / 'run')}"
    fresh = f"--input={saved(FRESH.assign(site=['a', 'b'] * 30), tmp_path / 'fresh.csv')}"
    assert main(["--stage=eval", run, fresh, "--target_accuracy=0.9", "--subgroup_columns=site"]) == 0
    assert "Cells that need no review" in capsys.readouterr().out
    scores = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert {each["source"] for each in scores["promises"].values()} == {"fresh"} and scores[
        "share_auto"
    ] > 0.7
    assert len(scores["fields"]["nodes"]["subgroups"]["site"]) == 2

    assert main(["--stage=predict", run, fresh, f"--predictions={tmp_path / 'filled.xlsx'}"]) == 0
    header, _, second, *_ = openpyxl.load_workbook(tmp_path / "filled.xlsx").active.values
    cells = dict(zip(header, second, strict=True))
    assert (cells["nodes"], cells["nodes_decision"]) == (FRESH.nodes[1], "auto")
    assert cells["operated"] == datetime.datetime.fromisoformat(FRESH.operated[1])
    assert main(["--stage=eval", run, f"--input={original.parent / 'train.csv'}"]) == 1


def test_a_form_has_a_card_and_a_report(original, form, tmp_path, monkeypatch):
    assert "cross-validation" in (original.parent / "card.html").read_text()
    assert form.settings["title"] == "Node form"
    monkeypatch.setattr(Form, "load", lambda path, **settings: form)  # Spares tracing its graph again.
    run, card, report = f"--output_dir={original}", tmp_path / "card.html", tmp_path / "report.html"
    fresh, scores = f"--input={saved(FRESH[:12], tmp_path / 'fresh.csv')}", f"--metrics={tmp_path / 'm.json'}"
    for flags in (["--stage=eval", f"--card={card}", scores], ["--stage=predict"]):
        report.unlink(missing_ok=True)
        assert main([*flags, run, fresh, f"--report={report}"]) == 0
        assert all(each in report.read_text() for each in ("Node form", "operated", FRESH.operated[1]))
    assert "Node form" in card.read_text() and FRESH.operated[1] not in card.read_text()


def test_each_class_names_the_other_for_a_folder_that_is_not_its_own(original):
    with pytest.raises(UserError, match="holds a form. Open it with Form.load"):
        Classifier.load(original)


def test_fields_share_their_counts_and_their_frozen_encoder_and_resume(encoder, tmp_path, monkeypatch):
    counted, count, run = [], Counts.__init__, Stage.run
    monkeypatch.setattr(
        Counts, "__init__", lambda self, kind, *rest: counted.append(kind) or count(self, kind, *rest)
    )
    table = TRAIN[:48].assign(rare=["x"] + [None] * 47)
    form = Form("stage,side,rare", recipe="quick", read_encoder=encoder, read_threshold=1.0)
    form.fit(table.text, table, output_dir=tmp_path, stage="skim")
    assert [each.name for each in form.fields] == ["stage", "side"] and len(counted) == len(set(counted)) > 2

    def stopped(self, earlier):
        if self.workspace.folder.name == "1":
            raise KeyboardInterrupt
        return run(self, earlier)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Stage, "run", stopped)
        form.fit(table.text, table, output_dir=tmp_path, stage="joint")
    form.fit(table.text, table, output_dir=tmp_path)
    loaded = Form.load(tmp_path)
    first, second = (each.model.parts["frozen_reader"].encoder for each in loaded.pipeline_.choices.values())
    assert first is second
    assert loaded.predict(FRESH.text[:8]).equals(form.predict(FRESH.text[:8]))


def test_a_field_hears_the_ones_before_it():
    """The code is a function of the stage, but is filled in too seldom to be learnt from the text."""
    table = TRAIN.assign(code=[f"c{stage}" if row < 12 else None for row, stage in enumerate(TRAIN.stage)])
    form = Form("stage,code", model="linear").fit(table.text, table)
    assert form.pipeline_.part_weights["code"]["other_fields"] > 0
    assert (form.predict(FRESH.text).code == "c" + FRESH.stage).all()


def test_a_patients_evidence_names_its_note():
    charts = [[f"Seen in clinic {row} times.", text] for row, text in enumerate(TRAIN.text[:40])]
    form = Form("stage,nodes:number", model="linear").fit(charts, TRAIN[:40])
    [row] = form.explain([["Seen in clinic 3 times.", FRESH.text[1]]])
    found = row.fields["nodes"].evidence[0]
    assert (found.note_id, FRESH.text[1][found.value_start : found.value_end]) == (1, str(FRESH.nodes[1]))


def test_a_described_number_needs_no_filled_cell_and_no_encoder(caplog):
    described = {"weight": "The weight of the specimen, in g."}
    form = Form("weight:number", label_descriptions=described, likeness_encoder="./absent").fit()
    assert form.predict(["Nodes examined: 12. The specimen weighs 47 g."]).weight[0] == 47
    assert "not calibrated" in caplog.text


@pytest.mark.slow
def test_the_default_recipe_and_cross_validation(quick, tmp_path, capsys):
    form = Form("stage,side,nodes:number", **quick | {"num_train_epochs": 1}, read_threshold=1.0)
    form.fit(TRAIN.text[:60], TRAIN[:60], output_dir=tmp_path / "run")
    assert all("reader" in each.model.parts for each in form.pipeline_.choices.values())
    assert Form.load(tmp_path / "run").evaluate(FRESH.text, FRESH)["fields"]["stage"]["accuracy"] > 0.9
    assert len(set(form.suggest(FRESH.text, 5))) == 5
    served = tf.saved_model.load(form.export(tmp_path / "served")).signatures["serving_default"]
    np.testing.assert_allclose(
        served(text=tf.constant(FRESH.text[:4]))["side_confidence"],
        [row.fields["side"].confidence for row in form.explain(FRESH.text[:4])],
        atol=1e-4,
    )
    data = f"--train_file={saved(TRAIN, tmp_path / 'train.csv')}"
    pages = [f"--{name}={tmp_path / name}.html" for name in ("card", "report")]
    assert (
        main(["--stage=cv", data, "--fields=stage,nodes:number", "--model=linear", "--folds=2", *pages]) == 0
    )
    assert all("2-fold" in (tmp_path / f"{name}.html").read_text() for name in ("card", "report"))
    assert "Rows wholly right" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java.")
def test_spark_fills_the_form(form, tmp_path):
    pytest.importorskip("pyspark")
    FRESH[["id", "text"]][:10].to_parquet(tmp_path / "in.parquet")
    paths = form.export(tmp_path / "served"), tmp_path / "in.parquet", tmp_path / "out"
    script = toy.ROOT / "examples" / "fill_with_spark.py"
    local = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run([sys.executable, script, *paths], check=True, env=os.environ | local, cwd=tmp_path)
    filled = pd.read_parquet(tmp_path / "out").set_index("id").loc[FRESH.id[:10]]
    assert list(filled.operated) == list(FRESH.operated[:10])
    assert list(filled.features) == [";".join(each) for each in FRESH.features[:10]]
