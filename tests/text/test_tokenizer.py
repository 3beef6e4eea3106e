import dataclasses
import functools
import sys
import unicodedata
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_text
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st
from official.nlp.tools import tokenization
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from skin_tf.encoders import locate
from skin_tf.text.tokenizer import WordPieceTokenizer, valid_utf8
from skin_tf.text.vocabulary import Vocabulary
from tests.serving.serving_ops import TEXT_OPS, unsupported_ops

SIGNATURE = [tf.TensorSpec([None], tf.string)]
SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
HARD_TEXTS = [
    "Sjögren's, Ménière, Me\u0301nie\u0300re, ÅNGSTRÖM, İstanbul, Straße",
    "50 µg (μg) per m², ½ tablet, 37 °C, ≤5 mm, a≠b, x\u037ey, \u1fefq",
    "ﬁbrosis ﬂuid ǅ Ⅳ ＡＢＣ",
    "ΟΔΟΣ Σ ΑΣΑ ΑΣ. ΑΣ.Α Α.Σ ΑΣ\u00adΑ ΑΣ\u0301 ΑΣ1 ΑΣ中Α",
    "胃癌T3期 \uf900 \U00020000 がん 한국어",
    "ok 👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f a😀b",
    "a\0b c\x01d e\x0bf\x0cg\x1ch\x7fi\x85j \ufeffk\u200bl\ufffdm \ue000 \uffff \U0010ffff",
    "a\tb\r\nc\xa0d\u2028e\u2029f\u3000g",
    "[CLS] [UNK] ##ing # ## pT3a,N0/M0 $5^2`",
    f"{'a' * 200} {'a' * 201} {'é' * 200} {'я' * 201} " + "e\u0301" * 200,
    "\ufeffmark first",
    "",
    " \0 \u0301 ",
]


def reference_for(vocabulary):
    """Model Garden's tokenizer, with Google's limit on the length of a word."""
    basic = tokenization.BasicTokenizer(do_lower_case=vocabulary.lower_case)
    ids = {token: index for index, token in enumerate(vocabulary.tokens)}
    pieces = tokenization.WordpieceTokenizer(ids, max_input_chars_per_word=200)
    return lambda text: [ids[piece] for word in basic.tokenize(text) for piece in pieces.tokenize(word)]


@functools.cache
def real_vocabulary(casing):
    if casing == "uncased":
        return locate("tiny").vocabulary
    file = Path(hf_hub_download("google-bert/bert-base-cased", "vocab.txt"))
    return Vocabulary(tuple(file.read_text(encoding="utf-8").split("\n")[:-1]), False, False)


@functools.cache
def real(casing):
    vocabulary = real_vocabulary(casing)
    tokenize = tf.function(WordPieceTokenizer(vocabulary).tokenize, input_signature=SIGNATURE)
    return vocabulary, tokenize, reference_for(vocabulary)


def check(texts, casing):
    vocabulary, tokenize, reference = real(casing)
    basic = tokenization.BasicTokenizer(do_lower_case=vocabulary.lower_case)
    rows = [field.to_list() for field in tokenize(tf.constant(texts, tf.string))]
    for text, ids, starts, ends in zip(texts, *rows, strict=True):
        assert ids == reference(text)
        assert starts == sorted(starts) and ends == sorted(ends)
        for token_id, start, end in zip(ids, starts, ends, strict=True):
            assert 0 <= start < end <= len(text)
            piece = vocabulary.tokens[token_id].removeprefix("##").replace("ς", "σ")
            source = "".join(basic.tokenize(text[start:end])).replace("ς", "σ")
            if piece != "[UNK]":
                splits_characters = any(len(basic._run_strip_accents(c)) > 1 for c in text[start:end])
                assert piece in source if splits_characters else piece == source


@pytest.mark.parametrize("casing", ["uncased", "cased"])
def test_hard_texts_match_model_garden(casing):
    check(HARD_TEXTS, casing)


@pytest.mark.parametrize("casing", ["uncased", "cased"])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.text(st.sampled_from(sorted(set("".join(HARD_TEXTS)))), max_size=30)
        | st.text(st.sampled_from("ΣΣΑα.'\u0301\u00ad 1"), max_size=8)
        | st.text(st.characters(codec="utf-8"), max_size=30),
        max_size=4,
    )
)
def test_any_text_matches_and_offsets_slice_it(casing, texts):
    check(texts, casing)


def test_every_character_that_normalization_can_touch():
    characters = [chr(code) for code in range(sys.maxunicode + 1)]
    touched = [
        character
        for character in characters
        if unicodedata.category(character) not in ("Cn", "Co", "Cs", "Lo", "So")
        or unicodedata.decomposition(character)
    ]
    text = " ".join(f"a{character}b" for character in touched)
    _, tokenize, reference = real("uncased")
    assert tokenize([text]).ids.to_list() == [reference(text)]


def test_offsets_count_code_points():
    vocabulary = Vocabulary((*SPECIAL, "cafe", "##s", "!", "ab"), True, True)
    tokens = WordPieceTokenizer(vocabulary).tokenize(["😀 CAFÉs!", "", " cafe\u0301 a\0b xyz"])
    assert tokens.ids.to_list() == [[1, 4, 5, 6], [], [4, 7, 1]]
    assert tokens.starts.to_list() == [[0, 2, 6, 7], [], [1, 7, 11]]
    assert tokens.ends.to_list() == [[1, 6, 7, 8], [], [6, 10, 14]]
    assert {field.dtype for field in tokens} == {tf.int32}


def test_accents_can_be_kept_while_lower_casing():
    vocabulary = Vocabulary((*SPECIAL, "e", "é"), lower_case=True, strip_accents=False)
    assert WordPieceTokenizer(vocabulary).tokenize(["É E"]).ids.to_list() == [[5, 4]]
    stripping = dataclasses.replace(vocabulary, strip_accents=True)
    assert WordPieceTokenizer(stripping).tokenize(["É E"]).ids.to_list() == [[4, 4]]


def test_repeated_empty_and_huge_vocabulary_lines_keep_their_ids():
    vocabulary = Vocabulary(("a", "", "##", "a", "", "z" * 300, "##b", "#", *SPECIAL), True, True)
    assert WordPieceTokenizer(vocabulary).tokenize(["ab ## c"]).ids.to_list() == [[3, 6, 7, 7, 9]]


def test_invalid_bytes_count_as_replacement_characters():
    texts = [b"a\xff\xfe b\0 \xe2\x82 end\xf0\x9f", b"\x80next"]
    repaired = [text.decode(errors="replace") for text in texts]
    assert [text.decode() for text in valid_utf8(tf.constant(texts)).numpy()] == repaired
    _, tokenize, _ = real("uncased")
    assert [field.to_list() for field in tokenize(texts)] == [field.to_list() for field in tokenize(repaired)]


def test_empty_batch():
    assert [field.to_list() for field in real("uncased")[1](tf.constant([], tf.string))] == [[], [], []]


def test_huge_text_and_giant_word():
    vocabulary, tokenize, _ = real("uncased")
    tokens = tokenize(["carcinoma " * 500_000, "x" * 1_000_000])
    assert tokens.ends[0][-1] == 4_999_999
    assert [field[1].numpy().tolist() for field in tokens] == [[vocabulary.unknown_id], [0], [1_000_000]]


def test_runs_in_tf_data():
    _, tokenize, reference = real("uncased")
    batches = tf.data.Dataset.from_tensor_slices(HARD_TEXTS).batch(5).map(tokenize)
    assert [row for batch in batches for row in batch.ids.to_list()] == list(map(reference, HARD_TEXTS))


def test_exports_with_no_assets_and_only_ops_of_tf_serving(tmp_path):
    vocabulary, _, reference = real("uncased")
    module = tf.Module()
    module.tokenizer = WordPieceTokenizer(vocabulary)

    @tf.function(input_signature=SIGNATURE)
    def serve(text):
        return {"ids": module.tokenizer.tokenize(text).ids.values}

    tf.saved_model.save(module, str(tmp_path), signatures=serve)

    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def
        signature = signature["serving_default"]
        ids = session.run(signature.outputs["ids"].name, {signature.inputs["text"].name: HARD_TEXTS})
    assert ids.tolist() == [token_id for text in HARD_TEXTS for token_id in reference(text)]
    assert not list(tmp_path.glob("assets/*"))

    graph = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert ops & TEXT_OPS == {"FastWordpieceTokenizeWithOffsets"}
    assert unsupported_ops(ops) == set()


def test_the_op_check_can_fail():
    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    def trim(rows):
        return tensorflow_text.RoundRobinTrimmer(4).trim([rows])

    ops = {op.type for op in trim.get_concrete_function().graph.get_operations()}
    assert unsupported_ops(ops) == {"TFText>RoundRobinTrim"}
    assert unsupported_ops({"EagerPyFunc", "CudnnRNN", "MatMul"}) == {"EagerPyFunc", "CudnnRNN"}
    assert [name for name in TEXT_OPS if op_def_registry.get(name) is None] == []
