"""Scores each part of a trained SkIn and each way of combining them, with a paired test against a baseline.

    python benchmarks/parts.py runs/tcga data/tcga_t_stage

The combinations are fitted on the folder's dev set, as in training, and scored on its test set.
"""

import argparse

import numpy as np

from skin_tf import Classifier
from skin_tf.data import ReadOptions, find_split_files, load_examples

TFIDF, NAIVE_BAYES, QUANTITIES, SKIMMER, READER = range(5)  # The order of a default model's `opinions`.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_folder", help="a default SkIn, with both stages")
    parser.add_argument("data_dir")
    arguments = parser.parse_args()

    classifier = Classifier.load(arguments.run_folder)
    from skin_tf.ensemble.calibration import Judge, fit_blend
    from skin_tf.evaluation.metrics import Outcomes, score
    from skin_tf.evaluation.significance import paired_test

    model, labels = classifier.model, classifier.labels
    dev, test = (
        load_examples(path, ReadOptions(), labels) for path in find_split_files(arguments.data_dir)[1:]
    )
    threshold, judge = float(model.read_threshold.numpy()), Judge(model.task, dev.targets)
    model.read_threshold.assign(1.0)
    on_dev, on_test = (
        np.stack([each["opinions"] for each in classifier.pipeline_.answers(part.texts)])
        for part in (dev, test)
    )

    def combined(*parts: int) -> tuple[np.ndarray, np.ndarray]:
        luck = classifier.pipeline_.training["dev_luck"] if TFIDF in parts else 1.0
        scale, bias = fit_blend(judge, on_dev[:, list(parts)], luck)
        fitted, found = (
            judge.probabilities(np.einsum("e,nec->nc", scale, each[:, list(parts)]) + bias)
            for each in (on_dev, on_test)
        )
        return found, model.task.fit_thresholds(fitted, dev.targets)

    rows = {
        "TF-IDF (`linear`)": combined(TFIDF),
        "The lexical branch": combined(TFIDF, NAIVE_BAYES, QUANTITIES),
        "Skimmer": combined(SKIMMER),
        "Reader": combined(READER),
        "Skimmer and reader": combined(SKIMMER, READER),
        "Those and TF-IDF": combined(TFIDF, SKIMMER, READER),
        "All but the quantities": combined(TFIDF, NAIVE_BAYES, SKIMMER, READER),
        "All but the reader": (skimmed := combined(TFIDF, NAIVE_BAYES, QUANTITIES, SKIMMER)),
        "All, reading everything": (read := combined(TFIDF, NAIVE_BAYES, QUANTITIES, SKIMMER, READER)),
    }
    is_read = np.asarray(model.task.confidence(skimmed[0], read[1])) <= threshold
    rows[f"The default, reading {is_read.mean():.0%}"] = (
        np.where(is_read[:, None], read[0], skimmed[0]),
        read[1],
    )

    metric, baseline = model.task.main_metric, None
    print(
        f"| Model | {metric} (95% interval) | Macro-F1 | AU-ROC | ECE | Log loss | p against the first row |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, (probabilities, thresholds) in rows.items():
        predicted = np.asarray(model.task.decide(probabilities, thresholds))
        outcomes = Outcomes(test.targets, probabilities, predicted, labels.names, labels.multi_label)
        scores = score(outcomes, intervals=True)
        p = "" if baseline is None else f"{paired_test([baseline], [outcomes]):.3f}"
        baseline, (low, high) = baseline or outcomes, scores["intervals"][metric]
        others = " | ".join(f"{scores[key]:.3f}" for key in ("auroc", "ece", "log_loss"))
        main_score = f"{100 * scores[metric]:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        print(f"| {name} | {main_score} | {100 * scores['macro_f1']:.1f} | {others} | {p} |")


if __name__ == "__main__":
    main()
