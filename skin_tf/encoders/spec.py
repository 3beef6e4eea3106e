"""What it takes to rebuild an encoder without its checkpoint."""

from dataclasses import dataclass


def most_tokens(architecture: dict[str, int]) -> int:
    """How many tokens a BERT takes between `[CLS]` and `[SEP]`."""
    return architecture["max_sequence_length"] - 2


@dataclass(frozen=True)
class EncoderSpec:
    architecture: dict[str, int]  # Arguments of KerasHub's `BertBackbone`.
    cls_id: int
    sep_id: int
