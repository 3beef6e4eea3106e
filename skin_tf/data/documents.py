"""Files of any format to documents, lazily."""

import itertools
import logging
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from skin_tf.data.cases import join_lines, join_patients
from skin_tf.data.columns import Column, MissingColumnError, fold, wanted_columns
from skin_tf.data.formats.streams import naming_mixed_encodings, refuse_bomb
from skin_tf.data.markup import plain_text
from skin_tf.data.options import AS_WRITTEN, ReadOptions
from skin_tf.data.paths import EmptyInputError, expand
from skin_tf.data.prose import TextSurvey, is_empty
from skin_tf.data.rows import Document, as_document, joined_parts, read_rows
from skin_tf.data.sources import InputFile
from skin_tf.data.texts import SPOOL_BYTES
from skin_tf.data.values import id_key
from skin_tf.data.verdicts import Verdicts
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_FILES_CHECKED = 50  # An archive's other parts are checked as they are reached.
_BYTES_PER_DOCUMENT = 1_000  # Beside its text and kept columns.
# For patients, these may be in the notes' files or in the labels'.
_IN_ANY_FILE = (
    "label_column",
    "label_columns",
    "fields",
    "keep_columns",
    "subgroup_columns",
    "group_column",
    "evidence_column",
)


def check_input(pattern: str, options: ReadOptions, *, labelled: bool) -> list[Path]:
    """Returns the files of `pattern`, after a look at their formats and columns."""
    columns = wanted_columns(options, labelled=labelled)
    with without_warnings():
        files, label_files = files_of(pattern, options), _label_files(options, labelled)
        # Documents that are files of their own all have the same columns, and some are slow to read.
        checked = files[: 1 if files and files[0].format in ("docx", "pdf") else _FILES_CHECKED]
        with naming_mixed_encodings(files, options.encoding):
            for file in checked:
                next(read_rows(file, _columns_of(file, columns, options), options), None)
        if options.patient_column:
            _require_in_any(files, columns[0], columns, options)
            for column in columns:
                if column.required and column.flag in _IN_ANY_FILE:
                    _require_in_any(files + label_files, column, columns, options)
    return [(file.archive or file).path for file in files + label_files if not (file.archive or file).spool]


def fit_options(
    pattern: str, options: ReadOptions, optional: Iterable[str], *, labelled: bool
) -> ReadOptions:
    """Returns `options` without those of the `optional` ones whose columns the files lack."""
    left = {name for name in optional if getattr(options, name)}
    first: MissingColumnError | None = None
    while True:
        try:
            check_input(pattern, options, labelled=labelled)
            return options
        except MissingColumnError as error:
            # If the default column is missing too, it is the one that was asked for that is worth naming.
            first = first if first and first.flag.rstrip("s") == error.flag.rstrip("s") else error
            if error.flag not in left:
                raise first from None
            left.remove(error.flag)
            options = options.without(error.flag)


def read_documents(pattern: str, options: ReadOptions, *, labelled: bool) -> Iterator[Document]:
    """Yields a document for each row, note or patient, in order. Labels are read only if `labelled`."""
    files, label_files = files_of(pattern, options), _label_files(options, labelled)
    columns = wanted_columns(options, labelled=labelled)
    if options.patient_column:
        check_input(pattern, options, labelled=labelled)
    documents = _documents(files, columns, options)
    if options.line_column:
        documents = join_lines(documents)
    documents = _noting_repeats(_as_prose(documents, pattern, options), pattern, options)
    if options.patient_column:
        labels = _documents(label_files, columns, options)
        documents = join_patients(documents, labels, pattern, options, labelled=labelled)
    yield from documents


def read_ahead(read: Callable[[], Iterable[Document]]) -> tuple[int, Iterable[Document]]:
    """Reads to the end, so that a bad row is found before the long work. Returns the count and the documents.

    An input that is too large to keep in memory is read again as they are used.
    """
    kept: list[Document] = []
    count, room = 0, SPOOL_BYTES
    for document in read():
        count += 1
        room -= sys.getsizeof(document.text) + len(repr(document.kept)) + _BYTES_PER_DOCUMENT
        if room >= 0:
            kept.append(document)
    return count, kept if room >= 0 else read()


def files_of(pattern: str, options: ReadOptions) -> list[InputFile]:
    try:
        return expand(str(pattern))
    except EmptyInputError:
        if not options.allow_empty:
            raise
        return []


@contextmanager
def without_warnings() -> Iterator[None]:
    """For all but one of the passes over an input, which would each give the same warnings."""
    readers = logging.getLogger("skin_tf.data")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)


def _label_files(options: ReadOptions, labelled: bool) -> list[InputFile]:
    patterns = options.label_files if labelled and options.patient_column else ()
    return [file for pattern in patterns for file in expand(pattern)]


def _columns_of(file: InputFile, columns: list[Column], options: ReadOptions) -> list[Column]:
    """What one file must have. For patients, it may hold notes without labels, or labels without notes."""
    refuse_bomb(file)
    if not options.patient_column:
        return columns
    notes = [replace(column, required=False) if column.flag in _IN_ANY_FILE else column for column in columns]
    if (error := _lacks(file, notes, options)) is None:
        return notes
    # A table of labels has all the columns of labels, or any one of a form's.
    tables = [[column] for column in columns if column.flag == "fields"]
    for table in tables or [[column for column in columns if column.holds_labels]]:
        labels = [replace(each, required=each.flag == "patient_column" or each in table) for each in columns]
        if error.flag == "text_column" and _lacks(file, labels, options) is None:
            return labels
    raise error


def _lacks(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> MissingColumnError | None:
    try:
        with without_warnings():
            next(read_rows(file, columns, options), None)
    except MissingColumnError as error:
        return error
    return None


def _require_in_any(
    files: list[InputFile], wanted: Column, columns: list[Column], options: ReadOptions
) -> None:
    alone = [
        replace(column, required=column == wanted or column.flag == "patient_column") for column in columns
    ]
    errors = (_lacks(file, alone, options) for file in files)
    if (first := next(errors, None)) and all(errors):
        raise first


def _documents(files: list[InputFile], columns: list[Column], options: ReadOptions) -> Iterator[Document]:
    numbers = itertools.count(1)
    with naming_mixed_encodings(files, options.encoding):
        for file in files:
            own = _columns_of(file, columns, options)
            if not own[0].required:
                logger.info("%s has no column of texts, so is read as a table of labels.", file.path)
            asked_for = dict(zip(own, columns, strict=True))
            verdicts = Verdicts(file.path)
            for where, cells in read_rows(file, own, options):
                row = where, {asked_for[column]: value for column, value in cells.items()}
                has_text = own[0] in cells
                document = as_document(next(numbers) if has_text else 0, row, file, columns, options)
                document.only_labels = not has_text
                verdicts.apply(document, cells)
                yield document
            verdicts.finish()


def _as_prose(documents: Iterable[Document], source: str, options: ReadOptions) -> Iterator[Document]:
    """Gives each note as plain text, and at the end refuses an export that has damaged them."""
    surveys: dict[int, TextSurvey] = defaultdict(TextSurvey)  # One for each column of text.
    count = empty = converted = 0
    for document in documents:
        if not document.only_labels:
            written = document.parts or [document.text]
            for column, part in enumerate(() if document.as_written else written):
                surveys[column].add(part, document.where)
            parts = [plain_text(part, document.where) for part in written]
            if parts != written:
                converted += 1
                document.set_plain_text(joined_parts(parts))
            names = options.text_parts if document.parts else [options.text_column or "text"]
            as_read = dict(zip(map(fold, names), parts, strict=True))
            document.kept = {name: as_read.get(fold(name), cell) for name, cell in document.kept.items()}
            document.parts = []
            count, empty = count + 1, empty + is_empty(document.text)
        yield document
    for survey in surveys.values():
        if fault := survey.fault():
            raise UserError(f"{fault} {AS_WRITTEN}")
        if survey.not_prose:
            logger.warning("%d text(s) may not be prose. %s", survey.not_prose, survey.first_not_prose)
    if empty:
        logger.warning("%s: %d of %d documents have no text.", source, empty, count)
    if converted:
        logger.info(
            "%s: %d text(s) are RTF or HTML. Evidence counts in their plain text, which --keep_columns=%s "
            "adds to the results.",
            *(source, converted, options.text_column or "text"),
        )


def _noting_repeats(documents: Iterable[Document], source: str, options: ReadOptions) -> Iterator[Document]:
    ids = array("q")  # Hashes, as the ids of an archive would fill the memory.
    for document in documents:
        if document.own_id and not (document.only_labels or options.patient_is_id):
            ids.append(hash((id_key(document.id), document.patient and id_key(document.patient))))
        yield document
    if repeats := len(ids) - len(np.unique(ids)):
        logger.warning(
            "%s: %d row(s) repeat an earlier row's id. If they are pieces of one note, give --line_column%s.",
            *(
                source,
                repeats,
                "" if options.patient_column else "; if one patient's notes, --patient_column",
            ),
        )
