"""Small tokenizers of each kind, as the contents of a tokenizer.json. Uses none of the code under test."""

import base64
import collections
import functools
import itertools
import string

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

CORPUS = (
    "the patient was seen today and rested well apple berry cherry; it's, we're, I'll, they've, I'd, "
    "don't, I'm 1000000 10.00 ........ ----- größe café 腫瘍 😀 aaaaaaa \n\n\n      \t\t fi"
)
BERT_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
ROBERTA_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
BERT_NORMALIZER = {
    "type": "BertNormalizer",
    "clean_text": True,
    "handle_chinese_chars": True,
    "strip_accents": None,
    "lowercase": True,
}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}


def word_piece(normalizer=BERT_NORMALIZER, added=()):
    letters = sorted({*string.ascii_letters, *string.digits, *"éöß腫瘍"})
    words = [word for word in CORPUS.split() if word.isascii() and word.isalpha()]
    tokens = [*BERT_SPECIAL, *words, *letters, *(f"##{each}" for each in letters), *string.punctuation]
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 200, "vocab": {token: index for index, token in enumerate(tokens)}}
    return _whole(model, tokens, normalizer, {"type": "BertPreTokenizer"}, added)


def byte_pair(normalizer=None, added=(), prefix_space=False, special=ROBERTA_SPECIAL):
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    spare = map(chr, itertools.count(256))
    letters = [chr(value) if value in visible else next(spare) for value in range(256)]
    tokens, merges = [*special, *letters], []
    # Merges cross the words' edges too, so that a wrong split into words changes the ids.
    text = [letters[value] for value in CORPUS.encode()]
    text = [text, *([letters[value] for value in f" {word}".encode()] for word in CORPUS.split())]
    while len(merges) < 120:
        pairs = collections.Counter(pair for word in text for pair in itertools.pairwise(word))
        left, right = next(pair for pair, _ in pairs.most_common() if "".join(pair) not in tokens)
        merges.append([left, right])
        tokens.append(left + right)
        text = [_merged(word, left, right) for word in text]
    model = {"type": "BPE", "vocab": {token: index for index, token in enumerate(tokens)}, "merges": merges}
    splitter = {
        "type": "ByteLevel",
        "add_prefix_space": prefix_space,
        "trim_offsets": True,
        "use_regex": True,
    }
    return _whole(model, tokens, normalizer, splitter, added)


def unigram(normalizers=(), splits_white_space=True, added=()):
    words = sorted({f"▁{word}"[:end] for word in CORPUS.split() for end in (3, 9)})
    pieces = [
        *words,
        "00",
        "..",
        "...",
        "aa",
        "er",
        "▁",
        *sorted({*CORPUS, *string.ascii_lowercase} - {*" \n\t"}),
    ]
    vocabulary = [[token, 0.0] for token in ROBERTA_SPECIAL]
    vocabulary += [[piece, -4 - (index * 37 % 101) / 16] for index, piece in enumerate(pieces)]
    compiled = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(character_map()).decode()}
    splitters = [{"type": "WhitespaceSplit"}] * splits_white_space + [METASPACE]
    return _whole(
        {"type": "Unigram", "unk_id": 3, "vocab": vocabulary},
        [token for token, _ in vocabulary],
        {"type": "Sequence", "normalizers": [compiled, *normalizers]},
        {"type": "Sequence", "pretokenizers": splitters},
        added,
    )


@functools.cache
def character_map():
    normalizer = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc")
    return NormalizerSpec.FromString(normalizer.serialized_normalizer_spec()).precompiled_charsmap


def _merged(word, left, right):
    result = []
    for piece in word:
        if result and (result[-1], piece) == (left, right):
            result[-1] += piece
        else:
            result.append(piece)
    return result


def _whole(model, tokens, normalizer, pre_tokenizer, added):
    usual = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": True, "special": False}
    entries = [
        usual | {"id": index, "content": token, "special": True, "normalized": False}
        for index, token in enumerate(tokens[:4])
    ]
    entries += [usual | {"id": len(tokens) + index} | entry for index, entry in enumerate(added)]
    whole = {
        "version": "1.0",
        "added_tokens": entries,
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
    }
    return whole | {"post_processor": None, "decoder": None, "model": model}
