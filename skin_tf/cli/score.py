"""`--stage=eval`."""

import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_outputs, check_report_size, input_files
from skin_tf.data import Examples, LabelSet, load_examples
from skin_tf.files import check_writable, write_json
from skin_tf.progress import progress_bar
from skin_tf.results.records import Prediction
from skin_tf.storage.run_folder import METRICS, RunFolder

if TYPE_CHECKING:
    from skin_tf.classifier import Classifier

logger = logging.getLogger(__name__)


def evaluate(options: Options) -> None:
    folder = RunFolder(options.run_folder)
    with input_files(options, labelled=True) as (pattern, reading, files):
        check_outputs(options, files)
        check_writable(_metrics_path(options), "--metrics")
        examples = load_examples(
            pattern, reading, LabelSet.from_json(folder.description(folder.latest())["labels"])
        )
    if options.report:
        check_report_size(len(examples))

    from skin_tf.classifier import Classifier

    score_examples(Classifier.load(folder.path, **options.settings), examples, options)


def score_examples(classifier: "Classifier", examples: Examples, options: Options) -> None:
    """Prints the scores, and writes them and the report."""
    from skin_tf.evaluation.metrics import format_scores
    from skin_tf.evaluation.read_curve import read_curve
    from skin_tf.report.page import write_report

    predictions = _predict(classifier, examples, "scoring", keep_text=bool(options.report))
    scores = classifier.score_predictions(predictions, examples)
    classifier.warn_of_truncation(scores["truncated"])
    write_json(_metrics_path(options), scores)
    print(format_scores(scores))
    logger.info("The scores are in %s.", _metrics_path(options))
    if not options.report:
        return
    curve = None
    if classifier.model.read_threshold is not None:
        # Each document has been answered in one of the two ways. The curve needs the other too.
        ways = {True: list(predictions), False: list(predictions)}
        for read, answers in ways.items():
            missing = [index for index, prediction in enumerate(predictions) if prediction.read != read]
            with classifier.reading_up_to(float(read)):
                for index, answer in zip(
                    missing, _predict(classifier, examples.subset(missing), "report"), strict=True
                ):
                    answers[index] = answer
        curve = read_curve(ways[False], ways[True], examples.targets)
    write_report(
        Path(options.report), examples.texts, predictions, targets=examples.targets, read_curve=curve
    )
    logger.info("The report is in %s.", options.report)


def _predict(
    classifier: "Classifier", examples: Examples, title: str, keep_text: bool = False
) -> list[Prediction]:
    predictions = []
    with progress_bar(title, len(examples), "doc") as bar:
        for prediction in classifier.explain_lazily(examples.texts, examples.ids):
            predictions.append(
                prediction
                if keep_text
                else dataclasses.replace(prediction, evidence=[], segments=[], excerpts=())
            )
            bar.update()
    return predictions


def _metrics_path(options: Options) -> Path:
    return Path(options.metrics) if options.metrics else options.run_folder / METRICS
