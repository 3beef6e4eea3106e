"""DistilBERT (Sanh et al., 2019): BERT without segments or a pooler, under other names."""

from skin_tf.encoders.families.base import Config, Family, Head, renamed
from skin_tf.encoders.readers import Weights

_FILE_NAMES = {
    "encoder/": "transformer/",
    "self/query": "q_lin",
    "self/key": "k_lin",
    "self/value": "v_lin",
    "attention/output/dense": "attention/out_lin",
    "attention/output/LayerNorm": "sa_layer_norm",
    "intermediate/dense": "ffn/lin1",
    "output/dense": "ffn/lin2",
    "output/LayerNorm": "output_layer_norm",
}


class DistilBert(Family):
    title, backbone_class = "DistilBERT", "DistilBertBackbone"
    activation_key = "activation"
    sizes = {
        "vocab_size": "vocabulary_size",
        "n_layers": "num_layers",
        "n_heads": "num_heads",
        "dim": "hidden_dim",
        "hidden_dim": "intermediate_dim",
        "max_position_embeddings": "max_sequence_length",
    }

    def adapt(self, weights: Weights, config: Config) -> Weights:
        return renamed(weights, _FILE_NAMES)

    def head(self, config: Config) -> Head:
        return Head("/pre_classifier", "relu")
