"""Trains models on data sets, scores them and their evidence on test, and prints the tables of the docs.

    python benchmarks/accuracy.py data runs --sets=tcga_t_stage,openi --models=linear,quick,tuned

Each set is a folder of `data` with train, dev and test as `.jsonl.gz`. `evidence`, where rows have it, is a
list of character spans, and is used only for scoring. Each result joins `results/accuracy.json` as soon as
it exists, and a stopped run resumes. With no `--sets`, it only prints the tables from that file.
"""

import argparse
import json
import time
from pathlib import Path

import filelock
import numpy as np
import pandas as pd

from skin_tf import Classifier, Prediction
from skin_tf.cli.main import prepare_process
from skin_tf.data import examples_from_memory

RESULTS = Path(__file__).parent / "results" / "accuracy.json"
SHORTCUTS = RESULTS.with_name("shortcuts.json")
MODELS = {"linear": {"model": "linear"}, "quick": {"recipe": "quick"}, "tuned": {}}
LONG_TOKENS = 512
SHORTCUT_DOCUMENTS = 1_034


def read(folder: Path, split: str) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_json(folder / f"{split}.jsonl.gz", lines=True, dtype=False)
    return table, table["labels" if "labels" in table else "label"]


def record(path: Path, key: str, figures: dict) -> None:
    figures = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    path.parent.mkdir(exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        stored = json.loads(path.read_text()) if path.exists() else {}
        lines = (
            f"{json.dumps(name)}: {json.dumps(each)}"
            for name, each in sorted((stored | {key: figures}).items())
        )
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def evidence_hits(table: pd.DataFrame, predictions: list[Prediction]) -> dict:
    """How often the best sentence overlaps a mark, or holds all of one, in marked and in long documents."""
    from skin_tf.encoders import locate
    from skin_tf.text.batching import as_tensor
    from skin_tf.text.features import tokenizer

    lengths = tokenizer(locate("tiny").vocabulary)(as_tensor(table.text)).ids.row_lengths().numpy()
    overlaps, holds = [], []
    for spans, prediction, length in zip(table.evidence, predictions, lengths, strict=True):
        if spans:
            best = prediction.evidence[0]
            overlaps.append(any(start < best.end and best.start < end for start, end in spans))
            if length > LONG_TOKENS:
                holds.append(any(best.start <= start and end <= best.end for start, end in spans))
    return {
        "overlaps": np.mean(overlaps),
        "marked": len(overlaps),
        "holds": np.mean(holds),
        "long": len(holds),
    }


def measure(folder: Path, settings: dict, run_folder: Path, labelled: int = 0) -> dict:
    (train, labels), (dev, dev_labels), (test, test_labels) = (
        read(folder, each) for each in ("train", "dev", "test")
    )
    rows = train.sample(labelled, random_state=0).index if labelled else train.index
    resumed, started = run_folder.exists(), time.process_time()
    classifier = Classifier(**settings).fit(
        train.text[rows],
        labels[rows],
        dev=None if labelled else (dev.text, dev_labels),
        output_dir=run_folder,
    )
    seconds, predictions = time.process_time() - started, classifier.explain(test.text)
    scores = classifier.score_predictions(
        predictions, examples_from_memory(test.text, test_labels, classifier.labels)
    )
    metric = classifier.model.task.main_metric
    figures = {name: scores.get(name) for name in ("documents", "macro_f1", "auroc", "ece", "share_read")}
    figures |= {"score": scores[metric], "interval": scores["intervals"][metric], "metric": metric}
    figures |= {"cpu_seconds": None if resumed else seconds, "parts": classifier.model.part_weights}
    return figures | (evidence_hits(test, predictions) if "evidence" in test else {})


def shortcuts(folder: Path, run_folder: Path) -> dict:
    """What the cascade and int8 change, against every part on every document in float32."""
    test, labels = read(folder, "test")
    test = test.sample(min(len(test), SHORTCUT_DOCUMENTS), random_state=0)
    classifier = Classifier.load(run_folder)
    examples = examples_from_memory(test.text, labels[test.index], classifier.labels)
    usual = classifier.explain(test.text)
    exact = classifier.set_params(dtype="fp32").explain(test.text, read_threshold=1)
    scores = [classifier.score_predictions(each, examples) for each in (usual, exact)]
    moved = [
        max(abs(ours.probabilities[label] - value) for label, value in theirs.probabilities.items())
        for ours, theirs in zip(usual, exact, strict=True)
        if ours.read  # So only the precision differs.
    ]
    return {
        "documents": len(test),
        **{
            name: each[classifier.model.task.main_metric]
            for name, each in zip(("usual", "exact"), scores, strict=True)
        },
        "changed": sum(
            (ours.label, ours.labels) != (theirs.label, theirs.labels)
            for ours, theirs in zip(usual, exact, strict=True)
        ),
        "read": len(moved),
        "mean_move": np.mean(moved or [0]),
        "largest_move": max(moved, default=0),
    }


def print_tables() -> None:
    results = [(*key.split("/"), each) for key, each in json.loads(RESULTS.read_text()).items()]
    print("| Set | Model | Accuracy or micro-F1 | Macro-F1 | AU-ROC | ECE | Read | CPU minutes |")
    print("|---" * 8 + "|")
    for name, model, each in results:
        low, high = (100 * bound for bound in each["interval"])
        share = "" if each["share_read"] is None else f"{each['share_read']:.0%}"
        minutes = "" if each["cpu_seconds"] is None else f"{each['cpu_seconds'] / 60:.1f}"
        print(
            f"| `{name}` | `{model}` | {100 * each['score']:.1f} ({low:.1f} to {high:.1f}) | "
            f"{100 * each['macro_f1']:.1f} | {each['auroc']:.3f} | {each['ece']:.3f} | {share} | {minutes} |"
        )
    print("\n| Set | Model | Overlaps a mark | Holds all of one, in long documents |\n|---|---|---|---|")
    for name, model, each in results:
        if "overlaps" in each:
            print(
                f"| `{name}` | `{model}` | {each['overlaps']:.1%} of {each['marked']} | "
                f"{each['holds']:.1%} of {each['long']} |"
            )
    print(
        "\n| Set | Documents | Default | No shortcut | Answers changed | Read | Moved by int8: mean; most |"
    )
    print("|---" * 7 + "|")
    for key, each in json.loads(SHORTCUTS.read_text() if SHORTCUTS.exists() else "{}").items():
        print(
            f"| `{key.removesuffix('/tuned')}` | {each['documents']:,} | {100 * each['usual']:.1f} | "
            f"{100 * each['exact']:.1f} | {each['changed']} | {each['read']} | "
            f"{each['mean_move']:.3f}; {each['largest_move']:.3f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("runs", nargs="?", type=Path)
    parser.add_argument("--sets", default="")
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--labels", type=int, default=0, help="Train on only so many documents, with no dev.")
    parser.add_argument("--shortcuts", action="store_true", help="Score finished runs with and without them.")
    arguments = parser.parse_args()
    prepare_process()
    for name in filter(None, arguments.sets.split(",")):
        for model in arguments.models.split(","):
            key = f"{name}/{model}" + (f", {arguments.labels} labels" if arguments.labels else "")
            if arguments.shortcuts:
                record(SHORTCUTS, key, shortcuts(arguments.data / name, arguments.runs / key))
            else:
                record(
                    RESULTS,
                    key,
                    measure(arguments.data / name, MODELS[model], arguments.runs / key, arguments.labels),
                )
    print_tables()


if __name__ == "__main__":
    main()
