"""Notes as record systems store them, and as exports damage them."""

import base64
import gzip
import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf import plain_text
from skin_tf.data import ReadOptions, as_texts, read_documents, splits_from_memory
from skin_tf.errors import UserError
from tests.data.saving import json_lines, load, read, refusal, save, table

NOTE = "Café worker, BP <120.\nNo pneumonia."
RTF = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 Caf\'e9 worker, BP <120.\par No {\b pneu}monia.\par}"
HTML = "<div>Caf&eacute; worker,\n BP <120.</div><p>No <b>pneu</b>monia.</p>"
PROSE = "The knee is swollen and warm, and she cannot bear her weight on it. "


def with_texts(folder, texts):
    return save(folder / "a.jsonl", json_lines([[row, text, "a"] for row, text in enumerate(texts)]))


@pytest.mark.parametrize(
    "body",
    [
        RTF,
        r"{\rtf1 Caf\u233? worker, BP <120.}" + "\r\n" + r"{\rtf1 No pneumonia.}" + "\0",
        r"{\rtf1 Caf\u233? worker, BP <120.}No pneumonia.",
        HTML,
        html.escape(HTML.replace("<120", "&lt;120")),
        f"<!DOCTYPE html><html><head><title>T</title><style>p {{}}</style></head><body>{HTML}</body></html>",
        "<html><body>Café worker, BP &lt;120.</body></html>No pneumonia.<script>x</script><!-- y -->",
        "Café worker, BP <120.<BR/>No pneumonia.",
        "<pre>Café worker, BP &lt;120.\nNo pneumonia.</pre>",
        "<table><tr><td>Café worker,<td><p>BP &lt;120.</p><tr><th>No</th><td>pneumonia.</td></tr></table>",
    ],
)
def test_rtf_and_html_become_their_text(tmp_path, body):
    assert read(with_texts(tmp_path, [body]))[0][1] == as_texts([body])[0] == plain_text(body) == NOTE


@pytest.mark.parametrize(
    "text", ["<NAME> has BP <120 and >80.", "Dose<b.i.d, in <b>bold</b>\n &amp; so on ", "<script>x</script>"]
)
def test_prose_with_a_tag_in_it_is_left_alone(text):
    assert plain_text(text) == text


PIECES = [
    "<p>",
    "</p>",
    "<br>",
    "&lt;",
    "br>",
    "<td>",
    "<pre>",
    "{\\rtf1 ",
    "\\u-10179?",
    "\\'e9",
    *"<>{}\\ a\n\0",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_plain_text_stays_as_it_is(body):
    assert plain_text(plain_text(body)) == plain_text(body)


def test_the_text_that_evidence_counts_in_can_be_kept(tmp_path):
    rows = [["n2", "p", 1, RTF[:40]], ["n2", "p", 2, RTF[40:]], ["n1", "p", 1, HTML]]
    path = save(tmp_path / "a.csv", table([["id", "mrn", "line", "body"], *rows]))
    options = {"text_column": "body", "line_column": "line", "keep_columns": "Body"}
    notes = read_documents(str(path), ReadOptions(**options), labelled=False)
    assert [note.kept for note in notes] == [{"Body": NOTE}] * 2
    [case] = read_documents(str(path), ReadOptions(**options, patient_column="mrn"), labelled=False)
    assert case.kept == {"Body": [{"id": "n2", "text": NOTE}, {"id": "n1", "text": NOTE}]}


@pytest.mark.parametrize("body", [RTF, HTML])
def test_highlights_follow_the_text(tmp_path, body):
    marks = [[[body.index("No "), body.index("monia.") + 6]], []]
    rows = zip([body, "Other"], "ab", marks, strict=True)
    path = save(tmp_path / "a.jsonl", json_lines(rows, ["text", "label", "why"]))
    in_memory = splits_from_memory([body, "Other"], ["a", "b"], evidence=marks, dev_fraction=0.1, seed=0)
    for train in (load(path, evidence_column="why").train, in_memory.train):
        [(start, end, _)] = train.highlights[0]
        assert train.texts[0][start:end] == "No pneumonia."


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (base64.b64encode(b"Secret knee.").decode(), "encoded"),
        (base64.encodebytes(b"Secret. " * 900).decode(), "encoded"),
        (base64.b64encode("右肺见结节。".encode() * 9).decode(), "encoded"),
        (base64.b64encode(gzip.compress(b"Secret", mtime=0)).decode(), "encoded"),
        ("0x" + "Secret knee".encode("utf-16-le").hex(), "encoded"),
        *(
            (each, "placeholder")
            for each in ("<BLOB>", "[BLOB - 2 KiB]", "(NCLOB)", "[B@4e50df2e", "<Long Text>")
        ),
        *((each, "placeholder") for each in ("com.ibm.db2.jcc.am.Clob@1f", "<oracledb.LOB object at 0x7f>")),
        ("\x0bMSH|^~\\&|Secret", "HL7"),
        ("Provider: Library\r\n\r\nTY  - CHAP\r\nTI  - Secret\r\nER  - ", "RIS"),
        ("PMID- 123\nTI  - Secret", "MEDLINE"),
        ((PROSE * 500)[:32_767], "Excel cell"),
        ("{\\rtf1 Secret \\} and", "cut short"),
    ],
    ids=lambda value: value[:10],
)
def test_one_text_that_is_no_note_is_refused(tmp_path, text, kind):
    path = with_texts(tmp_path, ["Blob of mucus.", "Unremarkable", "=" * 70 + "\nSeen.", text])
    message = refusal(path)
    assert "line 4" in message and kind in message and "Secret" not in message
    assert read(path, as_written=True)[3][1] == plain_text(text)


@pytest.mark.parametrize("text", ["notes/0012.pdf", '{"note": "Seen"}', "S\0e\0c\0r\0e\0t\0", "<?xml ?><a/>"])
def test_what_an_odd_note_might_be_is_refused_in_most_of_a_column(tmp_path, text):
    assert len(read(with_texts(tmp_path, ["Seen.", "Well.", text]))) == 3
    assert "line 2: the text is" in refusal(with_texts(tmp_path, ["Seen.", text, text]))
    with pytest.raises(UserError, match=r"texts\[0\]: the text is"):
        splits_from_memory([text, text], [0, 1], dev_fraction=0.1, seed=0)


def test_texts_cut_at_one_length_are_refused(tmp_path):
    notes = [f"Day {'é' * day}. {PROSE * 70}" for day in range(1, 9)]
    for texts in (
        ["Short.", *(note[:4_000].strip() for note in notes)],
        [note.encode()[:2_000].decode() for note in notes],
        [note[:300] for note in notes],
    ):
        assert "the export has cut them short" in refusal(with_texts(tmp_path, texts))
    for texts in (
        [notes[0], *(note[:4_000] for note in notes)],
        [f"{note[:249]}." for note in notes],
        [f"{'word ' * 60}{day}" for day in range(9)],
    ):
        assert len(read(with_texts(tmp_path, texts))) == len(texts)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_several_columns_of_text(tmp_path, name):
    header, rows = ["Title", "body", "label"], [["One", RTF, "a"], ["Two", None, "b"], ["NULL", "Three", "a"]]
    path = save(tmp_path / name, table([header, *rows]) if name == "a.csv" else json_lines(rows, header))
    texts = [row[1] for row in read(path, text_column="title, body", missing_values="NULL")]
    assert texts == [f"One\n\n{NOTE}", "Two", "\n\nThree"]
    assert "no column 'summary'" in refusal(path, text_column="title,summary")
    assert "names the column with the text" in refusal(path, text_column="title,label")


def test_a_column_with_a_comma_in_its_name(tmp_path):
    path = save(tmp_path / "a.csv", table([["a", "b", "a,b"], ["x", "y", "z"]]))
    assert read(path, labelled=False, text_column="a,b")[0][1] == "z"
    assert read(save(tmp_path / "b.csv", "a,b\nx,y\n"), labelled=False, text_column="a,b")[0][1] == "x\n\ny"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
def test_a_mark_names_the_encoding(tmp_path, encoding):
    path = save(tmp_path / "a.tsv", "\ufefftext\r\nCafé\r\n".encode(encoding))
    assert read(path, labelled=False) == read(path, labelled=False, encoding="cp1252") == [[1, "Café", None]]


def test_advice_on_mixed_encodings_garbles_nothing(tmp_path):
    for name, encoding in (("1.txt", "cp1252"), ("3.txt", "cp1252"), ("4.txt", "utf-16")):
        save(tmp_path / name, "Café noir".encode(encoding))
    assert "--encoding" in refusal(tmp_path, labelled=False)
    assert {row[1] for row in read(tmp_path, labelled=False, encoding="cp1252")} == {"Café noir"}
    save(tmp_path / "2.txt", "Café noir")
    message = refusal(tmp_path, labelled=False).replace(f"{tmp_path}/", "")
    assert (
        "are UTF-8: 2.txt." in message
        and "as UTF-8: 1.txt, 3.txt." in message
        and "--encoding" not in message
    )
    assert "2.txt is UTF-8, which --encoding=cp1252 would garble" in refusal(
        tmp_path, labelled=False, encoding="cp1252"
    )
