"""What a model wants made of a text. Imports no TensorFlow, so that the Keras parts run on any backend."""

from dataclasses import dataclass
from typing import Any

Features = dict[str, Any]  # Batch-first tensors, by name.
SENTENCE_TOKENS = 96
UNSEEN_KIND = "stems"  # For this kind, `<kind>_unseen` counts each document's n-grams outside the vocabulary.


@dataclass(frozen=True)
class TextRules:
    """How a text becomes sentences and scopes. `ModelSpec` has the same fields."""

    patients: bool = False
    cues: tuple[str, ...] | None = ()
    splitter: str = "passages"


@dataclass(frozen=True)
class Inputs:
    """The features that parts share. `features.Featurizer` makes each once for all of them.

    Attributes:
        encoder: The setting whose vocabulary gives `token_ids`, `token_starts` and `token_ends`, each
            `[batch, tokens]`, and `length`, `[batch]`. `None` for no tokens.
        max_tokens: The most tokens that the part takes.
        tail: How many of those come from the end of a longer document.
        second_encoder: If this setting's vocabulary is another, it gives `second_token_ids`, `second_length`
            and `second_owners`: the position of the first vocabulary's token in which each of these starts.
        ngrams: Kinds of n-gram. Document `<kind>_rows[i]` holds the n-gram `<kind>_ids[i]`,
            `<kind>_counts[i]` times. Each of those occurrences `j` has `<kind>_entries[j] == i`, and lies in
            the sentence `<kind>_slots[j]`, or they are listed by word. `lexical.occurrences` takes either.
    """

    encoder: str | None = None
    max_tokens: int = 0
    tail: int = 0
    second_encoder: str | None = None
    ngrams: frozenset[str] = frozenset()

    def __or__(self, other: "Inputs") -> "Inputs":
        theirs = vars(other)
        return Inputs(
            **{
                name: ours | theirs[name] if isinstance(ours, frozenset) else ours or theirs[name]
                for name, ours in vars(self).items()
            }
        )
