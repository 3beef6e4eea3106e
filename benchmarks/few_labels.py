"""Scores models that have few labels, and draws their learning curves.

    python benchmarks/few_labels.py data --highlights=tcga_t_stage:50,movie_rationales:50,trial_effect:all
    python benchmarks/few_labels.py data --curves=tcga_t_stage,openi

`data` is as for accuracy.py. Each figure is over three draws from train, with no other dev set. Results join
`results/few_labels.json` as they come, and a stopped run resumes. It then draws docs/images/learning.png.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read, record
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process

RESULTS = Path(__file__).parent / "results" / "few_labels.json"
DESCRIBED = RESULTS.with_name("descriptions.json")
IMAGE = Path(__file__).parent.parent / "docs" / "images" / "learning.png"
SIZES, DRAWS = (25, 50, 100, 200, 400), 3
PANELS = {"tcga_t_stage": "Accuracy", "openi": "Macro-F1"}
LEXICAL = {"recipe": "quick", "frozen_reader": False}  # It needs no encoder, so a curve takes minutes.
CURVES = {
    "described": ("With descriptions", "#7b3294", "D-"),
    "highlighted": ("With highlights", "#d95f02", "s-"),
    "suggested": ("Chosen by suggest", "#1b9e77", "^-"),
    "plain": ("Drawn at random", "#1d4f91", "o-"),
    "linear": ("linear", "#6b7683", "x--"),
}


def stored(path: Path = RESULTS) -> dict:
    return json.loads(path.read_text()) if path.exists() else {}


def fit(rows: pd.DataFrame, settings: dict, highlights: bool = False) -> Classifier:
    labels = rows["labels" if "labels" in rows else "label"]
    return Classifier(**settings).fit(rows.text, labels, evidence=rows.evidence if highlights else None)


def score(classifier: Classifier, test: pd.DataFrame) -> float:
    """Accuracy, or macro-F1 over all of test's labels: one that the draw lacks scores 0."""
    predicted = classifier.predict(test.text)
    if "label" in test:
        return float(np.mean(predicted == test.label))
    truth = test.labels.str.join("|").str.get_dummies()
    answers = pd.DataFrame(predicted, columns=classifier.classes_).reindex(
        columns=truth.columns, fill_value=0
    )
    return float(f1_score(truth, answers, average="macro", zero_division=0))


def is_done(key: str, draw: int, test: pd.DataFrame) -> bool:
    entry = stored().get(key, {})
    return entry.get("documents") == len(test) and len(entry["draws"]) > draw


def add(key: str, draw: int, classifier: Classifier, test: pd.DataFrame) -> None:
    if not is_done(key, draw, test):
        draws = [*stored().get(key, {}).get("draws", [])[:draw], round(score(classifier, test), 4)]
        record(RESULTS, key, {"documents": len(test), "draws": draws})


def measure_highlights(name: str, size: str, train: pd.DataFrame, test: pd.DataFrame, draws: int) -> None:
    """All of `--recipe=quick`. With all labels there is only one draw."""
    for draw in range(1 if size == "all" else draws):
        if not is_done(key := f"{name}/quick_highlighted/{size}", draw, test):
            rows = train if size == "all" else train.sample(int(size), random_state=draw)
            add(key, draw, fit(rows, {"recipe": "quick"}, highlights=True), test)


def measure_curves(name: str, train: pd.DataFrame, test: pd.DataFrame, draw: int) -> None:
    for curve in ("linear", "plain", *["highlighted"] * ("evidence" in train)):
        for size in SIZES:
            if not is_done(key := f"{name}/{curve}/{size}", draw, test):
                settings = {"model": "linear"} if curve == "linear" else LEXICAL
                rows = train.sample(size, random_state=draw)
                add(key, draw, fit(rows, settings, curve == "highlighted"), test)
    if is_done(f"{name}/suggested/{SIZES[-1]}", draw, test):
        return
    classifier, chosen = Classifier(seed=draw), []
    for size in SIZES:  # Each size's model chooses the next labels, from all the rest of train.
        pool = train.drop(chosen)
        chosen += pool.index[classifier.suggest(pool.text, size - len(chosen))].tolist()
        classifier = fit(train.loc[chosen], LEXICAL | {"seed": draw})
        add(f"{name}/suggested/{size}", draw, classifier, test)


def draw_curves() -> None:
    results = {key: entry["draws"] for key, entry in stored().items()}
    results |= {key: entry["macro_f1"] for key, entry in stored(DESCRIBED).items() if "macro_f1" in entry}
    figure, ticks = Figure(figsize=(9, 4.2), dpi=140, layout="constrained"), (0, *SIZES)
    legend = {}
    for axes, (name, metric) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for curve, (title, color, style) in CURVES.items():
            found = {
                place: 100 * np.array(results[key])
                for place, size in enumerate(ticks)
                if (key := f"{name}/{curve}/{size}") in results
            }
            if found:
                means, lows, highs = (
                    [pick(each) for each in found.values()] for pick in (np.mean, np.min, np.max)
                )
                [legend[title]] = axes.plot(list(found), means, style, color=color, markersize=5)
                axes.fill_between(list(found), lows, highs, color=color, alpha=0.1, linewidth=0)
        axes.set(title=name, xlabel="Labelled documents", ylabel=f"{metric}, %")
        axes.set_xticks(range(len(ticks)), map(str, ticks))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#eceff2")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(CURVES), frameon=False)
    figure.savefig(IMAGE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--highlights", default="", help="Sets and their numbers of labels, as SET:LABELS.")
    parser.add_argument("--curves", default="")
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--test_documents", type=int, help="Score on a seeded sample of test of this size.")
    arguments = parser.parse_args()
    prepare_process()

    def splits(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        train, test = (read(arguments.data / name, split)[0] for split in ("train", "test"))
        return train, test.sample(min(arguments.test_documents or len(test), len(test)), random_state=0)

    for name, size in (each.split(":") for each in arguments.highlights.split(",") if each):
        measure_highlights(name, size, *splits(name), arguments.draws)
    for draw in range(arguments.draws):
        for name in filter(None, arguments.curves.split(",")):
            measure_curves(name, *splits(name), draw)
    for key, entry in stored().items():
        print(f"{key}: {np.mean(entry['draws']):.3f}, from {entry}")
    draw_curves()


if __name__ == "__main__":
    main()
