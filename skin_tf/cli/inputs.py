"""Which files a command reads, and how."""

import dataclasses
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skin_tf.cli.flags import Options
from skin_tf.config import Config
from skin_tf.data import (
    ReadOptions,
    Splits,
    check_input,
    demo_splits,
    find_split_files,
    load_splits,
    write_demo,
)
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.storage.run_folder import RunFolder

logger = logging.getLogger(__name__)

# How the training files were laid out. A run remembers these, so that they need not be given again.
_REMEMBERED = ("text_column", "id_column", "label_column", "label_separator", "label_columns")


def _training_files(options: Options) -> tuple[str, str | None, str | None] | None:
    """The train, dev and test patterns, or `None` for the demo corpus."""
    if sum(map(bool, (options.demo, options.data_dir, options.train_file))) != 1:
        raise UserError("Give the training data in one way: --data_dir, --train_file or --demo.")
    if options.demo:
        if options.dev_file or options.test_file or options.test_fraction:
            raise UserError("--demo has its own dev and test sets. Leave out the flags for them.")
        return None
    train, dev, test = (
        find_split_files(options.data_dir) if options.data_dir else (str(options.train_file), None, None)
    )
    return train, options.dev_file or dev, options.test_file or test


def read_splits(options: Options, config: Config) -> Splits:
    """Reads the training data, once the headers of all its files and the command's outputs are checked."""
    files, reading = _training_files(options), ReadOptions(**options.reading)
    patterns = filter(None, files or ())
    check_outputs(options, [path for each in patterns for path in check_input(each, reading, labelled=True)])
    if files is None:
        return demo_splits()
    splits = load_splits(
        *files,
        reading,
        dev_fraction=config.dev_fraction,
        test_fraction=options.test_fraction,
        seed=config.seed,
    )
    return dataclasses.replace(
        splits, layout={name: options.reading[name] for name in _REMEMBERED if name in options.reading}
    )


@contextmanager
def input_files(options: Options, *, labelled: bool) -> Iterator[tuple[str, ReadOptions, list[Path]]]:
    """Yields the pattern to score or predict, how to read it, and its files."""
    folder = RunFolder(options.run_folder)
    remembered = folder.description(folder.latest())["training"]["layout"]
    with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
        pattern = options.input or options.test_file
        if not pattern and options.demo:
            write_demo(Path(scratch))
        if not pattern and (options.demo or options.data_dir):
            pattern = find_split_files(options.data_dir or scratch)[2]
        if not pattern:
            raise UserError(f"--stage={options.stage} needs --input, the documents to work on.")
        yield pattern, *_best_reading(pattern, options, remembered, labelled)


def check_outputs(options: Options, inputs: list[Path]) -> None:
    """Refuses an output that could not be written, or that would replace an input or another output."""
    taken = {path.resolve(): "an input file" for path in inputs}
    for name in ("predictions", "metrics", "report"):
        if value := getattr(options, name):
            check_writable(Path(value), f"--{name}")
            if (place := Path(value).resolve()) in taken:
                raise UserError(f"--{name}={value} is {taken[place]}. Give it another name.")
            taken[place] = f"the same as --{name}"


def check_report_size(documents: int) -> None:
    from skin_tf.report.page import MAX_REPORT_DOCUMENTS

    if documents > MAX_REPORT_DOCUMENTS:
        raise UserError(
            f"A --report holds up to {MAX_REPORT_DOCUMENTS:,} documents. Give it a part of the input."
        )


def _best_reading(
    pattern: str, options: Options, remembered: dict, labelled: bool
) -> tuple[ReadOptions, list[Path]]:
    """Tries the training files' layout, then that without their id column, and then the defaults."""
    errors = []
    for layout in (remembered, {name: remembered[name] for name in remembered if name != "id_column"}, {}):
        try:
            reading = ReadOptions(**(layout | options.reading))
            files = check_input(pattern, reading, labelled=labelled)
        except UserError as error:
            errors.append(error)
            continue
        if dropped := sorted(remembered.keys() - layout.keys() - options.reading.keys()):
            logger.warning(
                "The input is not laid out like the training files, so the default --%s is used.",
                ", --".join(dropped),
            )
        return reading, files
    raise errors[0]
