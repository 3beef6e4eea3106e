"""Paths, folders and patterns to the files they mean."""

import glob
import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from skin_tf.data.sources import (
    ONE_DOCUMENT_FORMATS,
    STANDARD_INPUT,
    InputFile,
    format_of,
    members_of,
    standard_input,
)
from skin_tf.data.values import some_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_ENDINGS = (
    ".csv, .tsv, .jsonl, .json, .xml, .txt, .rtf or .html (each also with .gz), .parquet, .xlsx, .xls, "
    ".sas7bdat, .xpt, .dta, .sav, .docx, .pdf or .zip"
)
_PAPERWORK = ("rtf", "html", "docx", "pdf")  # Beside a table, such files are about it, and are no notes.


class EmptyInputError(UserError):
    def __init__(self, message: str) -> None:
        super().__init__(f"{message} If predict may have nothing to do, give it --allow_empty.")


def expand(pattern: str) -> list[InputFile]:
    """Returns the files of a path, a folder, a glob pattern, or several of these joined by commas."""
    pattern = os.path.expanduser(pattern)
    if not pattern:
        raise UserError("The input's name is empty. Give a file, a folder or a pattern.")
    if pattern in STANDARD_INPUT:
        return _unpacked([standard_input()])
    if os.path.exists(pattern):
        return _files_at(Path(pattern))
    if matches := sorted(glob.glob(pattern, recursive=True)):
        root = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts))
        paths = [Path(match) for match in matches]
        if "**" in pattern and not all(path.is_dir() for path in paths):
            paths = [path for path in paths if not path.is_dir()]  # Their files matched too.
        clutter = {path for path in paths if _is_clutter(InputFile(path, root))}
        files = [
            file if file.archive else InputFile(file.path, root)
            for path in paths
            if path not in clutter
            for file in _files_at(path)
        ]
        if files:
            _report_skipped(pattern, [InputFile(path, root) for path in sorted(clutter)], files[0].format)
            return list(dict.fromkeys(files))
    if "," in pattern:
        files = [file for part in pattern.split(",") if part for file in expand(part.strip())]
        if files:
            return list({file.path: file for file in files}.values())
    if glob.has_magic(pattern):
        raise EmptyInputError(f"No file matches {pattern}. Check the pattern.")
    raise UserError(f"{pattern} does not exist. Check the path.")


def check_one_split(pattern: str, files: Sequence[InputFile]) -> None:
    """A folder that holds train and test, given as the training set, is a `--data_dir` by mistake."""
    names = {file.name.parts[0].lower().split(".")[0] for file in files}
    others = names & {"test", "testing", "dev", "val", "valid", "validation"}
    if others and names & {"train", "training"} and "," not in pattern:  # A list names each on purpose.
        raise UserError(
            f"{pattern} holds both train and {min(others)}. To keep them apart, give it as --data_dir. To "
            "train on both, list them, with a comma between."
        )


def find_split_files(data_dir: str) -> tuple[str, str | None, str | None]:
    """Returns the train, dev and test file or folder in `data_dir`; None for one that is not there."""
    folder = Path(os.path.expanduser(data_dir))
    try:
        entries = sorted(folder.iterdir())
    except NotADirectoryError:
        raise UserError(f"--data_dir={data_dir} is a file. Give it as --train_file instead.") from None
    except FileNotFoundError:
        raise UserError(f"--data_dir={data_dir} does not exist. Check the path.") from None
    except OSError as error:
        raise UserError(f"Cannot read --data_dir={data_dir}: {error.strerror}. Check the path.") from None

    def named(*splits: str) -> list[Path]:
        return [entry for entry in entries if entry.name.lower().split(".")[0] in splits]

    def find(split: str) -> str | None:
        found = [
            path
            for path in named(split)
            if format_of(path) not in (None, *_PAPERWORK) or (path.is_dir() and not path.suffix)
        ]
        if len(found) > 1:
            raise UserError(
                f"{folder} holds more than one {split} set: {', '.join(path.name for path in found)}. "
                "Keep one, or name the files with --train_file, --dev_file and --test_file."
            )
        if not found and named(split):
            raise _unknown_format(named(split)[0])
        return str(found[0]) if found else None

    train, dev, test = find("train"), find("dev"), find("test")
    if train is None:
        raise UserError(
            f"{folder} holds no train file or folder, such as train.csv, train.jsonl or train/. "
            "Rename yours, or give it as --train_file."
        )
    if dev is None and (unused := named("val", "valid", "validation")):
        logger.warning("%s is not used. To make it the dev set, name it dev or give --dev_file.", unused[0])
    return train, dev, test


def _files_at(path: Path) -> list[InputFile]:
    if path.is_dir():
        return _unpacked(_readable(path, [InputFile(file, path) for file in sorted(_walk(path))]))
    if not path.is_file():
        raise _not_a_file(path)
    if format_of(path) is None:
        raise _unknown_format(path)
    return _unpacked([InputFile(path, path.parent)])


def _unpacked(files: list[InputFile]) -> list[InputFile]:
    return [
        each
        for file in files
        for each in (_readable(file.path, members_of(file)) if file.format == "zip" else [file])
    ]


def _readable(folder: Path, files: list[InputFile]) -> list[InputFile]:
    """Those of a folder's or an archive's files that hold documents."""
    found = [file for file in files if not _is_clutter(file)]
    readable = [file for file in found if file.format not in (None, "zip")]
    readable = readable or [file for file in found if file.format and not file.archive]
    if any(file.format not in ONE_DOCUMENT_FORMATS for file in readable):
        readable = [file for file in readable if file.format not in _PAPERWORK]
    formats = sorted({str(file.format) for file in readable})
    if not readable:
        _report_skipped(folder, files, None)
        raise (UserError if found else EmptyInputError)(
            f"{folder} holds no file to read. Files must end in {_ENDINGS}."
        )
    if len(formats) > 1 and not set(formats) <= set(ONE_DOCUMENT_FORMATS):
        raise UserError(
            f"{folder} holds files of several formats ({', '.join(formats)}). "
            f"Give one file, or a pattern such as '{folder}/*{readable[0].path.suffix}'."
        )
    if unusable := [file for file in readable if not (file.archive or file.path.is_file())]:
        raise _not_a_file(unusable[0].path)
    _report_skipped(folder, sorted(set(files) - set(readable), key=lambda file: file.path), formats[0])
    return readable


def _report_skipped(source: object, files: list[InputFile], kind: str | None) -> None:
    """Names all but hidden files and Spark's bookkeeping, which is in another format than its data."""
    names = [
        str(file.name)
        for file in files
        if not _starts_with(file, ".", "~$")
        and not (_is_clutter(file) and file.format != (kind or file.format or ""))
    ]
    if names:
        logger.warning(
            "%s: skipped %d file(s) that are in another format or start with _: %s.",
            *(source, len(names), some_of(names)),
        )


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(parent) in seen:  # Links may form a loop.
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders.sort()
        yield from (Path(parent, name) for name in names)


def _is_clutter(file: InputFile) -> bool:
    """Hidden files, Excel's locks and Spark's bookkeeping. A note or a class may start with `_`."""
    return _starts_with(file, ".", "~$") or (
        file.format not in ONE_DOCUMENT_FORMATS and _starts_with(file, "_")
    )


def _starts_with(file: InputFile, *starts: str) -> bool:
    return any(part.startswith(starts) for part in file.name.parts)


def _not_a_file(path: object) -> UserError:
    return UserError(
        f"{path} is a pipe, a device or a broken link. Give a file, or give - and pipe the data to "
        "standard input."
    )


def _unknown_format(path: Path) -> UserError:
    return UserError(f"Cannot tell the format of {path}. Save it as {_ENDINGS}.")
