"""The model that is being served, and its replacement when a newer one is finished."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from skin_tf.serving.protocol import Signature
from skin_tf.serving.web import describe_failure

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RETRY_SECONDS = 30.0  # A folder that failed to load may have been half copied.


@dataclass(frozen=True)
class Version:
    number: int
    snapshot: str
    signatures: dict[str, Signature]


class Versions:
    """A request keeps the `current` that it began with, so a replacement drops none.

    Args:
        latest: Names the newest finished model.
        load: Loads the newest finished model.
    """

    def __init__(self, latest: Callable[[], str], load: Callable[[], dict[str, Signature]]) -> None:
        self._latest, self._load = latest, load
        self.current = self._loaded(1)
        self.failures = 0
        self._failed: tuple[str | None, float] | None = None  # Which snapshot, and when.
        self._uncollected = False

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.refresh)

    def refresh(self) -> None:
        if self._uncollected:  # A model is full of cycles, and its last requests are answered by now.
            gc.collect()
            self._uncollected = False
        snapshot = None
        try:
            snapshot = self._latest()
            if snapshot != self.current.snapshot and not self._failed_lately(snapshot):
                self.current, self._uncollected = self._loaded(self.current.number + 1), True
                logger.info("Now serving version %d, %s.", self.current.number, self.current.snapshot)
        except Exception as error:
            if not self._failed_lately(snapshot):
                self._failed, self.failures = (snapshot, time.monotonic()), self.failures + 1
                logger.warning("Still serving version %d. %s", self.current.number, describe_failure(error))

    def _failed_lately(self, snapshot: str | None) -> bool:
        if self._failed is None:
            return False
        return self._failed[0] == snapshot and time.monotonic() - self._failed[1] < RETRY_SECONDS

    def _loaded(self, number: int) -> Version:
        while True:
            snapshot, signatures = self._latest(), self._load()
            if snapshot == self._latest():  # Else there is no telling which of the two was loaded.
                return Version(number, snapshot, signatures)
