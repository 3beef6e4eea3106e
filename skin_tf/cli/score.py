"""`--stage=eval`, and the scores that end a training run."""

import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_outputs, check_report_size, input_files
from skin_tf.config import TARGET_SETTINGS
from skin_tf.data import Examples, LabelSet, load_examples
from skin_tf.files import check_writable, write_json
from skin_tf.progress import progress_bar
from skin_tf.results.records import Prediction
from skin_tf.results.writer import check_predictions_count, check_predictions_path, write_predictions
from skin_tf.storage.fresh_answers import CUT, write_fresh
from skin_tf.storage.run_folder import METRICS, RunFolder
from skin_tf.storage.title import store_title

if TYPE_CHECKING:
    from skin_tf.classifier import Classifier
    from skin_tf.ensemble.promise import Promise
    from skin_tf.evaluation.outcomes import Outcomes
    from skin_tf.report.about import About
    from skin_tf.validation import Validation

logger = logging.getLogger(__name__)


def evaluate(options: Options) -> None:
    model, target = options.stored_model, Path(options.predictions) if options.predictions else None
    with input_files(options, labelled=True) as (pattern, reading, files):
        check_outputs(options, files)
        check_writable(Path(options.metrics or options.run_folder / METRICS), "--metrics")
        check_predictions_path(target, reading.keep_columns)
        examples = load_examples(pattern, reading, LabelSet.from_json(model.description["labels"]))
    check_predictions_count(target, len(examples))
    if options.report:
        check_report_size(len(examples))

    from skin_tf.classifier import Classifier

    classifier = Classifier.load(model, **options.settings)
    store_title(model.folder, options.settings)
    scored = classifier.validation_.unseen(examples)
    predictions = score_examples(classifier, scored, options, files[0].name if len(files) == 1 else None)
    if target:
        if scored.left_out:  # Every row gets its result.
            predictions = _predict(classifier, examples, "predicting", keep_text=True)
        write_predictions(target, examples, predictions, classifier.labels, reading.keep_columns)
        logger.info("%d predictions are in %s.", len(predictions), target)


def score_examples(
    classifier: "Classifier", examples: Examples, options: Options, source: str | None = None
) -> list[Prediction]:
    from skin_tf.report.about import DataSet
    from skin_tf.validation import trial_outcomes

    predictions = _predict(
        classifier, examples, "scoring", keep_text=bool(options.report or options.predictions)
    )
    before, role = classifier.promise, _learn_from(classifier, examples, predictions, options)
    if classifier.promise != before:
        predictions = classifier.validation_.decided(predictions, classifier.promise)
    data = DataSet(
        "Test", len(examples), examples.fingerprint(), source, examples.left_out, sum(examples.chosen or ())
    )
    chose = chose_the_cut(classifier.validation_, classifier.promise, trial_outcomes(predictions, examples))
    about = dataclasses.replace(classifier.about(data), chose_cut=chose or role == CUT)
    _announce(about, stored=role == CUT)
    publish_scores(classifier, examples, predictions, about, options)
    return predictions


def _learn_from(
    classifier: "Classifier", examples: Examples, predictions: list[Prediction], options: Options
) -> str | None:
    """`eval` with a target finds the cut on the examples. Else they test it, and may have it withdrawn."""
    folder, validation, before = RunFolder(options.run_folder), classifier.validation_, classifier.promise
    is_eval = options.stage == "eval"
    role = classifier.take_in(predictions, examples, chooses_cut(options))
    # A plain eval may be of another site, which says nothing until it breaks a promise.
    if role == CUT or (role and (not is_eval or classifier.promise != before)):
        write_fresh(folder, options.stored_model.snapshot if is_eval else folder.latest(), validation.fresh)
    return role


def chooses_cut(options: Options) -> bool:
    return options.stage == "eval" and not options.settings.keys().isdisjoint(TARGET_SETTINGS)


def chose_the_cut(validation: "Validation", promise: "Promise | None", outcomes: "Outcomes") -> bool:
    """Whether these are the answers that chose the cut in force, now or in an earlier command."""
    from skin_tf.evaluation.overlap import mostly_the_same

    stored = validation.fresh.get(CUT)
    return bool(
        stored and promise and promise.source == "fresh" and mostly_the_same(stored.outcomes, outcomes)
    )


def score_held_out(classifier: "Classifier", options: Options) -> None:
    """With no test set, the answers for held-out training documents are the best estimate there is."""
    from skin_tf.evaluation.metrics import score

    validation, about = classifier.validation_, dataclasses.replace(classifier.about(), title=options.title)
    _announce(about)
    if validation.outcomes is None:
        return
    folds = classifier.config_.folds if validation.is_out_of_fold else None
    print(
        f"Out of fold, over {folds} folds. The blend was fitted on these too; --stage=cv is stricter."
        if folds
        else "On dev, which also chose the epoch. --stage=cv or a test set is stricter."
    )
    _write_scores(
        score(validation.outcomes, intervals=True), dataclasses.replace(about, folds=folds), options
    )


def publish_scores(
    classifier: "Classifier",
    examples: Examples,
    predictions: list[Prediction],
    about: "About",
    options: Options,
) -> None:
    """Prints the scores, and writes them, the card and the report."""
    from skin_tf.report.page import write_report

    about = dataclasses.replace(about, title=options.title)
    columns = {name: examples.columns[name] for name in options.reading.get("subgroup_columns", ())}
    scores = classifier.score_predictions(predictions, examples, columns)
    classifier.warn_of_truncation(scores["truncated"])
    _write_scores(scores, about, options)
    if options.report:
        gated = classifier.model.cascade.before_reading is not None and not about.folds
        write_report(
            Path(options.report),
            examples.texts,
            predictions,
            targets=examples.targets,
            read_curve=_read_curve(classifier, examples, predictions) if gated else None,
            about=about,
            notes=examples.notes,
            thresholds=classifier.model.thresholds.numpy()
            if classifier.labels.multi_label and not about.folds
            else None,
            groups=examples.groups,
            columns=columns or None,
        )
        logger.info("The report is in %s.", options.report)


def _announce(about: "About", stored: bool = False) -> None:
    if promise := about.promise:
        logger.log(logging.WARNING if promise.cut is None else logging.INFO, "%s", promise.describe())
    if stored:
        logger.info("The cut is stored for predict, export and serve.")
    if about.chose_cut:
        logger.info(
            "These documents chose the cut, so the share coded and its accuracy below are no independent "
            "check of it."
        )
    if about.data and (chosen := about.data[-1].chosen):
        logger.warning(
            "A model chose %d of these documents for labelling, so they are no random sample.", chosen
        )


def _write_scores(scores: dict, about: "About", options: Options) -> None:
    from skin_tf.evaluation.metrics import format_scores

    print(format_scores(scores))
    write_metrics_and_card(scores, about, options)


def write_metrics_and_card(scores: dict, about: "About", options: Options) -> None:
    from skin_tf.report.card import write_card

    _write_metrics(scores | {"about": about.to_json()}, options)
    if options.card:
        write_card(Path(options.card), scores, about)
        logger.info("The model card is in %s.", options.card)


def _write_metrics(scores: dict, options: Options) -> None:
    if path := options.metrics or (options.stage != "cv" and options.run_folder / METRICS):
        if options.stage == "eval" and not (options.metrics or options.stored_model.is_current):
            path = options.stored_model.folder.outdated_path(METRICS)
            logger.warning("The model that was scored has been replaced meanwhile.")
        write_json(Path(path), scores)
        logger.info("The scores are in %s.", path)


def _read_curve(
    classifier: "Classifier", examples: Examples, predictions: list[Prediction]
) -> list[tuple[float, float]]:
    """Each document has been answered in one of the two ways. The curve needs the other too."""
    from skin_tf.evaluation.curves import read_curve

    ways = {True: list(predictions), False: list(predictions)}
    for read, answers in ways.items():
        missing = [index for index, prediction in enumerate(predictions) if prediction.read != read]
        others = _predict(classifier, examples.subset(missing), "report", read_threshold=float(read))
        for index, answer in zip(missing, others, strict=True):
            answers[index] = answer
    return read_curve(ways[False], ways[True], examples.targets)


def _predict(
    classifier: "Classifier",
    examples: Examples,
    title: str,
    keep_text: bool = False,
    read_threshold: float | None = None,
) -> list[Prediction]:
    predictions = []
    with progress_bar(title, len(examples), "doc") as bar:
        for prediction in classifier.explain_lazily(
            examples.texts, examples.ids, read_threshold=read_threshold
        ):
            predictions.append(
                prediction
                if keep_text
                else dataclasses.replace(prediction, evidence=[], segments=[], excerpts=())
            )
            bar.update()
    return predictions
