"""Limits on what the server takes in, so that overload is refused and never fills the memory."""

import asyncio
import gzip
import io
import zlib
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
        """The request's body, unpacked, which counts against the limits until the block ends."""
        _check_size(int(request.headers.get("content-length", 0)))
        if self.requests >= MAX_HELD_REQUESTS:
            raise overloaded()
        self.requests += 1
        body = io.BytesIO()
        try:
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for piece in request.stream():
                        self._hold(body, piece)
            except TimeoutError:
                raise HTTPException(408, f"The request took over {UPLOAD_SECONDS} s to arrive.") from None
            if "gzip" in request.headers.get("content-encoding", "").lower():
                packed, body = body.getvalue(), io.BytesIO()
                self._bytes -= len(packed)
                self._hold(body, _unpacked(packed))
            yield body.getvalue()
        finally:
            self.requests -= 1
            self._bytes -= body.tell()

    def _hold(self, body: io.BytesIO, piece: bytes) -> None:
        self._bytes += body.write(piece)
        _check_size(body.tell())
        if self._bytes > MAX_HELD_BYTES:
            raise overloaded()


def _unpacked(packed: bytes) -> bytes:
    """Stops just past the limit, however much more there is."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_BODY_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise HTTPException(400, "The body is not whole gzip, though Content-Encoding says so.") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The request is over the limit of {MAX_BODY_BYTES:,} bytes. Split it.")
