"""One version of a run folder's model. Training may replace it at any time, and no command may mix two."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skin_tf.errors import UserError
from skin_tf.storage.fresh_answers import read_fresh
from skin_tf.storage.job import Job
from skin_tf.storage.run_folder import DamagedRun, RunFolder

logger = logging.getLogger(__name__)


class StoredModel:
    """The folder's model as of now. `Classifier.load` takes one, and gives that very model or none.

    Attributes:
        snapshot: Its name in the folder.
        description: Its settings, its labels and how it was trained.
        fresh: Its answers for later labelled documents, which choose or check its cut.
    """

    def __init__(self, path: str | Path) -> None:
        self.folder = RunFolder(path)
        self.snapshot = self.folder.latest()
        with self.reading():
            self.description = self.folder.description(self.snapshot)
            self.fresh = read_fresh(self.folder, self.snapshot)

    @property
    def is_form(self) -> bool:
        return "fields" in self.description

    @property
    def is_current(self) -> bool:
        return self.folder.latest() == self.snapshot

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Tells files that a newer model has replaced from files that are damaged."""
        try:
            yield
        except (DamagedRun, FileNotFoundError):
            if self.is_current:
                raise
            raise UserError(
                f"The model in {self.folder.path} was replaced while it was being opened. "
                "Try again, to use the new one."
            ) from None

    def warn_if_unfinished(self) -> None:
        try:
            job = Job.unfinished(self.folder)
        except (DamagedRun, OSError):  # That is training's to report. The model is whole all the same.
            return
        if not (job and job.todo):
            return
        if self.snapshot in job.done.values():
            used = f"the model of the {self.description['spec']['stages'][-1]} stage alone, with no reader"
        else:
            used = "the model that the folder held before"
        logger.warning(
            "Training in %s has not finished, so this is %s. If it has stopped, run the training command "
            "again to resume.",
            self.folder.path,
            used,
        )
