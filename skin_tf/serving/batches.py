"""Gathers the instances of concurrent requests into batches."""

import asyncio
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from skin_tf.serving.protocol import Answer, Instance, Signature

MAX_BATCH = 64
BATCH_BYTES = 2**19  # With padding. So a huge document travels alone, and pads no other.
SMALL_BYTES = 2**13  # Texts up to this size share a batch. Above it, those within a factor of two do.
GATHER_SECONDS = 0.002
# The largest request that each thread takes, in bytes. Of the first two, one can tokenize while the other is
# in the encoder. The last is kept for small requests, since a batch cannot be interrupted.
LANES = (math.inf, math.inf, 2**16)


class _Job:
    """One request."""

    def __init__(self, signature: Signature, instances: Sequence[Instance]) -> None:
        self.signature, self.instances = signature, instances
        self.sizes = [sum(map(len, instance)) + len(instance) for instance in instances]
        self.size = sum(self.sizes)
        self.waiting = deque(sorted(range(len(instances)), key=self.sizes.__getitem__))
        self.answers: list[Any] = [None] * len(instances)
        self.unanswered = len(instances)
        self.done: asyncio.Future[list[Answer]] = asyncio.get_running_loop().create_future()

    def next_kind(self) -> tuple[Signature, int]:
        """Instances of one kind may share a batch."""
        return self.signature, ((self.sizes[self.waiting[0]] - 1) // SMALL_BYTES).bit_length()


_Batch = list[tuple[_Job, int]]


class Batches:
    """Requests take turns, so a short one does not wait for the whole of a long one.

    Args:
        on_batch: Is told the size of each batch.
    """

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self._on_batch = on_batch
        self._jobs: deque[_Job] = deque()
        self._arrivals = [asyncio.Event() for _ in LANES]

    @property
    def waiting(self) -> int:
        """The instances that are in no batch yet."""
        return sum(len(job.waiting) for job in self._jobs if not job.done.done())

    def submit(self, signature: Signature, instances: Sequence[Instance]) -> asyncio.Future[list[Answer]]:
        """Cancelling the result withdraws what has not run."""
        job = _Job(signature, instances)
        self._jobs.append(job)
        for arrived in self._arrivals:
            arrived.set()
        return job.done

    async def work(self) -> None:
        with ThreadPoolExecutor(len(LANES), "model") as threads:
            lanes = zip(LANES, self._arrivals, strict=True)
            await asyncio.gather(*(self._work(threads, *lane) for lane in lanes))

    async def _work(self, threads: ThreadPoolExecutor, largest: float, arrived: asyncio.Event) -> None:
        while True:
            await arrived.wait()
            if self.waiting < MAX_BATCH:
                await asyncio.sleep(GATHER_SECONDS)
            if batch := self._take(largest):
                await self._run(batch, threads)
            else:
                arrived.clear()

    def _take(self, largest: float) -> _Batch:
        """One instance from each request up to that size in turn, of the kind that the first in line has."""
        self._jobs = deque(job for job in self._jobs if job.waiting and not job.done.done())
        if not (jobs := [job for job in self._jobs if job.size <= largest]):
            return []
        kind = jobs[0].next_kind()
        room = max(1, min(MAX_BATCH, BATCH_BYTES // (SMALL_BYTES << kind[1])))
        batch: _Batch = []
        while alike := [job for job in jobs if job.waiting and job.next_kind() == kind]:
            batch += [(job, job.waiting.popleft()) for job in alike[: room - len(batch)]]
            if len(batch) == room:
                break
        served = {job for job, _ in batch}
        self._jobs = deque(sorted(self._jobs, key=served.__contains__))  # They go to the back of the line.
        return batch

    async def _run(self, batch: _Batch, threads: ThreadPoolExecutor) -> None:
        self._on_batch(len(batch))
        first, instances = batch[0][0], [job.instances[row] for job, row in batch]
        try:
            answers = await asyncio.wrap_future(threads.submit(first.signature.answer, instances))
        except Exception as error:
            by_request = itertools.groupby(sorted(batch, key=lambda item: id(item[0])), lambda item: item[0])
            parts = [list(part) for _, part in by_request]
            if len(parts) > 1:  # Each runs alone, so that only the request with the bad text fails.
                for part in parts:
                    await self._run(part, threads)
            elif not first.done.done():
                first.done.set_exception(error)
            return
        for (job, row), answer in zip(batch, answers, strict=True):
            job.answers[row] = answer
            job.unanswered -= 1
            if not job.unanswered and not job.done.done():
                job.done.set_result(job.answers)
