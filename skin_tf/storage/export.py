"""A SavedModel that takes raw text, and needs neither this package nor Python."""

import functools
import logging
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from skin_tf.data import limits
from skin_tf.data.patients import MARK_STAND_IN, NOTE_BREAK, NOTE_MARK
from skin_tf.errors import UserError
from skin_tf.files import atomic_path
from skin_tf.forms.pipeline import FormPipeline
from skin_tf.pipeline import Cuts, Pipeline
from skin_tf.storage.form_export import form_outputs
from skin_tf.storage.warmup import write_warmup_requests
from skin_tf.text.inputs import Features
from skin_tf.text.tokenizer import valid_utf8

logger = logging.getLogger(__name__)

# A folder whose group may read what is put in it, and no more. It takes `install -m 2750` to ask for that.
_FOR_A_SERVER = stat.S_ISGID | 0o750
_PASSED_ON = (
    *("probabilities", "predicted", "tokens", "truncated", "read", "unfamiliar", "conflict"),
    *("evidence_start", "evidence_end", "evidence_score"),
)


def export(pipeline: Pipeline | FormPipeline, export_dir: Path, cuts: Any) -> Path:
    """Writes `export_dir/<next version>`, which appears whole: a server is watching that folder."""
    # Keras's own export stores each weight twice, and a module that holds the Keras model does not open
    # in the loader that TF Serving uses. So this one holds the bare variables.
    module = tf.Module()
    module.weights = [weight.value for weight in pipeline.weights]
    versions = [int(child.name) for child in export_dir.glob("*") if child.name.isdecimal()]
    target = export_dir / str(max(versions, default=0) + 1)
    for_a_server = export_dir.is_dir() and stat.S_IMODE(export_dir.stat().st_mode) == _FOR_A_SERVER
    try:
        with atomic_path(target, mode=0o750 if for_a_server else 0o700) as partial:
            tf.saved_model.save(module, str(partial), signatures=signatures(pipeline, cuts))
            write_warmup_requests(partial)
    except tf.errors.OpError as error:
        raise UserError(
            f"Cannot write {target} ({type(error).__name__}). Check the disk's free space and permissions."
        ) from None
    if not for_a_server:
        logger.info(
            "Only your account can read the export. For a server that runs as another, make a folder for "
            "its group with `install -d -m 2750 -g GROUP served`, and export with --export_dir=served."
        )
    return target


def signatures(pipeline: Pipeline | FormPipeline, cuts: Any) -> dict[str, Callable[..., Features]]:
    """The export's functions by name. Their outputs are all dense and batch-first.

    Args:
        cuts: A `Cuts`, or for a form one for each field.
    """
    answer = functools.partial(serving_outputs, pipeline, cuts, pipeline.constants(cuts))
    inputs = {"serving_default": (lambda text: answer(text), tf.TensorSpec([None], tf.string, "text"))}
    if pipeline.spec.patients:
        inputs["notes"] = (
            lambda notes: _for_notes(answer, notes),
            tf.TensorSpec([None, None], tf.string, "notes"),
        )
    return {
        name: tf.function(function, input_signature=[spec], autograph=False)
        for name, (function, spec) in inputs.items()
    }


def serving_outputs(
    pipeline: Pipeline | FormPipeline, cuts: Any, constants: Features, text: tf.Tensor
) -> Features:
    limit = limits.MAX_CASE_CHARACTERS if pipeline.spec.patients else limits.MAX_DOCUMENT_CHARACTERS
    within_limit = tf.reduce_all(tf.strings.length(text, unit="UTF8_CHAR") <= limit)
    with tf.control_dependencies(
        [tf.debugging.Assert(within_limit, [f"A text is over {limit:,} characters."])]
    ):
        text = valid_utf8(tf.identity(text))
    features = pipeline.featurizer(text) | tf.nest.map_structure(tf.constant, constants)
    if isinstance(pipeline, FormPipeline):
        return form_outputs(pipeline, cuts, features, text)
    return _label_outputs(pipeline, cuts, features, text)


def _label_outputs(pipeline: Pipeline, cuts: Cuts, features: Features, text: tf.Tensor) -> Features:
    answers = pipeline.answer(features, cuts.runtime)
    names = tf.constant(pipeline.labels.names)

    def quoted(kind: str) -> tuple[tf.Tensor, tf.Tensor]:
        """The text and the label of each passage. Padding has neither."""
        start, end = answers[f"{kind}_start"], answers[f"{kind}_end"]
        texts = tf.broadcast_to(text[:, None], tf.shape(start))
        labels = tf.where(start >= 0, tf.gather(names, answers[f"{kind}_class"]), "")
        return tf.strings.substr(texts, tf.maximum(start, 0), end - start, unit="UTF8_CHAR"), labels

    outputs = {name: answers[name] for name in _PASSED_ON}
    outputs["classes"] = tf.tile(names[None], [tf.size(text), 1])
    outputs["evidence_text"], evidence_labels = quoted("evidence")
    if "rival_start" in answers:
        outputs["conflict_text"], outputs["conflict_label"] = (each[:, 0] for each in quoted("rival"))
    if pipeline.labels.multi_label:
        outputs["evidence_label"] = evidence_labels
    else:
        outputs["label"] = tf.gather(names, tf.argmax(answers["probabilities"], axis=1))
    if cuts.auto_from is not None:
        outputs["decision"] = tf.where(answers["automatic"], "auto", "review")
    return outputs


def _for_notes(answer: Callable[[tf.Tensor], Features], notes: tf.Tensor) -> Features:
    """`patients.join_notes` for a graph, which runs no Python. Evidence counts in its note, and names it."""
    notes = tf.strings.regex_replace(valid_utf8(notes), NOTE_MARK, MARK_STAND_IN)
    is_last = tf.cumsum(tf.cast(notes != "", tf.int32), axis=1, exclusive=True, reverse=True) == 0
    notes = tf.where(is_last, notes, notes + NOTE_BREAK)  # Padding at the end adds nothing.
    outputs = answer(tf.strings.reduce_join(notes, axis=1))
    origins = tf.cumsum(tf.strings.length(notes, unit="UTF8_CHAR"), axis=1, exclusive=True)
    for name in [key.removesuffix("_start") for key in outputs if key.endswith("evidence_start")]:
        columns = tf.searchsorted(origins, outputs[f"{name}_start"], "right") - 1
        shifts = tf.gather(tf.pad(origins, [[0, 0], [1, 0]]), columns + 1, batch_dims=1)
        outputs |= {f"{name}_{edge}": outputs[f"{name}_{edge}"] - shifts for edge in ("start", "end")}
        outputs[f"{name}_note"] = columns
    return outputs
