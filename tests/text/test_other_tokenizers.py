"""What tokenizer.json describes, against Hugging Face's own implementation of it."""

import functools
import json
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from skin_tf.data import NOTE_BREAK
from skin_tf.encoders import locate
from skin_tf.errors import UserError
from skin_tf.text import passes
from skin_tf.text.tokenizer import tokenizer_for
from skin_tf.text.vocabulary import Vocabulary
from tests.encoders.toy_models import write_model
from tests.encoders.toy_tokenizers import (
    BERT_NORMALIZER,
    CORPUS,
    byte_pair,
    character_map,
    unigram,
    word_piece,
)
from tests.serving.serving_ops import TEXT_OPS, ops_of, unsupported_ops

SIGNATURE = [tf.TensorSpec([None], tf.string)]
ADDED = [
    {"content": "COVID-19"},
    {"content": "COVID"},
    {"content": "heart failure"},
    {"content": "[NAME]", "normalized": False, "special": True, "lstrip": True},
    {"content": "(+)", "normalized": False, "rstrip": True},
    {"content": "mg", "single_word": True},
]
SQUEEZE = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
TOKENIZERS = {
    "uncased with additions": lambda: word_piece(added=ADDED),
    "accents kept": lambda: word_piece(
        BERT_NORMALIZER | {"strip_accents": False, "handle_chinese_chars": False}
    ),
    "roberta": byte_pair,
    "spanish roberta": lambda: byte_pair(prefix_space=True, added=ADDED),
    "modernbert": lambda: byte_pair({"type": "NFC"}, [{"content": " " * 7}, {"content": " " * 3}, *ADDED]),
    "xlm-r": lambda: unigram(added=[each | {"normalized": False} for each in ADDED]),
    "multilingual e5": lambda: unigram([SQUEEZE], splits_white_space=False),
}
PARTS = [
    *CORPUS.split(),
    *(each["content"] for each in ADDED),
    *["covid-19", "heart", "failure", "CAFÉ", "cafe\u0301", "ﬁ", "½", "한", "\ufffd", "Z"],
    *["'", "'s", "'ll", "r", "e", "0", ".", "a", " ", " ", " ", "  ", "\n", "\r\n", "\t", "\xa0", "\u3000"],
]


def vocabulary_of(whole):
    with tempfile.TemporaryDirectory() as folder:
        return locate(str(write_model(Path(folder), "bert", whole))).vocabulary


@functools.cache
def both(name):
    whole = TOKENIZERS[name]()
    vocabulary = vocabulary_of(whole)
    stored = Vocabulary.from_json(json.loads(json.dumps(vocabulary.to_json())))
    assert stored == vocabulary and hash(stored) == hash(vocabulary)
    reference = tokenizers.Tokenizer.from_str(json.dumps(whole)).compile()
    return (
        tf.function(tokenizer_for(stored).tokenize, SIGNATURE, autograph=False),
        lambda text: list(reference.encode(text, add_special_tokens=False).ids),
    )


@pytest.mark.parametrize("name", TOKENIZERS)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), max_size=4))
def test_ids_match_hugging_face(name, texts):
    tokenize, reference = both(name)
    assert tokenize(tf.constant(texts, tf.string)).ids.to_list() == list(map(reference, texts))


@pytest.mark.parametrize("name", TOKENIZERS)
@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PARTS) | st.characters(codec="utf-8")).map("".join), max_size=3))
def test_any_text_gets_ordered_spans_whatever_its_batch(name, texts):
    tokenize, _ = both(name)
    rows = [field.to_list() for field in tokenize(tf.constant(texts, tf.string))]
    for text, ids, starts, ends in zip(texts, *rows, strict=True):
        assert starts == sorted(starts) and ends == sorted(ends)
        assert all(0 <= start < end <= len(text) for start, end in zip(starts, ends, strict=True))
        assert [field.to_list()[0] for field in tokenize([text])] == [ids, starts, ends]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("modernbert", ["Z", "😀", "cafe\u0301", " ", "COVID-19", "patient"]),
        ("xlm-r", ["Z", "Z", "😀", "cafe\u0301", "COVID-19", "patient"]),  # The first Z is the word's mark.
        ("uncased with additions", ["Z", "😀", "c", "a", "f", "e\u0301", "COVID-19", "patient"]),
    ],
)
def test_spans_count_code_points(name, expected):
    text = "Z 😀 cafe\u0301 COVID-19 patient"
    _, starts, ends = (field.to_list()[1] for field in both(name)[0](["é", text]))
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == expected


@pytest.mark.parametrize("name", ["uncased with additions", "modernbert", "xlm-r"])
def test_text_cannot_spell_a_special_token_and_a_giant_word_is_kept(name):
    ids, _, ends = both(name)[0](["<s> a </s> <pad> [CLS] [SEP] [PAD]", "ae" * 50_000])
    vocabulary = vocabulary_of(TOKENIZERS[name]())
    assert not {vocabulary.ids[each] for each in vocabulary.special[:3]} & {*ids[0].numpy()}
    assert ends[1][-1] == 100_000


@functools.cache
def whole_and_in_passes(name):
    tokenizer = tokenizer_for(vocabulary_of(TOKENIZERS[name]()))
    with mock.patch.object(passes, "PASS_BYTES", 16):
        return [
            tf.function(each, SIGNATURE, autograph=False).get_concrete_function()
            for each in (tokenizer._pieces, tokenizer.tokenize)
        ]


@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([*PARTS, "\x1e", *[NOTE_BREAK] * 20])).map("".join), max_size=4))
def test_a_case_gives_the_same_tokens_note_by_note_as_whole(name, texts):
    whole, by_note = (function(tf.constant(texts, tf.string)) for function in whole_and_in_passes(name))
    assert by_note.ids.nrows() == len(texts)
    assert by_note.ids.value_rowids().numpy().tolist() == whole[0].numpy().tolist()
    assert [each.values.numpy().tolist() for each in by_note] == [each.numpy().tolist() for each in whole[1]]


@pytest.mark.slow
def test_an_export_tracks_nothing_and_loads_as_tf_serving_does(tmp_path):
    names, texts = (
        ["uncased with additions", "modernbert", "xlm-r", "multilingual e5"],
        [CORPUS, "".join(PARTS)],
    )

    @tf.function(input_signature=SIGNATURE, autograph=False)
    def serve(text):
        return {f"ids_{index}": both(name)[0](text).ids.values for index, name in enumerate(names)}

    expected = {key: value.numpy().tolist() for key, value in serve(texts).items()}
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=serve)
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def
        inputs, outputs = signature["serving_default"].inputs, signature["serving_default"].outputs
        for _ in range(2):
            ids = session.run({key: each.name for key, each in outputs.items()}, {inputs["text"].name: texts})
            assert {key: value.tolist() for key, value in ids.items()} == expected
    restored = tf.saved_model.load(str(tmp_path)).signatures["serving_default"](tf.constant(texts))
    assert {key: value.numpy().tolist() for key, value in restored.items()} == expected
    assert not list(tmp_path.glob("assets/*"))
    assert unsupported_ops(ops_of(tmp_path)) == set()


@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("accents kept", {"FastWordpieceTokenizeWithOffsets"}),
        ("roberta", set()),
        ("modernbert", {"RegexSplitWithOffsets", "NormalizeUTF8"}),
        ("multilingual e5", {"SentencepieceOp", "SentencepieceTokenizeWithOffsetsOp"}),
    ],
)
def test_the_text_ops_that_the_manual_lists(name, needed):
    graph = tf.function(both(name)[0], SIGNATURE).get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert {node.op for node in nodes} & TEXT_OPS == needed


def test_older_files_stand_in_for_tokenizer_json(tmp_path):
    whole = byte_pair(prefix_space=True, added=[{"content": "COVID"}])
    folder = write_model(tmp_path / "bpe", "roberta")
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.json").write_text(json.dumps(whole["model"]["vocab"]))
    merges = "".join(f"{left} {right}\n" for left, right in whole["model"]["merges"])
    (folder / "merges.txt").write_text(f"#version: 0.2\n{merges}", encoding="utf-8")
    (folder / "added_tokens.json").write_text(json.dumps({"COVID": len(whole["model"]["vocab"])}))
    (folder / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    assert locate(str(folder)).vocabulary == vocabulary_of(whole)

    folder = write_model(tmp_path / "unigram", "xlm-roberta")
    (folder / "tokenizer.json").unlink()
    pieces = [["<unk>", 0], ["<s>", 0], ["</s>", 0], *unigram()["model"]["vocab"][4:]]
    model = ModelProto(pieces=[{"piece": piece, "score": score} for piece, score in pieces])
    model.normalizer_spec.precompiled_charsmap = character_map()
    (folder / "sentencepiece.bpe.model").write_bytes(model.SerializeToString())
    ids = tokenizer_for(locate(str(folder)).vocabulary).tokenize([CORPUS]).ids
    assert ids.to_list() == [both("xlm-r")[1](CORPUS)]


def test_berts_tokenizer_json_and_vocab_txt_are_one_vocabulary(tmp_path):
    whole = word_piece()
    (write_model(tmp_path, "bert") / "tokenizer.json").unlink()
    (tmp_path / "vocab.txt").write_text("\n".join(whole["model"]["vocab"]), encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true, "strip_accents": null}')
    assert locate(str(tmp_path)).vocabulary == vocabulary_of(whole)
    assert vocabulary_of(whole).to_json().keys() == {"tokens", "lower_case", "strip_accents"}
    (tmp_path / "tokenizer.json").write_text(json.dumps(TOKENIZERS["accents kept"]()))
    assert not locate(str(tmp_path)).vocabulary.strip_accents


@pytest.mark.parametrize(
    ("whole", "message"),
    [
        (lambda: byte_pair({"type": "Prepend", "prepend": "_"}), "with Prepend"),
        (lambda: byte_pair() | {"pre_tokenizer": {"type": "Whitespace"}}, "does not split text as"),
        (lambda: unigram([{"type": "Lowercase"}]), "with Lowercase"),
        (lambda: word_piece() | {"model": {"type": "WordLevel"}}, "WordLevel.*WordPiece"),
        (
            lambda: byte_pair() | {"model": {"type": "BPE", "vocab": {"a": 0}, "merges": ["a b"]}},
            "merge of a",
        ),
    ],
)
def test_a_tokenizer_that_would_give_other_ids_is_refused(whole, message):
    with pytest.raises(UserError, match=message):
        vocabulary_of(whole())
