"""`--stage=cv`: trains a model afresh for each fold, and scores it on the documents that were left out."""

import dataclasses
import logging

import numpy as np

from skin_tf.classifier import Classifier
from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_report_size, read_splits
from skin_tf.cli.score import publish_scores
from skin_tf.data.holdout import assign_folds, choose_held_out
from skin_tf.errors import UserError
from skin_tf.registry import resolve
from skin_tf.report.about import DataSet
from skin_tf.results.records import Prediction

logger = logging.getLogger(__name__)


def cross_validate(options: Options) -> None:
    config = resolve(options.settings)
    splits = read_splits(options, config)
    examples = splits.train.joined(splits.dev)
    if splits.test is not None:
        logger.info("The test set is left alone. Train and dev are cross-validated.")
    if options.report:
        check_report_size(len(examples))
    folds = assign_folds(examples.targets, examples.groups, config.folds, config.seed)
    if (count := folds.max(initial=0) + 1) < config.folds:
        raise UserError(
            f"--folds={config.folds} needs as many labelled documents or groups, and there are fewer."
        )

    predictions: dict[int, Prediction] = {}
    for fold in range(count):
        logger.info("Fold %d of %d:", fold + 1, count)
        rest, rows = examples.subset(folds != fold), np.flatnonzero(folds == fold)
        if not splits.labels.multi_label:  # Dev may have had classes that train lacks.
            rest = rest.subset(np.flatnonzero(rest.targets.any(axis=1)))
        held = choose_held_out(rest.targets, rest.groups, config.dev_fraction, config.seed)
        train, dev = (rest.subset(~held), rest.subset(held)) if held.any() else (rest, rest)
        classifier, own = (
            Classifier(**options.settings),
            dataclasses.replace(splits, train=train, dev=dev, test=None),
        )
        with classifier.fitting(own, None, None, False):
            left_out = examples.subset(rows)
            predictions |= zip(
                rows.tolist(), classifier.explain_lazily(left_out.texts, left_out.ids), strict=True
            )
    about = dataclasses.replace(
        classifier.about(),
        version=None,  # Each fold's model had its own, as it did of the next three.
        promise=None,
        baseline=None,
        parts={},
        folds=int(count),
        data=[
            DataSet(
                "Cross-validation", len(examples), examples.fingerprint(), chosen=sum(examples.chosen or ())
            )
        ],
    )
    publish_scores(classifier, examples, [predictions[row] for row in range(len(examples))], about, options)
