"""What the manuals of earlier releases show. A change here needs an upgrade step in CHANGELOG.md."""

import importlib
import inspect

import keras
import pytest
import tensorflow as tf

from skin_tf import Classifier
from skin_tf.cli.flags import parse
from tests import toy

IMPORTS = {
    "skin_tf": "Classifier Evidence Prediction UserError",
    "skin_tf.cli": "run",
    "skin_tf.layers": "Blend KeySegmentSelector SelfAdaptiveAttention TokenAttention",
    "skin_tf.data": "demo_splits",
    "skin_tf.encoders": "load_backbone",
    "skin_tf.text.tokenizer": "tokenizer_for",
}
EACH_STAGE = {
    **{"num_train_epochs": 2, "patience": 1, "train_batch_size": 4, "gradient_accumulation_steps": 2},
    **{
        "learning_rate": 0.1,
        "new_layer_rate_factor": 2,
        "warmup_proportion": 0.1,
        "learning_rate_decay": "none",
    },
    **{"adam_beta_2": 0.9, "clip_norm": 2, "l2": 0.1, "dropout": 0.2, "attention_dropout": 0.1},
    "label_smoothing": 0.2,
}
SETTINGS = {
    **{prefix + name: value for name, value in EACH_STAGE.items() for prefix in ("", "skim_", "joint_")},
    **{"model": "skin", "recipe": "paper", "seed": 1, "dev_fraction": 0.2, "class_weight": "balanced"},
    **{"skim_encoder": "minilm", "read_encoder": "base", "trainable_layers": 1, "segment_length": 64},
    **{"max_segments": 4, "num_key_segments": 2, "read_tokens": 0, "skim_pooling": "mean"},
    **{
        "read_pooling": "guided",
        "fusion": "concat",
        "lexical": True,
        "naive_bayes": False,
        "quantities": True,
    },
    **{"calibrate": False, "read_threshold": 0.5, "smoothing_form": "paper", "checkpoints_dir": "here"},
    **{"distribution_strategy": "mirrored", "num_gpus": 0, "dtype": "bf16", "save_checkpoints_steps": 5},
}
READING = (
    "text_column label_column id_column group_column keep_columns encoding label_separator label_columns"
)
READING += " sheet label_files label_source"
FLAGS = {
    "skim": f"output_dir data_dir {READING}",
    "joint": "train_file dev_file test_file metrics report",
    "train": "demo=true overwrite=true test_fraction=0.2",
    "eval": "input metrics report test_file data_dir",
    "predict": "input predictions report num_shards=2 shard_index=1",
    "export": "output_dir export_dir",
    "compare": "models seeds train_file overwrite=true",
    "download": "checkpoints_dir",
}
ARGUMENTS = {
    "fit": "texts labels groups dev output_dir stage overwrite",
    **dict.fromkeys(["predict", "predict_proba"], "texts"),
    **dict.fromkeys(["explain", "explain_lazily"], "texts ids"),
    "evaluate": "texts labels",
    "score": "texts labels sample_weight",
    "score_predictions": "predictions examples",
    "save": "path overwrite",
    "export": "export_dir",
}
SERVED = "probabilities classes predicted tokens truncated read"
SERVED += " evidence_start evidence_end evidence_text evidence_score"


@pytest.mark.parametrize("module", IMPORTS)
def test_imports(module):
    found = importlib.import_module(module)
    assert [name for name in IMPORTS[module].split() if not hasattr(found, name)] == []


def test_settings_are_flags_and_arguments():
    assert parse(toy.flags(SETTINGS)).settings == SETTINGS
    assert SETTINGS.items() <= Classifier(**SETTINGS).get_params().items()


@pytest.mark.parametrize("stage", FLAGS)
def test_flags(stage):
    given = [f"--{flag}" if "=" in flag else f"--{flag}=value" for flag in FLAGS[stage].split()]
    assert parse([f"--stage={stage}", *given]).stage == stage


@pytest.mark.parametrize("method", ARGUMENTS)
def test_arguments(method):
    names, found = ARGUMENTS[method].split(), list(inspect.signature(getattr(Classifier, method)).parameters)
    assert set(names) <= set(found) and found[1 : 1 + len(names[:2])] == names[:2]


def test_attributes_and_records(trained):
    assert isinstance(trained.model, keras.Model) and trained.config_.segment_length == 16
    assert {"stage", "epoch", "loss", "dev_loss"} <= trained.history_[0].keys()
    outputs = trained.model(trained.pipeline_.featurizer(tf.constant(["apple"])))
    assert {"logits", "probabilities", "read"} <= outputs.keys()
    [prediction] = trained.explain(["apple"])
    fields = "id label labels probabilities confidence evidence tokens truncated read segments excerpts"
    assert list(vars(prediction))[:11] == fields.split()
    assert list(vars(prediction.evidence[0]))[:5] == ["start", "end", "text", "score", "label"]


@pytest.mark.parametrize(("name", "own"), [("linear", "label"), ("multi_label", "evidence_label")])
def test_serving_outputs(name, own, tmp_path):
    export = Classifier.load(toy.ROOT / "tests/fixtures/format_1/every_model" / name).export(tmp_path)
    served = tf.saved_model.load(str(export)).signatures["serving_default"](text=tf.constant(["apple", ""]))
    assert [len(served[output]) for output in [*SERVED.split(), own]] == [2] * 11
