"""Where each of Google's weights goes in a KerasHub `BertBackbone`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skin_tf.encoders.readers import Weights
from skin_tf.errors import UserError

# Google's name, the variable, and the weight's shape in Google's layout, where heads have no axis.
_Slot = tuple[str, Any, tuple[int, ...]]


def assign_weights(backbone: Any, weights: Weights, origin: str) -> None:
    slots = list(bert_slots(backbone))
    if unknown := {variable.path for variable in backbone.weights} - {
        variable.path for _, variable, _ in slots
    }:
        raise ValueError(f"Expected a plain BertBackbone, but this one also has {sorted(unknown)}.")

    for name, variable, shape in slots:
        stored_name, value = weights(name)
        if value is None and name.startswith("pooler/"):
            value = np.zeros(shape)  # Many checkpoints leave it out, and SkIn never calls it.
        if value is None:
            raise UserError(
                f"{origin} lacks the weight {stored_name}. "
                "Check that it is a whole BERT checkpoint, and that its config came with it."
            )
        if value.shape not in (shape, tuple(variable.shape)):
            raise UserError(
                f"The weight {stored_name} in {origin} has shape {value.shape}, "
                f"but the config implies {shape}. Use the config that came with the weights."
            )
        variable.assign(value.astype(np.float32, copy=False).reshape(variable.shape))


def bert_slots(backbone: Any) -> Iterator[_Slot]:
    hidden, intermediate = backbone.hidden_dim, backbone.intermediate_dim
    for name, table in [
        ("word_embeddings", backbone.token_embedding.embeddings),
        ("position_embeddings", backbone.position_embedding.position_embeddings),
        ("token_type_embeddings", backbone.segment_embedding.embeddings),
    ]:
        yield f"embeddings/{name}", table, tuple(table.shape)
    yield from _norm("embeddings", backbone.embeddings_layer_norm)

    for index, layer in enumerate(backbone.transformer_layers):
        yield from block_slots(f"encoder/layer_{index}", layer, hidden, intermediate)
    yield from _dense("pooler/dense", backbone.pooled_dense, hidden, hidden)


def block_slots(scope: str, layer: Any, hidden: int, intermediate: int) -> Iterator[_Slot]:
    from skin_tf.keras_internals import block_of

    block = block_of(layer)
    yield from _dense(f"{scope}/attention/self/query", block.query, hidden, hidden)
    yield from _dense(f"{scope}/attention/self/key", block.key, hidden, hidden)
    yield from _dense(f"{scope}/attention/self/value", block.value, hidden, hidden)
    yield from _dense(f"{scope}/attention/output/dense", block.attention_output, hidden, hidden)
    yield from _norm(f"{scope}/attention/output", block.attention_norm)
    yield from _dense(f"{scope}/intermediate/dense", block.intermediate, hidden, intermediate)
    yield from _dense(f"{scope}/output/dense", block.output, intermediate, hidden)
    yield from _norm(f"{scope}/output", block.output_norm)


def _dense(scope: str, layer: Any, inputs: int, outputs: int) -> Iterator[_Slot]:
    yield f"{scope}/kernel", layer.kernel, (inputs, outputs)
    yield f"{scope}/bias", layer.bias, (outputs,)


def _norm(scope: str, layer: Any) -> Iterator[_Slot]:
    yield f"{scope}/LayerNorm/gamma", layer.gamma, tuple(layer.gamma.shape)
    yield f"{scope}/LayerNorm/beta", layer.beta, tuple(layer.beta.shape)
