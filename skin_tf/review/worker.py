"""Runs the `Adviser` in a process of its own, so that the page never waits for a model."""

import contextlib
import dataclasses
import functools
import gc
import logging
import multiprocessing
import os
import pkgutil
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any, Literal

from tqdm import tqdm

from skin_tf.errors import UserError
from skin_tf.review.adviser import Adviser
from skin_tf.review.forms.adviser import FormAdviser
from skin_tf.review.records import Advice, Conflict
from skin_tf.review.run_models import RunModels
from skin_tf.serving.web import describe_failure
from skin_tf.startup import start_lean

logger = logging.getLogger(__name__)

CLASSIFIER, TABLES = "skin_tf.classifier:Classifier", "skin_tf.review.tables:Tables"
FILLER = "skin_tf.review.forms.filler:Filler"
RESTARTS = 3
_GRACE_SECONDS = 5
_SHOWN_AT_ONCE = 8


class Worker:
    """The app's side of the process. `advice` is the last that it sent."""

    def __init__(self, run: RunModels, settings: dict[str, Any]) -> None:
        self.advice = Advice()
        self._arguments = run, (CLASSIFIER, TABLES, FILLER), settings
        self._sending, self._asking = threading.Lock(), threading.Lock()
        self._answer: Future[Any] | None = None
        self._stopping = False
        self._requests: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()

    def __enter__(self) -> "Worker":
        self._start()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._send, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._sending:
            self._stopping = True
        self._requests.put(("stop", None))
        self._process.terminate()
        self._listener.join(_GRACE_SECONDS)
        self._process.kill()
        self._listener.join()

    def wake(self, shown: int | None = None) -> None:
        """Says that the store has changed, or that a case is being shown with no suggestion or evidence."""
        self._requests.put(("wake", shown))

    def ask(self, method: Literal["propose", "keep"], *arguments: Any) -> Any:
        """Calls a method of the `Adviser`, and waits for its result."""
        with self._asking:
            answer = self._answer = Future()
            if not self._listener.is_alive():
                raise UserError(str(self.advice.problem))
            self._requests.put((method, arguments))
            if isinstance(result := answer.result(), UserError):
                raise result
            return result

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._arguments), name="review model")
        self._process.start()
        theirs.close()

    def _send(self) -> None:
        """On a thread, since the pipe can fill up during a long fit."""
        while (request := self._requests.get())[0] != "stop":
            with contextlib.suppress(OSError):
                self._pipe.send(request)

    def _listen(self) -> None:
        for restarts_left in reversed(range(RESTARTS + 1)):
            with contextlib.suppress(EOFError, OSError):
                while True:
                    self._receive(self._pipe.recv())
            self._process.join()
            problem = f"The model's process ended (status {self._process.exitcode}), perhaps out of memory."
            with self._sending:
                again = restarts_left > 0 and not self._stopping
                if not self._stopping:
                    self._receive(dataclasses.replace(self.advice, busy=again, problem=problem))
                if again:
                    self._start()
            self._receive(UserError(problem))
            if not again:
                return

    def _receive(self, message: Any) -> None:
        if isinstance(message, Advice):
            if message.problem and message.problem != self.advice.problem:
                logger.warning("The model could not learn: %s Decisions are still saved.", message.problem)
            self.advice = message
        elif self._answer and not self._answer.done():
            self._answer.set_result(message)


class Advisers:
    """Until its first decision, a review can turn from labels into a form, or back."""

    def __init__(
        self,
        run: RunModels,
        classifier: Any,
        tables: Any,
        filler: Any,
        settings: dict[str, Any],
        tell: Callable[[Advice], None],
    ) -> None:
        self._store, self._is_form = run.store, run.store.codebook().is_form
        self._new: dict[bool, Callable[[], Adviser | FormAdviser]] = {
            False: functools.partial(Adviser, run, classifier, tables, settings, tell),
            True: functools.partial(FormAdviser, run, filler, settings, tell),
        }
        self._adviser = self._new[self._is_form]()

    def current(self) -> Adviser | FormAdviser:
        with contextlib.suppress(UserError):  # If the store cannot be read, the adviser says so.
            if (is_form := self._store.codebook().is_form) != self._is_form:
                self._is_form, self._adviser = is_form, self._new[is_form]()
        return self._adviser


def _work(pipe: Connection, run: RunModels, kinds: tuple[str, ...], settings: dict[str, Any]) -> None:
    start_lean()
    os.nice(5)  # Behind the page and the browser, but not starved on a busy machine.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the app ends this one.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinds, so that partial files are cleared away.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("skin_tf").setLevel(logging.ERROR)  # Each refit would repeat the same warnings.
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed process leaks with a warning.
    classifier, tables, filler = map(pkgutil.resolve_name, kinds)
    advisers = Advisers(run, classifier, tables, filler, settings, pipe.send)
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (for good: each refit would draw progress bars)

    shown: list[int] = []
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            has_more = advisers.current().catch_up(shown)
            gc.collect()  # A replaced model is full of cycles.
            requests = [] if has_more else [pipe.recv()]
            while pipe.poll():
                requests.append(pipe.recv())
            for kind, value in requests:
                if kind != "wake":
                    pipe.send(_result(getattr(advisers.current(), kind), value))
                elif value is not None:
                    shown = [*shown, value][-_SHOWN_AT_ONCE:]


def _result(method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return method(*arguments)
    except Conflict as conflict:
        return conflict
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else describe_failure(error)
        return UserError(f"The model was not kept. {reason}")


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)
