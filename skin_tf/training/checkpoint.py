"""A stage's state on disk, written so that a kill at any moment leaves the last one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from skin_tf.errors import UserError
from skin_tf.parts.weights import assign, values_of
from skin_tf.storage.job import CHECKPOINT
from skin_tf.storage.run_folder import DamagedRun
from skin_tf.storage.weights import read_arrays, write_arrays


@dataclass
class Position:
    """How far a stage has come."""

    step: int = 0
    loss_sum: float = 0.0  # Over the steps of the current epoch.
    seconds: float = 0.0
    best_epoch: int = 0
    best_loss: float | None = None  # On dev, of the weights that are kept.
    averaged: int = 1  # How many epochs' weights those are the mean of.
    history: list[dict[str, Any]] = field(default_factory=list)  # A row for each finished epoch.


class Checkpointer:
    """Keeps the weights, the optimizer, the position and the best epoch's weights together in one file."""

    def __init__(self, folder: Path | None, learner: Any, writes: bool) -> None:
        self._path, self._writes = folder and folder / CHECKPOINT, writes
        self._weights = {f"weight/{index}": each for index, each in enumerate(learner.trainable_weights)}
        # A loss scale is left out, so that --dtype can change on resuming. It finds its level again.
        others = [learner.step, *learner.adam.variables]
        self._state = self._weights | {f"optimizer/{index}": each for index, each in enumerate(others)}
        self._best: dict[str, np.ndarray] = {}

    def restore(self) -> Position | None:
        if not (self._path and self._path.exists()):
            return None
        try:
            values, position = read_arrays(self._path)
            assign(self._state, values)
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise DamagedRun(self._path, "Remove that file to start the stage again.") from None
        self._best = {name.removeprefix("best/"): values[name] for name in values if name.startswith("best/")}
        return Position(**position)

    def save(self, position: Position) -> None:
        values = values_of(self._state if self._path else self._weights)
        if not all(np.isfinite(values[name]).all() for name in self._weights):
            raise not_finite(position.step)
        if self._path and self._writes:
            write_arrays(
                self._path,
                values | {f"best/{name}": each for name, each in self._best.items()},
                asdict(position),
            )

    def keep_as_best(self) -> None:
        self._best = values_of(self._weights)

    @contextmanager
    def averaged_with_best(self, share: float) -> Iterator[None]:
        """For a while, gives the model a mean in which today's weights have `share`."""
        current = values_of(self._weights)
        assign(
            self._weights, {name: share * current[name] + (1 - share) * self._best[name] for name in current}
        )
        yield
        assign(self._weights, current)

    def return_to_best(self) -> None:
        assign(self._weights, self._best)


def not_finite(step: int) -> UserError:
    return UserError(
        f"Training stopped at step {step}, as the loss is no longer a finite number. No checkpoint was "
        "harmed. Start again with a lower --learning_rate and --overwrite."
    )
