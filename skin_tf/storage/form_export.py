"""What a form's export gives for each field. `docs/forms.md` lists it."""

from collections.abc import Mapping

import tensorflow as tf

from skin_tf.data.fields import NOT_STATED, Field
from skin_tf.forms.pipeline import FormPipeline, runtime_of
from skin_tf.pipeline import Cuts
from skin_tf.text.inputs import Features


def form_outputs(
    form: FormPipeline, cuts: Mapping[str, Cuts], features: Features, text: tf.Tensor
) -> Features:
    answers = form.answer(features, runtime_of(cuts))
    outputs = {name: answers[name] for name in ("unfamiliar", "truncated")}
    for field, said in form.by_field(answers).items():
        value = _spelled(field, said, form.members[field.name].labels.names)
        start, end = said["evidence_start"], said["evidence_end"]
        if field.kind != "choices":  # What is not stated has no evidence.
            start, end = (tf.where((value == NOT_STATED)[:, None], -1, each) for each in (start, end))
        own = {"confidence": said["confidence"], "evidence_start": start, "evidence_end": end}
        own["evidence"] = tf.strings.substr(
            text, tf.maximum(start[:, 0], 0), (end - start)[:, 0], unit="UTF8_CHAR"
        )
        if any(each.auto_from is not None for each in cuts.values()):
            own["decision"] = tf.where(said["automatic"], "auto", "review")
        outputs |= {field.name: value} | {f"{field.name}_{name}": each for name, each in own.items()}
    return outputs


def _spelled(field: Field, said: Features, names: tuple[str, ...]) -> tf.Tensor:
    """Every value is a string, as JSON has no way to write a missing number or a date."""
    if field.kind == "choices":
        return tf.where(said["predicted"], tf.constant(names), "")
    if field.kind == "choice":
        return tf.gather(names, tf.argmax(said["probabilities"], axis=1))
    is_missing = tf.math.is_nan(said["value"])
    value = tf.where(is_missing, tf.zeros_like(said["value"]), said["value"])
    if field.kind == "date":
        digits = tf.strings.as_string(tf.cast(value, tf.int64), width=8, fill="0")
        spelled = tf.strings.regex_replace(digits, r"(\d{4})(\d\d)(\d\d)", r"\1-\2-\3")
    else:
        spelled = tf.strings.as_string(value, precision=12, shortest=True)
    return tf.where(is_missing, NOT_STATED, spelled)
