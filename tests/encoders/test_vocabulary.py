import json

import pytest

from skin_tf.encoders import locate
from skin_tf.errors import UserError
from skin_tf.text.vocabulary import Vocabulary
from tests.encoders.bert_files import TOKENS, write_hugging_face


def test_special_ids_come_from_the_file_and_survive_json(tmp_path):
    vocabulary = locate(str(write_hugging_face(tmp_path))).vocabulary
    assert (vocabulary.cls_id, vocabulary.sep_id) == (4, 2)
    assert Vocabulary.from_json(json.loads(json.dumps(vocabulary.to_json()))) == vocabulary


def test_only_line_feeds_separate_tokens(tmp_path):
    lines = ["\ufeff[PAD]", "\u2028", "a\x85b", "[CLS]", "[UNK]", "[CLS]", "[SEP]"]
    (write_hugging_face(tmp_path) / "vocab.txt").write_bytes("\r\n".join(lines).encode())
    vocabulary = locate(str(tmp_path)).vocabulary
    assert vocabulary.tokens == ("[PAD]", "", "a\x85b", "[CLS]", "[UNK]", "[CLS]", "[SEP]")
    assert vocabulary.cls_id == 5


@pytest.mark.parametrize(
    ("extra_tokens", "settings", "expected"),
    [
        ([], None, (True, True)),
        (["The"], None, (False, False)),
        (["The"], {"model_max_length": 512}, (False, False)),
        (["The"], {"do_lower_case": True, "strip_accents": None}, (True, True)),
        ([], {"do_lower_case": False}, (False, False)),
        ([], {"do_lower_case": True, "strip_accents": False}, (True, False)),
    ],
)
def test_casing(tmp_path, extra_tokens, settings, expected):
    write_hugging_face(tmp_path, tokens=TOKENS + extra_tokens)
    if settings:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    vocabulary = locate(str(tmp_path)).vocabulary
    assert (vocabulary.lower_case, vocabulary.strip_accents) == expected


def test_tokenizer_json_stands_in_for_vocab_txt(tmp_path):
    (write_hugging_face(tmp_path) / "vocab.txt").unlink()
    with pytest.raises(UserError, match="Add the vocab.txt"):
        locate(str(tmp_path))
    model = {"type": "WordPiece", "vocab": {token: TOKENS.index(token) for token in sorted(TOKENS)}}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    assert locate(str(tmp_path)).vocabulary.tokens == tuple(TOKENS)


@pytest.mark.parametrize(
    ("tokens", "message"), [(TOKENS[:4], r"lacks \[CLS\]"), ([*TOKENS, *"abc"], "11 tokens.*vocab_size=10")]
)
def test_vocabulary_of_another_model(tmp_path, tokens, message):
    with pytest.raises(UserError, match=message):
        locate(str(write_hugging_face(tmp_path, tokens=tokens)))
