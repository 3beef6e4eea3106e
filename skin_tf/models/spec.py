"""What it takes to rebuild a model without its pretrained checkpoints."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from skin_tf.config import Config
from skin_tf.encoders.spec import EncoderSpec


@dataclass(frozen=True)
class ModelSpec:
    config: Config
    num_classes: int
    multi_label: bool
    stages: tuple[str, ...]  # The model holds the parts that these stages train.
    encoders: dict[str, EncoderSpec]  # By the setting that named each: `skim_encoder`, `read_encoder`.
    one_vocabulary: bool = True  # Whether all encoders tokenize alike.
    num_ngrams: int = 0  # Size of the lexical branch; 0 if there is none.
    num_quantities: int = 0  # The same for its classifier of quantities.

    @property
    def lexical_classifiers(self) -> int:
        return 1 + self.config.naive_bayes + bool(self.num_quantities) if self.num_ngrams else 0

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelSpec":
        parts: dict[str, Any] = {
            "config": Config.from_json(stored["config"]),
            "stages": tuple(stored["stages"]),
            "encoders": {name: EncoderSpec(**values) for name, values in stored["encoders"].items()},
        }
        return cls(**(stored | parts))
