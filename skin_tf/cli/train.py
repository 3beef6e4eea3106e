"""`--stage=train`, `skim` and `joint`."""

import logging

from skin_tf.classifier import Classifier
from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_test_set, read_splits
from skin_tf.cli.score import score_examples, score_held_out
from skin_tf.config import Config, Runtime, pick
from skin_tf.data import Splits
from skin_tf.training.cluster import is_chief

logger = logging.getLogger(__name__)


def train(options: Options) -> None:
    classifier, test = Classifier(**options.settings), None

    def read(config: Config) -> Splits:
        nonlocal test
        splits = read_splits(options, config)
        check_test_set(options, test := splits.test)
        return splits

    with classifier.fitting(read, options.run_folder, options.stage, options.overwrite):
        if is_chief(Runtime(**pick(Runtime, options.settings))):
            logger.info("The model is in %s.", options.run_folder)
            if test is None:
                score_held_out(classifier, options)
            else:
                score_examples(classifier, test, options)
