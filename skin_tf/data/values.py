"""Single cells, from files or from NumPy and pandas, as plain Python values."""

import datetime
import numbers
import sys
from typing import Any

import numpy as np

from skin_tf.data import limits
from skin_tf.errors import UserError

Label = str | int | float | bool


def plain(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # A float32 0.1 stays 0.1.
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def is_missing(value: Any) -> bool:
    """True for None, NaN, pandas' NA and a blank string; not for the strings "NA" and "null"."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    pandas = sys.modules.get("pandas")  # Its values cannot exist before it is imported.
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def as_text(value: Any, where: str) -> str:
    if isinstance(value, str):
        text = str(value)
    elif is_missing(value):
        text = ""
    elif isinstance(value, bytes):
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise UserError(f"{where}: the text is bytes that are not UTF-8. Decode it first.") from None
    elif isinstance(value, numbers.Number | datetime.date | datetime.time):  # A sheet types such cells.
        text = str(value)
    else:
        raise UserError(f"{where}: the text is a {type(value).__name__}. Give each document as one string.")
    limits.check_document_size(len(text), where)
    return text
