"""Reads the weights of any format by the names in Google's checkpoints."""

import json
import pickle
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.encoders.garden import OBJECT_GRAPH_KEY, garden_keys
from skin_tf.encoders.weight_files import INSTALL_TORCH, PYTORCH, SAFE_TORCH, SAFETENSORS, SHARD_INDEX
from skin_tf.errors import UserError

# Takes a name such as "pooler/dense/kernel". Returns what the file calls that weight, and its value if the
# file has it. Kernels come inputs first. A name that starts with "/" lies outside the encoder, in a head.
Weights = Callable[[str], tuple[str, np.ndarray | None]]


def open_weights(file: Path, origin: str) -> AbstractContextManager[Weights]:
    openers = {SAFETENSORS: _open_safetensors, SHARD_INDEX: _open_safetensors, PYTORCH: _open_pytorch}
    return openers.get(file.name, _open_tensorflow)(file, origin)


@contextmanager
def _open_tensorflow(index: Path, origin: str) -> Iterator[Weights]:
    import tensorflow as tf

    try:
        reader = tf.train.load_checkpoint(str(index).removesuffix(".index"))
        keys = reader.get_variable_to_shape_map()
    except (tf.errors.OpError, RuntimeError, ValueError) as error:
        raise _damaged(index, origin) from error

    def read(key: str) -> np.ndarray | None:
        try:
            return reader.get_tensor(key) if key in keys else None
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            raise _damaged(index, origin) from error

    if OBJECT_GRAPH_KEY in keys:
        key_of = garden_keys(reader.get_tensor(OBJECT_GRAPH_KEY), origin)
        yield lambda name: (key_of.get(name, name), read(key_of.get(name, name)))
    else:
        scope = _scope(keys, "embeddings/word_embeddings", default="bert/")
        yield lambda name: (scope + name, read(scope + name))


@contextmanager
def _open_safetensors(file: Path, origin: str) -> Iterator[Weights]:
    import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
    import safetensors

    names = (
        set(json.loads(file.read_bytes())["weight_map"].values()) if file.name == SHARD_INDEX else [file.name]
    )
    with ExitStack() as stack:
        holders: dict[str, Any] = {}
        for name in sorted(names):
            try:
                shard = stack.enter_context(safetensors.safe_open(file.with_name(name), framework="numpy"))
            except (safetensors.SafetensorError, OSError) as error:
                raise _damaged(file.with_name(name), origin) from error
            holders |= dict.fromkeys(shard.keys(), shard)
        yield _hugging_face_weights(holders, lambda key: holders[key].get_tensor(key))


@contextmanager
def _open_pytorch(file: Path, origin: str) -> Iterator[Weights]:
    import torch

    if torch.__version__ < SAFE_TORCH:  # Compares as a version.
        raise UserError(f"Reading {file.name} in {origin} safely takes a newer PyTorch. {INSTALL_TORCH}")
    try:
        tensors = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{file.name} in {origin} is damaged, or holds more than weights and could run code. "
            f"Download it again, or use a {SAFETENSORS} of the same model."
        ) from error
    except Exception as error:  # PyTorch passes on whatever a damaged pickle happens to raise.
        raise _damaged(file, origin) from error
    if not isinstance(tensors, dict) or not all(map(torch.is_tensor, tensors.values())):
        raise UserError(
            f"{file.name} in {origin} holds something other than named weights. "
            "Save the model with `save_pretrained`, or save its `state_dict()` alone."
        )
    yield _hugging_face_weights(tensors.keys(), lambda key: tensors[key].detach().float().numpy())


def _hugging_face_weights(keys: Collection[str], read: Callable[[str], np.ndarray]) -> Weights:
    modern_scope = _scope(keys, "embeddings.tok_embeddings.weight", default="")
    scope = _scope(keys, "embeddings.word_embeddings.weight", default=modern_scope)

    def weights(name: str) -> tuple[str, np.ndarray | None]:
        path = name[1:] if name.startswith("/") else scope + name
        path = re.sub(r"layer_(?=\d)", "layer.", path).replace("/", ".")
        layer, _, kind = path.rpartition(".")
        if kind.endswith("_embeddings"):
            key = f"{path}.weight"
        elif path in keys:  # Older files keep Google's gamma and beta.
            key = path
        else:
            key = f"{layer}.weight" if kind in ("kernel", "gamma") else f"{layer}.bias"
        if key not in keys:
            return key, None
        return key, read(key).T if kind == "kernel" else read(key)

    return weights


def _scope(keys: Collection[str], landmark: str, default: str) -> str:
    """What comes before the encoder's own names, such as "bert." in a model with a head."""
    scopes = [key.removesuffix(landmark) for key in sorted(keys) if key.endswith(landmark)]
    return min(scopes, key=len, default=default)


def _damaged(file: Path, origin: str) -> UserError:
    name = file.name.removesuffix(".index")
    return UserError(
        f"Cannot read the weights {name} in {origin}: damaged or cut short. Download them again."
    )
