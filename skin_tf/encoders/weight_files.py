"""Which files of a folder or a repository hold the weights."""

import importlib.util
import re
from collections.abc import Callable, Collection
from typing import Any

from skin_tf.errors import UserError

SAFETENSORS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
PYTORCH = "pytorch_model.bin"
SAFE_TORCH = "2.10"  # Before it, `weights_only` could still run code: CVE-2026-24747.
INSTALL_TORCH = (
    f"Run `pip install 'torch>={SAFE_TORCH}' --index-url https://download.pytorch.org/whl/cpu` "
    "(the CPU build: the usual one overwrites TensorFlow's cuDNN), "
    f"or give a folder with a {SAFETENSORS} of the same model."
)


def choose_weight_files(
    names: Collection[str], origin: str, read_json: Callable[[str], dict[str, Any]] | None = None
) -> tuple[str, ...]:
    """Returns one file, or an index followed by its shards. `read_json` opens an index of safetensors."""
    if SAFETENSORS in names:
        return (SAFETENSORS,)
    if SHARD_INDEX in names and read_json:
        files = read_json(SHARD_INDEX).get("weight_map")
        if not files or not isinstance(files, dict):
            raise UserError(f"{SHARD_INDEX} in {origin} lists no weights. Copy it again.")
        shards = sorted(set(map(str, files.values())))
        if missing := [shard for shard in shards if shard not in names]:
            raise UserError(f"{origin} has {SHARD_INDEX} but not {', '.join(missing)}. Copy every shard.")
        return (SHARD_INDEX, *shards)
    prefixes = [name.removesuffix(".index") for name in names if name.endswith(".index")]
    if prefixes:
        prefix = max(prefixes, key=_training_step)
        shards = sorted(
            name for name in names if re.fullmatch(rf"{re.escape(prefix)}\.data-\d+-of-\d+", name)
        )
        if shards and len(shards) == int(shards[0].rpartition("-")[2]):
            return (f"{prefix}.index", *shards)
        if PYTORCH not in names:
            raise UserError(
                f"{origin} has {prefix}.index but not all of {prefix}.data-*. Copy those files too."
            )
    if PYTORCH not in names:
        raise UserError(
            f"{origin} has no weights. It needs {SAFETENSORS}, {PYTORCH}, "
            "or a TensorFlow checkpoint (bert_model.ckpt.index and bert_model.ckpt.data-*)."
        )
    if importlib.util.find_spec("torch") is None:
        raise UserError(
            f"{origin} has its weights only in {PYTORCH}, which takes PyTorch to read safely. {INSTALL_TORCH}"
        )
    return (PYTORCH,)


def _training_step(prefix: str) -> tuple[int, str]:
    """Orders model.ckpt-9000 before model.ckpt-150000."""
    step = re.search(r"-(\d+)$", prefix)
    return (int(step[1]) if step else -1, prefix)
