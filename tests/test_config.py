import pytest

from skin_tf import UserError
from skin_tf.config import Config, checked
from skin_tf.registry import resolve


def test_the_paper_recipe_is_table_4():
    config = resolve({"recipe": "paper"})
    assert (config.skim_encoder, config.read_encoder, config.trainable_layers) == ("tiny", "base", -1)
    assert (config.segment_length, config.max_segments, config.lexical, config.read_threshold) == (
        128,
        8,
        False,
        1,
    )
    for stage, rate in zip(config.stages.values(), (1e-4, 1e-5), strict=True):
        assert (stage.learning_rate, stage.l2, stage.dropout, stage.label_smoothing) == (rate, 1e-5, 0.3, 0.2)
        assert (stage.adam_beta_2, stage.train_batch_size, stage.new_layer_rate_factor) == (0.99, 32, 1)


def test_tuned_reads_8192_tokens():
    config = resolve({})
    assert config.segment_length * config.max_segments >= 8192
    assert Config.from_json(config.to_json()) == config


def test_a_flag_overrides_the_recipe_and_a_stage_flag_overrides_that():
    stages = resolve({"recipe": "paper", "learning_rate": 0.5, "joint_learning_rate": 0.25}).stages
    assert (stages["skim"].learning_rate, stages["joint"].learning_rate) == (0.5, 0.25)


def test_a_later_stage_inherits_and_changes_only_itself():
    skim = resolve({"recipe": "paper", "segment_length": 64, "num_train_epochs": 9}, ("skim",))
    joint = resolve({"dropout": 0.0}, ("joint",), skim)
    assert joint.affecting(("skim",)) == skim.affecting(("skim",))
    assert (joint.segment_length, joint.stages["joint"].dropout, joint.stages["joint"].num_train_epochs) == (
        64,
        0,
        4,
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"dropout": 1}, "below 1"),
        ({"seed": 1.5}, "a whole number"),
        ({"l2": float("nan")}, "a number"),
        ({"recipe": "best"}, "one of tuned, quick, paper"),
        ({"model": "gpt"}, "one of skin, linear"),
        ({"model": "cnn", "skim_l2": 1}, "no skim stage"),
    ],
)
def test_bad_values(given, message):
    with pytest.raises(UserError, match=message):
        resolve(checked(given))
