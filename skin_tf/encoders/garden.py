"""Finds BERT's weights in a Model Garden checkpoint.

Its keys spell the shortest path to each variable, which depends on what else was saved: in a pretrainer, the
word embeddings are filed under the language-model head. So this follows the saved object graph instead.
"""

from skin_tf.errors import UserError

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

# Google's scope, and the path to that layer from the encoder or from one of its blocks.
_ENCODER_LAYERS = {
    "embeddings/word_embeddings": "_embedding_layer",
    "embeddings/position_embeddings": "_position_embedding_layer",
    "embeddings/token_type_embeddings": "_type_embedding_layer",
    "embeddings/LayerNorm": "_embedding_norm_layer",
    "pooler/dense": "_pooler_layer",
}
_BLOCK_LAYERS = {
    "attention/self/query": "_attention_layer/_query_dense",
    "attention/self/key": "_attention_layer/_key_dense",
    "attention/self/value": "_attention_layer/_value_dense",
    "attention/output/dense": "_attention_layer/_output_dense",
    "attention/output/LayerNorm": "_attention_layer_norm",
    "intermediate/dense": "_intermediate_dense",
    "output/dense": "_output_dense",
    "output/LayerNorm": "_output_layer_norm",
}


def garden_keys(object_graph: bytes, origin: str) -> dict[str, str]:
    """Maps Google's name of each weight that is present to its key in the checkpoint."""
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    nodes = TrackableObjectGraph.FromString(object_graph).nodes
    children = [{child.local_name: child.node_id for child in node.children} for node in nodes]

    def follow(node: int, path: str) -> dict[str, int]:
        found = children[node]
        for step in path.split("/"):
            found = children[found[step]] if step in found else {}
        return found

    layers: dict[str, dict[str, int]] = {}
    for node in range(len(nodes)):
        if blocks := follow(node, "_transformer_layers"):
            paths = _ENCODER_LAYERS
            block_paths = [f"_transformer_layers/{index}" for index in range(len(blocks))]
        elif follow(node, "layer_with_weights-4/_attention_layer"):
            # Older encoders only number their layers: four for the embeddings, the blocks, the pooler.
            numbered = [name for name in children[node] if name.startswith("layer_with_weights-")]
            block_paths = [name for name in numbered if follow(node, f"{name}/_attention_layer")]
            others = [name for name in numbered if name not in block_paths]
            paths = dict(zip(_ENCODER_LAYERS, others, strict=False))
        else:
            continue
        layers = {scope: follow(node, path) for scope, path in paths.items()}
        for index, block in enumerate(block_paths):
            for scope, path in _BLOCK_LAYERS.items():
                layers[f"encoder/layer_{index}/{scope}"] = follow(node, f"{block}/{path}")
        break
    if not layers:
        raise UserError(
            f"The TensorFlow 2 checkpoint in {origin} holds no Model Garden BertEncoder. "
            "Give one that does, Google's original checkpoint, or a Hugging Face model."
        )
    return {
        scope if scope.endswith("_embeddings") else f"{scope}/{kind}": attribute.checkpoint_key
        for scope, variables in layers.items()
        for kind in ("embeddings", "kernel", "bias", "gamma", "beta")
        if kind in variables
        for attribute in nodes[variables[kind]].attributes
    }
