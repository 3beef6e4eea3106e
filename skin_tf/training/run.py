"""Training in a run folder. All that can be checked without TensorFlow is checked before it is imported."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from skin_tf.config import Runtime, pick
from skin_tf.data import Splits
from skin_tf.encoders import Checkpoint, locate
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.registry import entry_for, ineffective
from skin_tf.startup import import_tensorflow
from skin_tf.storage.job import Job, configure, plan
from skin_tf.storage.run_folder import RunFolder
from skin_tf.training.cluster import is_chief

if TYPE_CHECKING:
    from skin_tf.pipeline import Pipeline

logger = logging.getLogger(__name__)


@contextmanager
def train(
    splits: Splits, folder: RunFolder, given: dict[str, Any], stage: str | None, overwrite: bool
) -> Iterator["Pipeline"]:
    """Runs `stage`, or all of them, resuming where the folder allows it. `given` is from `config.checked`.

    The run counts as unfinished until the block ends, so a kill while it is scored does not undo it.
    """
    runtime = Runtime(**pick(Runtime, given))
    runtime.refuse_int8("train")
    chief = is_chief(runtime)
    with ExitStack() as held:
        if chief:
            check_writable(folder.path, "--output_dir", folder=True)
            held.enter_context(folder.locked())
            job = plan(folder, given, stage, _fingerprints(splits), overwrite)
            checkpoints = _checkpoints(job, runtime)
            logger.info("%s", splits.summary())
            for name in ineffective(given, job.config):
                logger.warning("--%s has no effect on this model with these settings.", name)

        import_tensorflow()
        from skin_tf.training.devices import open_devices
        from skin_tf.training.stages import Training

        devices = open_devices(runtime, chief)
        stages_left = devices.from_chief(len(job.todo) if chief else 0)
        if not chief:  # Follows the plan that the chief has just recorded.
            config = configure(folder, given, stage)[0]
            job = (stages_left and Job.unfinished(folder)) or Job(folder, config, {}, folder.published(), [])
            checkpoints = _checkpoints(job, runtime)
        if devices.total(len(job.todo) != stages_left or not (job.todo or job.done)):
            raise UserError("Every worker must see the same --output_dir. Put it on a shared file system.")
        yield Training(job, splits, checkpoints, devices, runtime).run()
        if chief:
            job.close()


def _checkpoints(job: Job, runtime: Runtime) -> dict[str, Checkpoint]:
    """Finds every stage's encoder now, so that a wrong name does not wait for the stage before it."""
    settings = [entry_for(job.config.model).stages[stage] for stage in job.todo]
    return {
        setting: locate(getattr(job.config, setting), runtime.checkpoints_path)
        for setting in settings
        if setting
    }


def _fingerprints(splits: Splits) -> dict[str, str]:
    labels = json.dumps([splits.labels.names, splits.labels.multi_label])
    return {
        "set of labels": hashlib.sha256(labels.encode()).hexdigest(),
        "training data": splits.train.fingerprint(),
        "dev data": splits.dev.fingerprint(),
    }
