"""Scores `--recipe=quick` on a multi-label set with few labels or none, with descriptions or without.

    python benchmarks/descriptions.py data/openi benchmarks/results/openi_descriptions.csv --labels=0,50

The labelled documents are drawn from train, and there is no dev set beside them. Each result joins
`results/descriptions.json`.
"""

import argparse
import json
from pathlib import Path

from accuracy import read, record
from sklearn.metrics import average_precision_score, f1_score

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process

RESULTS = Path(__file__).parent / "results" / "descriptions.json"
DRAWS = 3


def scores(classifier: Classifier, texts: list[str], labels: list[list[str]]) -> dict[str, float]:
    """A label that the classifier never met counts as missed."""
    classes, answers = sorted(set().union(*labels)), classifier.explain(texts)
    targets, predicted = (
        [[label in each for label in classes] for each in rows]
        for rows in (labels, [each.labels for each in answers])
    )
    probabilities = [[each.probabilities.get(label, 0.0) for label in classes] for each in answers]
    return {
        "mean_average_precision": average_precision_score(targets, probabilities),
        "macro_f1": f1_score(targets, predicted, average="macro"),
        "micro_f1": f1_score(targets, predicted, average="micro"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("descriptions", type=Path, nargs="?")
    parser.add_argument("--labels", default="0,25,100,400")
    parser.add_argument("--frozen_reader", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    prepare_process()
    (train, _), (test, test_labels) = (read(arguments.data, split) for split in ("train", "test"))
    settings = {"recipe": "quick", "multi_label": True, "frozen_reader": arguments.frozen_reader}
    for count in map(int, arguments.labels.split(",")):
        draws = []
        for draw in range(DRAWS if count else 1):
            drawn = train.sample(count, random_state=draw)
            classifier = Classifier(**settings, label_descriptions=arguments.descriptions)
            draws.append(scores(classifier.fit(drawn.text, drawn.labels), test.text, test_labels))
        figures = {name: [round(float(each[name]), 4) for each in draws] for name in draws[0]}
        key = f"{arguments.data.name}/{'described' if arguments.descriptions else 'undescribed'}/{count}"
        record(RESULTS, key, figures | {"settings": settings})
        print(count, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
