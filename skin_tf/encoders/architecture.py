"""The architectures that an encoder can have, by the `model_type` of its config."""

from typing import Any

from skin_tf.encoders.families.base import Config, Family
from skin_tf.encoders.families.bert import Bert
from skin_tf.encoders.families.distilbert import DistilBert
from skin_tf.encoders.families.modernbert import ModernBert
from skin_tf.encoders.families.roberta import Roberta, XlmRoberta
from skin_tf.errors import UserError

FAMILIES: dict[str, Family] = {
    "bert": Bert(),
    "distilbert": DistilBert(),
    "roberta": Roberta(),
    "xlm-roberta": XlmRoberta(),
    "modernbert": ModernBert(),
}


def family_name(config: Config, origin: str) -> str:
    name = str(config.get("model_type", "bert"))  # Google's configs do not say.
    if name not in FAMILIES:
        raise UserError(
            f"{origin} has model_type={name!r}, which is not supported. Choose an encoder whose architecture "
            f"is one of {', '.join(family.title for family in FAMILIES.values())}, such as `base`, "
            "FacebookAI/xlm-roberta-base or answerdotai/ModernBERT-base."
        )
    return name


def parse_architecture(config: Config, origin: str) -> dict[str, Any]:
    """The backbone's arguments. Raises if it would compute something other than the model in `config`."""
    return FAMILIES[family_name(config, origin)].parse(config, origin)
