"""Notes that a record system stores as RTF or HTML, to plain text."""

import html
import re
from collections.abc import Iterator

from skin_tf.data.patients import NOTE_BREAK
from skin_tf.errors import UserError

RTF_START = "{\\rtf"
_HTML_START = re.compile(
    r"(?i)[\s\ufeff]*(<\?xml[^<>]*>\s*|<!--[^<>]*-->\s*)*"
    r"<(!doctype html|html|head|meta|style|body|div|p|pre|span|font|table|[uo]l|h[1-6])(\s[^<>]*)?>"
)
_LINE_TAG = re.compile(r"(?i)<(br ?/?|/?p|/div|/tr|/li)>")
_ESCAPED_LINE_TAG = re.compile(r"(?i)&lt;(br ?/?|/p|/div|/html)&gt;")
_NOT_A_TAG = re.compile(r"(?i)<(?!/?[a-z][\w:]*(\s[^<>]*)?/?>|[!?])")  # As in "dose<b.i.d".
_BLOCKS = {
    *("address", "article", "blockquote", "br", "caption", "div", "dl", "dt", "footer", "h1", "h2", "h3"),
    *("h4", "h5", "h6", "header", "hr", "li", "ol", "p", "pre", "section", "table", "tr", "ul"),
}
_CELLS = ("td", "th", "dd")
_TRIES = 3  # RTF may hold HTML, and HTML may be escaped.


def plain_text(body: str, where: str = "A text") -> str:
    """Returns the text that a model reads, and that its evidence counts in. Only RTF and HTML are changed.

    Prose that merely has a tag in it, such as `<NAME>` or `<b>`, is not HTML.
    """
    if NOTE_BREAK in body:
        return NOTE_BREAK.join(plain_text(note, where) for note in body.split(NOTE_BREAK))
    for _ in range(_TRIES):
        line_tags = len(_LINE_TAG.findall(body))
        if RTF_START in body:
            body = "\n".join(filter(None, _rtf_documents(body, where))).strip()
        elif _HTML_START.match(body):
            body = html_text(body, where)
        elif line_tags > ("\n" in body.strip()):  # Prose whose lines are broken by tags.
            body = html_text(body.replace("\n", "<br>"), where)
        elif _ESCAPED_LINE_TAG.search(body) and "<" not in body:
            body = html.unescape(body)
        else:
            break
    return body


def passage_text(body: str, start: int, end: int) -> str:
    """The plain text of a stretch of an RTF or HTML body."""
    return plain_text((f"{RTF_START}1 %s}}" if RTF_START in body else "<p>%s</p>") % body[start:end])


def html_text(body: str, where: str) -> str:
    """Each block and each row of a table is a line."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    # The parser would drop whatever follows the end, such as an addendum.
    body = re.sub(r"(?i)</(html|body)\s*>", "<br>", _NOT_A_TAG.sub("&lt;", body))
    root = etree.fromstring(f"<html>{body}".encode(errors="replace"), parser)
    if parser.error_log.filter_from_fatals():
        raise UserError(f"{where} is HTML that cannot be read whole. Convert it to plain text.")
    etree.strip_elements(root, "script", "style", "title", "xml", with_tail=False)
    pieces, preformatted = [], 0
    for event, element in etree.iterwalk(root, events=("start", "end")):
        preformatted += (element.tag == "pre") * (1 if event == "start" else -1)
        if element.tag == "br" or (element.tag in _BLOCKS and element.getparent().tag not in _CELLS):
            pieces.append("\n")
        elif element.tag in _BLOCKS:  # A cell's first paragraph stays on its row's line.
            pieces.append(" " if element.getprevious() is None else "\n")
        elif element.tag in _CELLS:
            pieces.append(" ")
        elif element.tag == "input" and event == "start":
            pieces.append(_filled_in(element.attrib))
        text = (element.text if event == "start" else element.tail) or ""
        pieces.append(text if preformatted else re.sub(r"\s+", " ", text))
    lines = (" ".join(line.split()) for line in "".join(pieces).splitlines())
    return "\n".join(filter(None, lines))


def _filled_in(field: dict[str, str]) -> str:
    kind = field.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return "[x] " if "checked" in field else "[ ] "
    return f" {field.get('value', '')} " if kind == "text" else ""


def _rtf_documents(body: str, where: str) -> Iterator[str]:
    """striprtf stops at a document's end, but an addendum may follow, in RTF or not."""
    from striprtf.striprtf import rtf_to_text

    before, *documents = body.split(RTF_START)
    yield before
    for document in documents:
        depth, end = 1, len(document)
        for sign in re.finditer(r"\\.|[{}]", document):
            depth += {"{": 1, "}": -1}.get(sign[0], 0)
            if not depth:
                end = sign.end()
                break
        # Its pattern for links is slow, and copies the markup that lies between two of them.
        rtf = RTF_START + re.sub(r'HYPERLINK(?=\s")', "", document[:end])
        try:
            text = rtf_to_text(rtf, errors="replace")
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UserError(
                f"{where} is damaged RTF. Export it again, or convert it to plain text."
            ) from None
        yield text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").rstrip()  # Joins pairs.
        yield document[end:].strip("\0 \r\n")
