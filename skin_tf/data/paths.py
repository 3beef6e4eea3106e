"""Paths, folders and patterns to the files they mean."""

import glob
import itertools
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_TEXT_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xml": "xml",
    ".txt": "txt",
}
_BINARY_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_ENDINGS = ".csv, .tsv, .jsonl, .xml or .txt (each also with .gz), .parquet or .xlsx"


@dataclass(frozen=True)
class InputFile:
    path: Path
    root: Path  # The folder that was given, or a pattern's fixed start. Names a .txt file and its class.


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> str | None:
    if is_gzipped(path):
        return _TEXT_FORMATS.get(Path(path.stem).suffix.lower())
    return (_TEXT_FORMATS | _BINARY_FORMATS).get(path.suffix.lower())


def expand(pattern: str) -> list[InputFile]:
    """Returns the files of a path, a folder, a glob pattern, or several of these joined by commas."""
    pattern = os.path.expanduser(pattern)
    if not pattern:
        raise UserError("The input's name is empty. Give a file, a folder or a pattern.")
    if pattern == "-" or pattern.startswith(("/dev/stdin", "/dev/fd/")):
        raise _not_a_file(pattern)
    if os.path.exists(pattern):
        return _files_at(Path(pattern))
    if matches := sorted(glob.glob(pattern, recursive=True)):
        root = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts))
        paths = [Path(match) for match in matches if not _is_clutter(Path(match), root)]
        if "**" in pattern and not all(path.is_dir() for path in paths):
            paths = [path for path in paths if not path.is_dir()]  # Their files matched too.
        files = [InputFile(file.path, root) for path in paths for file in _files_at(path)]
        if files:
            return list(dict.fromkeys(files))
    if "," in pattern:
        files = [file for part in pattern.split(",") if part for file in expand(part.strip())]
        if files:
            return list({file.path: file for file in files}.values())
    if glob.has_magic(pattern):
        raise UserError(f"No file matches {pattern}. Check the pattern.")
    raise UserError(f"{pattern} does not exist. Check the path.")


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
        found = [path for path in named(split) if format_of(path) or (path.is_dir() and not path.suffix)]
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
        return [InputFile(file, path) for file in _files_in_folder(path)]
    if not path.is_file():
        raise _not_a_file(path)
    if format_of(path) is None:
        raise _unknown_format(path)
    return [InputFile(path, path.parent)]


def _files_in_folder(folder: Path) -> list[Path]:
    found = sorted(path for path in _walk(folder) if not _is_clutter(path, folder))
    readable = [path for path in found if format_of(path)]
    formats = sorted({str(format_of(path)) for path in readable})
    if not readable:
        raise UserError(f"{folder} holds no file to read. Files must end in {_ENDINGS}.")
    if len(formats) > 1:
        raise UserError(
            f"{folder} holds files of several formats ({', '.join(formats)}). "
            f"Give one file, or a pattern such as '{folder}/*{readable[0].suffix}'."
        )
    if unusable := [path for path in readable if not path.is_file()]:
        raise _not_a_file(unusable[0])
    if skipped := len(found) - len(readable):
        logger.warning("%s: skipped %d file(s) that are not %s.", folder, skipped, formats[0])
    return readable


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


def _is_clutter(path: Path, root: Path) -> bool:
    """Hidden files, Excel's locks and Spark's bookkeeping. A note or a class may start with `_`."""
    starts = (".", "~$") if format_of(path) == "txt" else (".", "~$", "_")
    return any(part.startswith(starts) for part in path.relative_to(root).parts)


def _not_a_file(path: object) -> UserError:
    return UserError(
        f"{path} is a pipe, a device or a broken link. Save the data to a file, such as notes.jsonl, "
        "and give its name."
    )


def _unknown_format(path: Path) -> UserError:
    return UserError(f"Cannot tell the format of {path}. Save it as {_ENDINGS}.")
