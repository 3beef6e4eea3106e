"""Fetches an encoder from Hugging Face into the cache that its client keeps."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors

from skin_tf.encoders.architecture import parse_architecture
from skin_tf.encoders.checkpoint import Checkpoint, describe
from skin_tf.encoders.source import CONFIG_FILES, Source
from skin_tf.encoders.tokenizer_files import tokenizer_files
from skin_tf.encoders.weight_files import choose_weight_files
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10  # A hospital's firewall often drops a request without refusing it.


def fetch(repository: str, revision: str | None = None) -> Checkpoint:
    """Uses the network only if the cache has no whole copy. No other revision stands in for `revision`."""
    pin = {"revision": revision} if revision else {}
    if cached := _cached(repository, pin):
        return cached
    try:
        folder = _download(repository, pin)
    except UserError:
        raise
    except Exception as error:  # The client lets through the errors of whichever HTTP library it uses.
        raise UserError(_explain(error, repository, revision)) from error
    return Checkpoint(folder)


def _cached(repository: str, pin: dict[str, Any]) -> Checkpoint | None:
    for name in CONFIG_FILES:
        cached = huggingface_hub.try_to_load_from_cache(repository, name, **pin)
        if isinstance(cached, str):
            with suppress(UserError):
                return Checkpoint(Path(cached).parent)
    return None


def _download(repository: str, pin: dict[str, Any]) -> Path:
    def get(name: str) -> Source:
        return Source(Path(huggingface_hub.hf_hub_download(repository, name, **pin)).parent, repository)

    # The client reads HF_HUB_DISABLE_TELEMETRY as it is imported, which a program may have done already.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    listing = huggingface_hub.model_info(repository, timeout=_TIMEOUT_SECONDS, **pin).siblings or []
    names = {file.rfilename for file in listing if "/" not in file.rfilename}
    config_file = next((name for name in CONFIG_FILES if name in names), None)
    if config_file is None:
        raise UserError(f"{repository} has no config.json. Choose an encoder such as `base`.")

    # All that can be refused is refused before the large download.
    source = get(config_file)
    parse_architecture(source.read_json(config_file), repository)
    weight_files = choose_weight_files(names, repository, lambda name: get(name).read_json(name))
    for name in tokenizer_files(names):
        source = get(name)
    describe(source)

    logger.info("Downloading %s from Hugging Face.", repository)
    for name in weight_files:  # They come last, so a copy that has them has the tokenizer too.
        get(name)
    return source.path


def _explain(error: Exception, repository: str, revision: str | None) -> str:
    if isinstance(error, errors.GatedRepoError):
        return f"{repository} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            f"There is no folder {repository}, and Hugging Face gives no model of that name "
            f"(HTTP {error.response.status_code}). Use tiny, e5, minilm, base, a Hugging Face name, "
            "a folder or an archive. For a private model, run `hf auth login` first."
        )
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return (
            f"Cannot store {repository}: {error}. Set HF_HOME to a folder that you can write to, with room."
        )
    wanted = f"Revision {revision[:7]} of {repository}" if revision else repository
    cause = type(error).__name__
    if isinstance(error, errors.HfHubHTTPError):
        cause = f"HTTP {error.response.status_code}, from it or from a proxy or firewall on the way"
    return (
        f"{wanted} is not on this machine, and Hugging Face cannot be reached ({cause}). "
        "Check the name, the network and any HF_TOKEN. Or run "
        "`skin-tf --stage=download --checkpoints_dir=checkpoints` with the same encoder flags "
        "on a machine that has a network, and copy that folder here."
    )
