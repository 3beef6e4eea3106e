"""A tokenizer's pieces and rules, as plain values. `tokenizer.py` makes TensorFlow ops of them."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple


class AddedToken(NamedTuple):
    """A string that is one token wherever it stands, even inside a word."""

    text: str
    id: int
    normalized: bool = True  # Whether it is looked for after normalization, or before.
    single_word: bool = False  # Whether it counts only between word boundaries.
    lstrip: bool = False  # Whether it swallows the white space before it.
    rstrip: bool = False


@dataclass(frozen=True)
class Vocabulary:
    """Word pieces, in the order of their ids. Subclasses hold the other kinds of pieces."""

    kind: ClassVar[str] = "word_piece"

    tokens: tuple[str, ...] = field(repr=False)
    lower_case: bool
    strip_accents: bool
    unicode_form: str = ""  # Such as "NFC". It is applied first.
    split_ideographs: bool = True  # Whether WordPiece takes each CJK ideograph as a word.
    special: tuple[str, ...] = ("[CLS]", "[SEP]", "[PAD]", "[UNK]")  # In this order. No text gives these.
    added: tuple[AddedToken, ...] = field(default=(), repr=False)

    @functools.cached_property
    def ids(self) -> Mapping[str, int]:
        """Each token's id. A repeated token has its last one, as in Google's code."""
        return {token: index for index, token in enumerate(self.tokens)}

    @property
    def cls_id(self) -> int:
        return self.ids[self.special[0]]

    @property
    def sep_id(self) -> int:
        return self.ids[self.special[1]]

    @property
    def unknown_id(self) -> int:
        return self.ids[self.special[3]]

    def to_json(self) -> dict[str, Any]:
        """Leaves out what has its default, so a plain BERT's is as it has always been."""
        values = {} if self.kind == Vocabulary.kind else {"kind": self.kind}
        for each in dataclasses.fields(self):
            if (value := getattr(self, each.name)) != each.default:
                values[each.name] = list(value) if isinstance(value, tuple) else value  # type: ignore[assignment]
        return values

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Vocabulary":
        values: dict[str, Any] = {
            name: tuple(each) if isinstance(each, list) else each for name, each in value.items()
        }
        values["added"] = tuple(AddedToken(*token) for token in values.get("added", ()))
        return _KINDS[values.pop("kind", Vocabulary.kind)](**values)


@dataclass(frozen=True)
class BytePairVocabulary(Vocabulary):
    """Byte-level BPE, as in RoBERTa and ModernBERT. In `tokens`, each character stands for a byte."""

    kind = "byte_pair"

    merges: tuple[str, ...] = field(default=(), repr=False)  # "left right", the most pressing first.
    prefix_space: bool = False  # Whether a text's first word gets the space that the others have.


@dataclass(frozen=True)
class UnigramVocabulary(Vocabulary):
    """SentencePiece's unigram model, as in XLM-R."""

    kind = "unigram"

    scores: tuple[float, ...] = field(default=(), repr=False)  # The log-probabilities of the first tokens.
    character_map: str = field(default="", repr=False)  # SentencePiece's compiled normalizer, in base 64.
    keeps_repeated_spaces: bool = False  # Whether white space before more of it is a token.
    keeps_final_space: bool = False


_KINDS = {each.kind: each for each in (Vocabulary, BytePairVocabulary, UnigramVocabulary)}
