"""The training history, as a CSV file and as TensorBoard logs."""

import csv
import io
import itertools
from pathlib import Path
from typing import Any

import tensorflow as tf

from skin_tf.files import atomic_path, remove, write_text
from skin_tf.registry import MODELS


def write_history(folder: Path, rows: list[dict[str, Any]]) -> None:
    """Writes both afresh, so that a resumed or replaced run shows each epoch once."""
    for stage in {stage for entry in MODELS.values() for stage in entry.stages}:
        remove(folder / "tensorboard" / stage)
    if not rows:
        remove(folder / "history.csv")
        return
    table = io.StringIO()
    writer = csv.DictWriter(table, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    write_text(folder / "history.csv", table.getvalue())

    for stage, epochs in itertools.groupby(rows, lambda row: row["stage"]):
        with atomic_path(folder / "tensorboard" / stage) as partial:
            events = tf.summary.create_file_writer(str(partial))
            with events.as_default():
                for row in epochs:
                    for name in row.keys() - {"stage", "epoch"}:
                        tf.summary.scalar(name, row[name], step=row["epoch"])
            events.close()
