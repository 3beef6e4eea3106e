"""Putting off Ctrl-C and SIGTERM until a checkpoint is written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """Notes the first signal. A second one acts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._previous: dict[int, Any] = {}

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():
            heeded = [number for number in _STOPS if signal.getsignal(number) not in (signal.SIG_IGN, None)]
            self._previous = {number: signal.signal(number, self._note) for number in heeded}

    def release(self) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())

    def obey(self) -> bool:
        """Lets the signal do what it would have done. Returns whether there was one."""
        self.release()
        number, self.signal = self.signal, None
        if number is not None:
            signal.raise_signal(number)
        return number is not None

    def _note(self, number: int, frame: Any) -> None:
        self.signal = number
        self.release()


@contextmanager
def deferred_stop() -> Iterator[StopRequest]:
    request = StopRequest()
    request.listen()
    try:
        yield request
    finally:
        request.release()
    request.obey()
