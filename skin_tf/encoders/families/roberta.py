"""RoBERTa (Liu et al., 2019) and XLM-R (Conneau et al., 2020), which differ only in their tokenizers."""

from typing import Any

import numpy as np

from skin_tf.encoders.families.base import Config, Family, Head, wrong_config
from skin_tf.encoders.readers import Weights


class Roberta(Family):
    title, backbone_class = "RoBERTa", "RobertaBackbone"

    def parse(self, config: Config, origin: str) -> dict[str, Any]:
        sizes, padding = super().parse(config, origin), config.get("pad_token_id", 1)
        if type(padding) is not int or not 0 <= padding < sizes["max_sequence_length"] - 1:
            raise wrong_config(origin, "pad_token_id", "a number below max_position_embeddings", padding)
        return sizes | {"max_sequence_length": sizes["max_sequence_length"] - _first_position(config)}

    def adapt(self, weights: Weights, config: Config) -> Weights:
        def look_up(name: str) -> tuple[str, np.ndarray | None]:
            key, value = weights(name)
            if name != "embeddings/position_embeddings" or value is None:
                return key, value
            # Every token is in the first segment, and the backbone has no table for that.
            segments_key, segments = weights("embeddings/token_type_embeddings")
            if segments is None:
                return segments_key, None
            return key, value[_first_position(config) :].astype(np.float32) + segments[0].astype(np.float32)

        return look_up

    def head(self, config: Config) -> Head:
        return Head("/classifier/dense", "tanh", "/classifier/out_proj")


class XlmRoberta(Roberta):
    title, backbone_class = "XLM-R", "XLMRobertaBackbone"


def _first_position(config: Config) -> int:
    """Positions are counted on from the id of the padding token."""
    return config.get("pad_token_id", 1) + 1
