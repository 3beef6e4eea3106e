"""A WordPiece vocabulary, and how text is normalized for it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skin_tf.encoders.source import Source
from skin_tf.errors import UserError

_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
_BERT_TOKENIZERS = ("BertTokenizer", "PreTrainedTokenizer", "TokenizersBackend")


@dataclass(frozen=True)
class Vocabulary:
    """Word pieces, in the order of their ids."""

    tokens: tuple[str, ...] = field(repr=False)
    lower_case: bool
    strip_accents: bool

    @functools.cached_property
    def ids(self) -> Mapping[str, int]:
        """Each token's id. A repeated token has its last one, as in Google's code."""
        return {token: index for index, token in enumerate(self.tokens)}

    @property
    def cls_id(self) -> int:
        return self.ids["[CLS]"]

    @property
    def sep_id(self) -> int:
        return self.ids["[SEP]"]

    @property
    def pad_id(self) -> int:
        return self.ids["[PAD]"]

    @property
    def unknown_id(self) -> int:
        return self.ids["[UNK]"]

    def to_json(self) -> dict[str, Any]:
        return {
            "lower_case": self.lower_case,
            "strip_accents": self.strip_accents,
            "tokens": list(self.tokens),
        }

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Vocabulary":
        return cls(tuple(value["tokens"]), value["lower_case"], value["strip_accents"])


def read_vocabulary(source: Source) -> Vocabulary:
    settings = source.read_json("tokenizer_config.json") if "tokenizer_config.json" in source.names else {}
    tokenizer_class = str(settings.get("tokenizer_class") or "BertTokenizer")
    if not any(name in tokenizer_class for name in _BERT_TOKENIZERS):
        raise UserError(
            f"{source} needs {tokenizer_class}. Choose an encoder with BERT's WordPiece tokenizer."
        )

    tokens = _read_tokens(source)
    if missing := [token for token in _SPECIAL_TOKENS if token not in tokens]:
        raise UserError(
            f"The vocabulary of {source} lacks {', '.join(missing)}. "
            "Use the vocab.txt that came with the weights."
        )
    lower_case = settings.get("do_lower_case")
    if lower_case is None:
        lower_case = _looks_uncased(tokens)
    strip_accents = settings.get("strip_accents")
    return Vocabulary(tokens, bool(lower_case), bool(lower_case if strip_accents is None else strip_accents))


def _read_tokens(source: Source) -> tuple[str, ...]:
    if "vocab.txt" in source.names:
        # Not splitlines(): some vocabularies hold U+2028 or U+0085, and every later id would shift.
        return tuple(line.strip() for line in source.read_text("vocab.txt").removesuffix("\n").split("\n"))
    if "tokenizer.json" in source.names:
        model = source.read_json("tokenizer.json").get("model", {})
        if model.get("type", "WordPiece") == "WordPiece" and (ids := model.get("vocab")):
            by_id = {index: token for token, index in ids.items()}
            return tuple(by_id.get(index, "") for index in range(max(by_id) + 1))
    raise UserError(f"{source} has no WordPiece vocabulary. Add the vocab.txt that came with the weights.")


def _looks_uncased(tokens: tuple[str, ...]) -> bool:
    """A few capitals do not count: people add terms of their own to uncased vocabularies."""
    words = [token for token in tokens if not token.startswith(("[", "<"))]
    return sum(word != word.lower() for word in words) <= 0.02 * len(words)
