"""Training, `eval` and `cv` for a form."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import check_outputs, check_report_size, check_test_set, input_files, read_splits
from skin_tf.cli.score import chooses_cut, chose_the_cut, write_metrics_and_card
from skin_tf.config import Config, Runtime, pick
from skin_tf.data import LabelSet
from skin_tf.data.fields import Field, parse_fields
from skin_tf.data.forms import FormSplits, FormTable, load_form_table
from skin_tf.data.holdout import assign_folds, choose_held_out
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.form import Form
from skin_tf.progress import progress_bar
from skin_tf.registry import resolve
from skin_tf.report.about import About, DataSet
from skin_tf.results.records import FormPrediction
from skin_tf.results.writer import check_predictions_count, check_predictions_path, write_predictions
from skin_tf.storage.fresh_answers import CUT, write_fresh
from skin_tf.storage.run_folder import METRICS, RunFolder
from skin_tf.storage.title import store_title
from skin_tf.training.cluster import is_chief

logger = logging.getLogger(__name__)


def train(options: Options) -> None:
    form, test = Form(options.form_fields, **options.settings), None

    def read(config: Config) -> FormSplits:
        nonlocal test
        splits = read_splits(options, config)
        check_test_set(options, test := splits.test)
        return splits

    with form.fitting(read, options.run_folder, options.stage, options.overwrite):
        if not is_chief(Runtime(**pick(Runtime, options.settings))):
            return
        logger.info("The model is in %s.", options.run_folder)
        if test is not None:
            _score(form, test, options)
        elif scores := form.validation_.score_held_out(form.settings):
            _announce(form)
            print("Out of fold. The confidences were fitted on these too; --stage=cv is stricter.")
            about = form.validation_.about(form.settings)
            _publish(scores, dataclasses.replace(about, folds=form.config_.folds), options)
        elif options.card:
            logger.warning("No filled cell was scored, so there is no card. Write one with --stage=eval.")


def evaluate(options: Options) -> None:
    stored, target = options.stored_model, Path(options.predictions) if options.predictions else None
    fields = parse_fields(stored.description["spec"]["fields"])
    labels = {
        each.name: LabelSet.from_json(stored.description["fields"][each.name]["labels"]) for each in fields
    }
    with input_files(options, labelled=False) as (pattern, reading, files):
        check_outputs(options, files)
        check_writable(Path(options.metrics or options.run_folder / METRICS), "--metrics")
        check_predictions_path(target, reading.keep_columns, fields)
        table = load_form_table(pattern, reading, fields, labels)
    check_predictions_count(target, len(table))
    if options.report:
        check_report_size(len(table))
    form = Form.load(stored, **options.settings)
    store_title(stored.folder, options.settings)
    scored = form.validation_.unseen(table)
    rows = _score(form, scored, options, files[0].name if len(files) == 1 else None)
    if target:
        rows = _fill(form, table) if scored.cases.left_out else rows  # Every row gets its result.
        write_predictions(target, table.cases, rows, fields, reading.keep_columns)
        logger.info("%d rows are in %s.", len(rows), target)


def cross_validate(options: Options) -> None:
    config = resolve(options.settings)
    splits = read_splits(options, config)
    table, strata = splits.training, splits.training.strata()
    folds = assign_folds(strata, table.cases.groups, config.folds, config.seed)
    if folds.max(initial=0) + 1 < config.folds:
        raise UserError(f"--folds={config.folds} needs as many filled rows or groups, and there are fewer.")
    if options.report:
        check_report_size(len(table))
    rows: dict[int, FormPrediction] = {}
    for fold in range(config.folds):
        logger.info("Fold %d of %d:", fold + 1, config.folds)
        rest, left_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        is_dev = choose_held_out(
            strata[rest], table.subset(rest).cases.groups, config.dev_fraction, config.seed
        )
        training = table.subset(np.r_[rest[~is_dev], rest[is_dev]])
        form = Form(splits.fields, **options.settings)
        with form.fitting(
            dataclasses.replace(splits, training=training, is_dev=np.sort(is_dev), test=None),
            None,
            None,
            False,
        ):
            rows |= zip(left_out.tolist(), _fill(form, table.subset(left_out)), strict=True)
    from skin_tf.form_validation import score_rows

    in_order = [rows[row] for row in range(len(table))]
    scores = score_rows(in_order, table, _subgroups(table, options)) | {"folds": config.folds}
    about = dataclasses.replace(
        form.validation_.about(form.settings),
        version=None,  # Each fold's model had its own, as it did its promises.
        promises={},
        folds=config.folds,
        data=[_data_set("Cross-validation", table)],
    )
    _publish(scores, about, options, (splits.fields, table, in_order))


def _score(form: Form, table: FormTable, options: Options, source: str | None = None) -> list[FormPrediction]:
    """As for one label: `eval` with a target finds the cuts on the table, and else the table tests them."""
    from skin_tf.form_validation import answers_by_field

    validation, before, rows = form.validation_, form.promises, _fill(form, table)
    roles = validation.take_in(rows, table, form.settings, chooses_cut(options))
    is_eval, stored = options.stage == "eval", CUT in roles.values()
    if stored or form.promises != before or not is_eval:
        folder = RunFolder(options.run_folder)
        write_fresh(folder, options.stored_model.snapshot if is_eval else folder.latest(), validation.fresh)
    if form.promises != before:
        rows = _fill(form, table)
    chose = [
        name
        for name, each in answers_by_field(rows, table).items()
        if roles[name] == CUT
        or chose_the_cut(validation.fields[name], form.promises.get(name), each.outcomes)
    ]
    _announce(form)
    if stored:
        logger.info("The cuts are stored for predict, export and serve.")
    if chose:
        logger.info(
            "These rows chose the cuts, so the shares coded and their accuracy are no independent check."
        )
    scores = validation.score(rows, table, form.settings, _subgroups(table, options)) | {"chose_cut": chose}
    about = validation.about(form.settings, _data_set("Test", table, source))
    _publish(scores, dataclasses.replace(about, chose_cuts=chose), options, (form.fields, table, rows))
    return rows


def _data_set(role: str, table: FormTable, source: str | None = None) -> DataSet:
    cases = table.cases
    return DataSet(role, len(table), table.fingerprint(), source, cases.left_out, sum(cases.chosen or ()))


def _fill(form: Form, table: FormTable) -> list[FormPrediction]:
    rows = []
    with progress_bar("filling", len(table), "doc") as bar:
        for row in form.explain_lazily(table.cases.texts, table.cases.ids):
            rows.append(row)
            bar.update()
    return rows


def _subgroups(table: FormTable, options: Options) -> dict[str, list[Any]]:
    return {name: table.cases.columns[name] for name in options.reading.get("subgroup_columns", ())}


def _announce(form: Form) -> None:
    for name, promise in form.promises.items():
        logger.log(
            logging.WARNING if promise.cut is None else logging.INFO, "%s: %s", name, promise.describe()
        )


def _publish(
    scores: dict[str, Any],
    about: About,
    options: Options,
    filled: tuple[Sequence[Field], FormTable, list[FormPrediction]] | None = None,
) -> None:
    """Prints the scores, and writes them, the card and, from the rows that were `filled`, the report."""
    from skin_tf.evaluation.forms import format_form_scores
    from skin_tf.report.form_page import write_form_report

    about = dataclasses.replace(about, title=options.title)
    print(format_form_scores(scores))
    write_metrics_and_card(scores, about, options)
    if options.report and filled:
        fields, table, rows = filled
        texts, notes = table.cases.texts, table.cases.notes
        write_form_report(
            Path(options.report), texts, rows, fields, about, table=table, scores=scores, notes=notes
        )
        logger.info("The report is in %s.", options.report)
