"""Which files a command reads, and how."""

import dataclasses
import logging
import os
import re
import tempfile
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from skin_tf.cli.flags import OUTPUTS, Options
from skin_tf.config import Config
from skin_tf.data import (
    ReadOptions,
    check_input,
    demo_splits,
    find_split_files,
    load_splits,
    write_demo,
)
from skin_tf.data.columns import MissingColumnError
from skin_tf.data.demo import demo_form_splits
from skin_tf.data.documents import fit_options, without_warnings
from skin_tf.data.forms import load_form_splits
from skin_tf.data.paths import expand
from skin_tf.data.sources import STANDARD_INPUT
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.storage.run_folder import METRICS, RunFolder

logger = logging.getLogger(__name__)

# How the files were laid out. A run or a review remembers these, so that they need not be given again.
REMEMBERED = (
    *("text_column", "id_column", "label_column", "label_separator", "label_columns", "missing_values"),
    *("patient_column", "date_column", "date_order", "date_format", "line_column"),
)
# Under this key, a layout also holds every data flag of the training command, for a later stage.
_TRAINING = "training"
# A flag that is given replaces those that were remembered for the same purpose.
_REPLACES = {
    "label_columns": ("label_column", "label_separator"),
    "label_column": ("label_columns",),
    "label_separator": ("label_columns",),
    "date_format": ("date_order",),
    "date_order": ("date_format",),
}
# Without these, notes would be scored apart or in the wrong order. An empty flag asks for that.
_NEVER_DROPPED = {
    "patient_column": "To score each row as a patient with one note, give --patient_column=''.",
    "date_column": "If each patient's notes are in order already, oldest first, give --date_column=''.",
}
_MAIN_SOURCES = ("demo", "data_dir", "train_file")
_FILES = ("data_dir", "train_file", "dev_file", "test_file", "unlabelled_file")
_RUN_FILES = re.compile(
    r"run\.json|history\.csv|title\.txt|model-[a-z]+-[0-9a-f]{8}|unfinished-training|export|\..*|.*\.(sqlite3?|db|safetensors)(-\w+)?"
)


def read_splits(options: Options, config: Config) -> Any:
    """Reads `Splits`, or a form's `FormSplits`, once the files' headers and the outputs are checked."""
    if options.stage == "joint":
        options = _with_earlier_flags(options)
    descriptions, multi_label = (
        options.settings.get(name, getattr(config, name, None))
        for name in ("label_descriptions", "multi_label")
    )
    files, reading = _training_files(options, described=bool(descriptions)), ReadOptions(**options.reading)
    patterns = [*filter(None, (*files, options.unlabelled_file)), *reading.label_files]
    if options.stage == "compare" and set(patterns) & set(STANDARD_INPUT):
        raise UserError(
            "--stage=compare reads its data once for each model. Give a file, not standard input."
        )
    if isinstance(descriptions, str):
        patterns.append(descriptions)
    with without_warnings():
        check_outputs(
            options, [(file.archive or file).path for pattern in patterns for file in expand(pattern)]
        )
    splitting: dict[str, Any] = {
        "dev_fraction": config.dev_fraction,
        "test_fraction": options.test_fraction,
        "seed": config.seed,
        "unlabelled": options.unlabelled_file,
        "descriptions": descriptions or None,
    }
    splits: Any
    if (fields := options.form_fields) and options.demo:
        splits = demo_form_splits(fields, descriptions=descriptions or None)
    elif fields:
        splits = load_form_splits(fields, *files, reading, **splitting)
    elif options.demo:
        splits = demo_splits(descriptions=descriptions or None, multi_label=bool(multi_label))
    else:
        splits = load_splits(*files, reading, **splitting, multi_label=multi_label)
    layout = {name: options.reading[name] for name in REMEMBERED if name in options.reading}
    return dataclasses.replace(splits, layout=layout | {_TRAINING: _data_flags(options)})


def _training_files(options: Options, described: bool) -> tuple[str | None, str | None, str | None]:
    """The train, dev and test patterns. With descriptions or the demo corpus, there may be none."""
    sources = sum(bool(getattr(options, name)) for name in _MAIN_SOURCES)
    if sources > 1 or not (sources or described):
        raise UserError(
            "Give the training data in one way: --data_dir, --train_file or --demo. With no labels at all, "
            "give --label_descriptions."
        )
    if options.demo and (
        options.dev_file or options.test_file or options.test_fraction or options.unlabelled_file
    ):
        raise UserError(
            "--demo has its own documents, and its own dev and test sets. Leave out the flags for them."
        )
    train, dev, test = (
        find_split_files(options.data_dir) if options.data_dir else (options.train_file, None, None)
    )
    return train, options.dev_file or dev, options.test_file or test


def _data_flags(options: Options) -> dict[str, Any]:
    """With absolute paths, so that the next stage may start in another folder."""

    def absolute(pattern: str) -> str:
        whole = pattern in STANDARD_INPUT or os.path.exists(os.path.expanduser(pattern))
        parts = [pattern] if whole else [part.strip() for part in pattern.split(",") if part]
        return ",".join(
            part if part in STANDARD_INPUT else os.path.abspath(os.path.expanduser(part)) for part in parts
        )

    own = {
        name: value
        for name in (*_FILES, "demo", "test_fraction", "fields")
        if (value := getattr(options, name))
    }
    reading = dict(options.reading)
    if "label_files" in reading:
        reading["label_files"] = [absolute(pattern) for pattern in reading["label_files"]]
    return {
        "flags": {name: absolute(value) if name in _FILES else value for name, value in own.items()},
        "reading": reading,
    }


def _with_earlier_flags(options: Options) -> Options:
    """Fills in the data flags that the folder's model was trained with. Those given now come first."""
    layout = _stored_layout(options)
    earlier = layout.get(_TRAINING) or {"flags": {}, "reading": layout}
    new_source = any(getattr(options, name) for name in _MAIN_SOURCES)
    flags = {
        name: value
        for name, value in earlier["flags"].items()
        if not getattr(options, name) and not (new_source and name in _MAIN_SOURCES)
    }
    return dataclasses.replace(options, **flags, reading=_overlaid(earlier["reading"], options.reading))


def _stored_layout(options: Options) -> dict[str, Any]:
    folder = RunFolder(options.run_folder)
    with suppress(UserError):  # Whatever is wrong with the folder, training says so.
        return folder.description(folder.latest())["training"]["layout"]
    return {}


def _overlaid(remembered: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    replaced = {name for flag in given for name in _REPLACES.get(flag, ())}
    if given.get("patient_column") == "":
        replaced.add("date_column")
    return {name: value for name, value in remembered.items() if name not in replaced} | given


@contextmanager
def input_pattern(options: Options) -> Iterator[str | None]:
    """`--input`, or else the test set that the flags name."""
    with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
        pattern = options.input or options.test_file
        if not pattern and options.demo:
            write_demo(Path(scratch))
        if not pattern and (options.demo or options.data_dir):
            pattern = find_split_files(options.data_dir or scratch)[2]
        yield pattern


@contextmanager
def input_files(options: Options, *, labelled: bool) -> Iterator[tuple[str, ReadOptions, list[Path]]]:
    """Yields the pattern to score or predict, how to read it, and its files."""
    stored = options.stored_model.description
    layout = stored["training"]["layout"]
    if stored["spec"].get("patients") and "patient_column" not in layout | options.reading:
        on_purpose = _NEVER_DROPPED["patient_column"]
        raise UserError(f"The model is of patients. Name their column with --patient_column. {on_purpose}")
    with input_pattern(options) as pattern:
        if not pattern:
            raise UserError(f"--stage={options.stage} needs --input, the documents to work on.")
        reading = best_reading(pattern, options, layout, labelled=labelled)
        yield pattern, reading, check_input(pattern, reading, labelled=labelled)


def check_outputs(options: Options, inputs: list[Path]) -> None:
    """Refuses an output that could not be written, or would replace an input, a model or another output."""
    taken = {path.resolve(): "an input file" for path in inputs}
    run = options.run_folder.resolve() if options.output_dir else None
    for name in OUTPUTS:
        if value := getattr(options, name):
            path = Path(value)
            check_writable(path, f"--{name}")
            if (place := path.resolve()) in taken:
                raise UserError(f"--{name}={value} is {taken[place]}. Give it another name.")
            if any(_belongs_to_a_run(each, run, name) for each in (place, path.parent.resolve() / path.name)):
                raise UserError(f"--{name}={value} is one of a run folder's own files. Give it another name.")
            taken[place] = f"the same as --{name}"


def _belongs_to_a_run(place: Path, run: Path | None, flag: str) -> bool:
    """Any run folder counts, and so do the files that `run` will have once it is trained."""
    for folder in place.parents:
        if folder == run or ((folder / "run.json").exists() and any(folder.glob("model-*"))):
            name = place.relative_to(folder).parts[0].lower()
            if _RUN_FILES.fullmatch(name) or (name == METRICS and flag != "metrics"):
                return True
    return run is not None and run.is_relative_to(place)


def check_test_set(options: Options, test: Sized | None) -> None:
    """Before training, that what is asked of its test set can be given."""
    if test is None and (options.report or options.reading.get("subgroup_columns")):
        raise UserError(
            "--report and --subgroup_columns need a test set. Give --test_file or --test_fraction, "
            "or use --stage=cv."
        )
    if test is not None and options.report:
        check_report_size(len(test))


def check_report_size(documents: int) -> None:
    from skin_tf.report.page import MAX_REPORT_DOCUMENTS

    if documents > MAX_REPORT_DOCUMENTS:
        raise UserError(
            f"A --report holds up to {MAX_REPORT_DOCUMENTS:,} documents. Give it a part of the input."
        )


def best_reading(pattern: str, options: Options, layout: dict[str, Any], *, labelled: bool) -> ReadOptions:
    """The training files' layout, less the columns that this input does not have."""
    remembered = {name: layout[name] for name in REMEMBERED if name in layout}
    wanted = ReadOptions(**_overlaid(remembered, options.reading))
    inherited = remembered.keys() - options.reading.keys()
    try:
        reading = fit_options(pattern, wanted, inherited - _NEVER_DROPPED.keys(), labelled=labelled)
    except MissingColumnError as error:
        if error.flag not in inherited & _NEVER_DROPPED.keys():
            raise
        raise UserError(f"{error} The model was trained with one. {_NEVER_DROPPED[error.flag]}") from None
    if dropped := [name for name in remembered if getattr(reading, name) != getattr(wanted, name)]:
        logger.warning(
            "The input is not laid out like the training files, so the default --%s is used.",
            ", --".join(dropped),
        )
    return reading
