"""The XML of the n2c2 2006 smoking and 2008 obesity challenges.

2006: root > RECORD[@ID] > SMOKING[@STATUS], TEXT
2008 texts: root > docs > doc[@id] > text
2008 judgments: root > diseases[@source] > disease[@name] > doc[@id, @judgment]
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, require
from skin_tf.data.formats.streams import open_bytes
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import expand
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_JUDGMENTS = {"Y": 1, "N": 0, "Q": 0, "U": 0}  # Yes, no, questionable, unmentioned.
_MAX_RECORD_ELEMENTS = 100_000

Judgments = dict[str, dict[str, int]]  # Disease -> document id -> 0 or 1.


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    path = file.path
    positions = require(["id", "text", "label"], columns, path)
    labelled = any(column.flag == "label_column" for column in columns)
    judgments = _read_judgments(options) if labelled and options.label_files else None
    number = unjudged = 0
    for number, (record, _) in enumerate(_records(file), start=1):
        where = f"{path}, record {number}"
        old = record.tag == "RECORD"
        identifier, text = record.get("ID" if old else "id"), record.find("TEXT" if old else "text")
        if text is None:
            raise UserError(
                f"{where} has no text element. If the file holds judgments, give it as --label_files."
            )
        label: object = None
        if judgments is not None:
            key = (identifier or "").strip()
            label = {disease: by_id.get(key) for disease, by_id in judgments.items()}
            unjudged += not any(key in by_id for by_id in judgments.values())
        elif (status := record.find("SMOKING")) is not None:
            label = status.get("STATUS")
        elif labelled and not old:
            raise UserError(f"{path} holds texts alone. Name the files of judgments with --label_files.")
        cells = [identifier, "".join(text.itertext()), label]
        yield where, {column: cells[index] for column, index in positions.items()}
    if not number:
        raise UserError(f"{path} has no RECORD or doc element. XML must be in an n2c2 2006 or 2008 layout.")
    if unjudged == number:
        raise UserError(f"--label_files has no judgment for any document of {path}. Add the file that does.")
    if unjudged:
        logger.warning(
            "%s: %d document(s) have no judgment, so all their labels are unknown.", path, unjudged
        )


def _read_judgments(options: ReadOptions) -> Judgments:
    sources: dict[str, Judgments] = defaultdict(lambda: defaultdict(dict))
    wanted = options.label_source and options.label_source.lower()
    for file in (file for pattern in options.label_files for file in expand(pattern)):
        for number, (record, parents) in enumerate(_records(file), start=1):
            where = f"{file.path}, judgment {number}"
            above = {name: value.strip() for parent in parents for name, value in parent.attrib.items()}
            value = _JUDGMENTS.get(record.get("judgment", "?").strip().upper())
            if not {"source", "name"} <= above.keys() or "id" not in record.attrib:
                raise UserError(f"{where} is not a diseases > disease > doc element. Check --label_files.")
            source = above["source"].lower()
            by_id = sources[source][above["name"]]
            if not record.get("judgment", "").strip() or (wanted and source != wanted):
                continue
            if value is None:
                raise UserError(f"{where} is not one of {', '.join(_JUDGMENTS)}. Correct it.")
            if by_id.setdefault(record.attrib["id"].strip(), value) != value:
                raise UserError(f"{where} contradicts an earlier judgment of that document. Remove one.")
    if not sources:
        raise UserError("--label_files holds no judgments. Give the n2c2 2008 annotation files.")
    if wanted in sources or (not wanted and len(sources) == 1):
        return sources[wanted or next(iter(sources))]
    raise UserError(f"Choose the judgments with --label_source. Those found: {', '.join(sorted(sources))}.")


class _MeteredStream:
    """Counts the bytes of the record being parsed, which the parser would gather without end."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self._stream, self._path = stream, path
        self.record_bytes = 0

    def read(self, size: int) -> bytes:
        # Growing blocks keep expat from parsing one long token over and over.
        block = self._stream.read(max(size, min(self.record_bytes, 2**20)))
        self.record_bytes += len(block)
        limits.check_row_size(self.record_bytes, 0, str(self._path))
        return block


def _records(file: InputFile) -> Iterator[tuple[Element, list[Element]]]:
    """Yields each RECORD or doc element with its ancestors, then frees it."""
    parents: list[Element] = []
    elements = 0
    path = file.path
    with open_bytes(file) as content:
        stream = _MeteredStream(content, path)
        try:
            for event, element in iterparse(stream, events=("start", "end")):
                if event == "start":
                    parents.append(element)
                    elements += 1
                    if len(parents) > limits.MAX_NESTING:
                        raise limits.too_deep(str(path))
                    if elements > _MAX_RECORD_ELEMENTS:
                        raise UserError(
                            f"{path} is not in an n2c2 layout: too many elements. Check the file."
                        )
                    continue
                parents.pop()
                if element.tag in ("RECORD", "doc") and parents:
                    yield element, parents
                    parents[-1].remove(element)
                    stream.record_bytes = elements = 0
        except DefusedXmlException:
            raise UserError(f"{path} declares XML entities, which are unsafe. Remove its DOCTYPE.") from None
        except ParseError as error:
            raise UserError(
                f"{path}, line {error.position[0]}, is not well-formed XML. Check that the file is whole, "
                "that & and < are escaped, and that its first line declares its true encoding."
            ) from None
        except UserError:
            raise
        except (LookupError, ValueError):
            raise UserError(f"{path} declares an encoding that cannot be read. Save it as UTF-8.") from None
