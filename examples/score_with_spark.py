"""Scores a Parquet folder with an export, on Spark: `python score_with_spark.py EXPORT INPUT OUTPUT`.

The input needs the columns `id` and `text`, and the model must be single-label. Executors need tensorflow,
tensorflow-text and pyarrow, and a way to read EXPORT. They do not need skin-tf.
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession

export, source, target = sys.argv[1:]


def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  Registers the tokenizer's op.

    model = tf.saved_model.load(export)  # Once for each partition.
    for batch in batches:
        outputs = model.signatures["serving_default"](
            text=tf.constant(batch["text"].fill_null("").to_pylist())
        )
        yield pa.record_batch(
            {
                "id": batch["id"],
                "label": pa.array(outputs["label"].numpy(), pa.string()),
                "confidence": outputs["probabilities"].numpy().max(axis=1),
                "evidence": pa.array(outputs["evidence_text"].numpy()[:, 0], pa.string()),
                "truncated": outputs["truncated"].numpy(),
            }
        )


spark = SparkSession.builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", 32).getOrCreate()
notes = spark.read.parquet(source).selectExpr("string(id) AS id", "text")
notes.mapInArrow(
    score, "id string, label string, confidence float, evidence string, truncated boolean"
).write.parquet(target)
spark.stop()
