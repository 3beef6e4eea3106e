"""Limits on what the server takes in, so that overload is refused and never fills the memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request

MAX_BODY_BYTES = 2**26  # Holds the longest document, even if JSON spells each character with twelve.
MAX_HELD_BYTES = 2**28
MAX_HELD_REQUESTS = 256
MAX_WAITING_INSTANCES = 8_192
UPLOAD_SECONDS = 60


def overloaded() -> HTTPException:
    return HTTPException(503, "The server is overloaded. Try again shortly.", {"Retry-After": "1"})


class Admission:
    def __init__(self) -> None:
        self.requests = self._bytes = 0

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """The request's body, which counts against the limits until the block ends."""
        _check_size(int(request.headers.get("content-length", 0)))
        if self.requests >= MAX_HELD_REQUESTS:
            raise overloaded()
        self.requests += 1
        pieces, size = [], 0
        try:
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for piece in request.stream():
                        pieces.append(piece)
                        size += len(piece)
                        self._bytes += len(piece)
                        _check_size(size)
                        if self._bytes > MAX_HELD_BYTES:
                            raise overloaded()
            except TimeoutError:
                raise HTTPException(408, f"The request took over {UPLOAD_SECONDS} s to arrive.") from None
            pieces = [b"".join(pieces)]
            yield pieces[0]
        finally:
            self.requests -= 1
            self._bytes -= size


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The request is over the limit of {MAX_BODY_BYTES:,} bytes. Split it.")
