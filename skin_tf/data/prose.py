"""Counts the texts that a model can make nothing of: empty ones, and those that are not prose."""

import logging
import re
from collections import Counter

from skin_tf.data.values import spells_missing

logger = logging.getLogger(__name__)

_START = 600  # Characters that are looked at.
_CONVERT = "Convert them to plain text first."
_KINDS = {
    "are RTF": (re.compile(r"\A\s*\{\\rtf"), _CONVERT),
    "are HTML or XML": (
        re.compile(r"(?i)(<|&lt;)(/[a-z][\w:]*(>|&gt;)|br ?/?>|html|\?xml|!doctype)"),
        _CONVERT,
    ),
    "are encoded, as base64 or hex is": (
        re.compile(
            r"\A\s*(data:\S{,80},|\\x)?[A-Za-z0-9%]([\w+/=%-]{39,}\s*\Z|[\w+/]{59,75}\r?\n[\w+/=]{20})",
            re.ASCII,
        ),
        "Decode them first.",
    ),
    "are PDF, HL7, JSON or printed bytes": (
        re.compile(r"""\A\s*(%PDF-|MSH\||\[?\{\s*"\w+"\s*:|b['"].*\\[nx])"""),
        _CONVERT,
    ),
    "are names of files": (
        re.compile(r"(?i)\A\s*(\S+|([a-z]:|\\)\\.*)\.(txt|pdf|rtf|docx?|html?|xml)\s*\Z"),
        "Give the files' text, or a folder of .txt files.",
    ),
    "hold binary data": (
        re.compile(r"[\x00-\x08\ufffd].{,20}[\x00-\x08\ufffd].{,20}[\x00-\x08\ufffd]"),
        "Check the --encoding.",
    ),
}
_MISSING = "are a word for a missing value, such as NULL"


class TextSurvey:
    def __init__(self) -> None:
        self._count = self._empty = 0
        self._found: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, text: str, where: str) -> None:
        self._count += 1
        start = text[:_START]
        if not text.strip():
            self._empty += 1
        elif kind := _MISSING if spells_missing(start) else _kind_of(start):
            self._found[kind] += 1
            self._first.setdefault(kind, where)

    def warn(self, source: str) -> None:
        if self._empty:
            logger.warning("%s: %d of %d documents have no text.", source, self._empty, self._count)
        for kind, count in self._found.items():
            remedy = (
                "To read it as blank, name it in --missing_values." if kind == _MISSING else _KINDS[kind][1]
            )
            logger.warning(
                "%s: %d of %d texts %s, but are read as prose (first: %s). %s",
                *(source, count, self._count, kind, self._first[kind], remedy),
            )


def _kind_of(start: str) -> str | None:
    return next((kind for kind, (pattern, _) in _KINDS.items() if pattern.search(start)), None)
