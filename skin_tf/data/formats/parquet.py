"""Parquet, a few rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, require
from skin_tf.data.fields import NOT_STATED
from skin_tf.data.formats.streams import open_bytes
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

_BATCH_ROWS = 64
_SUSPICIOUS_RATIO = 15


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    with open_bytes(file) as stream:
        try:
            parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            yield from _rows(parquet, file.path, file.packed_size, columns)
        except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError):
            raise UserError(f"{file.path} is not a whole Parquet file. Copy or write it again.") from None


def _rows(parquet: Any, path: Path, packed: int, columns: Sequence[Column]) -> Iterator[Row]:
    header = parquet.schema_arrow.names
    names = {column: header[index] for column, index in require(header, columns, path).items()}
    # In a form that a model filled, a null beside a confidence is an answer.
    confidences = {
        name: f"{name}_confidence"
        for column, name in names.items()
        if column.flag == "fields" and f"{name}_confidence" in header
    }
    wanted = list(dict.fromkeys([*names.values(), *confidences.values()]))
    unpacked = parquet.metadata.num_rows * limits.BYTES_PER_ROW
    limits.check_unpacked_size(unpacked, packed, path)
    number = 0
    for group in range(parquet.num_row_groups):
        batch_rows = _safe_batch_rows(parquet.metadata.row_group(group), wanted, path)
        for batch in parquet.iter_batches(batch_rows, [group], wanted, use_threads=False):
            # The metadata counts a repeated value once, so the true size shows only here.
            unpacked += sum(getattr(array, "indices", array).nbytes for array in batch.columns)
            limits.check_unpacked_size(unpacked, packed, path)
            for record in batch.to_pylist(maps_as_pydicts="strict"):
                number += 1
                for name, confidence in confidences.items():
                    if record[name] is None and isinstance(record[confidence], float):
                        record[name] = NOT_STATED
                yield f"{path}, row {number}", {column: record[name] for column, name in names.items()}


def _safe_batch_rows(group: Any, wanted: Sequence[str], path: Path) -> int:
    """Checks a row group's stated sizes, and returns how many of its rows may be unpacked at once."""
    rows = _BATCH_ROWS
    for chunk in map(group.column, range(group.num_columns)):
        if not any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in wanted):
            continue
        packed = chunk.total_compressed_size
        # One row may hold a list of millions of values that packs to nothing.
        size = chunk.total_uncompressed_size + 8 * max(0, chunk.num_values - group.num_rows)
        limits.check_unpacked_size(size, packed, path, in_memory=True)
        if size > _SUSPICIOUS_RATIO * packed:  # It may be one huge value, which every row repeats.
            rows = min(rows, max(1, limits.MAX_ROW_CHARACTERS // size))
    return rows
