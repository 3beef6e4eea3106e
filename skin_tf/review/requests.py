"""What the routes for labels and for forms both take and give."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from fastapi import Path as InPath
from fastapi.responses import Response, StreamingResponse
from pydantic import BaseModel, Field, StringConstraints

from skin_tf.review.records import Mark

HISTORY_PAGE = 50

Number = Annotated[int, InPath(ge=0, lt=2**63)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5_000)]
Marks = Annotated[list[tuple[int, int, int | None]], Field(max_length=1_000)]
Part = Literal["all", "teaching", "checks", "skipped"]


class Asker(BaseModel):
    """Names and what is searched for travel in bodies, so that they stay out of addresses."""

    reviewer: Name


class Wanted(Asker):
    page: str = ""
    resumed: int | None = None
    disputed: bool = False


class LabelRow(BaseModel):
    id: int | None = None
    name: Annotated[str, StringConstraints(max_length=300)]
    descriptions: list[Annotated[str, StringConstraints(max_length=5_000)]] = []
    edited: bool = False  # In a draft. The other rows follow what anyone saves meanwhile.

    @property
    def sentences(self) -> list[str]:
        return [each.strip() for each in self.descriptions if each.strip()]


class History(Asker):
    search: str = ""
    kind: Literal["", "corrected", "skipped", "comment", "held_out", "changed", "unsaved"] = ""
    label: int | None = None
    start: Annotated[int, Field(ge=0)] = 0

    def matches(self, row: dict[str, Any], labels: Collection[int], words: list[str]) -> bool:
        return (
            bool(row.get(self.kind, True))
            and (self.label is None or self.label in labels)
            and self.search.casefold() in "\n".join(words).casefold()
        )

    def page_of(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        shown = rows[self.start : self.start + HISTORY_PAGE]
        return {"total": len(rows), "page_size": HISTORY_PAGE, "rows": shown}


def marks(given: list[tuple[int, int, int | None]]) -> list[Mark]:
    return sorted((Mark(*mark) for mark in dict.fromkeys(given)), key=lambda mark: mark[:2])


def attachment(folder: Path, name: str, write: Callable[[IO[bytes]], None]) -> Response:
    """It is written in the review's own `folder`, since it holds patients' text."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed once it is sent)

    def pieces() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    write(file)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces(), media_type="application/octet-stream", headers=headers)
