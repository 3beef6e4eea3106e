"""One frozen encoder for all of a form's fields, in memory and in the export."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_POOL: ContextVar[dict[str, Any] | None] = ContextVar("frozen_layers", default=None)


@contextmanager
def sharing_frozen_layers() -> Iterator[None]:
    token = _POOL.set({})
    try:
        yield
    finally:
        _POOL.reset(token)


def frozen_layer(setting: str, make: Callable[[], Any]) -> Any:
    """The layer for the encoder that `setting` names. It must never train."""
    if (pool := _POOL.get()) is None:
        return make()
    if setting not in pool:
        pool[setting] = make()
    return pool[setting]
