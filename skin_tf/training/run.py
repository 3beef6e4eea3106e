"""The one way to train. All that can be checked without TensorFlow is checked before it is imported."""

import dataclasses
import hashlib
import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from skin_tf.config import Config, Runtime, pick, recall_labels
from skin_tf.data import Splits
from skin_tf.data.cues import read_cues
from skin_tf.data.forms import FormSplits
from skin_tf.data.texts import encode
from skin_tf.encoders import Checkpoint, locate
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.parts.sharing import sharing_frozen_layers
from skin_tf.parts.spec import version_of
from skin_tf.registry import PARTS, encoders_for, ineffective, parts_for
from skin_tf.startup import import_tensorflow
from skin_tf.storage.job import Job, configure, plan
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.title import store_title
from skin_tf.training.cluster import is_chief
from skin_tf.training.field_splits import form_config, with_descriptions

if TYPE_CHECKING:
    from skin_tf.training.devices import Devices

logger = logging.getLogger(__name__)

Data = Splits | FormSplits


@contextmanager
def train(
    splits: Data | Callable[[Config], Data],
    folder: RunFolder | None,
    given: dict[str, Any],
    stage: str | None,
    overwrite: bool,
) -> Iterator[Any]:
    """Yields the `Pipeline`, or for a form the `FormPipeline`, once `stage` or all of them have run.

    It resumes where the folder allows it. `given` is from `config.checked`.
    The run counts as unfinished until the block ends, so a kill while it is scored does not undo it.
    With no folder, nothing is written.
    """
    runtime = Runtime(**pick(Runtime, given))
    runtime.refuse_int8("train")
    chief = is_chief(runtime)
    if folder and chief:
        check_writable(folder.path, "--output_dir", folder=True)
    job = configure(folder, given, stage, overwrite)
    cues = read_cues(job.config.cues)
    splits = splits(job.config) if callable(splits) else splits
    if isinstance(splits, FormSplits):
        choices: list[Any]
        job.config, choices = (
            form_config(job.config, splits),
            [each for each in splits.training.cells.values() if each.labels],
        )
    else:
        job.config, choices = with_descriptions(job.config, splits), [splits]
    recall_labels(vars(job.config), [name for each in choices for name in each.labels.names])
    # A described number needs no encoder.
    needs = (
        job.config
        if any(each.descriptions for each in choices)
        else dataclasses.replace(job.config, label_descriptions=None)
    )
    with ExitStack() as held:
        if chief:
            job.data = _fingerprints(splits)
            if job.config.cues not in ("english", "none"):
                job.data["text of the cues"] = _digest(cues)
            if folder:
                held.enter_context(folder.locked())
                job = plan(folder, job, overwrite)
            checkpoints = _checkpoints(needs, job, runtime)
            job.check_encoders({name: each.fingerprint() for name, each in checkpoints.items()}, overwrite)
            logger.info("%s", splits.summary())
            for name in ineffective(given, job.config):
                logger.warning("--%s has no effect on this model with these settings.", name)

        import_tensorflow()
        from skin_tf.training.devices import open_devices

        devices = open_devices(runtime, chief)
        stages_left = devices.from_chief(len(job.todo) if chief else 0)
        if not chief:  # Follows the plan that the chief has just recorded.
            if folder:
                job = (stages_left and Job.unfinished(folder)) or Job(
                    folder, job.config, folder.published(), []
                )
            checkpoints = _checkpoints(needs, job, runtime)
        if devices.total(len(job.todo) != stages_left or not (job.todo or job.done)):
            raise UserError("Every worker must see the same --output_dir. Put it on a shared file system.")
        with _failures_in_words(devices), sharing_frozen_layers():
            pipeline = _run(job, splits, checkpoints, devices, runtime)
        if folder and chief:
            store_title(folder, given)
        yield pipeline
        if chief:
            job.close()


def _checkpoints(config: Config, job: Job, runtime: Runtime) -> dict[str, Checkpoint]:
    """Finds every stage's encoder now, so that a wrong name does not wait for the stage before it."""
    names = encoders_for(config, job.todo)
    return {setting: locate(name, runtime.checkpoints_path) for setting, name in names.items()}


def _fingerprints(splits: Data) -> dict[str, str]:
    if isinstance(splits, FormSplits):
        cells = splits.training.cells
        return {
            "set of fields": _digest(f"{each.name}:{each.kind}" for each in splits.fields),
            "training data": splits.training.fingerprint(),
            "dev data": _digest([json.dumps(splits.is_dev.tolist())]),
            "text of the descriptions": _digest(json.dumps(each.descriptions) for each in cells.values()),
        }
    labels = json.dumps([splits.labels.names, splits.labels.multi_label])
    found = {
        "set of labels": hashlib.sha256(labels.encode()).hexdigest(),
        "training data": splits.train.fingerprint(),
        "dev data": splits.dev.fingerprint(),
    }
    if splits.descriptions:
        found["text of the descriptions"] = _digest([json.dumps(splits.descriptions)])
        found["unlabelled data"] = _digest(splits.unlabelled)
    return found


def _digest(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(hashlib.sha256(encode(text)).digest())
    return digest.hexdigest()


def _run(
    job: Job, splits: Data, checkpoints: dict[str, Checkpoint], devices: "Devices", runtime: Runtime
) -> Any:
    """Every worker of a cluster runs the same, and only the chief writes."""
    from skin_tf.storage.snapshot import load_snapshot, save_snapshot
    from skin_tf.training.form_stage import FormStage
    from skin_tf.training.history import write_history
    from skin_tf.training.stages import Stage
    from skin_tf.training.trainer import Workspace

    for entry in (PARTS[name] for name in parts_for(job.config, job.todo)):
        if entry.encoder in checkpoints:
            entry.load().check_encoder(job.config, entry.encoder, checkpoints[entry.encoder].architecture)
    folder, kind = job.folder, FormStage if isinstance(splits, FormSplits) else Stage
    pipeline: Any = None
    if folder and job.done:
        with devices.strategy.scope():
            pipeline = load_snapshot(folder, list(job.done.values())[-1], runtime.precision)

    def show_history(rows: list[dict[str, Any]]) -> None:
        if folder and devices.is_chief:  # A model that is being replaced keeps its own history meanwhile.
            earlier = pipeline.training["history"] if pipeline else []
            write_history(folder.work if job.replacing and job.todo else folder.path, earlier + rows)

    for stage in list(job.todo):
        encoders = repr(sorted(job.encoders.items()))
        workspace = Workspace(
            runtime, devices, folder.work / stage if folder else None, encoders, show_history
        )
        pipeline = kind(stage, job.config, splits, checkpoints, workspace).run(pipeline)  # type: ignore[arg-type]
        pipeline.training |= {"data": job.data, "precision": runtime.precision}
        pipeline.training["version"] = version_of(pipeline.spec.to_json(), job.data, pipeline.part_weights)
        devices.from_chief()
        if folder and devices.is_chief:
            job.finish_stage(stage, save_snapshot(pipeline, folder, list(job.done.values())))
    if job.replacing:
        show_history([])
    assert pipeline is not None
    return pipeline


@contextmanager
def _failures_in_words(devices: "Devices") -> Iterator[None]:
    import tensorflow as tf

    try:
        yield
    except tf.errors.ResourceExhaustedError:
        raise UserError(
            "Training ran out of memory or disk. Free some, or raise --gradient_accumulation_steps, "
            "which needs less memory for the same batch."
        ) from None
    except sqlite3.Error as error:
        raise UserError(
            f"The feature cache failed: {error}. Check the free space of the run folder and of TMPDIR, then "
            "run again. If it is damaged, remove features.sqlite from the run folder's unfinished-training."
        ) from None
    except tf.errors.OpError as error:
        if not devices.many_workers:
            raise
        raise UserError(
            f"Lost another worker ({type(error).__name__}). Start all workers again to resume."
        ) from None
