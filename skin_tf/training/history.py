"""The training history, as a CSV file and as TensorBoard logs."""

import csv
import io
from pathlib import Path
from typing import Any

import tensorflow as tf

from skin_tf.files import remove, write_text


def write_history(folder: Path, rows: list[dict[str, Any]]) -> None:
    """Writes both afresh, so that a resumed or replaced run shows each epoch once."""
    table = io.StringIO()
    writer = csv.DictWriter(table, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    write_text(folder / "history.csv", table.getvalue())

    stage = rows[-1]["stage"]
    logs = folder / "tensorboard" / stage
    remove(logs)
    events = tf.summary.create_file_writer(str(logs))
    with events.as_default():
        for row in rows:
            for name, value in row.items():
                if row["stage"] == stage and isinstance(value, float):
                    tf.summary.scalar(name, value, step=row["epoch"])
    events.close()
