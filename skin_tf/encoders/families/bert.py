"""BERT (Devlin et al., 2019). Its weights' names, which are Google's, are the model for the others'."""

from collections.abc import Iterator
from typing import Any

from skin_tf.encoders.backbone import Slot, bert_slots
from skin_tf.encoders.families.base import SIZES, Config, Family, Head


class Bert(Family):
    title, backbone_class = "BERT", "BertBackbone"
    sizes = SIZES | {"type_vocab_size": "num_segments"}

    def slots(self, backbone: Any) -> Iterator[Slot]:
        return bert_slots(backbone)

    def head(self, config: Config) -> Head:
        return Head("pooler/dense", "tanh")

    def embed(self, backbone: Any, token_ids: Any, segment_ids: Any) -> Any:
        tokens = backbone.token_embedding(token_ids)
        return tokens + backbone.position_embedding(tokens) + backbone.segment_embedding(segment_ids)
