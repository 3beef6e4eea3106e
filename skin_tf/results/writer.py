"""Writes predictions to a file or to stdout, chunk by chunk."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from skin_tf.data.documents import Document
from skin_tf.data.labels import LabelSet
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.results.formats import ResultFormat, kept_names
from skin_tf.results.records import Prediction
from skin_tf.results.resumable import ResumableFile

logger = logging.getLogger(__name__)

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_MISLEADING_ENDINGS = {
    *(".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow", ".pkl", ".xml", ".html"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}


def check_predictions_path(path: Path | None, keep_columns: Sequence[str]) -> None:
    """Raises now what `PredictionWriter` would raise later, and says which kept columns get new names."""
    if path is not None:
        _check_target(Path(path))
    for column, name in kept_names(keep_columns).items():
        if name != column:
            logger.warning("The results use the name %r, so the input's column is kept as %r.", column, name)


def _check_target(path: Path) -> None:
    if path.suffix.lower() in _MISLEADING_ENDINGS:
        raise UserError(
            f"Cannot write predictions as {path.suffix}. End --predictions in .jsonl, .csv or .tsv."
        )
    check_writable(path, "--predictions")


class PredictionWriter:
    """A context manager. The file appears on a clean exit; after any other, the same `job` resumes.

    Once entered, `rows_done` is the number of rows that earlier runs wrote, which the caller must skip.
    """

    def __init__(self, path: Path | None, labels: LabelSet, keep_columns: Sequence[str], job: str) -> None:
        self._path = None if path is None else Path(path)
        delimiter = None if self._path is None else _DELIMITERS.get(self._path.suffix.lower())
        self._format = ResultFormat(delimiter, labels, keep_columns)
        self._job = repr((job, labels, list(keep_columns)))
        self._file: ResumableFile | None = None
        self.rows_done = 0

    def __enter__(self) -> Self:
        if self._path is not None:
            _check_target(self._path)
            with self._write_errors():
                self._file = ResumableFile(self._path.resolve(), self._job)  # Writes through a link.
            self.rows_done = self._file.rows
        return self

    def write(self, documents: Sequence[Document], predictions: Sequence[Prediction]) -> None:
        text = self._format.rows(documents, predictions)
        if self._path is None:
            sys.stdout.write(text)
            sys.stdout.flush()
        else:
            self._append(text, len(documents))

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._file is None:
            return
        finished = False
        try:
            if error_type is None:
                self._append("", 0)  # An empty input still gets its header.
                with self._write_errors():
                    self._file.finish()
                finished = True
        finally:
            if not finished:
                self._file.suspend()

    def _append(self, text: str, rows: int) -> None:
        assert self._file is not None, "Use PredictionWriter in a with statement."
        header = "" if self._file.size else self._format.header()
        with self._write_errors():
            self._file.append((header + text).encode("utf-8", "backslashreplace"), rows)

    @contextmanager
    def _write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror}. Put that right, and run again to resume."
            ) from None
