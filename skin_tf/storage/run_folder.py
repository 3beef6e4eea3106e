"""The layout of `--output_dir`. Imports no TensorFlow, so that a wrong or damaged folder shows at once."""

import hashlib
import itertools
import json
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from skin_tf.errors import UserError
from skin_tf.files import PARTIAL_SUFFIX, atomic_path, make_folder, remove, write_json
from skin_tf.storage import format_1, format_2

FORMAT_VERSION = 3
DESCRIPTION = "model.json"
METRICS = "metrics.json"
_CHECKSUMS = "checksums.json"
_SNAPSHOT = re.compile(r"model-[a-z]+-[0-9a-f]{8}")


class DamagedRun(UserError):
    def __init__(
        self, path: Path, remedy: str = "Restore it from a copy, or train again with --overwrite."
    ) -> None:
        super().__init__(f"The run folder is damaged: {path} is missing or has been changed. {remedy}")


class RunFolder:
    """Holds a snapshot of the model for each finished stage. A later one builds on the earlier ones' weights.

    `run.json` names the snapshots. A snapshot never changes, so replacing that one file replaces the model.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.work = self.path / "unfinished-training"

    def published(self) -> dict[str, str]:
        """The snapshots' names by stage, in order. Empty if no stage has finished."""
        manifest = self.path / "run.json"
        if not manifest.exists():
            return {}
        try:
            stored = json.loads(manifest.read_bytes())
            newer = stored["format_version"] > FORMAT_VERSION
            if not newer and stored["stages"] and all(map(_SNAPSHOT.fullmatch, stored["stages"].values())):
                return dict(stored["stages"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            newer = False
        if newer:
            raise UserError(
                f"{self.path} has format version {stored['format_version']}, and this skin-tf reads up to "
                f"{FORMAT_VERSION}. Upgrade skin-tf."
            )
        raise DamagedRun(manifest)

    def latest(self) -> str:
        """The snapshot of the last stage that finished."""
        if published := self.published():
            return list(published.values())[-1]
        if self.work.exists():
            raise UserError(
                f"Training in {self.path} has not finished. Run the training command again to resume."
            )
        self.refuse_lost_manifest()
        raise UserError(f"There is no trained model in {self.path}. Give the --output_dir of a training run.")

    def refuse_lost_manifest(self) -> None:
        """Models that `run.json` no longer names may be someone's only copy."""
        if not (self.path / "run.json").exists() and any(self.path.glob("model-*/checksums.json")):
            raise DamagedRun(self.path / "run.json")

    def verified(self, snapshot: str, name: str) -> Path:
        """The path of a snapshot's file, once its checksum is seen to hold."""
        path, expected = self.path / snapshot / name, self.checksums(snapshot).get(name)
        if not path.is_file() or _checksum(path) != expected:
            raise DamagedRun(path)
        return path

    def checksums(self, snapshot: str) -> dict[str, str]:
        path = self.path / snapshot / _CHECKSUMS
        try:
            return dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError, RecursionError):
            raise DamagedRun(path) from None

    def description(self, snapshot: str) -> dict[str, Any]:
        stored = json.loads(self.verified(snapshot, DESCRIPTION).read_bytes())
        if "format_version" not in stored:
            stored = format_1.migrate_description(stored)
        return format_2.migrate_description(stored) if stored["format_version"] <= 2 else stored

    def fresh_answers(self, snapshot: str) -> Path:
        """The one file of a snapshot that may change: what `--stage=eval` has learnt of it."""
        return self.path / snapshot / "fresh-answers.safetensors"

    def state(self) -> str:
        """Changes whenever the folder's answers do: with a new model, or a new cut."""
        fresh = self.fresh_answers(snapshot := self.latest())
        return f"{snapshot} {_checksum(fresh)}" if fresh.exists() else snapshot

    def add_snapshot(self, stage: str, write: Callable[[Path], None]) -> str:
        """Stores what `write` puts in a folder. It is not the folder's model until it is published."""
        name = f"model-{stage}-{uuid.uuid4().hex[:8]}"
        with atomic_path(self.path / name) as partial:
            partial.mkdir()
            write(partial)
            write_json(
                partial / _CHECKSUMS, {file.name: _checksum(file) for file in sorted(partial.iterdir())}
            )
        return name

    def publish(self, snapshots: dict[str, str]) -> None:
        """Makes `snapshots` the folder's model, and only then removes the others."""
        with suppress(DamagedRun):
            if self.published() == snapshots:
                return self._remove_others(snapshots)
        for child in list(self.path.iterdir()):
            if child.name == METRICS or child.suffix.lower() in (".html", ".htm"):  # They show another model.
                child.replace(self.outdated_path(child.name))
        write_json(self.path / "run.json", {"format_version": FORMAT_VERSION, "stages": snapshots})
        return self._remove_others(snapshots)

    def outdated_path(self, name: str) -> Path:
        """A free place for a file about an earlier model. It may be a card that someone has signed."""
        path = self.path / "outdated" / name
        make_folder(path.parent)
        numbered = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(2))
        return next(each for each in itertools.chain([path], numbered) if not each.exists())

    def _remove_others(self, snapshots: dict[str, str]) -> None:
        for child in self.path.iterdir():
            if _SNAPSHOT.fullmatch(child.name) and child.name not in snapshots.values():
                remove(child)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. The system releases the lock if the process is killed."""
        make_folder(self.path)
        try:
            held = filelock.FileLock(self.path / ".lock", mode=0o600).acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another process is using {self.path}. Wait for it, or use another folder."
            ) from None
        with held:
            for leftover in [
                *self.path.glob(f".model-*{PARTIAL_SUFFIX}"),
                *self.work.rglob(f".*{PARTIAL_SUFFIX}"),
            ]:
                remove(leftover)
            yield


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
