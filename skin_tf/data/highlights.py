"""Passages that a person marked as deciding a document's label."""

from typing import NamedTuple


class Highlight(NamedTuple):
    start: int
    end: int
    class_index: int | None = None  # None if the highlight does not say which label it supports.
