"""Which case each open page gets next."""

import threading
import time
from collections.abc import Sequence

from skin_tf.review.intake import HELD_OUT_ONE_IN
from skin_tf.review.records import Advice
from skin_tf.review.store import Decided, Store

LEASE_SECONDS = 180  # A page renews its lease as it polls, which a browser may slow to once a minute.


def disputed_cases(decided: Sequence[Decided], advice: Advice) -> list[int]:
    cases = {each.decision.number: each.decision.case for each in decided}
    return [cases[number] for number in advice.disputes if number in cases]


class Queue:
    """Keeps two pages off one case while there are others. If they do meet, `Store.decide` settles it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._leases: dict[str, tuple[int, float]] = {}

    def renew(self, page: str) -> None:
        with self._lock:
            if page in self._leases:
                self._leases[page] = self._leases[page][0], time.monotonic()

    def next_case(self, page: str, advice: Advice, *, disputed: bool) -> int | None:
        with self._lock:
            now, decided = time.monotonic(), self._store.decided()
            self._leases = {key: each for key, each in self._leases.items() if now - each[1] < LEASE_SECONDS}
            taken = {case for other, (case, _) in self._leases.items() if other != page}
            if disputed:
                cases = disputed_cases(decided, advice)
            else:
                cases = self._open_cases(decided, advice, len(taken) + 1)
            if not cases:
                return None
            case = next((case for case in cases if case not in taken), cases[0])
            self._leases[page] = case, now
            return case

    def _open_cases(self, decided: Sequence[Decided], advice: Advice, count: int) -> list[int]:
        done = {each.decision.case for each in decided}
        chosen = [case for case in advice.order if case not in done]
        teaching = chosen + self._store.open_cases(count, held_out=False)
        checks = self._store.open_cases(count, held_out=True)
        check_is_due = sum(each.held_out for each in decided) < (len(decided) + 1) // HELD_OUT_ONE_IN
        return checks + teaching if check_is_due else teaching + checks
