"""Writes predictions to a file or to stdout, chunk by chunk."""

import functools
import gzip
import logging
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from skin_tf.data.documents import Document
from skin_tf.data.examples import Examples
from skin_tf.data.fields import Field
from skin_tf.data.labels import LabelSet
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.results.binary import CONVERTERS, MAX_SHEET_ROWS
from skin_tf.results.form_format import FormFormat, form_kept_names
from skin_tf.results.formats import TYPED, LabelFormat, kept_names
from skin_tf.results.records import FormPrediction, Prediction
from skin_tf.results.resumable import ResumableFile

logger = logging.getLogger(__name__)

_DELIMITERS = {".csv": ",", ".tsv": "\t", **dict.fromkeys(CONVERTERS, TYPED)}
_MISLEADING_ENDINGS = {
    *(".xlsm", ".xls", ".ods", ".feather", ".arrow", ".pkl", ".xml", ".html", ".bz2", ".xz", ".zst", ".zip"),
    *(f"{ending}.gz" for ending in CONVERTERS),
}


def check_predictions_path(
    path: Path | None, keep_columns: Sequence[str], fields: Sequence[Field] = ()
) -> None:
    """Raises now what `PredictionWriter` would raise later, and says which kept columns get new names."""
    if path is not None:
        _check_target(Path(path))
    names = form_kept_names(keep_columns, fields) if fields else kept_names(keep_columns)
    for column, name in names.items():
        if name != column:
            logger.warning("The results use the name %r, so the input's column is kept as %r.", column, name)


def check_predictions_count(path: Path | None, count: int) -> None:
    if path is not None and _ending(path) == ".xlsx" and count > MAX_SHEET_ROWS:
        raise UserError(
            f"A sheet holds up to {MAX_SHEET_ROWS:,} results. End --predictions in .parquet or .csv."
        )


def write_predictions(
    path: Path,
    examples: Examples,
    predictions: Sequence[Prediction] | Sequence[FormPrediction],
    labels: LabelSet | Sequence[Field],
    keep_columns: Sequence[str],
) -> None:
    """Writes the predictions for labelled documents, as `predict` would write them."""
    check_predictions_count(path, len(examples))
    documents = [
        Document(
            examples.ids[row],
            "",
            kept={name: examples.columns[name][row] for name in keep_columns},
            notes=examples.notes[row] if examples.notes else None,
        )
        for row in range(len(examples))
    ]
    job = uuid.uuid4().hex  # There is nothing to resume.
    with PredictionWriter(path, labels, keep_columns, job, patients=bool(examples.notes)) as writer:
        writer.write(documents, predictions)


def _has_decisions(prediction: Prediction | FormPrediction) -> bool:
    answers = prediction.fields.values() if isinstance(prediction, FormPrediction) else [prediction]
    return any(answer.decision is not None for answer in answers)


def _ending(path: Path) -> str:
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def _check_target(path: Path) -> None:
    if {_ending(path), _ending(path).removesuffix(".gz")} & _MISLEADING_ENDINGS:
        raise UserError(
            f"Cannot write predictions as {_ending(path)}. End --predictions in .jsonl, .csv or .tsv "
            "(each also with .gz), .xlsx or .parquet."
        )
    check_writable(path, "--predictions")


class PredictionWriter:
    """A context manager. The file appears on a clean exit; after any other, the same `job` resumes.

    Once entered, `rows_done` is the number of rows that earlier runs wrote, which the caller must skip.
    `patients` and `decisions` add their columns to a table; so does a first prediction with a decision.
    For a form, `labels` are its fields.
    """

    def __init__(
        self,
        path: Path | None,
        labels: LabelSet | Sequence[Field],
        keep_columns: Sequence[str],
        job: str,
        *,
        patients: bool = False,
        decisions: bool = False,
    ) -> None:
        self._path = None if path is None else Path(path)
        self._ending = "" if self._path is None else _ending(self._path)
        delimiter = _DELIMITERS.get(self._ending.removesuffix(".gz"))
        self._fields = () if isinstance(labels, LabelSet) else tuple(labels)
        spelling: Any = FormFormat if self._fields else LabelFormat
        self._format_for = functools.partial(spelling, delimiter, labels, keep_columns, patients=patients)
        self._format = self._format_for(decisions=decisions)
        self._job = repr((job, self._format.header(), labels, list(keep_columns)))
        self._file: ResumableFile | None = None
        self.rows_done = 0

    def __enter__(self) -> Self:
        if self._path is not None:
            _check_target(self._path)
            with self._write_errors():
                self._file = ResumableFile(self._path.resolve(), self._job)  # Writes through a link.
            self.rows_done = self._file.rows
        return self

    def write(
        self, documents: Sequence[Document], predictions: Sequence[Prediction] | Sequence[FormPrediction]
    ) -> None:
        if predictions and _has_decisions(predictions[0]):
            self._format = self._format_for(decisions=True)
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
                    convert = CONVERTERS.get(self._ending)
                    self._file.finish(functools.partial(convert, fields=self._fields) if convert else None)
                finished = True
        finally:
            if not finished:
                self._file.suspend()

    def _append(self, text: str, rows: int) -> None:
        assert self._file is not None, "Use PredictionWriter in a with statement."
        header = "" if self._file.size else self._format.header()
        data = (header + text).encode("utf-8", "backslashreplace")
        if self._ending.endswith(".gz") and (data or not self._file.size):
            data = gzip.compress(data, 6, mtime=0)  # Gzip files joined end to end are one gzip file.
        with self._write_errors():
            self._file.append(data, rows)

    @contextmanager
    def _write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror}. Put that right, and run again to resume."
            ) from None
