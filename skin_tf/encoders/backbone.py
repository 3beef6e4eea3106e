"""Where each of a checkpoint's weights goes in a backbone."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from skin_tf.encoders.readers import Weights
from skin_tf.errors import UserError

# A name in the style of Google's, the variable, and the weight's shape in a file, where heads have no axis.
Slot = tuple[str, Any, tuple[int, ...]]


def bert_slots(backbone: Any) -> Iterator[Slot]:
    hidden, intermediate = backbone.hidden_dim, backbone.intermediate_dim
    yield table_slot("word", backbone.token_embedding.embeddings)
    yield table_slot("position", backbone.position_embedding.position_embeddings)
    yield table_slot("token_type", backbone.segment_embedding.embeddings)
    yield from norm_slots("embeddings", backbone.embeddings_layer_norm)

    for index, layer in enumerate(backbone.transformer_layers):
        yield from block_slots(f"encoder/layer_{index}", layer, hidden, intermediate)
    yield from dense_slots("pooler/dense", backbone.pooled_dense, hidden, hidden)


def assign_weights(
    backbone: Any, weights: Weights, origin: str, slots_of: Callable[[Any], Iterable[Slot]] = bert_slots
) -> None:
    slots = list(slots_of(backbone))
    known = {id(variable) for _, variable, _ in slots}
    if unknown := sorted(variable.path for variable in backbone.weights if id(variable) not in known):
        raise ValueError(f"Expected a plain {type(backbone).__name__}, but this one also has {unknown}.")

    for name, variable, shape in slots:
        if name.startswith("pooler/") and weights(name)[1] is None:
            variable.assign(np.zeros(shape))  # Many checkpoints leave it out.
        else:
            variable.assign(read_weight(weights, name, origin, shape, tuple(variable.shape)))


def read_weight(weights: Weights, name: str, origin: str, *shapes: tuple[int, ...]) -> np.ndarray:
    """The weight must have one of `shapes`, and is returned in the last of them, as float32."""
    stored_name, value = weights(name)
    if value is None:
        raise UserError(
            f"{origin} lacks the weight {stored_name}. "
            "Check that it is a whole checkpoint, and that its config came with it."
        )
    if value.shape not in shapes:
        raise UserError(
            f"The weight {stored_name} in {origin} has shape {value.shape}, "
            f"but the config implies {shapes[0]}. Use the config that came with the weights."
        )
    return value.astype(np.float32, copy=False).reshape(shapes[-1])


def block_slots(scope: str, layer: Any, hidden: int, intermediate: int) -> Iterator[Slot]:
    from skin_tf.keras_internals import block_of

    block = block_of(layer)
    yield from dense_slots(f"{scope}/attention/self/query", block.query, hidden, hidden)
    yield from dense_slots(f"{scope}/attention/self/key", block.key, hidden, hidden)
    yield from dense_slots(f"{scope}/attention/self/value", block.value, hidden, hidden)
    yield from dense_slots(f"{scope}/attention/output/dense", block.attention_output, hidden, hidden)
    yield from norm_slots(f"{scope}/attention/output", block.attention_norm)
    yield from dense_slots(f"{scope}/intermediate/dense", block.intermediate, hidden, intermediate)
    yield from dense_slots(f"{scope}/output/dense", block.output, intermediate, hidden)
    yield from norm_slots(f"{scope}/output", block.output_norm)


def table_slot(kind: str, table: Any) -> Slot:
    return f"embeddings/{kind}_embeddings", table, tuple(table.shape)


def dense_slots(scope: str, layer: Any, inputs: int, outputs: int) -> Iterator[Slot]:
    yield f"{scope}/kernel", layer.kernel, (inputs, outputs)
    if layer.bias is not None:
        yield f"{scope}/bias", layer.bias, (outputs,)


def norm_slots(scope: str, layer: Any) -> Iterator[Slot]:
    yield f"{scope}/LayerNorm/gamma", layer.gamma, tuple(layer.gamma.shape)
    if layer.beta is not None:
        yield f"{scope}/LayerNorm/beta", layer.beta, tuple(layer.beta.shape)
