"""Reads a checkpoint's tokenizer. Its files decide the kind, whatever the model's architecture."""

import base64
import dataclasses
import logging
from collections.abc import Collection
from typing import Any

from skin_tf.encoders.source import Source
from skin_tf.errors import UserError
from skin_tf.text.vocabulary import AddedToken, BytePairVocabulary, UnigramVocabulary, Vocabulary

logger = logging.getLogger(__name__)

Json = dict[str, Any]

_SENTENCEPIECE = "sentencepiece.bpe.model"  # XLM-R's, which is a unigram model despite its name.
_KNOWN_CLASSES = ("BertTokenizer", "RobertaTokenizer", "PreTrainedTokenizer", "TokenizersBackend")
_UNICODE_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_SPECIAL = {
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "mask_token": ("[MASK]", "<mask>"),
}
_WHAT_WORKS = "BERT's WordPiece, RoBERTa's or ModernBERT's byte-level BPE, or XLM-R's SentencePiece"


def tokenizer_files(names: Collection[str]) -> list[str]:
    """Those of `names` that `read_vocabulary` needs."""
    wanted = ["tokenizer_config.json", "tokenizer.json", "vocab.txt"]
    if "tokenizer.json" not in names:
        wanted += ["added_tokens.json", "vocab.json", "merges.txt", _SENTENCEPIECE]
    return [name for name in wanted if name in names]


def read_vocabulary(source: Source) -> Vocabulary:
    settings, whole = (
        source.read_json(name) if name in source.names else {}
        for name in ("tokenizer_config.json", "tokenizer.json")
    )
    tokenizer_class = str(settings.get("tokenizer_class") or "BertTokenizer")
    if not any(name in tokenizer_class for name in _KNOWN_CLASSES):
        raise _unsupported(source, tokenizer_class)
    try:
        vocabulary = _reader(source, whole)(source, whole, settings)
        return _with_special_and_added(vocabulary, source, whole, settings)
    except UserError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"The tokenizer's files in {source} are not as Hugging Face writes them ({error!r}). "
            "Use those that came with the weights."
        ) from error


def _reader(source: Source, whole: Json) -> Any:
    readers = {"WordPiece": _word_piece, "BPE": _byte_pair, "Unigram": _unigram}
    if model := whole.get("model"):  # Older files do not name its type.
        kind = model.get("type") or (
            "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
        )
        if kind not in readers:
            raise _unsupported(source, f"a {kind} tokenizer")
        return readers[kind]
    for reader, files in [
        (_word_piece, {"vocab.txt"}),
        (_byte_pair, {"vocab.json", "merges.txt"}),
        (_xlm_roberta_sentencepiece, {_SENTENCEPIECE}),
    ]:
        if files <= source.names:
            return reader
    raise UserError(
        f"{source} has no vocabulary. Add the vocab.txt or tokenizer.json that came with the weights."
    )


def _word_piece(source: Source, whole: Json, settings: Json) -> Vocabulary:
    if "vocab.txt" in source.names:
        # Not splitlines(): some vocabularies hold U+2028 or U+0085, and every later id would shift.
        tokens = tuple(line.strip() for line in source.read_text("vocab.txt").removesuffix("\n").split("\n"))
    else:
        tokens = _in_order(whole["model"]["vocab"])
    steps = _steps(whole, "normalizer")
    others = steps.keys() - {"BertNormalizer", "Lowercase", "StripAccents", "Strip", *_UNICODE_FORMS}
    others |= _steps(whole, "pre_tokenizer").keys() - {"BertPreTokenizer"}
    if others:
        logger.warning("%s: BERT's rules are used in place of %s.", source, ", ".join(sorted(others)))

    rules: Json = {}
    if "normalizer" in whole:
        bert = steps.get("BertNormalizer", {})
        rules = {
            "do_lower_case": bert.get("lowercase") or "Lowercase" in steps,
            "strip_accents": "StripAccents" in steps or bert.get("strip_accents", False),
            "tokenize_chinese_chars": bert.get("handle_chinese_chars", False),
        }
    # As in Transformers, only BERT's own class lets tokenizer_config.json overrule tokenizer.json.
    if not rules or "BertTokenizer" in (settings.get("tokenizer_class") or "BertTokenizer"):
        rules |= {key: value for key, value in settings.items() if value is not None}
    lower_case = bool(rules["do_lower_case"] if "do_lower_case" in rules else _looks_uncased(tokens))
    strip_accents = lower_case if rules.get("strip_accents") is None else bool(rules["strip_accents"])
    form = _unicode_form(steps)
    form = "" if strip_accents and form == "NFD" else form  # Stripping decomposes anyway.
    return Vocabulary(
        tokens, lower_case, strip_accents, form, bool(rules.get("tokenize_chinese_chars", True))
    )


def _byte_pair(source: Source, whole: Json, settings: Json) -> Vocabulary:
    steps, splitter = _steps(whole, "normalizer"), {}
    if model := whole.get("model"):
        splitters = _steps(whole, "pre_tokenizer")
        splitter = splitters.get("ByteLevel", {})
        if not splitter or not splitter.get("use_regex", True):
            raise _unsupported(source, "a BPE tokenizer that does not split text as RoBERTa's does")
        options = ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
        _refuse(
            source, splitters.keys() - {"ByteLevel"} | {option for option in options if model.get(option)}
        )
        _refuse(source, steps.keys() - {"Lowercase", *_UNICODE_FORMS})
        ids, merges = (
            model["vocab"],
            [each if isinstance(each, str) else " ".join(each) for each in model["merges"]],
        )
    else:
        ids, lines = source.read_json("vocab.json"), source.read_text("merges.txt").splitlines()
        merges = [line for line in lines if line and not line.startswith("#version")]
    for left, right in map(str.split, merges):
        if not (left in ids and right in ids and left + right in ids):
            raise ValueError(f"the merge of {left} and {right} is not in the vocabulary")
    return BytePairVocabulary(
        _in_order(ids),
        lower_case="Lowercase" in steps,
        strip_accents=False,
        unicode_form=_unicode_form(steps),
        merges=tuple(merges),
        prefix_space=bool(settings.get("add_prefix_space", splitter.get("add_prefix_space"))),
    )


def _unigram(source: Source, whole: Json, settings: Json) -> Vocabulary:
    steps, splitters = _steps(whole, "normalizer"), _steps(whole, "pre_tokenizer")
    marker = splitters.get("Metaspace", {})
    marks_first_word = marker.get("add_prefix_space", True) and marker.get("prepend_scheme") != "never"
    if marker.get("replacement") != "▁" or not marks_first_word or whole["model"].get("byte_fallback"):
        raise _unsupported(source, "a unigram tokenizer that does not split text as XLM-R's does")
    squeezes = steps.get("Replace", {}).get("pattern") == {"Regex": " {2,}"}
    _refuse(source, splitters.keys() - {"Metaspace", "WhitespaceSplit"})
    _refuse(source, steps.keys() - {"Precompiled", "Strip", *_UNICODE_FORMS, *["Replace"] * squeezes})
    keeps_spaces = "WhitespaceSplit" not in splitters
    tokens, scores = zip(*whole["model"]["vocab"], strict=True)
    return UnigramVocabulary(
        tokens,
        lower_case=False,
        strip_accents=False,
        unicode_form=_unicode_form(steps),
        scores=scores,
        character_map=steps.get("Precompiled", {}).get("precompiled_charsmap") or "",
        keeps_repeated_spaces=keeps_spaces and not squeezes,
        keeps_final_space=keeps_spaces and not steps.get("Strip", {}).get("strip_right"),
    )


def _xlm_roberta_sentencepiece(source: Source, whole: Json, settings: Json) -> Vocabulary:
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # type: ignore[attr-defined]

    try:
        model = ModelProto.FromString(source.read_bytes(_SENTENCEPIECE))
    except DecodeError as error:
        raise ValueError(f"{_SENTENCEPIECE} is damaged") from error
    if model.trainer_spec.model_type != TrainerSpec.UNIGRAM or model.trainer_spec.byte_fallback:
        raise _unsupported(source, "a SentencePiece model that is not a plain unigram model")
    pieces = model.pieces[3:]  # XLM-R puts four special tokens where SentencePiece has three.
    return UnigramVocabulary(
        ("<s>", "<pad>", "</s>", "<unk>", *(each.piece for each in pieces), "<mask>"),
        lower_case=False,
        strip_accents=False,
        scores=(0.0, 0.0, 0.0, 0.0, *(each.score for each in pieces), 0.0),
        character_map=base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode(),
    )


def _with_special_and_added(
    vocabulary: Vocabulary, source: Source, whole: Json, settings: Json
) -> Vocabulary:
    entries = whole.get("added_tokens") or [
        entry | {"id": int(index)} for index, entry in settings.get("added_tokens_decoder", {}).items()
    ]
    if not entries and "added_tokens.json" in source.names:
        entries = [
            {"content": text, "id": index} for text, index in source.read_json("added_tokens.json").items()
        ]
    added = [
        AddedToken(
            entry["content"],
            entry["id"],
            **{key: entry[key] for key in AddedToken._fields[2:] if key in entry},
        )
        for entry in sorted(entries, key=lambda entry: entry["id"])
    ]
    known, special = {*vocabulary.tokens, *(token.text for token in added)}, []
    for key, usual in _SPECIAL.items():
        named = settings.get(key)
        named = named["content"] if isinstance(named, dict) else named
        special.append(next((token for token in (named, *usual) if token in known), usual[0]))
    if missing := [token for token in special[:4] if token not in known]:
        raise UserError(
            f"The vocabulary of {source} lacks {', '.join(missing)}. Use the one that came with the weights."
        )
    # Other added tokens only hold their ids' places: they are not pieces to build words from.
    beyond = {token.id: token.text if token.text in special else "" for token in added}
    places = range(len(vocabulary.tokens), max(beyond, default=0) + 1)
    tokens = vocabulary.tokens + tuple(beyond.get(index, "") for index in places)
    # A note that spells out "[SEP]" is still only text.
    added = [token for token in added if token.text and token.text not in special]
    return dataclasses.replace(vocabulary, tokens=tokens, special=tuple(special[:4]), added=tuple(added))


def _steps(whole: Json, key: str) -> dict[str, Json]:
    """A normalizer or a pre-tokenizer, which may be a sequence of them, by type."""
    step = whole.get(key) or {}
    if step.get("type") != "Sequence":
        return {step["type"]: step} if step else {}
    inner = step.get("normalizers") or step.get("pretokenizers") or []
    return {name: each for part in inner for name, each in _steps({key: part}, key).items()}


def _unicode_form(steps: dict[str, Json]) -> str:
    return next((name for name in reversed(steps) if name in _UNICODE_FORMS), "")


def _in_order(ids: dict[str, int]) -> tuple[str, ...]:
    by_id = {index: token for token, index in ids.items()}
    return tuple(by_id.get(index, "") for index in range(max(by_id) + 1))


def _looks_uncased(tokens: tuple[str, ...]) -> bool:
    """A few capitals do not count: people add terms of their own to uncased vocabularies."""
    words = [token for token in tokens if not token.startswith(("[", "<"))]
    return sum(word != word.lower() for word in words) <= 0.02 * len(words)


def _refuse(source: Source, features: Collection[str]) -> None:
    if features:
        raise _unsupported(source, f"a tokenizer with {', '.join(sorted(features))}")


def _unsupported(source: Source, what: str) -> UserError:
    return UserError(f"{source} needs {what}, which is not supported. Choose an encoder with {_WHAT_WORKS}.")
