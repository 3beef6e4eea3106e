"""Word, PDF, old Excel, the statistics packages and FHIR."""

import base64
import datetime
import io
import json
import sys
import zipfile

import pandas as pd
import pypdf
import pyreadstat
import pytest
import xlwt
from matplotlib.figure import Figure

from skin_tf.data import ReadOptions, limits, read_documents
from tests.data.saving import read, refusal, save


def word(body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<document xmlns="{namespace}"><body>{body}</body></document>')
    return buffer.getvalue()


def run(text):
    return f"<r><t>{text}</t></r>"


def pdf(*pages, password=None):
    """Each page is a text, or None for a picture."""
    writer = pypdf.PdfWriter()
    for text in pages:
        figure = Figure()
        figure.text(0.1, 0.5, text) if text else figure.figimage([[0, 1], [1, 0]])
        figure.savefig(page := io.BytesIO(), format="pdf")
        writer.append(page)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def texts(path, **options):
    return [row[1] for row in read(path, labelled=False, **options)]


def test_a_word_document_has_its_tables_and_accepted_changes(tmp_path):
    cells = "".join(f"<tc><p>{run(text)}</p></tc>" for text in ("Margins", "clear"))
    body = (
        f"<p>{run('Grade ')}<del><r><delText>2</delText></r></del><ins>{run('3')}</ins></p>"
        f"<tbl><tr>{cells}</tr></tbl><sdt><sdtContent><p>{run('Size &lt;b')}</p></sdtContent></sdt>"
    )
    assert texts(save(tmp_path / "a.docx", word(body))) == ["Grade 3\nMargins clear\nSize <b"]


def test_a_pdf_needs_a_text_layer_on_every_page(tmp_path):
    assert texts(save(tmp_path / "a.pdf", pdf("First page.", "Second."))) == ["First page.\n\nSecond."]
    assert "page 2, is a scan" in refusal(
        path := save(tmp_path / "b.pdf", pdf("Cover.", None)), labelled=False
    )
    assert texts(path, as_written=True) == ["Cover."]
    assert "password" in refusal(save(tmp_path / "c.pdf", pdf("Secret.", password="x")), labelled=False)


def test_a_folder_may_mix_kinds_of_document(tmp_path):
    files = {"a/1.docx": word(f"<p>{run('One')}</p>"), "a/2.pdf": pdf("Two"), "b/3.rtf": "{\\rtf1 Three}"}
    for name, content in (files | {"b/4.htm": "<b>Four</b>", "b/5.txt": "Five"}).items():
        save(tmp_path / name, content)
    assert [row[1:] for row in read(tmp_path)] == [
        *([text, "a"] for text in ("One", "Two")),
        *([text, "b"] for text in ("Three", "Four", "Five")),
    ]


def test_limits_hold_for_documents(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARACTERS", 10)
    for name, content in (("a.docx", word(f"<p>{run('x' * 11)}</p>")), ("a.pdf", pdf("Six ch", "aracters"))):
        assert "limit of 10 characters" in refusal(save(tmp_path / name, content), labelled=False)
    monkeypatch.setattr(limits, "IN_MEMORY_ALLOWANCE", 2**20)
    assert "unpacked size" in refusal(save(tmp_path / "b.docx", word(" " * 2**22)), labelled=False)


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("About").write(0, 0, "Made in May")
    sheet = book.add_sheet("Notes")
    for row, cells in enumerate([["Export"], ["mrn", "text", "label", "day"], [70, "Café", True]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write(2, 3, datetime.date(2021, 6, 7), xlwt.easyxf(num_format_str="D-MMM-YY"))
    book.save(tmp_path / "a.xls")
    options = ReadOptions(patient_column="mrn", date_column="day")
    [case] = read_documents(str(tmp_path / "a.xls"), options, labelled=True)
    assert repr([case.id, case.text, case.label, case.notes[0].date]) == repr(
        [70, "Café", True, "2021-06-07"]
    )


@pytest.mark.parametrize("ending", ["sav", "zsav", "dta", "xpt"])
def test_statistics_packages(tmp_path, monkeypatch, ending):
    rows = [[row + 1.0, f"Café {row}", row % 2 + 1, datetime.date(2021, 6, 7)] for row in range(150)]
    frame, path = pd.DataFrame(rows, columns=["ID", "TEXT", "label", "day"]), tmp_path / f"a.{ending}"
    names = {"variable_value_labels": {"label": {1: "well", 2: "ill"}}}
    if ending == "xpt":
        pyreadstat.write_xport(frame, path)
    elif ending == "dta":
        pyreadstat.write_dta(frame, path, **names)
    else:
        pyreadstat.write_sav(frame, path, compress=ending == "zsav", **names)
    classes = (1, 2) if ending == "xpt" else ("well", "ill")
    assert repr(read(path)) == repr([[row + 1, f"Café {row}", classes[row % 2]] for row in range(150)])
    options = ReadOptions(patient_column="id", date_column="day")
    assert next(read_documents(str(path), options, labelled=False)).notes[0].date == "2021-06-07"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert read("-") == read(path)
    assert "damaged" in refusal(save(tmp_path / f"cut.{ending}", path.read_bytes()[:-700]))
    monkeypatch.setattr(limits, "STREAMED_ALLOWANCE", 1_000)
    monkeypatch.setattr(limits, "MAX_PACKING_RATIO", 1)
    assert "unpacked size" in refusal(path)


def attachment(kind, data):
    return {"contentType": kind, "data": base64.b64encode(data).decode()}


def resource(kind, id, **fields):
    return {"resourceType": kind, "id": id, "subject": {"reference": "Patient/p7"}, **fields}


@pytest.mark.parametrize("bundled", [False, True])
def test_fhir_resources(tmp_path, bundled):
    forms = [attachment("application/pdf", b"?"), attachment("text/plain; charset=latin-1", b"Caf\xe9")]
    resources = [
        {"resourceType": "Patient", "id": "p7", "text": {"div": "<div>Ann</div>"}},
        resource(
            "DocumentReference",
            "d1",
            date="2021-06-09T08:00:00Z",
            content=[{"attachment": each} for each in forms],
        ),
        resource("DocumentReference", "d2", status="entered-in-error"),
        resource("DiagnosticReport", "r1", effectiveDateTime="2021-06-08", conclusion="Benign."),
        resource(
            "DiagnosticReport",
            "r2",
            issued="2021-06-10",
            presentedForm=[attachment("text/rtf", b"{\\rtf1 Clear}")],
        ),
    ]
    if bundled:
        resources = [{"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}]
    path = save(tmp_path / "a.ndjson", "\n".join(map(json.dumps, resources)))
    assert read(path, labelled=False) == [
        ["d1", "Café", None],
        ["r1", "Benign.", None],
        ["r2", "Clear", None],
    ]
    [case] = read_documents(
        str(path), ReadOptions(patient_column="patient", date_column="date"), labelled=False
    )
    assert (case.id, [note.id for note in case.notes]) == ("p7", ["r1", "d1", "r2"])


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"url": "Binary/1"}, "A link is not followed"),
        ({"data": "Not base64."}, "not base64"),
        (attachment("image/tiff", b"II"), "no attachment"),
    ],
)
def test_a_fhir_document_without_its_text_is_refused(tmp_path, form, expected):
    path = save(tmp_path / "a.ndjson", json.dumps(resource("DiagnosticReport", "r", presentedForm=[form])))
    assert expected in refusal(path, labelled=False)
