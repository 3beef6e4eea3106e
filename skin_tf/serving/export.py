"""A SavedModel that takes raw text, and needs neither this package nor Python."""

from pathlib import Path

import tensorflow as tf

from skin_tf.data.limits import MAX_DOCUMENT_CHARACTERS
from skin_tf.ensemble.part import Features
from skin_tf.files import atomic_path
from skin_tf.pipeline import Pipeline
from skin_tf.serving.warmup import write_warmup_requests

_PASSED_ON = (
    "probabilities",
    "predicted",
    "tokens",
    "truncated",
    "read",
    "evidence_start",
    "evidence_end",
    "evidence_score",
)


def export(pipeline: Pipeline, export_dir: Path, read_threshold: float | None = None) -> Path:
    """Writes `export_dir/<next version>`, which appears whole: a server is watching that folder."""
    # Keras's own export stores each weight twice, and a module that holds the Keras model does not open
    # in the loader that TF Serving uses. So this one holds the bare variables.
    module = tf.Module()
    module.weights = [weight.value for weight in pipeline.model.weights]
    threshold = pipeline.threshold(read_threshold)
    serve = tf.function(
        lambda text: serving_outputs(pipeline, text, threshold),
        input_signature=[tf.TensorSpec([None], tf.string, name="text")],
        autograph=False,
    )
    versions = [int(child.name) for child in export_dir.glob("*") if child.name.isdecimal()]
    target = export_dir / str(max(versions, default=0) + 1)
    with atomic_path(target) as partial:
        tf.saved_model.save(module, str(partial), signatures={"serving_default": serve})
        write_warmup_requests(partial)
    return target


def serving_outputs(pipeline: Pipeline, text: tf.Tensor, read_threshold: float) -> Features:
    """The outputs of `serving_default`: all dense and batch-first."""
    within_limit = tf.reduce_all(tf.strings.length(text, unit="UTF8_CHAR") <= MAX_DOCUMENT_CHARACTERS)
    refusal = tf.debugging.Assert(within_limit, [f"A text is over {MAX_DOCUMENT_CHARACTERS:,} characters."])
    with tf.control_dependencies([refusal]):
        features = pipeline.featurizer(tf.identity(text))
    answers = pipeline.answer(features | {"read_threshold": tf.constant(read_threshold)})
    names = tf.constant(pipeline.labels.names)
    start, end = answers["evidence_start"], answers["evidence_end"]
    texts = tf.broadcast_to(features["seen_text"][:, None], tf.shape(start))

    outputs = {name: answers[name] for name in _PASSED_ON}
    outputs["classes"] = tf.tile(names[None], [tf.size(text), 1])
    outputs["evidence_text"] = tf.strings.substr(texts, tf.maximum(start, 0), end - start, unit="UTF8_CHAR")
    if pipeline.labels.multi_label:
        outputs["evidence_label"] = tf.where(start >= 0, tf.gather(names, answers["evidence_class"]), "")
    else:
        outputs["label"] = tf.gather(names, tf.argmax(answers["probabilities"], axis=1))
    return outputs
