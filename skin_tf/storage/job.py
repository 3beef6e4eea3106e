"""Deciding what a training command still has to do in a folder that may have been used before."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from skin_tf.config import Config
from skin_tf.errors import UserError
from skin_tf.files import remove, write_json
from skin_tf.registry import encoders_for, resolve
from skin_tf.storage import format_1, format_2
from skin_tf.storage.run_folder import DamagedRun, RunFolder

logger = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.safetensors"
Fingerprints = dict[str, str]  # Of the data, by a name that reads well in a message.


@dataclass
class Job:
    """A training run. While it is unfinished, the run folder keeps a record of it.

    Attributes:
        done: Snapshots of the finished stages that this run builds on.
        todo: The stages that remain.
        data, encoders: Fingerprints of what it trains on, and starts from.
        replacing: Whether the folder holds another model, which must stay until this run ends.
        owns_work: Whether the folder's unfinished work is this run's, and not a later stage's.
    """

    folder: RunFolder | None
    config: Config
    done: dict[str, str]
    todo: list[str]
    data: Fingerprints = field(default_factory=dict)
    encoders: Fingerprints = field(default_factory=dict)
    replacing: bool = False
    owns_work: bool = True

    @classmethod
    def unfinished(cls, folder: RunFolder) -> "Job | None":
        path = folder.work / "job.json"
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            config = format_2.migrate_config(format_1.migrate_config(stored["config"]))
            return cls(folder, **{**stored, "config": Config.from_json(config)})
        except (ValueError, KeyError, TypeError):
            raise DamagedRun(path, f"Remove {folder.work} to start the stage again.") from None

    def record(self) -> None:
        if self.folder:
            stored = {name: value for name, value in vars(self).items() if name != "folder"}
            write_json(self.folder.work / "job.json", stored | {"config": self.config.to_json()})

    def check_encoders(self, found: Fingerprints, overwrite: bool) -> None:
        """A checkpoint holds only the weights that train, so the rest must come from the same encoder."""
        changed = [name for name in found if self.encoders.get(name, found[name]) != found[name]]
        if self.folder and changed and changed[0] in encoders_for(self.config, self.todo[:1]):
            if self.has_progress and not overwrite:
                raise UserError(
                    f"The files of --{changed[0]} have changed since the run in {self.folder.path} began. "
                    "To resume it, put the old ones back. To start its stage again, add --overwrite."
                )
            remove(self.folder.work / self.todo[0])
        if found:
            self.encoders = self.encoders | found
            self.record()

    def finish_stage(self, stage: str, snapshot: str) -> None:
        assert self.folder is not None
        self.done[stage] = snapshot
        self.todo.remove(stage)
        self.record()
        self.publish()
        remove(self.folder.work / stage)

    def publish(self) -> None:
        """Publishes what is ready. Safe to repeat, as a kill can come just before it."""
        if self.folder and self.done and not (self.replacing and self.todo):
            self.folder.publish(self.done)

    def close(self) -> None:
        """Forgets the run. Until then the same command resumes it, even with `--overwrite`."""
        if self.folder and self.owns_work:
            remove(self.folder.work / "job.json")
            remove(self.folder.work)

    @property
    def has_progress(self) -> bool:
        assert self.folder is not None
        unpublished = bool(self.replacing and self.done and self.todo)
        return unpublished or any(any((self.folder.work / stage).rglob(CHECKPOINT)) for stage in self.todo)


def configure(
    folder: RunFolder | None, given: dict[str, Any], stage: str | None, overwrite: bool = False
) -> Job:
    """The job that the settings ask for, before any thought of resuming.

    A later stage by itself takes the earlier one's settings, so that they need not be given again.
    """
    running = (stage,) if stage else None
    config = resolve(given, running)
    stages = list(config.stages)
    if stage and stage not in stages:
        raise UserError(f"--model={config.model} has no {stage} stage. Use --stage=train.")
    earlier = stages[: stages.index(stage)] if stage else []
    job = folder and Job.unfinished(folder)
    if not earlier:
        # A command that an earlier release ran here goes on with that release's defaults.
        with suppress(UserError):
            old = (
                job.config
                if job
                else None
                if overwrite or not folder
                else _config_of(folder, folder.latest())
            )
            if old and old.defaults_version < config.defaults_version and resolve(given, running, old) == old:
                config = old
        return Job(folder, config, {}, [stage] if stage else stages)
    finished = job.done if job and earlier[-1] in job.done else folder.published() if folder else {}
    if not folder or earlier[-1] not in finished:
        place = folder.path if folder else "With no output_dir, there"
        verb = "holds" if folder else "is"
        raise UserError(f"{place} {verb} no finished {earlier[-1]} stage. Run --stage={earlier[-1]} first.")
    config = resolve(given, running, _config_of(folder, finished[earlier[-1]]))
    return Job(folder, config, {name: finished[name] for name in earlier}, [str(stage)])


def _config_of(folder: RunFolder, snapshot: str) -> Config:
    return Config.from_json(folder.description(snapshot)["spec"]["config"])


def plan(folder: RunFolder, asked: Job, overwrite: bool) -> Job:
    """The job to run, which has nothing to do if the folder already holds its result. Needs the lock."""
    config, stages, inherited, data = asked.config, asked.todo, asked.done, asked.data

    def changes_since(snapshots: dict[str, str]) -> str:
        stored = folder.description(list(snapshots.values())[-1])
        before, finished = Config.from_json(stored["spec"]["config"]), tuple(stored["spec"]["stages"])
        return _changes(before, config, finished, stages, stored["training"]["data"], data)

    if inherited and (changes := changes_since(inherited)):
        raise UserError(
            f"The {list(inherited)[-1]} stage in {folder.path} was trained otherwise: {changes}. Give the "
            "same data and settings, or train all stages again with --stage=train --overwrite."
        )
    try:
        published = folder.published()
    except DamagedRun:
        if not overwrite:
            raise
        published = {}

    # A script of `skim`, then `joint`, must be able to run again without disturbing `joint`'s progress.
    job, last = Job.unfinished(folder), stages[-1]
    finished = job.done if job and last in job.done else published
    if last in finished and not changes_since({last: finished[last]}):
        later_work = bool(job and job.todo and last in job.done)
        if later_work or not (overwrite or job):
            logger.info("%s already holds this model.", folder.path)
            return Job(folder, config, {last: finished[last]}, [], data, owns_work=not later_work)

    if job:
        changes = _changes(job.config, config, (*job.done, *job.todo), stages, job.data, data)
        if not changes:
            logger.info("Resuming the unfinished run in %s.", folder.path)
            job.config, job.todo = config, [name for name in stages if name not in job.done]
            job.record()
            job.publish()
            return job
        if job.has_progress and not overwrite:
            raise UserError(
                f"{folder.path} holds an unfinished run that differs: {changes}. To resume it, give the "
                "same data and settings. To drop it, add --overwrite. Or use another --output_dir."
            )

    if not (overwrite or inherited):
        folder.refuse_lost_manifest()
    if overwrite or not published:
        job = Job(folder, config, inherited, stages, data, replacing=published != inherited)
    elif changes := changes_since(published):
        raise UserError(
            f"{folder.path} holds a model that was trained otherwise: {changes}. To replace it, add "
            "--overwrite. Or use another --output_dir."
        )
    else:
        trained = folder.description(folder.latest())["spec"]["stages"]
        job = Job(folder, config, published, [name for name in stages if name not in trained], data)
    remove(folder.work)
    job.record()
    return job


def _changes(
    before: Config,
    now: Config,
    stages: tuple[str, ...],
    wanted: list[str],
    old_data: Fingerprints,
    data: Fingerprints,
) -> str:
    """Words the differences that matter to `stages`, for a command that runs the stages `wanted`."""
    old, new = before.affecting(stages), now.affecting(stages)
    if wanted[-1] not in stages:
        del old["num_key_segments"]  # Nothing is trained on it until the last stage.
    # Accumulation changes only the memory that a step needs, and is the remedy when that runs out.
    names = [name for name in old if old[name] != new.get(name) and "accumulation" not in name]
    # A different model or recipe changes most other settings too.
    names = [name for name in names if name in ("model", "recipe")] or names
    changes = [f"--{name} was {old[name]} and is now {new.get(name)}" for name in names]
    return "; ".join(
        changes + [f"the {name} changed" for name in old_data if old_data[name] != data.get(name)]
    )
