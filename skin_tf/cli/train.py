"""`--stage=train`, `skim` and `joint`."""

import logging

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_report_size, read_splits
from skin_tf.cli.score import score_examples
from skin_tf.config import Runtime, pick
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.storage.job import configure
from skin_tf.storage.run_folder import RunFolder
from skin_tf.training import run
from skin_tf.training.cluster import is_chief

logger = logging.getLogger(__name__)


def train(options: Options) -> None:
    stage = None if options.stage == "train" else options.stage
    check_writable(options.run_folder, "--output_dir", folder=True)
    chief = is_chief(Runtime(**pick(Runtime, options.settings)))
    config = configure(RunFolder(options.run_folder), options.settings, stage)[0]
    splits = read_splits(options, config)
    if splits.test is None and (options.report or options.metrics):
        raise UserError("--report and --metrics need a test set. Give --test_file or --test_fraction.")
    if splits.test is not None and options.report:
        check_report_size(len(splits.test))

    with run.train(
        splits, RunFolder(options.run_folder), options.settings, stage, options.overwrite
    ) as pipeline:
        if chief:
            logger.info("The model is in %s.", options.run_folder)
        if chief and splits.test is not None:
            from skin_tf.classifier import Classifier  # Its scikit-learn would delay any message above.

            score_examples(Classifier.around(pipeline), splits.test, options)
