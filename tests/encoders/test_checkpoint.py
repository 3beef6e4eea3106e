import shutil
import tarfile

import numpy as np
import pytest
import safetensors.numpy

from skin_tf.encoders import locate
from skin_tf.errors import UserError
from tests.encoders import toy_tokenizers
from tests.encoders.toy_models import shard, tensors, write_model


def test_sharded_safetensors(tmp_path):
    folder, expected = shard(write_model(tmp_path / "model", "bert")), tensors("bert")
    (tmp_path / "copy").mkdir()
    locate(str(folder)).copy_to(tmp_path / "copy")
    with locate(str(tmp_path / "copy")).weights() as weights:
        for table in ("word", "position"):  # One in each shard.
            key, value = weights(f"embeddings/{table}_embeddings")
            np.testing.assert_array_equal(value, expected[key])

    second = folder / "model-00002-of-00002.safetensors"
    second.write_bytes(second.read_bytes()[:-9])
    with pytest.raises(UserError, match=f"{second.name} .* cut short"):
        locate(str(folder)).word_embeddings()
    second.unlink()
    with pytest.raises(UserError, match=f"but not {second.name}"):
        locate(str(folder))


def test_tar_made_on_a_mac_and_cut_short(tmp_path):
    folder = write_model(tmp_path / "model", "roberta")
    (folder / "._model.index").touch()
    with tarfile.open(archive := tmp_path / "model.tar.gz", "w:gz") as tar:
        tar.add(folder, "./inner")
    np.testing.assert_array_equal(
        locate(str(archive)).word_embeddings(), locate(str(folder)).word_embeddings()
    )
    archive.write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(UserError, match="not a folder or a whole zip or tar"):
        locate(str(archive))


def test_fingerprint_follows_the_contents_and_not_the_place(tmp_path):
    folder = write_model(tmp_path / "model", "roberta")
    copies = [folder, shutil.copytree(folder, tmp_path / "copy")]
    copies += [shutil.make_archive(str(tmp_path / "packed"), kind, folder) for kind in ("zip", "gztar")]
    assert len({locate(str(path)).fingerprint() for path in copies}) == 1

    changed = tensors("roberta")
    changed["roberta.encoder.layer.1.output.dense.bias"][3] += 1e-3
    safetensors.numpy.save_file(changed, copies[1] / "model.safetensors", metadata={"format": "pt"})
    others = [
        *copies[:2],
        write_model(tmp_path / "config", "roberta", layer_norm_eps=1e-5),
        write_model(tmp_path / "tokenizer", "roberta", toy_tokenizers.byte_pair(prefix_space=True)),
    ]
    assert len({locate(str(path)).fingerprint() for path in others}) == 4


@pytest.mark.parametrize(
    ("folder", "prefix"),
    [
        ("e5", "query: "),
        ("intfloat--multilingual-e5-base", "query: "),
        ("models--intfloat--e5-small-v2/snapshots/0123", "query: "),
        ("run-e5", ""),
        ("e5-small/minilm", ""),
    ],
)
def test_prefix(tmp_path, folder, prefix):
    assert locate(str(write_model(tmp_path / folder, "bert"))).prefix == prefix


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("modernbert", {"mlp_bias": True}),
        ("modernbert", {"hidden_activation": "silu"}),
        ("modernbert", {"local_attention": "wide"}),
        ("distilbert", {"activation": "relu"}),
        ("distilbert", {"n_heads": 3}),
        ("roberta", {"pad_token_id": None}),
        ("roberta", {"layer_norm_eps": 0}),
    ],
)
def test_a_config_that_would_be_computed_wrongly_is_refused(tmp_path, name, change):
    with pytest.raises(UserError, match=f" {next(iter(change))}"):
        locate(str(write_model(tmp_path, name, **change)))
