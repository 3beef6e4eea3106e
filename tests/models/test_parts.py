import numpy as np
import pytest
import tensorflow as tf

from skin_tf import UserError
from skin_tf.config import checked
from skin_tf.encoders import locate
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import map_rows
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.layers import KeySegmentSelector
from skin_tf.models.baselines.truncated import HeadTail
from skin_tf.models.baselines.unrolled import UnrolledMax, UnrolledTransformer
from skin_tf.models.selection import heaviest, key_windows
from skin_tf.parts.spec import ModelSpec
from skin_tf.parts.weights import named_weights
from skin_tf.registry import resolve
from skin_tf.text.features import Featurizer
from skin_tf.text.inputs import TextRules


@pytest.mark.parametrize(("trainable_layers", "training"), [(-1, False), (1, False), (1, True)])
def test_encoder_equals_keras_hubs_real_bert_tiny(trainable_layers, training):
    checkpoint = locate("tiny")
    encoder = Encoder(EncoderSpec(checkpoint.architecture | {"dropout": 0}, 101, 102), trainable_layers)
    checkpoint.load_into(encoder.backbone)
    token_ids = np.array([[[2023, 2003, 1037, 3231], [7592, 2088, 9, 9], [9, 9, 9, 9]]], "int32")
    framed, mask = encoder.frame(token_ids, token_ids != 9)
    assert framed[0, 1].numpy().tolist() == [101, 7592, 2088, 102, 0, 0]

    states = encoder.trained_part(
        encoder.frozen_part(framed, mask), mask, lambda states, _: states, training=training
    )
    inputs = {"token_ids": framed[0], "padding_mask": mask[0], "segment_ids": 0 * framed[0]}
    np.testing.assert_allclose(states[mask], encoder.backbone(inputs)["sequence_output"][mask[0]], atol=1e-4)
    assert not states[0, 2].numpy().any()
    assert len(encoder.trainable_weights) == (5 + 2 * 16 if trainable_layers < 0 else 16)


def test_the_unrolled_models_follow_their_source_under_the_paper_recipe(encoder):
    config, checkpoint = resolve({"model": "unrolled_transformer", "recipe": "paper"}), locate("tiny")
    stage = config.stages["train"]
    assert (config.max_segments, stage.learning_rate, stage.train_batch_size) == (7, 6e-5, 10)
    assert (stage.label_smoothing, stage.l2, config.class_weight) == (0, 0, "balanced")
    model = UnrolledTransformer(ModelSpec(config, 2, False, encoders={"read_encoder": checkpoint.spec}))
    model.start_from({"read_encoder": checkpoint})
    assert len(model.blocks) == 6 and len(named_weights(model)) == len(model.weights)

    token_ids = np.array([[101, 7592, 2088, 102]], "int32")
    theirs = model.encoder.backbone(
        {"token_ids": token_ids, "padding_mask": token_ids > 0, "segment_ids": 0 * token_ids}
    )
    ours = model.prepare({"token_ids": token_ids[:, 1:3], "length": np.array([2], "int32")})["vectors"]
    np.testing.assert_allclose(ours[0], theirs["pooled_output"], atol=1e-3)

    without_pooler = locate(encoder)
    with pytest.raises(UserError, match="--unrolled_form=plain"):
        UnrolledMax(ModelSpec(config, 2, False, encoders={"read_encoder": without_pooler.spec})).start_from(
            {"read_encoder": without_pooler}
        )


def test_empty_rows_never_reach_the_encoder():
    mask, seen = np.array([[[1, 1], [0, 0], [1, 0]], [[0, 0], [1, 1], [0, 0]]], bool), []

    def double(rows_mask, values):
        seen.append(values.numpy().tolist())
        return 2 * values

    values = np.array([[1, 2, 3], [4, 5, 6]], "float32")
    result = map_rows(double, mask, values, rows_per_pass=2, stand_in=lambda _, values: values)
    assert (seen, result.numpy().tolist()) == ([[1, 5], [3]], [[2, 0, 6], [0, 10, 0]])


def document(tokens):
    return {"token_ids": np.ones((1, tokens), "int32"), "length": np.array([tokens], "int32")}


def test_further_windows_serve_the_labels_that_have_none():
    support = np.array([[[0.5, 0], [0, 0], [0.4, 0], [0, 0], [0, 0.3]]], "float32")
    windows = key_windows(KeySegmentSelector(4), document(20), support, 2)
    assert [windows[f"window_{name}"].numpy().tolist() for name in ("first", "stop")] == [
        [[0, 14]],
        [[6, 20]],
    ]


def test_a_short_document_has_one_window():
    support = np.array([[[0.6], [0.4]]], "float32")
    windows = key_windows(KeySegmentSelector(4), document(5), support, 3)
    assert windows["window_stop"].numpy().tolist() == [[5, 0, 0]]


def test_heaviest_tokens_stay_in_document_order():
    positions = heaviest(np.array([[[0.1, 0.5, 0.2, 0.9], [0, 0.3, 0, 0]]], "float32"), 3)
    assert positions.numpy().tolist() == [[[1, 2, 3], [1, -1, -1]]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b c d e f g h i j k", "a b c d [SEP] h i j k"),
        ("a b c d e", "a b c d [SEP] b c d e"),
        ("a b", "a b [SEP] a b"),
    ],
)
def test_head_tail_joins_both_ends(encoder, text, expected):
    checkpoint = locate(encoder)
    config = resolve(checked({"model": "head_tail", "segment_length": 4}))
    model = HeadTail(ModelSpec(config, 2, False, encoders={"read_encoder": checkpoint.spec}))
    features = Featurizer(model.inputs(config), {"read_encoder": checkpoint.vocabulary}, {}, {}, TextRules())(
        tf.constant([text, "z " * 20])
    )
    token_ids, mask = model.chunks(features["token_ids"], features["length"])
    assert " ".join(checkpoint.vocabulary.tokens[index] for index in token_ids[0][mask[0]]) == expected
