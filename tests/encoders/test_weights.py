import json
import os
import shutil
import sys

import keras_hub
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from huggingface_hub import hf_hub_download
from official.legacy.bert.configs import BertConfig
from official.nlp.modeling import models, networks
from official.nlp.tools import tf2_bert_encoder_checkpoint_converter as converter

from skin_tf.encoders import load_backbone, locate
from skin_tf.errors import UserError
from tests.encoders import bert_files

IDS = np.array([[4, 0, 5, 6, 7, 2], [4, 9, 2, 3, 3, 3]], "int32")
MASK = (IDS != 3).astype("int32")
SEGMENTS = np.array([[0, 0, 0, 1, 1, 1], [0, 1, 1, 0, 0, 0]], "int32")
WEIGHTS = bert_files.random_weights()


def convert_with_model_garden(google_folder, folder):
    """Model Garden reads the TF1 checkpoint and writes its own. Returns the encoder that holds the result."""
    config = BertConfig.from_json_file(str(google_folder / "bert_config.json"))
    converter.convert_checkpoint(
        config, str(folder / "bert_model.ckpt"), str(google_folder / "bert_model.ckpt"), "encoder"
    )
    for name in ("bert_config.json", "vocab.txt"):
        shutil.copy(google_folder / name, folder)
    encoder = converter._create_bert_model(config)
    run_garden(encoder)
    tf.train.Checkpoint(encoder=encoder).read(str(folder / "bert_model.ckpt-1")).expect_partial()
    return encoder


def run_garden(encoder):
    return encoder({"input_word_ids": IDS, "input_mask": MASK, "input_type_ids": SEGMENTS})


def assert_agrees(backbone, encoder):
    ours = backbone({"token_ids": IDS, "padding_mask": MASK, "segment_ids": SEGMENTS})
    theirs = run_garden(encoder)
    if isinstance(theirs, list):
        theirs = {"sequence_output": theirs[0], "pooled_output": theirs[1]}
    real = MASK.astype(bool)
    np.testing.assert_allclose(ours["sequence_output"][real], theirs["sequence_output"][real], 0, 1e-4)
    np.testing.assert_allclose(ours["pooled_output"], theirs["pooled_output"], 0, 1e-4)


@pytest.fixture(scope="module")
def google_folder(tmp_path_factory):
    return bert_files.write_google(tmp_path_factory.mktemp("google"), WEIGHTS)


@pytest.fixture(scope="module")
def garden(google_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("garden")
    return convert_with_model_garden(google_folder, folder), folder


@pytest.fixture(scope="module")
def load(google_folder):
    """Loads into one backbone, wiped each time: building one is the slow part."""
    backbone = keras_hub.models.BertBackbone(**locate(str(google_folder)).architecture)

    def load(path):
        backbone.set_weights([np.full(weight.shape, np.nan) for weight in backbone.weights])
        locate(str(path)).load_into(backbone)
        return backbone

    return load


def test_google_checkpoint_agrees_with_model_garden(google_folder, garden, load):
    assert_agrees(load(google_folder), garden[0])


def test_real_bert_tiny_agrees_with_model_garden(tmp_path):
    repository = "google/bert_uncased_L-2_H-128_A-2"
    weights = {}
    for key, value in safetensors.numpy.load_file(hf_hub_download(repository, "model.safetensors")).items():
        name = key.replace("layer.", "layer_").replace("_embeddings.weight", "_embeddings").replace(".", "/")
        name = name.replace("Norm/weight", "Norm/gamma").replace("Norm/bias", "Norm/beta")
        if name.startswith("bert/") and not name.endswith("position_ids"):
            weights[name.replace("/weight", "/kernel")] = value.T if name.endswith("/weight") else value
    with open(hf_hub_download(repository, "config.json")) as file:
        google_folder = bert_files.write_google(tmp_path / "google", weights, config=json.load(file))
    encoder = convert_with_model_garden(google_folder, tmp_path / "garden")

    from_google = load_backbone(str(google_folder))[0]
    assert_agrees(from_google, encoder)
    # Hugging Face's config asks for the exact GELU, where Google's means the tanh form.
    backbone, vocabulary = load_backbone("tiny", tmp_path)
    stock = type(backbone).from_config(backbone.get_config())
    stock.set_weights(backbone.get_weights())
    assert_agrees(stock, encoder)
    with pytest.raises(AssertionError):
        assert_agrees(backbone, encoder)
    assert (vocabulary.cls_id, vocabulary.sep_id, vocabulary.lower_case) == (101, 102, True)


def test_model_garden_checkpoint(garden, load):
    assert_agrees(load(garden[1]), garden[0])


def test_model_gardens_tar(garden, load, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "bert"), "gztar", garden[1].parent, garden[1].name)
    assert_agrees(load(archive), garden[0])


def test_model_garden_pretrainer_around_the_subclassed_encoder(garden, load, tmp_path):
    encoder = networks.BertEncoderV2(
        vocab_size=10,
        hidden_size=8,
        num_layers=2,
        num_attention_heads=2,
        inner_dim=12,
        max_sequence_length=16,
        type_vocab_size=2,
    )
    pretrainer = models.BertPretrainerV2(encoder)
    run_garden(encoder)
    random = np.random.default_rng(1)
    encoder.set_weights([random.normal(0, 0.7, weight.shape) for weight in encoder.weights])
    bert_files.write_description(tmp_path, "bert_config.json")
    tf.train.Checkpoint(model=pretrainer, masked_lm=pretrainer.masked_lm).write(str(tmp_path / "ckpt-7"))
    assert_agrees(load(tmp_path), encoder)


def test_model_garden_checkpoint_whose_layers_are_only_numbered(garden, load, tmp_path):
    layers = [layer for layer in garden[0].layers if layer.weights]
    old = tf.train.Checkpoint(**{f"layer_with_weights-{index}": layer for index, layer in enumerate(layers)})
    bert_files.write_description(tmp_path, "bert_config.json")
    tf.train.Checkpoint(model=old).write(str(tmp_path / "bert_model.ckpt"))
    assert_agrees(load(tmp_path), garden[0])


@pytest.mark.parametrize("enclosed", [False, True])
def test_zip(google_folder, garden, load, tmp_path, enclosed):
    root, base = (google_folder.parent, google_folder.name) if enclosed else (google_folder, ".")
    assert_agrees(load(shutil.make_archive(str(tmp_path / "bert"), "zip", root, base)), garden[0])


def test_last_step_of_a_training_run_in_an_enclosing_folder(garden, load, tmp_path):
    slots = {f"{name}/adam_m": value * 0 for name, value in WEIGHTS.items()}
    bert_files.write_google(tmp_path / "run", {**WEIGHTS, **slots}, "model.ckpt-150000")
    bert_files.write_google(tmp_path / "run", slots, "model.ckpt-9000")
    assert_agrees(load(tmp_path), garden[0])


@pytest.mark.parametrize(("scope", "old_norm_names"), [("bert.", True), ("", False)])
def test_safetensors(garden, load, tmp_path, scope, old_norm_names):
    tensors = bert_files.hugging_face_tensors(WEIGHTS, scope, old_norm_names)
    assert_agrees(load(bert_files.write_hugging_face(tmp_path, tensors)), garden[0])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_file_into_a_mixed_precision_backbone(tmp_path, dtype):
    tensors = {key: value.astype(dtype) for key, value in bert_files.hugging_face_tensors(WEIGHTS).items()}
    checkpoint = locate(str(bert_files.write_hugging_face(tmp_path, tensors)))
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        backbone = keras_hub.models.BertBackbone(**checkpoint.architecture, dtype="mixed_bfloat16")
        checkpoint.load_into(backbone)
    expected = WEIGHTS["bert/pooler/dense/kernel"].astype(dtype).astype("float32")
    np.testing.assert_array_equal(backbone.pooled_dense.kernel.numpy(), expected)


def test_missing_pooler_is_zero(load, tmp_path):
    weights = {name: value for name, value in WEIGHTS.items() if "pooler" not in name}
    backbone = load(bert_files.write_google(tmp_path, weights))
    assert not any(value.any() for value in backbone.pooled_dense.get_weights())


def test_missing_weight_is_named_as_in_its_file(load, tmp_path):
    name = "bert/encoder/layer_1/attention/self/key/kernel"
    weights = {key: value for key, value in WEIGHTS.items() if key != name}
    with pytest.raises(UserError, match=f"lacks the weight {name}"):
        load(bert_files.write_google(tmp_path / "google", weights))
    with pytest.raises(
        UserError, match=r"lacks the weight bert\.encoder\.layer\.1\.attention\.self\.key\.weight"
    ):
        load(bert_files.write_hugging_face(tmp_path / "hub", bert_files.hugging_face_tensors(weights)))


def test_misshapen_weight_is_named_even_if_its_size_fits(load, tmp_path):
    name = "bert/encoder/layer_0/intermediate/dense/kernel"
    with pytest.raises(UserError, match=rf"{name} .* \(12, 8\).* \(8, 12\)"):
        load(bert_files.write_google(tmp_path, {**WEIGHTS, name: WEIGHTS[name].T}))


@pytest.mark.parametrize(
    "name", ["model.safetensors", "bert_model.ckpt.index", "bert_model.ckpt.data-00000-of-00001"]
)
def test_file_cut_short(load, tmp_path, name):
    if name == "model.safetensors":
        bert_files.write_hugging_face(tmp_path)
    else:
        bert_files.write_google(tmp_path, WEIGHTS)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    with pytest.raises(UserError, match="damaged or cut short"):
        load(tmp_path)


def test_tensorflow_2_checkpoint_of_another_model(load, tmp_path):
    bert_files.write_description(tmp_path, "bert_config.json")
    tf.train.Checkpoint(step=tf.Variable(1)).write(str(tmp_path / "ckpt"))
    with pytest.raises(UserError, match="no Model Garden BertEncoder"):
        load(tmp_path)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="PyTorch's CPU build is missing: see checkpoints/README.md")


@pytest.fixture
def state(torch):
    return {key: torch.tensor(value) for key, value in bert_files.hugging_face_tensors(WEIGHTS).items()}


@pytest.fixture
def pickled(tmp_path):
    return bert_files.write_description(tmp_path, "config.json") / "pytorch_model.bin"


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "before PyTorch 1.6"])
def test_pytorch_file(garden, load, torch, state, pickled, zipped):
    state["bert.embeddings.position_ids"] = torch.arange(16)[None]
    state["bert.pooler.dense.weight"] = torch.nn.Parameter(state["bert.pooler.dense.weight"].T.contiguous().T)
    torch.save(state, pickled, _use_new_zipfile_serialization=zipped)
    assert_agrees(load(pickled.parent), garden[0])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_pytorch_file(load, torch, state, pickled, dtype):
    torch.save({key: value.to(getattr(torch, dtype.__name__)) for key, value in state.items()}, pickled)
    expected = WEIGHTS["bert/pooler/dense/kernel"].astype(dtype).astype("float32")
    np.testing.assert_array_equal(load(pickled.parent).pooled_dense.kernel.numpy(), expected)


def test_pytorch_file_runs_no_code(load, torch, state, pickled, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save(state | {"extra": MakesFolder()}, pickled)
    with pytest.raises(UserError, match="could run code"):
        load(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("length", [0, 1, 18, 300, -100])
def test_pytorch_file_cut_short(load, torch, state, pickled, zipped, length):
    torch.save(state, pickled, _use_new_zipfile_serialization=zipped)
    pickled.write_bytes(pickled.read_bytes()[:length])
    with pytest.raises(UserError, match="damaged"):
        load(pickled.parent)


def test_pytorch_file_that_is_no_state_dict(load, torch, state, pickled):
    for content in (list(state.values()), {"epoch": 3, "state_dict": state}):
        torch.save(content, pickled)
        with pytest.raises(UserError, match="other than named weights"):
            load(pickled.parent)


def test_unsafe_pytorch_is_refused(load, torch, state, pickled, monkeypatch):
    torch.save(state, pickled)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1+cpu"))
    with pytest.raises(UserError, match=r"newer PyTorch.*'torch>=2\.10' --index-url \S+/cpu"):
        load(pickled.parent)


def test_without_pytorch_its_cpu_build_is_advised(pickled, monkeypatch):
    pickled.touch()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UserError, match=r"'torch>=2\.10' --index-url \S+/cpu"):
        locate(str(pickled.parent))
