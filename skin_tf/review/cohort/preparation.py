"""Gets the ranker ready. TensorFlow counts the terms once, in a process of its own that then ends."""

import contextlib
import hashlib
import multiprocessing
import os
import signal
import threading
import zipfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from skin_tf.data.cues import read_cues
from skin_tf.errors import UserError
from skin_tf.files import remove
from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.ranking import Ranker
from skin_tf.serving.web import describe_failure
from skin_tf.startup import start_lean

_PREFIX = "search-index-1-"  # The number is that of the terms' and the file's format.
_REPORT_EVERY = 100


def stored_indexes(folder: Path) -> list[Path]:
    """With what a killed process left half written."""
    return list(folder.glob("*search-index-*.npz*"))


def forget_other_inputs(folder: Path, population: Population) -> None:
    """An index tells of its patients' words, so it goes when they leave the review."""
    for path in stored_indexes(folder):
        if not path.name.startswith(_PREFIX + population.digest):
            remove(path)


def index_path(folder: Path, population: Population, cues: tuple[str, ...]) -> Path:
    return folder / f"{_PREFIX}{population.digest}-{hashlib.sha256(ascii(cues).encode()).hexdigest()[:8]}.npz"


class Preparation:
    """Starts at once. In the end it has a `ranker` or a `problem`."""

    def __init__(self, folder: Path, population: Population, cues: str) -> None:
        self.counted = 0
        self.ranker: Ranker | None = None
        self.problem: str | None = None
        self.thread = threading.Thread(target=self._prepare, args=(folder, population, cues), daemon=True)
        self.thread.start()

    def _prepare(self, folder: Path, population: Population, setting: str) -> None:
        try:
            cues = read_cues(setting)
            path = index_path(folder, population, cues)
            try:
                index = Index.load(path)
            except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):  # Missing, or damaged.
                self._count(path, population, cues)
                index = Index.load(path)
            self.ranker = Ranker(index)
        except Exception as error:
            self.problem = describe_failure(error)

    def _count(self, path: Path, population: Population, cues: tuple[str, ...]) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(theirs, path, population, cues), daemon=True)
        process.start()
        theirs.close()
        with ours, contextlib.suppress(EOFError):
            while True:
                if isinstance(message := ours.recv(), str):
                    raise UserError(message)
                self.counted = message
        process.join()
        if process.exitcode:
            raise UserError(f"Its process ended (status {process.exitcode}), perhaps out of memory.")


def _work(pipe: Connection, path: Path, population: Population, cues: tuple[str, ...]) -> None:
    def texts() -> Iterator[str]:
        for row, text in enumerate(population.texts()):
            if row % _REPORT_EVERY == 0:
                pipe.send(row)  # Fails, and so ends the work, if the app was killed.
            yield text

    start_lean()
    os.nice(5)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the app ends this one.
    try:
        Index.of(texts(), cues).save(path)
    except Exception as error:
        with contextlib.suppress(BrokenPipeError):
            pipe.send(error.strerror if isinstance(error, OSError) else describe_failure(error))
