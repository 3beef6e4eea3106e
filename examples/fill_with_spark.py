"""Fills a form from a Parquet folder with an export, on Spark.

    python fill_with_spark.py EXPORT INPUT OUTPUT

The input needs the columns `id` and `text`. Every value is a string, and several choices are joined by `;`.
The driver and the executors need tensorflow, tensorflow-text and pyarrow, and a way to read EXPORT.
"""

import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import BooleanType, FloatType, StringType, StructField, StructType

export, source, target = sys.argv[1:]


def load() -> Any:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  Registers the tokenizer's ops.

    return tf.saved_model.load(export)


def fill(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    import tensorflow as tf

    model = load()  # Once for each partition.
    for batch in batches:
        outputs = model.signatures["serving_default"](text=tf.constant(batch["text"].to_pylist()))
        table = {"id": batch["id"]}
        for name, kind in kinds.items():
            cells = outputs[name].numpy()
            if cells.ndim == 2:
                cells = [b";".join(filter(None, row)) for row in cells]
            table[name] = pa.array(cells, pa.string() if kind == "string" else None)
        yield pa.record_batch(table)


offsets = ("_evidence_start", "_evidence_end")
declared = load().signatures["serving_default"].structured_outputs
kinds = {name: each.dtype.name for name, each in sorted(declared.items()) if not name.endswith(offsets)}
types = {"string": StringType(), "float32": FloatType(), "bool": BooleanType()}
schema = StructType([StructField(name, types[kind]) for name, kind in ({"id": "string"} | kinds).items()])
spark = SparkSession.builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", 32).getOrCreate()
rows = spark.read.parquet(source).selectExpr("string(id) AS id", "coalesce(text, '') AS text")
rows.mapInArrow(fill, schema).write.parquet(target)
spark.stop()
