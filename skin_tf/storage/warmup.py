"""Requests that TF Serving replays as it loads a model, so that the first real one is not slow."""

from pathlib import Path

import tensorflow as tf

_SENTENCE = "This made-up text warms the model up. "
_BATCHES = ([_SENTENCE], [_SENTENCE * 150], [_SENTENCE * count for count in range(0, 160, 20)])


def write_warmup_requests(saved_model: Path) -> None:
    folder = saved_model / "assets.extra"
    folder.mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for texts in _BATCHES:
            writer.write(_prediction_log(texts))


def _prediction_log(texts: list[str]) -> bytes:
    """TF Serving's `PredictionLog`. So few fields do not merit tensorflow-serving-api and its pins."""
    model_spec = _field(3, b"serving_default")  # signature_name
    text_input = _field(1, b"text") + _field(2, tf.make_tensor_proto(texts, tf.string).SerializeToString())
    request = _field(1, model_spec) + _field(2, text_input)
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    header, size = [number << 3 | 2], len(payload)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + payload
