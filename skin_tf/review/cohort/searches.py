"""Starts searches, and gives each reviewer their next case."""

import functools
import random
import threading
import time
from collections.abc import Sequence

import numpy as np

from skin_tf.data.labels import identity
from skin_tf.errors import UserError
from skin_tf.review.cohort.course import until_checks
from skin_tf.review.cohort.log import Log
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.preparation import Preparation
from skin_tf.review.cohort.ranking import Ranker
from skin_tf.review.cohort.records import Read, Search
from skin_tf.review.cohort.tally import Tally
from skin_tf.review.store import Store

LEASE_SECONDS = 600
CHANCE: random.Random = random.SystemRandom()


class Searches:
    def __init__(self, store: Store, cues: str) -> None:
        self.population = Population(store)
        self.log = Log(store, self.population)
        self._prepare = functools.partial(Preparation, store.folder, self.population, cues)
        self._preparation: Preparation | None = None
        self._lock = threading.Lock()
        self._leases: dict[int, tuple[str, float]] = {}  # By read: whose it is, and since when.
        self._tally = functools.lru_cache(8)(functools.partial(Tally.of, len(self.population)))

    def preparation(self, *, again: bool = False) -> Preparation:
        """Starts on first use, and `again` if it has failed."""
        with self._lock:
            if self._preparation is None or (again and self._preparation.problem):
                self._preparation = self._prepare()
            return self._preparation

    def put(
        self,
        number: int | None,
        name: str,
        description: str,
        ids: Sequence[str],
        label: int | None,
        reviewer: str,
    ) -> int:
        """Starts a search, or changes one. It takes in the true cases `ids`, and the decisions on `label`."""
        known = {} if label is None else self.population.labelled(label)
        named = dict(zip(self.population.find(ids), ids, strict=True))
        known |= dict.fromkeys(named, (True, reviewer))
        with self._lock:
            if any(
                identity(each.name) == identity(name) for each in self.log.searches() if each.number != number
            ):
                raise UserError("Another search has this name.")
            reads = [] if number is None else self.log.reads(self.log.search(number).number)
            for read in reads:
                if read.row in named and read.verdict != "yes":
                    raise UserError(f"The search has picked {named[read.row]} already. Answer it there.")
                known.pop(read.row, None)
            has_true = any(true for true, _ in known.values()) or any(each.verdict == "yes" for each in reads)
            if not (description or has_true):
                raise UserError("Describe a true case, or give the id of one.")
            return self.log.put_search(number, name, description, known)

    def tally(self, reads: Sequence[Read]) -> Tally:
        return self._tally(tuple(reads))

    def until_checks(self, reads: Sequence[Read]) -> int:
        """Only what the search itself has read of today's input can make a dry run."""
        steps = [
            each.step._replace(true=each.verdict == "yes")
            for each in reads
            if each.verdict == "yes" or (each.answer and each.picked != "known" and not each.earlier)
        ]
        return until_checks(len(self.population), steps)

    def undo(self, read: int, answer: int, reviewer: str) -> None:
        with self._lock:
            self.log.undo(read, answer, reviewer)
            self._leases[read] = reviewer, time.monotonic()

    def next_read(self, search: Search, reviewer: str) -> tuple[Read, np.ndarray | None] | None:
        """With the weights that picked it, if any did. None once all are answered.

        A case that was picked is shown until somebody answers it. The bound waits for that answer, so a
        reviewer keeps the case only for a time, even if their page stays open.
        """
        ranker, weights = self._ranker(), None
        with self._lock:
            reads, now = self.log.reads(search.number), time.monotonic()
            others = {
                read
                for read, (holder, seen) in self._leases.items()
                if holder != reviewer and now - seen < LEASE_SECONDS
            }
            waiting = [each for each in reads if not each.answer]
            if free := [each for each in waiting if each.number not in others]:
                read = free[0]
            elif len(reads) == len(self.population):
                return (waiting[0], None) if waiting else None
            elif search.order == "random" or (search.order == "automatic" and not self.until_checks(reads)):
                unread = np.setdiff1d(np.arange(len(self.population)), [each.row for each in reads])
                read = self.log.pick(search.number, int(unread[CHANCE.randrange(len(unread))]), "random")
            else:
                weights = self.weights(search, reads)
                row = ranker.likeliest(weights, [each.row for each in reads])
                read = self.log.pick(search.number, row, "likeliest")
            self._leases[read.number] = reviewer, now
            return read, weights

    def weights(self, search: Search, reads: Sequence[Read]) -> np.ndarray:
        answers = {each.row: each.verdict == "yes" for each in reads if each.verdict in ("yes", "no")}
        return self._ranker().weights(search.description, answers)

    def passages(self, weights: np.ndarray, read: Read) -> list[list[int]]:
        return self._ranker().passages(weights, read.row)

    def _ranker(self) -> Ranker:
        if self._preparation is None or self._preparation.ranker is None:
            raise UserError("The search is not ready yet.")
        return self._preparation.ranker
