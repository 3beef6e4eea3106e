"""From the name that a user gives an encoder to its checkpoint."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skin_tf.encoders.architecture import FAMILIES
from skin_tf.encoders.checkpoint import Checkpoint
from skin_tf.encoders.source import ARCHIVE_ENDINGS
from skin_tf.errors import UserError
from skin_tf.files import atomic_path, check_writable
from skin_tf.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

REPOSITORIES = {
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "base": "google-bert/bert-base-uncased",
    "e5": "intfloat/e5-small-v2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "nli": "cross-encoder/nli-MiniLM2-L6-H768",
}
# Pinned, so that a later upload changes no one's results.
REVISIONS = {
    REPOSITORIES["tiny"]: "30b0a37ccaaa32f332884b96992754e246e48c5f",
    REPOSITORIES["base"]: "86b5e0934494bd15c9632b12f734a8a67f723594",
    REPOSITORIES["e5"]: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    REPOSITORIES["minilm"]: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    REPOSITORIES["nli"]: "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
}
_SHORT_NAMES = {repository: name for name, repository in REPOSITORIES.items()}
_GOOGLE_NAMES = {"tiny": "uncased_L-2_H-128_A-2", "base": "uncased_L-12_H-768_A-12"}
_CHECKOUT = Path(__file__).parents[2]
_REPOSITORY_PATTERN = re.compile(
    r"(?!.*(--|\.\.|\.(zip|tar|gz|tgz|git)$))(\w[\w.-]*/)?\w([\w.-]{0,94}\w)?", re.ASCII
)


def locate(name: str, checkpoints_dir: Path | None = None) -> Checkpoint:
    """Finds an encoder, downloading it if need be, and checks all but its weights.

    Args:
        name: `tiny`, `e5`, `minilm`, `base`, `nli`, a Hugging Face name, a folder, a zip or a tar.
        checkpoints_dir: Where to look for a named encoder before Hugging Face. By default `checkpoints/` in
            the working directory, then in the checkout.
    """
    name = os.fspath(name)
    if not name:
        raise UserError(
            "The encoder's name is empty. Use tiny, e5, minilm, base, a Hugging Face name or a path."
        )
    path = Path(os.path.expanduser(name))
    # A short name wins over a folder in the working directory, which may well be a run called "base".
    if name not in REPOSITORIES and os.path.exists(path):
        return Checkpoint(path)

    repository = REPOSITORIES.get(name, name)
    if _REPOSITORY_PATTERN.fullmatch(repository):
        folders = [checkpoints_dir] if checkpoints_dir else [Path("checkpoints"), _CHECKOUT / "checkpoints"]
        for folder in folders:
            if found := _find_in(Path(folder).expanduser(), repository):
                logger.info("Using %s for the encoder %s.", found, name)
                return Checkpoint(found)
        is_mistyped_path = "/" in name and os.path.isdir(path.parent) and repository not in _SHORT_NAMES
        if not is_mistyped_path:
            from skin_tf.encoders import hub  # Its client is slow to import.

            return hub.fetch(repository, REVISIONS.get(repository))
    raise UserError(
        f"There is no folder or zip at {path.absolute()}. Check the path, "
        "or use tiny, e5, minilm, base or a Hugging Face name."
    )


def load_backbone(name: str, checkpoints_dir: Path | None = None) -> tuple[Any, Vocabulary]:
    """Returns the backbone that `locate` finds, such as KerasHub's `BertBackbone`, and its vocabulary."""
    checkpoint = locate(name, checkpoints_dir)
    backbone = FAMILIES[checkpoint.spec.family].build(checkpoint.spec)
    checkpoint.load_into(backbone)
    return backbone, checkpoint.vocabulary


def download(names: Sequence[str], checkpoints_dir: Path) -> list[Path]:
    """Puts each encoder in `checkpoints_dir`, where `locate` finds it with no network, and returns its path.

    An encoder that is there already, or that was given as a path, stays where it is.
    """
    checkpoints_dir = Path(checkpoints_dir).expanduser().absolute()
    check_writable(checkpoints_dir, "--checkpoints_dir", folder=True)
    paths = []
    for name in names:
        checkpoint = locate(name, checkpoints_dir)
        repository = REPOSITORIES.get(name, name)
        is_path = name not in REPOSITORIES and os.path.exists(os.path.expanduser(name))
        if is_path or _find_in(checkpoints_dir, repository):
            paths.append(checkpoint.path)
            continue
        paths.append(checkpoints_dir / _folder_names(repository)[0])
        with atomic_path(paths[-1], shared=True) as partial:
            partial.mkdir()
            checkpoint.copy_to(partial)
    return paths


def _folder_names(repository: str) -> list[str]:
    """What a copy of the repository may be called. `download` uses the first."""
    short_name = _SHORT_NAMES.get(repository, "")
    as_cloned = repository.rpartition("/")[2]
    names = [short_name, _GOOGLE_NAMES.get(short_name), repository.replace("/", "--"), repository, as_cloned]
    return [name for name in names if name]


def _find_in(folder: Path, repository: str) -> Path | None:
    paths = (
        folder / f"{name}{ending}" for name in _folder_names(repository) for ending in ("", *ARCHIVE_ENDINGS)
    )
    return next(filter(os.path.exists, paths), None)
