"""Scores descriptions, with no labels, on short notes that each test one way of writing.

    python benchmarks/checklist.py development

The notes are in `checklist/`, in the manner of CheckList (Ribeiro et al., 2020). A language model wrote and
labelled them, before it wrote the cues. `development` may guide a change to the cues; `held_out` may not.
"""

import argparse
from pathlib import Path

import pandas as pd
from accuracy import RESULTS, record

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process

FOLDER = Path(__file__).parent / "checklist"


def check(classifier: Classifier, half: str) -> dict:
    notes = pd.read_csv(FOLDER / f"{half}.csv")
    found = [
        label in each.labels for label, each in zip(notes.label, classifier.explain(notes.text), strict=True)
    ]
    wrong = notes[(notes.expected == "yes") != found]
    return {"notes": len(notes), "right": len(notes) - len(wrong), "wrong": wrong.text.tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("halves", nargs="+", choices=("development", "held_out"))
    halves = parser.parse_args().halves
    prepare_process()
    classifier = Classifier(label_descriptions=FOLDER / "descriptions.csv", multi_label=True).fit()
    for half in halves:
        figures = check(classifier, half)
        record(RESULTS.with_name("behaviour.json"), f"checklist/{half}", figures)
        print(half, figures)


if __name__ == "__main__":
    main()
