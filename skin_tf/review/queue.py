"""Which case each open page gets next."""

import threading
import time
from collections.abc import Callable, Sequence

from skin_tf.review.records import Advice
from skin_tf.review.sides import HELD_OUT_ONE_IN
from skin_tf.review.store import Store

LEASE_SECONDS = 180  # A page renews its lease as it polls, which a browser may slow to once a minute.


class Queue:
    """Keeps two pages off one case while there are others. If they do meet, `Store.decide` settles it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._leases: dict[str, tuple[int, float]] = {}

    def renew(self, page: str) -> None:
        with self._lock:
            if page in self._leases:
                self._leases[page] = self._leases[page][0], time.monotonic()

    def release(self, page: str) -> None:
        with self._lock:
            self._leases.pop(page, None)

    def next_case(
        self, page: str, advice: Advice, begun: Sequence[int] = (), resumed: int | None = None
    ) -> int | None:
        """`begun` are the reviewer's own open cases, and `resumed` is the one that this tab was showing."""
        return self.lease(page, lambda count: self._open_cases(advice, count), begun, resumed)

    def lease(
        self, page: str, coming: Callable[[int], Sequence[int]], begun: Sequence[int], resumed: int | None
    ) -> int | None:
        """`coming` gives the open cases in order: at least so many, if there are."""
        with self._lock:
            now = time.monotonic()
            self._leases = {key: each for key, each in self._leases.items() if now - each[1] < LEASE_SECONDS}
            taken = {case for other, (case, _) in self._leases.items() if other != page}
            if not (cases := [*begun, *coming(len(taken) + 1)]):
                return None
            free = next((case for case in cases if case not in taken), cases[0])
            case = resumed if resumed is not None and resumed in begun else free
            self._leases[page] = case, now
            return case

    def _open_cases(self, advice: Advice, count: int) -> list[int]:
        decided = self._store.decided()
        done = {each.decision.case for each in decided}
        chosen = [case for case in advice.order if case not in done]
        teaching = chosen + self._store.open_cases(count, held_out=False)
        checks = self._store.open_cases(count, held_out=True)
        check_is_due = sum(each.held_out for each in decided) < (len(decided) + 1) // HELD_OUT_ONE_IN
        return self._store.changed_cases() + (checks + teaching if check_is_due else teaching + checks)
