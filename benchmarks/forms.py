"""Trains `--recipe=quick` forms on train and dev, and scores them on test.

    python benchmarks/forms.py data runs --measure=tcga_form,case_form,nda_form,few,alone,described
    python benchmarks/forms.py data runs --measure=cost

| Measure     | Is                                                                                     |
| a set       | One form of all its fields.                                                            |
| `few`       | The counts of nodes and `n_stage`, from 120 reports that have both counts. Three draws. |
| `alone`     | Each choice of `tcga_form` as a model of one label.                                     |
| `described` | Numbers and dates from a model-written description each, with no labels.                |
| `cost`      | The CPU time of ten fields against one's, each in a new process.                       |

Each result joins `results/forms.json` as soon as it exists.
"""

import argparse
import functools
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import record

from skin_tf import Classifier, Form
from skin_tf.cli.main import prepare_process

RESULTS = Path(__file__).parent / "results" / "forms.json"
CHOICES = {
    "tcga_form": "cancer_type t_stage n_stage m_stage grade laterality margin_status residual_tumor "
    "lymphovascular_invasion perineural_invasion er_status",
    "case_form": "sex",
    "nda_form": "jurisdiction term_unit",
}
TEN = (
    "cancer_type,t_stage,n_stage,m_stage,grade,laterality,margin_status,"
    "nodes_positive:number,nodes_examined:number,tumor_size_cm:number"
)
DESCRIPTIONS = {
    "tcga_form": {
        "nodes_positive": "The number of lymph nodes that are positive for metastatic carcinoma.",
        "nodes_examined": "The total number of lymph nodes examined.",
        "tumor_size_cm": "The tumour's largest dimension, in cm.",
        "gleason_score": "The Gleason score.",
    },
    "case_form": {
        "age_years": "The patient's age, in years.",
        "heart_rate": "Heart rate, in beats per minute.",
        "sodium": "Serum sodium.",
        "weight_kg": "Weight, in kg.",
    },
    "nda_form": {"effective_date": "The date on which the agreement is made effective."},
}
FEW, DRAWS = 120, 3


def tables(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, dev, test = (
        pd.read_json(folder / f"{split}.jsonl.gz", lines=True, dtype=False, precise_float=True)
        for split in ("train", "dev", "test")
    )
    return pd.concat([train, dev], ignore_index=True), test


def kind_of(name: str) -> str:
    return "date" if name.endswith("date") else "number"


def field_scores(cells: list, truths: pd.Series) -> dict:
    """`right` is over the rows that have a value, and `right_of_filled` counts "not stated" too."""
    filled, stated = truths.notna().to_numpy(), (truths.notna() & (truths != "not stated")).to_numpy()
    right = np.array(
        [
            str(cell.value or "") == str(truth)
            or (cell.value is None and truth == "not stated")
            or (isinstance(cell.value, int | float) and cell.value == pd.to_numeric(truth, errors="coerce"))
            for cell, truth in zip(cells, truths, strict=True)
        ]
    )
    confidence = np.array([cell.confidence for cell in cells])[filled]
    gaps = np.bincount(np.minimum(confidence * 5, 4).astype(int), right[filled] - confidence)
    return {
        "rows": int(stated.sum()),
        "right": right[stated].mean(),
        "right_of_filled": right[filled].mean(),
        "commonest": truths[stated].value_counts(normalize=True).max(),
        "ece": np.abs(gaps).sum() / filled.sum(),
    }


def scores(rows: list, test: pd.DataFrame) -> dict[str, dict]:
    return {name: field_scores([row.fields[name] for row in rows], test[name]) for name in rows[0].fields}


def whole(folder: Path, run: Path, settings: dict) -> dict:
    train, test = tables(folder)
    choices = CHOICES[folder.name].split()
    values = train.columns.difference(["id", "text", *choices])
    fields = dict.fromkeys(choices, "choice") | {name: kind_of(name) for name in values}
    if not (run / "run.json").exists():
        Form(fields, **settings).fit(train.text, train, output_dir=run)
    form = Form.load(run)
    rows = form.explain(test.text)
    for row, text in zip(rows, test.text, strict=True):
        for each in (each for cell in row.fields.values() for each in cell.evidence):
            assert text[each.start : each.end] == each.text
            assert each.value_start is None or each.start <= each.value_start < each.value_end <= each.end
    figures = {"fields": scores(rows, test)}
    if folder.name == "tcga_form":
        filled = pd.DataFrame([{name: cell.value for name, cell in row.fields.items()} for row in rows])
        clash = (filled.n_stage == "N0") & (filled.nodes_positive > 0)
        clash |= filled.n_stage.isin(["N1", "N2", "N3"]) & (filled.nodes_positive == 0)
        figures["contradictions"] = clash.mean()
        figures["no_gleason_elsewhere"] = filled.gleason_score[test.cancer_type != "PRAD"].isna().mean()
    return figures


def few(data: Path, settings: dict) -> dict:
    train, test = tables(data / "tcga_form")
    counts = ["nodes_positive", "nodes_examined"]
    train, test, draws = train.dropna(subset=counts), test.dropna(subset=counts, how="all"), []
    for draw in range(DRAWS):
        some = train.sample(FEW, random_state=draw)
        form = Form({"n_stage": "choice"} | dict.fromkeys(counts, "number"), **settings).fit(some.text, some)
        draws.append(scores(form.explain(test.text), test))
    return {name: [each[name]["right"] for each in draws] for name in counts}


def alone(data: Path, settings: dict) -> dict:
    train, test = tables(data / "tcga_form")
    figures = {}
    for name in CHOICES["tcga_form"].split():
        own, asked = train.dropna(subset=name), test.dropna(subset=name)
        classifier = Classifier(**settings).fit(own.text, own[name])
        figures[name] = np.mean(classifier.predict(asked.text) == asked[name])
    return figures


def described(data: Path, settings: dict) -> dict:
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, fields in DESCRIPTIONS.items():
            path, test = Path(folder) / f"{name}.csv", tables(data / name)[1]
            pd.DataFrame({"field": list(fields), "description": fields.values()}).to_csv(path, index=False)
            form = Form({each: kind_of(each) for each in fields}, label_descriptions=path, **settings).fit()
            figures |= {each: own["right"] for each, own in scores(form.explain(test.text), test).items()}
    return figures


def seconds(data: Path, settings: dict, fields: str) -> dict:
    prepare_process()
    train, test = tables(data / "tcga_form")
    times = [time.process_time()]
    form = Form(fields, **settings).fit(train.text, train)
    times.append(time.process_time())
    for _ in range(3):  # The first pass traces the model.
        form.explain(test.text)
        times.append(time.process_time())
    return {"train": times[1] - times[0], "predict": np.diff(times)[2:].min()}


def cost(data: Path, settings: dict) -> dict:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        one, ten = pool.map(functools.partial(seconds, data, settings), ["t_stage", TEN], 1)
    return {"one": one, "ten": ten}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="The folder that holds the sets.")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--measure", required=True)
    parser.add_argument("--frozen_reader", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    prepare_process()
    settings = {"recipe": "quick", "frozen_reader": arguments.frozen_reader}
    measures = {each.__name__: each for each in (few, alone, described, cost)}
    for name in arguments.measure.split(","):
        key = name if arguments.frozen_reader else f"{name}, no reader"
        if name in CHOICES:
            figures = whole(arguments.data / name, arguments.runs / key, settings)
        else:
            figures = measures[name](arguments.data, settings)
        record(RESULTS, key, figures)
        print(key, figures, flush=True)


if __name__ == "__main__":
    main()
