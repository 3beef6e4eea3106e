import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest

from skin_tf.encoders import download, locate
from skin_tf.encoders.lookup import REPOSITORIES, REVISIONS
from skin_tf.errors import UserError
from tests.encoders.bert_files import (
    CONFIG,
    random_weights,
    write_description,
    write_google,
    write_hugging_face,
)
from tests.encoders.toy_models import shard, write_model


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the Hugging Face client, with an empty cache and, until a test says so, no network."""
    client = mock.Mock()
    client.try_to_load_from_cache.return_value = None
    client.model_info.side_effect = client.hf_hub_download.side_effect = ConnectionError
    for name in ("try_to_load_from_cache", "model_info", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, getattr(client, name))
    monkeypatch.chdir(tmp_path)
    return client


def publish(hub, repository_folder, cache):
    cache.mkdir()
    files = [SimpleNamespace(rfilename=file.name) for file in repository_folder.iterdir()]
    hub.model_info.side_effect = lambda *_, **__: SimpleNamespace(siblings=files)
    hub.hf_hub_download.side_effect = lambda _, name, **__: shutil.copy(repository_folder / name, cache)


def test_download_then_locate_offline_without_tensorflow(tmp_path):
    (folder,) = download(["tiny"], tmp_path / "carried")
    assert folder == tmp_path / "carried" / "tiny"
    assert os.listdir(folder.parent) == ["tiny"]
    assert sorted(os.listdir(folder)) == ["config.json", "model.safetensors", "vocab.txt"]
    assert not any(file.is_symlink() for file in folder.iterdir())
    assert download(["google/bert_uncased_L-2_H-128_A-2"], folder.parent) == [folder]

    script = f"""
import sys
from pathlib import Path
from skin_tf.errors import UserError
from skin_tf.encoders import locate
print(locate("tiny", Path({str(folder.parent)!r})).architecture["hidden_dim"])
try:
    locate("base", Path({str(folder.parent)!r}))
except UserError as error:
    print("--stage=download" in str(error))
print("tensorflow" in sys.modules or "keras" in sys.modules)
"""
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = subprocess.run(
        [sys.executable, "-c", script],
        env=offline,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.stdout.split() == ["128", "True", "False"], result.stderr


@pytest.mark.parametrize(
    ("name", "stored_as"),
    [
        ("tiny", "tiny"),
        ("base", "uncased_L-12_H-768_A-12"),
        ("tiny", "uncased_L-2_H-128_A-2.zip"),
        ("base", "uncased_L-12_H-768_A-12.tar.gz"),
        ("lab/clinical-bert", "lab--clinical-bert"),
        ("lab/clinical-bert", "clinical-bert"),
    ],
)
def test_checkpoints_folder_comes_first(hub, tmp_path, name, stored_as):
    (tmp_path / "base").mkdir()  # A run's folder, not an encoder.
    stored = tmp_path / "checkpoints" / stored_as
    if stored.suffix == ".zip":
        shutil.make_archive(str(stored.with_suffix("")), "zip", write_hugging_face(tmp_path / "files"))
    elif stored.suffix == ".gz":
        shutil.make_archive(
            str(stored).removesuffix(".tar.gz"), "gztar", write_hugging_face(tmp_path / "files")
        )
    else:
        write_hugging_face(stored)
    assert locate(name).path == stored
    assert not hub.mock_calls


def test_architecture(tmp_path):
    assert locate(str(write_hugging_face(tmp_path))).architecture == {
        "vocabulary_size": 10,
        "num_layers": 2,
        "num_heads": 2,
        "hidden_dim": 8,
        "intermediate_dim": 12,
        "max_sequence_length": 16,
        "num_segments": 2,
    }


def test_cached_copy_needs_no_network_unless_it_is_partial(hub, tmp_path):
    cache = write_hugging_face(tmp_path / "cache")
    hub.try_to_load_from_cache.return_value = str(cache / "config.json")
    assert locate("lab/bert").path == cache
    hub.model_info.assert_not_called()
    (cache / "model.safetensors").unlink()
    with pytest.raises(UserError, match="cannot be reached.*--stage=download"):
        locate("lab/bert")


def test_downloads_only_what_is_needed_and_prefers_tensorflow_to_pickle(hub, tmp_path):
    repository = write_google(tmp_path / "remote", random_weights(), "model.ckpt-150000")
    needed = sorted(os.listdir(repository))
    for name in ("pytorch_model.bin", "flax_model.msgpack", "model.ckpt-150000.meta", "README.md"):
        (repository / name).touch()
    publish(hub, repository, tmp_path / "cache")
    (folder,) = download(["lab/bert"], tmp_path / "checkpoints")
    assert sorted(os.listdir(tmp_path / "cache")) == sorted(os.listdir(folder)) == needed
    assert locate("lab/bert").path == folder


def test_pickle_without_pytorch_is_refused_before_its_download(hub, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (write_description(tmp_path / "remote", "config.json") / "pytorch_model.bin").touch()
    publish(hub, tmp_path / "remote", tmp_path / "cache")
    with pytest.raises(UserError, match="pip install 'torch"):
        locate("lab/bert")
    assert os.listdir(tmp_path / "cache") == ["config.json"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"model_type": "mpnet"},
            "lab/model has model_type='mpnet'.*BERT, DistilBERT, RoBERTa, XLM-R, ModernBERT",
        ),
        ({"tokenizer": {"model": {"type": "WordLevel"}}}, "lab/model needs a WordLevel.*WordPiece"),
        ({"vocab_size": 20}, "vocabulary of lab/model has"),
    ],
)
def test_refusal_comes_before_the_weights(hub, tmp_path, changes, message):
    publish(hub, write_model(tmp_path / "remote", "bert", **changes), tmp_path / "cache")
    with pytest.raises(UserError, match=message):
        locate("lab/model")
    assert "model.safetensors" not in os.listdir(tmp_path / "cache")


def test_a_default_encoder_is_pinned_and_no_other_revision_stands_in(hub, tmp_path):
    assert REVISIONS.keys() == set(REPOSITORIES.values())
    older = write_model(tmp_path / "older", "roberta")
    hub.try_to_load_from_cache.side_effect = lambda _, name, revision=None: (
        revision is None and str(older / name)
    )
    with pytest.raises(UserError, match="Revision b95119c of .*nli.* is not on this machine"):
        locate("nli", tmp_path)

    remote = shard(write_model(tmp_path / "remote", "roberta"))
    publish(hub, remote, tmp_path / "cache")
    assert sorted(os.listdir(locate("nli", tmp_path).path)) == sorted(os.listdir(remote))
    calls = hub.model_info.mock_calls + hub.hf_hub_download.mock_calls
    assert {call.kwargs["revision"] for call in calls} == {REVISIONS[REPOSITORIES["nli"]]}


def test_a_proxy_that_refuses_is_not_taken_for_a_wrong_name(hub):
    response = mock.Mock(status_code=403, headers={})
    hub.model_info.side_effect = huggingface_hub.errors.HfHubHTTPError("", response=response)
    with pytest.raises(UserError, match=r"cannot be reached \(HTTP 403.*proxy.*--stage=download"):
        locate("lab/bert")


def test_telemetry_is_off_before_the_first_request(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    switched_off = []

    def ask(*arguments, **options):
        switched_off.append(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)
        raise ConnectionError

    hub.model_info.side_effect = ask
    with pytest.raises(UserError):
        locate("lab/bert")
    assert switched_off == [True]


def test_wrong_name(hub):
    response = mock.Mock(status_code=404, headers={})
    hub.model_info.side_effect = huggingface_hub.errors.RepositoryNotFoundError("", response=response)
    with pytest.raises(UserError, match="no model of that name.*tiny, e5, minilm, base"):
        locate("tinny")


@pytest.mark.parametrize(
    "name", ["./bert", "/no/such/bert", "models/bret", "bert.zip", "bert.tar.gz", "a/b/c", "my bert"]
)
def test_mistyped_path_is_not_sent_to_the_network(hub, tmp_path, name):
    (tmp_path / "models").mkdir()
    with pytest.raises(UserError, match="no folder or zip at"):
        locate(name)
    assert not hub.mock_calls


@pytest.mark.parametrize(
    "change",
    [
        {"model_type": "longformer"},
        {"hidden_act": "relu"},
        {"position_embedding_type": "relative_key"},
        {"hidden_size": None},
        {"num_attention_heads": 3},
    ],
)
def test_unsupported_config(tmp_path, change):
    with pytest.raises(UserError, match=f" {next(iter(change))}"):
        locate(str(write_hugging_face(tmp_path, config=CONFIG | change)))


def test_incomplete_folders(tmp_path):
    with pytest.raises(UserError, match="no bert_config.json or config.json"):
        locate(str(tmp_path))
    folder = write_description(tmp_path / "one", "bert_config.json")
    with pytest.raises(UserError, match="has no weights"):
        locate(str(folder))
    (folder / "bert_model.ckpt.index").touch()
    with pytest.raises(UserError, match=r"not all of bert_model\.ckpt\.data"):
        locate(str(folder))
    with pytest.raises(UserError, match="not a folder or a whole zip"):
        locate(str(folder / "bert_model.ckpt.index"))
    (folder / "bert_config.json").write_text("{")
    with pytest.raises(UserError, match="not valid JSON"):
        locate(str(folder))
    write_hugging_face(tmp_path / "two")
    with pytest.raises(UserError, match="several checkpoints: one, two"):
        locate(str(tmp_path))


def test_failed_download_leaves_no_folder(hub, tmp_path):
    publish(hub, write_hugging_face(tmp_path / "remote"), tmp_path / "cache")
    full_disk = mock.patch(
        "skin_tf.encoders.source.shutil", **{"copyfileobj.side_effect": OSError(28, "Full")}
    )
    with full_disk, pytest.raises(UserError, match="free space"):
        download(["lab/bert"], tmp_path / "checkpoints")
    assert os.listdir(tmp_path / "checkpoints") == []
