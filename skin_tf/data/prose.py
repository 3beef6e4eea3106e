"""Finds texts that are not whole notes: encoded, cut short or dropped by their export."""

import base64
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from skin_tf.data import limits
from skin_tf.data.markup import RTF_START
from skin_tf.data.values import spells_missing


class _Kind(NamedTuple):
    name: str
    remedy: str
    start: re.Pattern[str]
    certain: bool = True  # If not, an odd note may start so too, and it is a fault only in most of a column.


_START = 600  # Characters that are looked at.
_ONE_A_ROW = "Convert the file to a table, with one document a row."
_PLACEHOLDER = r"""(?ix)\s*(
    [(<\[{]+ \s? (huge|long\s?|n|w)? ([cb]lob|memo|binary|bytea|long\stext) ([\s-][\w\s,.:-]{,30})? [)>\]}]+
    | n?[cb]lob | long\sbinary\sdata | <unsupported[\w\s]*>  # As database consoles print them,
    | [\w.$]+\.\w*lob\w*@\w+ | oracle\.sql\.\w+ | \[[bc]@\w+ | system\.(byte|char)\[\]  # and Java and .NET,
    | <([\w.]*lob\sobject|memory)\sat\s\w+> | \[object\s\w+\]  # and Python and JavaScript.
)\s*\Z"""
_REFERENCES = r"""(?x)([^\n]*\n){,8}?(
    TY\s\s-\s[A-Z]+\s*\n | PMID-\s\d+\s*\n | %0\s[A-Z][\w ]+\s*\n% | @\w+\{[^\s,]+,\s+\w+\s*=
)"""
_ENCODED = _Kind(
    "encoded, as base64 or hex is",
    "Decode it first.",
    re.compile(r"\s*(?:data:\S{,80},|\\x|0x)?((?:[\w+/-]{60,}\s+)*[\w+/-]+)=*\s*\Z", re.ASCII),
)
_KINDS = [
    _Kind(
        "a placeholder for a large object, so the export has dropped it",
        "Export the column as text.",
        re.compile(_PLACEHOLDER),
    ),
    _Kind("in HL7 v2, whose files hold many messages", _ONE_A_ROW, re.compile(r"\s*(MSH|FHS|BHS)\|\^")),
    _Kind("a list of references, in RIS, MEDLINE, EndNote or BibTeX", _ONE_A_ROW, re.compile(_REFERENCES)),
    _Kind("the bytes of a PDF", "Give the files themselves.", re.compile(r"\s*%PDF-\d")),
    _Kind(
        "XML, JSON or printed bytes",
        "Convert it to plain text first.",
        re.compile(r"""\s*(<\?xml|<ClinicalDocument|\[?\{\s*"\w+"\s*:|(bytearray\()?b['"].*\\[nx])"""),
        certain=False,
    ),
    _Kind(
        "the name of a file",
        "Give the files' text, or their folder.",
        re.compile(r"(?i)\s*(\S+|([a-z]:|\\)\\.*)\.(txt|pdf|rtf|docx?|html?|xml)\s*\Z"),
        certain=False,
    ),
    _Kind(
        "binary data, or encoded",
        "Check the --encoding, or decode it first.",
        re.compile(r"(?s).{,20}([\0-\7\ufffd][^\0-\7\ufffd]{,3}){6}|(?=\w*\d)[A-Za-z0-9+/]{60}"),
        certain=False,
    ),
]
# The first bytes of text, in UTF-8 or UTF-16, and of PDF, zip, gzip and old Office files.
_READABLE = re.compile(
    rb"(\xff\xfe|\xef\xbb\xbf)?([\t\n\r -~]\0?){9}|%PDF|PK\x03\x04|\x1f\x8b\x08|\xd0\xcf\x11"
)
# Where databases, their drivers and statistics packages cut a text.
_WIDTHS = {200, 244, 250, 500, 1_000, 2_000, 4_000, 8_000, *(2**power for power in range(8, 17))}
_SENTENCE_END = re.compile(r"""[^.][.!?。।]["')\]]?\s*\Z""")


class _Ending(NamedTuple):
    where: str
    within_sentence: bool
    within_word: bool


def is_empty(text: str) -> bool:
    return not text.strip() or spells_missing(text)


class TextSurvey:
    """`add` each text of one column, as its file has it. Then ask for its faults."""

    def __init__(self) -> None:
        self.count = self.not_prose = 0
        self.first_not_prose = self._first_certain = ""
        self._shortest, self._longest = limits.MAX_CASE_CHARACTERS, 0
        self._endings: dict[int, dict[int, _Ending]] = defaultdict(dict)  # By width, then by a text's hash.

    def add(self, text: str, where: str) -> None:
        if is_empty(text):
            return
        self.count += 1
        if kind := _kind_of(text[:_START]):
            fault = f"{where}: the text is {kind.name}. {kind.remedy}"
            self.not_prose += 1
            self.first_not_prose = self.first_not_prose or fault
            self._first_certain = self._first_certain or (fault if kind.certain else "")
        if not self._first_certain and (sign := _sign_of_a_cut(text)):
            self._first_certain = f"{where}: the text {sign}, so was cut short. Export it whole."
        self._shortest, self._longest = min(self._shortest, len(text)), max(self._longest, len(text))
        # A width may count bytes, or keep one for the end, and a cut may leave a space that was trimmed.
        sizes = {len(text), len(text.encode(errors="replace"))}
        widths = _WIDTHS & {size + short for size in sizes for short in range(3)}
        if self._shortest == self._longest:
            widths.add(len(text))
        for width in widths:
            if width >= min(_WIDTHS) and len(self._endings[width]) < 100:
                self._endings[width][hash(text)] = _ending(text, where)

    def fault(self) -> str:
        """What is wrong and what to do about it, or an empty string."""
        return self._first_certain or self.fault_of_most() or self._cut()

    def fault_of_most(self) -> str:
        return self.first_not_prose if 2 * self.not_prose >= self.count else ""

    def _cut(self) -> str:
        for width, endings in self._endings.items():
            unfinished = [each for each in endings.values() if each.within_sentence]
            if width in _WIDTHS:
                is_limit = self._longest <= width
            else:
                is_limit = self._shortest == self._longest and any(each.within_word for each in unfinished)
            if is_limit and len(unfinished) >= max(3, len(endings) / 2):
                return (
                    f"{unfinished[0].where}: this and other texts stop within a sentence, and none has over "
                    f"{self._longest:,} characters. So the export has cut them short. Export them whole."
                )
        return ""


def _kind_of(start: str) -> _Kind | None:
    if encoded := _ENCODED.start.match(start):
        digits = "".join(encoded[1].split())
        for decode in (bytes.fromhex, base64.urlsafe_b64decode):
            with suppress(ValueError):
                data = decode(digits[: len(digits) // 4 * 4])
                if _READABLE.match(data) or (len(data) > 30 and data[:-3].decode().isprintable()):
                    return _ENCODED
    return next((kind for kind in _KINDS if kind.start.match(start)), None)


def _sign_of_a_cut(text: str) -> str | None:
    if len(text) == limits.EXCEL_CELL_CHARACTERS:
        return "fills an Excel cell"
    if text.startswith(RTF_START) and (signs := re.sub(r"\\.", "", text)).count("{") > signs.count("}"):
        return "is RTF that does not end"
    return None


def _ending(text: str, where: str) -> _Ending:
    *words, last = re.findall(r"[^\W\d]+", text[-5_000:].lower()) or [""]
    is_stump = text[-1].isalpha() and last not in words and any(word.startswith(last) for word in words)
    return _Ending(where, not _SENTENCE_END.search(text[-8:]), is_stump)
