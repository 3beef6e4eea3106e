"""The data files of SAS, Stata and SPSS."""

import io
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pyreadstat

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, require
from skin_tf.data.formats.streams import damaged_if_it_fails, open_bytes
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.data.values import as_whole_number

_READERS: dict[str, Any] = {
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xpt": pyreadstat.read_xport,
    "dta": pyreadstat.read_dta,
    "sav": pyreadstat.read_sav,
}
_XPT_RECORD_BYTES = 80
_BATCH_BYTES = 2**27


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    def load(**part: Any) -> tuple[dict[str, list[Any]], Any]:
        encoding = None if options.encoding == "utf-8" else options.encoding  # Most files name their own.
        with (
            open_bytes(file) as stream,
            damaged_if_it_fails(file.path, f"a .{file.format} file in its --encoding"),
        ):
            if file.format == "xpt" and stream.seek(0, io.SEEK_END) % _XPT_RECORD_BYTES:
                raise EOFError  # The library would take a file that was cut off for a shorter one.
            stream.seek(0)
            return _READERS[str(file.format)](stream, output_format="dict", encoding=encoding, **part)

    about = load(metadataonly=True)[1]
    header = about.column_names
    names = {column: header[index] for column, index in require(header, columns, file.path).items()}
    # Stata numbers a variable's values afresh in each file, so their names are what two files share.
    named: dict[Column, dict[Any, str]] = {
        column: about.variable_value_labels.get(name, {}) if column.flag != "label_columns" else {}
        for column, name in names.items()
    }
    done, unpacked, batch = 0, 0, 16
    while True:
        values = load(usecols=list(set(names.values())), row_offset=done, row_limit=batch)[0]
        rows = list(zip(*(values[name] for name in names.values()), strict=True))
        unpacked += sum(sys.getsizeof(cell) for row in rows for cell in row)
        limits.check_unpacked_size(unpacked, file.packed_size, file.path)
        for number, row in enumerate(rows, start=done + 1):
            cells = zip(names, row, strict=True)
            yield (
                f"{file.path}, row {number}",
                {column: _value(cell, named[column]) for column, cell in cells},
            )
        if len(rows) < batch:
            return
        # Each batch reads the file from its start, so they grow for as long as they fit in memory.
        done += batch
        batch = max(1, min(8 * batch, _BATCH_BYTES * done // unpacked))


def _value(cell: Any, names: dict[Any, str]) -> Any:
    """A lone negative code stays a number, so that it is noticed if it stands for a missing value."""
    is_code = isinstance(cell, int | float) and cell < 0 and sum(code < 0 for code in names) == 1
    return as_whole_number(cell if is_code else names.get(cell, cell))
