"""What it takes to rebuild an encoder without its checkpoint."""

from dataclasses import dataclass
from typing import Any


def most_tokens(architecture: dict[str, Any]) -> int:
    """How many tokens an encoder takes between `[CLS]` and `[SEP]`."""
    return architecture["max_sequence_length"] - 2


@dataclass(frozen=True)
class EncoderSpec:
    """The defaults are Google's BERT, which is what a stored spec without those fields means."""

    architecture: dict[str, Any]  # Arguments of the family's backbone.
    cls_id: int
    sep_id: int
    family: str = "bert"  # A key of `architecture.FAMILIES`.
    exact_gelu: bool = False  # PyTorch's form, with erf. Otherwise Google's, with tanh.
    epsilon: float = 1e-12  # Of every layer normalization.
