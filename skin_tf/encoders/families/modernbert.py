"""ModernBERT (Warner et al., 2024). KerasHub has none, so `modernbert_backbone.py` builds it."""

from collections.abc import Iterator
from typing import Any

from skin_tf.encoders.backbone import Slot, dense_slots, norm_slots, table_slot
from skin_tf.encoders.families.base import Config, Family, Head, is_positive, renamed, wrong_config
from skin_tf.encoders.readers import Weights
from skin_tf.encoders.spec import EncoderSpec

_FILE_NAMES = {
    "word_embeddings": "tok_embeddings",
    "encoder/layer_": "layers/",
    "embeddings/LayerNorm": "embeddings/norm",
    "attention/LayerNorm": "attn_norm",
    "attention/query_key_value": "attn/Wqkv",
    "attention/output": "attn/Wo",
    "feedforward/LayerNorm": "mlp_norm",
    "feedforward/input": "mlp/Wi",
    "feedforward/output": "mlp/Wo",
    "final/LayerNorm": "final_norm",
}


class ModernBert(Family):
    title = "ModernBERT"
    activation_key = "hidden_activation"
    epsilon_key, default_epsilon = "norm_eps", 1e-5
    supported = {
        "attention_bias": (False,),
        "mlp_bias": (False,),
        "norm_bias": (False,),
        "is_causal": (False,),
        "rope_scaling": (None,),
    }

    def parse(self, config: Config, origin: str) -> dict[str, Any]:
        sizes = super().parse(config, origin)
        numbers = {
            "local_attention": config.get("local_attention", 128),
            "global_attn_every_n_layers": config.get("global_attn_every_n_layers", 3),
            "global_rope_theta": _theta(config, origin, "full_attention", "global_rope_theta", 160_000.0),
            "local_rope_theta": _theta(config, origin, "sliding_attention", "local_rope_theta", 10_000.0),
        }
        for key, value in numbers.items():
            if not is_positive(value):
                raise wrong_config(origin, key, "a positive number", value)
        global_layers = [
            index
            for index in range(sizes["num_layers"])
            if index % numbers["global_attn_every_n_layers"] == 0
        ]
        if kinds := config.get("layer_types"):  # How Transformers 5 saves it.
            global_layers = [index for index, kind in enumerate(kinds) if kind == "full_attention"]
        return sizes | {
            "global_layers": global_layers,
            "local_reach": numbers["local_attention"] // 2,
            "global_wavelength": numbers["global_rope_theta"],
            "local_wavelength": numbers["local_rope_theta"],
        }

    def build(self, spec: EncoderSpec, **kwargs: Any) -> Any:
        from skin_tf.encoders.families.modernbert_backbone import ModernBertBackbone

        return ModernBertBackbone(
            **spec.architecture, exact_gelu=spec.exact_gelu, epsilon=spec.epsilon, **kwargs
        )

    def slots(self, backbone: Any) -> Iterator[Slot]:
        yield table_slot("word", backbone.token_embedding.embeddings)
        yield from norm_slots("embeddings", backbone.embeddings_layer_norm)
        for index, layer in enumerate(backbone.transformer_layers):
            scope = f"encoder/layer_{index}"
            if layer.attention_norm is not None:
                yield from norm_slots(f"{scope}/attention", layer.attention_norm)
            yield from norm_slots(f"{scope}/feedforward", layer.feedforward_norm)
            for name, dense in {
                "attention/query_key_value": layer.query_key_value,
                "attention/output": layer.attention_output,
                "feedforward/input": layer.feedforward_input,
                "feedforward/output": layer.feedforward_output,
            }.items():
                yield from dense_slots(f"{scope}/{name}", dense, *dense.kernel.shape)
        yield from norm_slots("final", backbone.transformer_layers[-1].final_norm)

    def adapt(self, weights: Weights, config: Config) -> Weights:
        return renamed(weights, _FILE_NAMES)

    def head(self, config: Config) -> Head:
        return Head(
            "/head/dense",
            config.get("classifier_activation", "gelu"),
            norm="/head/norm",
            hidden_bias=config.get("classifier_bias", False),
            mean_pooling=config.get("classifier_pooling") == "mean",
        )

    def embed(self, backbone: Any, token_ids: Any, segment_ids: Any) -> Any:
        return backbone.token_embedding(token_ids)

    def run_layer(self, arithmetic: Any, layer: Any, states: Any) -> Any:
        return layer.run(arithmetic, states)

    def set_dropout(self, backbone: Any, rate: float, attention_rate: float) -> None:
        for layer in backbone.transformer_layers:
            layer.attention_dropout.rate, layer.weights_dropout.rate = rate, attention_rate


def _theta(config: Config, origin: str, layer_type: str, older_key: str, default: float) -> Any:
    rotation = (config.get("rope_parameters") or {}).get(layer_type) or {}
    if rotation.get("rope_type", "default") != "default":
        raise wrong_config(origin, "rope_type", "'default'", rotation["rope_type"])
    return rotation.get("rope_theta", config.get(older_key, default))
