"""The report of `--stage=predict`, which has no true labels."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skin_tf.cli.flags import Options
from skin_tf.data import Document
from skin_tf.report.about import DataSet
from skin_tf.report.form_page import write_form_report
from skin_tf.report.page import write_report

logger = logging.getLogger(__name__)


def report_predictions(
    model: Any, documents: Sequence[Document], predictions: Sequence[Any], options: Options
) -> None:
    """`model` is a `Classifier` or a `Form`."""
    path, data = Path(str(options.report)), DataSet("Input", len(documents))
    texts, notes = [each.text for each in documents], [each.notes for each in documents]
    if options.stored_model.is_form:
        about = dataclasses.replace(model.validation_.about(model.settings, data), title=options.title)
        write_form_report(path, texts, predictions, model.fields, about, notes=notes)
    else:
        thresholds = model.model.thresholds.numpy() if model.labels.multi_label else None
        write_report(
            path,
            texts,
            predictions,
            title=options.title,
            about=model.about(data),
            notes=notes,
            thresholds=thresholds,
        )
    logger.info("The report is in %s.", options.report)
