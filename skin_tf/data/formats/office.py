"""The text of Word and PDF documents, and the checks that Office's zipped formats share."""

import io
import logging
import zipfile
from typing import IO, Any

from skin_tf.data import limits
from skin_tf.data.formats.streams import damaged_if_it_fails
from skin_tf.data.markup import html_text
from skin_tf.data.options import AS_WRITTEN
from skin_tf.errors import UserError

_STAMP_CHARACTERS = 100  # A scanner or a fax may put this much text on a page's picture.
_PAGE_PIXELS = 500_000


def unpacked_size(stream: IO[bytes], source: object, ending: str = "") -> int:
    """Checks a zipped file against the limit, and returns the size of its parts with that ending."""
    with zipfile.ZipFile(stream) as archive:  # zipfile never unpacks more than the stated sizes.
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    limits.check_unpacked_size(sum(sizes.values()), stream.seek(0, io.SEEK_END), source, in_memory=True)
    return sum(size for name, size in sizes.items() if name.endswith(ending))


def word_text(stream: IO[bytes], where: str) -> str:
    """The body with its tables, text boxes and footnotes, as it stands once tracked changes are accepted."""
    import mammoth

    with damaged_if_it_fails(where, "a .docx document"):
        if unpacked_size(stream, where, ".xml") > limits.MAX_WORD_BYTES:
            raise UserError(
                f"{where} unpacks to over the limit of {limits.MAX_WORD_BYTES // 2**20} MiB. Save it as text."
            )
        page = mammoth.convert_to_html(stream, convert_image=lambda _: [], include_embedded_style_map=False)
    return html_text(page.value, where)


def pdf_text(stream: IO[bytes], where: str, *, as_written: bool) -> str:
    """The text layer of each page, and then the fields of a form that are filled in."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # Its warnings may quote the file.
    pages, length = [], 0
    with damaged_if_it_fails(where, "a PDF"):
        reader = pypdf.PdfReader(stream)
        for number, page in enumerate(reader.pages, start=1):
            pages.append(page.extract_text().strip())
            limits.check_document_size(length := length + len(pages[-1]), where)
            if not as_written and _is_scan(page, pages[-1]):
                raise UserError(
                    f"{where}, page {number}, is a scan with no text layer. Run OCR on the file first. "
                    + AS_WRITTEN
                )
        fields = (reader.get_fields() or {}).items()
        pages += [
            f"{name}: {field.value.lstrip('/')}" for name, field in fields if isinstance(field.value, str)
        ]
    if not (any(pages) or as_written):
        raise UserError(f"{where} has no text layer, so may be a scan. Run OCR on it first. {AS_WRITTEN}")
    return "\n\n".join(filter(None, pages))


def _is_scan(page: Any, text: str) -> bool:
    if not text or len(text) > _STAMP_CHARACTERS:
        return not text and bool(page.images.keys())
    drawn = page.get_inherited("/Resources", {}).get("/XObject")
    objects = [each.get_object() for each in drawn.get_object().values()] if drawn else []
    return any(each["/Width"] * each["/Height"] > _PAGE_PIXELS for each in objects if "/Width" in each)
