"""Scores label descriptions on a multi-label set, with no labels and with a few.

    python benchmarks/descriptions.py data/openi benchmarks/results/openi_descriptions.csv --labels=0,50

The labelled documents are drawn from train, and the rest of train is unlabelled. There is no dev set beside
them. The encoders read test once, for all the models. Each result joins `results/descriptions.json`.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from accuracy import read, record
from sklearn.metrics import average_precision_score, f1_score

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process
from skin_tf.data import examples_from_memory

RESULTS = Path(__file__).parent / "results" / "descriptions.json"
DRAWS, BATCH, CHECKED = 3, 250, 8


def readings_of(classifier: Classifier, texts: list[str]) -> dict[str, np.ndarray]:
    from skin_tf.encoders import locate
    from skin_tf.models.described import CachedReader
    from skin_tf.parts.encoding import Encoding
    from skin_tf.registry import PARTS

    names = {setting: getattr(classifier.config_, setting) for setting in PARTS["descriptions"].encoders}
    encodings = {setting: Encoding(locate(name)) for setting, name in names.items()}
    return CachedReader(classifier.model.parts["descriptions"], encodings)(texts)


def answer(classifier: Classifier, texts: list[str], readings: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The probabilities and the decisions, with `readings` in place of the encoders."""
    from skin_tf.text.batching import as_tensor

    pipeline, answers = classifier.pipeline_, []
    for rows in (slice(first, first + BATCH) for first in range(0, len(texts), BATCH)):
        features = pipeline.featurizer(as_tensor(texts[rows]))
        answers.append(pipeline.answer(features | {name: each[rows] for name, each in readings.items()}))
    return [np.concatenate([each[name] for each in answers]) for name in ("probabilities", "predicted")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("descriptions", type=Path)
    parser.add_argument("--labels", default="0,25,50,100,200,400")
    parser.add_argument("--frozen_reader", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    prepare_process()
    (train, _), (test, test_labels) = (read(arguments.data, split) for split in ("train", "test"))
    texts, readings = test.text.tolist(), None
    settings = {"recipe": "quick", "multi_label": True, "frozen_reader": arguments.frozen_reader}
    for count in map(int, arguments.labels.split(",")):
        draws = []
        for draw in range(DRAWS if count else 1):
            drawn = train.sample(count, random_state=draw)
            classifier = Classifier(**settings, label_descriptions=arguments.descriptions)
            classifier.fit(drawn.text, drawn.labels, unlabelled=train.text.drop(drawn.index))
            readings = readings or readings_of(classifier, texts)
            probabilities, predicted = answer(classifier, texts, readings)
            if not draw:
                expected = classifier.predict_proba(texts[:CHECKED])
                np.testing.assert_allclose(probabilities[:CHECKED], expected, atol=1e-3)
            targets = examples_from_memory(texts, test_labels, classifier.labels).targets
            draws.append(
                {
                    "mean_average_precision": average_precision_score(targets, probabilities),
                    "macro_f1": f1_score(targets, predicted, average="macro"),
                    "micro_f1": f1_score(targets, predicted, average="micro"),
                }
            )
        figures = {name: [round(float(each[name]), 4) for each in draws] for name in draws[0]}
        record(RESULTS, f"{arguments.data.name}/described/{count}", figures | {"settings": settings})
        print(count, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
