"""Scores a Parquet folder with an export, on Spark.

    python score_with_spark.py EXPORT INPUT OUTPUT [PATIENT_COLUMN DATE_COLUMN]

The input needs the columns `id` and `text`, and the model must be single-label. With the last two arguments,
and a model of patients, each patient gets one row. Dates must be dates, timestamps, ISO text or blank.
`decision` is null unless the export was made with a target. Executors need tensorflow, tensorflow-text and
pyarrow, and a way to read EXPORT. They do not need skin-tf.
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

export, source, target, *by_patient = sys.argv[1:]


def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  Registers the tokenizer's ops.

    model = tf.saved_model.load(export)  # Once for each partition.
    for batch in batches:
        texts, more = batch["text"].to_pylist(), {}
        if by_patient:
            outputs = model.signatures["notes"](notes=tf.ragged.constant(texts).to_tensor(""))
            places = zip(batch["note_ids"].to_pylist(), outputs["evidence_note"].numpy()[:, 0], strict=True)
            more["note_id"] = pa.array([ids[at] if at >= 0 else None for ids, at in places], pa.string())
        else:
            outputs = model.signatures["serving_default"](text=tf.constant(texts))
        decisions = outputs["decision"].numpy() if "decision" in outputs else [None] * len(texts)
        yield pa.record_batch(
            {
                "id": batch["id"],
                "label": pa.array(outputs["label"].numpy(), pa.string()),
                "confidence": outputs["probabilities"].numpy().max(axis=1),
                "decision": pa.array(decisions, pa.string()),
                "unfamiliar": outputs["unfamiliar"].numpy(),
                "evidence": pa.array(outputs["evidence_text"].numpy()[:, 0], pa.string()),
                "truncated": outputs["truncated"].numpy(),
                **more,
            }
        )


def as_text(column: str) -> Column:
    """Null if the cell is blank."""
    return sql.nullif(sql.trim(sql.col(column).cast("string")), sql.lit(""))


def patients(rows: DataFrame, patient: str, date: str) -> DataFrame:
    """Notes go as in `predict`: undated ones first, as given, then by date, and within one moment by id."""
    if strays := rows.filter(as_text(patient).isNull()).count():
        sys.exit(f"{strays} row(s) have no {patient}. Fill it in, or remove them.")
    moment = as_text(date).cast("timestamp")
    # Each number in an id is brought to 20 digits, so that 9 comes before 10.
    padded = sql.regexp_replace(as_text("id"), "[0-9]+", "0" * 20 + "$0")
    rank = sql.when(moment.isNotNull(), sql.regexp_replace(padded, "0*([0-9]{20,})", "$1"))
    note = sql.struct(moment, rank, "_metadata.file_path", "_metadata.row_index", "id", "text")
    notes = sql.sort_array(sql.collect_list(note))
    cases = rows.groupBy(as_text(patient).alias("id")).agg(notes.alias("notes"))
    return cases.select(
        "id",
        sql.transform("notes.text", lambda text: sql.coalesce(text, sql.lit(""))).alias("text"),
        sql.col("notes.id").cast("array<string>").alias("note_ids"),
    )


settings = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": 4 if by_patient else 32,
    "spark.sql.ansi.enabled": "true",  # A date that cannot be read stops the job, and does not become blank.
    "spark.sql.session.timeZone": "UTC",  # For times with no zone, as in `predict`.
}
spark = SparkSession.builder.config(map=settings).getOrCreate()
rows = spark.read.parquet(source)
columns = "id string, label string, confidence float, decision string, unfamiliar boolean, "
columns += "evidence string, truncated boolean"
if by_patient:
    cases, columns = patients(rows, *by_patient), columns + ", note_id string"
else:
    cases = rows.selectExpr("string(id) AS id", "coalesce(text, '') AS text")
cases.mapInArrow(score, columns).write.parquet(target)
spark.stop()
