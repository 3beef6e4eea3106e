"""FHIR's DocumentReference and DiagnosticReport, as flat rows. Nothing that they link to is fetched."""

import base64
import email.message
import io
import logging
from collections.abc import Iterable, Iterator
from typing import Any

from skin_tf.data.formats import office
from skin_tf.data.markup import html_text
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
# A resource's attachments are one document in several forms. The best comes first.
_TYPES = (
    "text/plain",
    "text/html",
    "application/xhtml+xml",
    "text/rtf",
    "application/rtf",
    _WORD,
    "application/pdf",
)

Record = tuple[str, dict[str, Any]]


def flattened(records: Iterable[Record], source: object, *, as_written: bool) -> Iterator[Record]:
    """Turns resources into rows, and leaves other records as they are."""
    skipped = 0
    for where, record in records:
        kind = record.get("resourceType")
        if kind is None or isinstance(record.get("text"), str):
            yield where, record
        elif kind == "Bundle":
            entries = enumerate(_list(record, "entry"), start=1)
            inner = ((f"{where}, entry {at}", _at(entry, "resource")) for at, entry in entries)
            yield from flattened(
                (pair for pair in inner if isinstance(pair[1], dict)), where, as_written=as_written
            )
        elif kind in ("DocumentReference", "DiagnosticReport") and not _is_withdrawn(record):
            yield where, _row(record, where, as_written)
        else:
            skipped += 1
    if skipped:
        logger.warning("%s: skipped %d FHIR resource(s) that are no documents, or in error.", source, skipped)


def _is_withdrawn(resource: dict[str, Any]) -> bool:
    return "entered-in-error" in (resource.get("status"), resource.get("docStatus"))


def _row(resource: dict[str, Any], where: str, as_written: bool) -> dict[str, Any]:
    subject = _at(resource, "subject", "reference") or _at(resource, "subject", "identifier", "value")
    dates = [
        *(resource.get(name) for name in ("date", "effectiveDateTime")),
        *(_at(resource, "effectivePeriod", "start"), _at(resource, "context", "period", "start")),
        resource.get("issued"),
    ]
    return resource | {
        "text": _text(resource, where, as_written),
        "subject": subject,
        "patient": subject and str(subject).partition("/_history")[0].rpartition("Patient/")[2],
        "date": next(filter(None, dates), None),
    }


def _text(resource: dict[str, Any], where: str, as_written: bool) -> str:
    attachments = [_at(each, "attachment") for each in _list(resource, "content")]
    attachments += _list(resource, "presentedForm")
    for wanted in _TYPES:
        found = [
            each for each in attachments if _at(each, "data") and _media(each).get_content_type() == wanted
        ]
        if found:
            return "\n\n".join(dict.fromkeys(_decoded(each, where, as_written) for each in found))
    if attachments:
        raise UserError(
            f"{where} has no attachment whose data is text, HTML, RTF, Word or PDF. A link is not followed. "
            "Export the documents with their data."
        )
    narrative = html_text(str(_at(resource, "text", "div") or ""), where)
    conclusion = str(resource.get("conclusion") or "")
    return narrative if conclusion in narrative else f"{narrative}\n\n{conclusion}".strip()


def _decoded(attachment: dict[str, Any], where: str, as_written: bool) -> str:
    media = _media(attachment)
    try:
        data = base64.b64decode("".join(str(attachment["data"]).split()) + "==", b"-_")
        if media.get_content_type() == _WORD:
            return office.word_text(io.BytesIO(data), where)
        if media.get_content_type() == "application/pdf":
            return office.pdf_text(io.BytesIO(data), where, as_written=as_written)
        text = data.decode(media.get_content_charset("utf-8")).removeprefix("\ufeff")
    except UserError:
        raise
    except (ValueError, LookupError):
        raise UserError(
            f"{where}: an attachment is not base64, or not in the charset of its contentType. Correct it."
        ) from None
    return html_text(text, where) if "html" in media.get_content_type() else text


def _media(attachment: Any) -> email.message.Message:
    """The standard library's reader of a media type, such as `text/plain; charset=utf-8`."""
    media = email.message.Message()
    media["Content-Type"] = str(_at(attachment, "contentType") or "text/plain")
    return media


def _list(resource: dict[str, Any], name: str) -> list[Any]:
    return resource[name] if isinstance(resource.get(name), list) else []


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
