"""`--stage=predict`: streams, in constant memory, and resumes after a kill."""

import hashlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_outputs, check_report_size, input_files
from skin_tf.data import Document, LabelSet, read_documents
from skin_tf.data.documents import files_of, read_ahead, without_warnings
from skin_tf.data.fields import parse_fields
from skin_tf.errors import UserError
from skin_tf.progress import progress_bar
from skin_tf.results.records import Prediction
from skin_tf.results.writer import PredictionWriter, check_predictions_count, check_predictions_path
from skin_tf.storage.fresh_answers import targets_in_force

logger = logging.getLogger(__name__)


def predict(options: Options) -> None:
    if options.shard_index >= options.num_shards:
        raise UserError(
            f"--shard_index counts from 0, so it must be below --num_shards={options.num_shards}."
        )
    model, target = options.stored_model, Path(options.predictions) if options.predictions else None
    with input_files(options, labelled=False) as (pattern, reading, files):
        check_outputs(options, files)
        fields = parse_fields(options.form_fields) if model.is_form else ()
        check_predictions_path(target, reading.keep_columns, fields)

        def documents() -> Iterator[Document]:
            everything = read_documents(pattern, reading, labelled=False)
            return itertools.islice(everything, options.shard_index, None, options.num_shards)

        total, cases = read_ahead(documents)
        if options.report:
            check_report_size(total)
        check_predictions_count(target, total)

        with without_warnings():
            sources = [file.stamp() for file in files_of(pattern, reading)]
        job = (
            model.folder.state(),
            options.settings,
            reading,
            options.shard_index,
            options.num_shards,
            sources,
        )
        labels = fields or LabelSet.from_json(model.description["labels"])
        targets = model.description["spec"]["config"] | targets_in_force(options.settings, model.fresh)
        writer = PredictionWriter(
            target,
            labels,
            reading.keep_columns,
            hashlib.sha256(repr(job).encode()).hexdigest(),
            patients=bool(reading.patient_column),
            decisions=bool(targets["target_accuracy"] or targets["target_recall"]),
        )
        with writer, without_warnings():  # The first pass gave them.
            if total or options.report:
                _fill(writer, iter(cases), total, options)
    if target:
        logger.info("%d predictions are in %s.", total, target)


def _fill(writer: PredictionWriter, documents: Iterator[Document], total: int, options: Options) -> None:
    from skin_tf.form import open_model

    model = open_model(options.stored_model, options.settings)
    from skin_tf.text.batching import chunks

    if writer.rows_done:
        logger.info("Resuming after %d of %d documents.", writer.rows_done, total)
    position = 0 if options.report else writer.rows_done  # A report needs every document.
    quoted: list[Document] = []
    shown: list[Prediction] = []
    truncated, drift = 0, model.validation_.drift()
    documents, for_texts, for_ids = itertools.tee(itertools.islice(documents, position, None), 3)
    # One stream, so that the model goes on with the next chunk while one is written.
    answers = model.explain_lazily((each.text for each in for_texts), (each.id for each in for_ids))
    with progress_bar("predicting", total, "doc", position) as bar:
        for chunk in chunks(documents, lambda document: document.text):
            predictions = list(itertools.islice(answers, len(chunk)))
            written = max(0, writer.rows_done - position)
            writer.write(chunk[written:], predictions[written:])
            position += len(chunk)
            truncated += sum(prediction.truncated for prediction in predictions)
            for prediction in predictions:
                if drift:
                    drift.add(prediction)
            bar.update(len(chunk))
            if options.report:
                quoted += chunk
                shown += predictions
        next(answers, None)  # Raises any error that the model met in reading ahead, which ends `documents`.
    if not options.stored_model.is_form:  # There, parts that read all of the text always answer instead.
        model.warn_of_truncation(truncated)
    if drift:
        logger.info("%s", drift.summary())
        for warning in drift.warnings():
            logger.warning("%s", warning)
    if options.report:
        from skin_tf.cli.report import report_predictions

        report_predictions(model, quoted, shown, options)
