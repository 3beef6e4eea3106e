"""A model's export signatures, made ready for the server to call."""

from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.errors import UserError
from skin_tf.serving.batches import BATCH_BYTES
from skin_tf.serving.protocol import Signature

_WARM_UP = b"This made-up text warms the model up. " * 40


def load_signatures(run_folder: Path, settings: dict[str, Any]) -> dict[str, Signature]:
    from skin_tf.form import open_model

    functions = open_model(run_folder, settings).signatures()
    return {name: as_signature(name, function) for name, function in functions.items()}


def as_signature(name: str, function: Any) -> Signature:
    """Traces a `tf.function` and runs it once, so that the first request does not wait for that."""
    import tensorflow as tf
    from tensorflow.core.framework.types_pb2 import DataType

    from skin_tf.text.batching import op_by_op

    def outputs_of(batch: np.ndarray) -> dict[str, Any]:
        if sum(map(len, batch.flat)) <= BATCH_BYTES:
            return graph(tf.constant(batch, tf.string))
        # In a graph, a huge text's ops would take all of TensorFlow's threads, which every request needs,
        # and all their memory at once.
        with op_by_op():
            return function.python_function(tf.constant(batch, tf.string))

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        try:
            return {key: value.numpy() for key, value in sorted(outputs_of(batch).items())}
        except tf.errors.InvalidArgumentError:  # Its message may quote the text.
            raise UserError("The model refused a text of this request. It may be too long.") from None

    def described(tensor: Any, tensor_name: str) -> dict[str, Any]:
        unknown = tensor.shape.rank is None
        sizes = [] if unknown else [-1 if size is None else size for size in tensor.shape.as_list()]
        shape = {"dim": [{"size": str(size), "name": ""} for size in sizes], "unknown_rank": unknown}
        dtype = DataType.Name(tensor.dtype.as_datatype_enum)
        return {"dtype": dtype, "tensor_shape": shape, "name": tensor_name}

    (given,), graph = function.input_signature, function.get_concrete_function()
    outputs = enumerate(sorted(graph.structured_outputs.items()))
    definition = {
        "inputs": {given.name: described(given, f"{name}_{given.name}:0")},
        "outputs": {key: described(value, f"StatefulPartitionedCall:{at}") for at, (key, value) in outputs},
        "method_name": "tensorflow/serving/predict",
    }
    signature = Signature(given.name, given.shape.rank, run, definition)
    signature.answer([(_WARM_UP,)])
    return signature
