"""Scores a Parquet folder with an export, on Spark.

    python score_with_spark.py EXPORT INPUT OUTPUT [PATIENT_COLUMN DATE_COLUMN]

The input needs the columns `id` and `text`, and the model must be single-label. With the last two arguments,
and a model of patients, each patient gets one row. Dates must be dates, timestamps or ISO text. Executors
need tensorflow, tensorflow-text and pyarrow, and a way to read EXPORT. They do not need skin-tf.
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

export, source, target, *by_patient = sys.argv[1:]


def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  Registers the tokenizer's op.

    model = tf.saved_model.load(export)  # Once for each partition.
    for batch in batches:
        texts, more = batch["text"].to_pylist(), {}
        if by_patient:
            outputs = model.signatures["notes"](notes=tf.ragged.constant(texts).to_tensor(""))
            places = zip(batch["note_ids"].to_pylist(), outputs["evidence_note"].numpy()[:, 0], strict=True)
            more["note_id"] = pa.array([ids[at] if at >= 0 else None for ids, at in places], pa.string())
        else:
            outputs = model.signatures["serving_default"](text=tf.constant(texts))
        yield pa.record_batch(
            {
                "id": batch["id"],
                "label": pa.array(outputs["label"].numpy(), pa.string()),
                "confidence": outputs["probabilities"].numpy().max(axis=1),
                "evidence": pa.array(outputs["evidence_text"].numpy()[:, 0], pa.string()),
                "truncated": outputs["truncated"].numpy(),
                **more,
            }
        )


batch_size = 4 if by_patient else 32
spark = SparkSession.builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", batch_size).getOrCreate()
rows = spark.read.parquet(source).fillna({"text": ""})
columns = "id string, label string, confidence float, evidence string, truncated boolean"
if by_patient:
    patient, date = by_patient
    notes = sql.sort_array(sql.collect_list(sql.struct(sql.col(date).cast("timestamp"), "id", "text")))
    cases = rows.groupBy(patient).agg(notes.alias("notes"))
    cases = cases.select(
        sql.col(patient).cast("string").alias("id"),
        sql.col("notes.text").alias("text"),
        sql.col("notes.id").cast("array<string>").alias("note_ids"),
    )
    columns += ", note_id string"
else:
    cases = rows.selectExpr("string(id) AS id", "text")
cases.mapInArrow(score, columns).write.parquet(target)
spark.stop()
