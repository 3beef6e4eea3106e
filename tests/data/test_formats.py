import csv
import datetime
import json
import os
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, check_input, find_split_files, read_documents
from skin_tf.data.documents import read_ahead
from skin_tf.data.formats import delimited
from skin_tf.errors import UserError
from tests.data.saving import HEADER, json_lines, read, refusal, save, save_workbook, table

ROWS = [["007", 'Café, "quoted"; and\na second line', "a"], ["2", "NA", "b"], ["null", "", "a"]]


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SAVED_WAYS = {
    "plain.csv": table([HEADER, *ROWS], lineterminator="\n"),
    "bom.CSV": "\ufeff" + table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "semicolons.csv": "sep=;\r\n" + table([HEADER, *ROWS], delimiter=";"),
    "tabs.tsv": table([HEADER, *ROWS], delimiter="\t"),
    "commas.tsv": table([HEADER, *ROWS]),
    "header.csv": table([[" ID", "Text ", "LABEL\xa0"], *ROWS]),
    "title.csv": table([["Export, May", "", ""], ["Text"], [], HEADER, *ROWS]),
    "empty_rows.csv": table([HEADER, [], ROWS[0], ["", "", ""], *ROWS[1:], []]),
    "trailing_delimiter.csv": table([HEADER, *([*row, ""] for row in ROWS)]),
    "joined.csv": table([HEADER, ROWS[0]]) + "\ufeff" + table([HEADER, *ROWS[1:]]),
    "totals.csv": table([HEADER, *ROWS, ["Grand Total", "", "3"]]),
    "units.csv": table([HEADER, ["", "-", "-"], *ROWS]),
    "packed.csv.gz": table([HEADER, *ROWS]),
    "backslashes.csv": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "spaced.csv": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "spaced_rows.csv": table([HEADER]) + table(ROWS, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "console.csv": table([HEADER, ["--", "----", "-"], *ROWS, [], ["(3 rows affected)"]], delimiter="|"),
    "array.json": json.dumps(RECORDS),
    "indented.json": "\ufeff" + json.dumps(RECORDS, indent=1),
    "wrapped.json.gz": json.dumps({"count": 3, "rows": RECORDS}),
    "objects.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "columns.json": json.dumps({name: dict(enumerate(row[name] for row in RECORDS)) for name in HEADER}),
    "joined.jsonl": json_lines(ROWS[:1]) + "\ufeff" + json_lines(ROWS[1:]),
    "plain.jsonl": json_lines(ROWS),
    "windows.jsonl.gz": "\ufeff" + json_lines(ROWS, ["Id", " TEXT", "labels"]).replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("name", SAVED_WAYS)
def test_every_way_of_saving_gives_the_same_documents(tmp_path, name):
    assert read(save(tmp_path / name, SAVED_WAYS[name])) == ROWS


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    texts=st.lists(
        st.text(st.sampled_from(',;\t|"\r\n \\é\u2028x\0') | st.characters(codec="utf-8")), max_size=5
    ),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_is_read_back_exactly(tmp_path_factory, texts, delimiter):
    folder = tmp_path_factory.mktemp("any")
    rows = [[str(number), text, "a"] for number, text in enumerate(texts)]
    assert read(save(folder / "a.csv", table([HEADER, *rows], delimiter=delimiter))) == rows
    assert read(save(folder / "a.jsonl", json_lines(rows))) == rows


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    junk=st.binary(max_size=40),
    name=st.sampled_from(["a.csv", "a.jsonl", "a.xml", "a.xlsx", "a.parquet", "a.sav", "a.pdf", "a.docx"]),
)
def test_junk_gets_a_message(tmp_path_factory, junk, name):
    assert name in refusal(save(tmp_path_factory.mktemp("junk") / name, b"?" + junk))


def test_a_note_of_a_million_characters_is_whole(tmp_path):
    text = 'word, "word"\n' * 80_000
    assert read(save(tmp_path / "a.csv", table([HEADER, ["1", text, "a"]])))[0][1] == text


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('1,"secret,a\n2,secret,b\n', "row 2: a quote is not closed"),
        ('1,"secret,a\n2,"secret",b\n', "row 2: a quote is not closed"),
        ("1,secret, more,a\n", "row 2 has 4 cell"),
        ("1,secret,a\n2,secret, more,\n", "row 3 has 4 cell"),
        ("1,secret, more,\n2,secret,a\n", "row 3 has 3 cell"),
        ('1,"two\nlines",a\n2,secret\nmore,a\n', "row 3 (line 4) has 2 cell"),
    ],
)
def test_a_malformed_row_is_named_and_not_quoted(tmp_path, body, expected):
    message = refusal(save(tmp_path / "a.csv", "id,text,label\n" + body))
    assert expected in message
    assert "secret" not in message


def test_a_row_may_lack_its_last_cells_but_not_its_first(tmp_path):
    start = "id,text,ward\n1,Seen,A\n2,Well\n"
    assert len(read(save(tmp_path / "a.csv", start + "3,Ill,B\n"), labelled=False)) == 3
    assert "row 4 has 2 cell" in refusal(save(tmp_path / "b.csv", start + "but ill,B\n"), labelled=False)


def test_one_column_keeps_its_empty_texts(tmp_path):
    path = save(tmp_path / "a.csv", 'text\nfirst; one\n""\ntext\n\n')
    assert read(path, labelled=False) == [[1, "first; one", None], [2, "", None], [3, "text", None]]


def test_a_missing_column_lists_those_found(tmp_path):
    path = save(tmp_path / "a.csv", "Export\nmrn;kind;label\n1;letter;a\n2;text;b\n")
    assert "'mrn', 'kind', 'label'" in refusal(path, labelled=False)
    assert "--text_column" in refusal(path)


@pytest.mark.parametrize(
    "row",
    [
        "a1,Smith has a cough. Seen today,a",
        "Smith has a bad cough,Smith is well now",
        "Smith,cough,home\nJones,fever,home",
        "MR12,Smith,cough\nMR13,Jones,fever",
        "Ann Smith,HIV positive\nBo Jones,chest pain",
        "Smith,1970-01-02,cough",
        "Smith coughs",
    ],
)
def test_a_file_with_no_header_is_not_quoted(tmp_path, row):
    assert "Smith" not in refusal(save(tmp_path / "a.csv", row))


def test_ambiguous_columns_are_refused(tmp_path):
    path = save(tmp_path / "a.csv", "text,text,label\nx,y,a\n")
    assert "2 columns named 'text'" in refusal(path)
    assert "names the column with the text" in refusal(path, label_column="Text")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_needs_the_flag(tmp_path, encoding):
    path = save(tmp_path / "a.csv", table([HEADER, *ROWS]).encode(encoding))
    assert "--encoding" in refusal(path)
    assert read(path, encoding=encoding) == ROWS


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"text": "secret', "not valid JSON"),
        ('["secret"]', "not a JSON object"),
        ('{"note": "secret"}', "no column 'text'"),
        ('{"text": ["secret"]}', "is a list"),
        ('{"text": "secret", "text": "other"}', "two values"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line, expected):
    message = refusal(save(tmp_path / "a.jsonl", json_lines(ROWS[:1]) + line))
    assert "line 2" in message and expected in message and "secret" not in message


def test_json_keys_may_be_absent_from_some_rows(tmp_path):
    path = save(tmp_path / "a.jsonl", '{"text": null}\n{"text": "x", "site": 3, "id": 9}\n')
    documents = read_documents(str(path), ReadOptions(keep_columns=("site",)), labelled=False)
    assert [(d.id, d.text, d.kept) for d in documents] == [(1, "", {"site": None}), (9, "x", {"site": 3})]


def test_a_cut_gzip_file_is_refused(tmp_path):
    path = save(tmp_path / "a.jsonl.gz", json_lines(ROWS))
    path.write_bytes(path.read_bytes()[:-12])
    assert "not a whole gzip file" in refusal(path)


def test_reading_is_lazy(tmp_path):
    path = save(tmp_path / "a.jsonl", json_lines(ROWS) + "broken")
    assert next(read_documents(str(path), ReadOptions(), labelled=True)).id == "007"


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    rows = [["Export"], [], HEADER, *ROWS, [], [5, "a_x000D_\nb", 1], [6, datetime.date(2024, 1, 2), 2]]
    path = save_workbook(tmp_path / "a.xlsx", About=[["Made in May"]], Notes=rows)
    assert read(path) == [*ROWS, [5, "a\r\nb", 1], [6, "2024-01-02 00:00:00", 2]]


def test_two_sheets_of_documents_need_a_choice(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", May=[HEADER, ROWS[0]], June=[HEADER, ROWS[1]])
    assert "--sheet one of: 'May', 'June'" in refusal(path)
    assert "no sheet 'July'" in refusal(path, sheet="July")
    assert read(path, sheet="june") == [ROWS[1]]


def test_a_folder_of_parquet_parts_is_numbered_throughout(tmp_path):
    for name, texts in [("part-1", ["c"]), ("part-0", ["a", None])]:
        part = pyarrow.table({"Text": texts, "labels": [["x", "y"]] * len(texts)})
        pyarrow.parquet.write_table(part, tmp_path / f"{name}.parquet")
    save(tmp_path / "_SUCCESS", "")
    save(tmp_path / "_delta_log" / "0.json", "{}")
    assert read(tmp_path) == [[1, "a", ["x", "y"]], [2, "", ["x", "y"]], [3, "c", ["x", "y"]]]


def test_text_files_take_their_class_from_the_folder(tmp_path):
    save(tmp_path / "sick" / "1.txt", "\ufeffone\r\ntwo")
    save(tmp_path / "well" / "2024" / "1.txt", "three")
    save(tmp_path / "well" / "._1.txt", b"\xff")
    expected = [["sick/1.txt", "one\r\ntwo", "sick"], ["well/2024/1.txt", "three", "well"]]
    assert read(tmp_path) == read(tmp_path / "**" / "*.txt") == read(tmp_path / "*") == expected
    assert "sub-folder" in refusal(tmp_path / "sick")
    assert read(tmp_path / "sick", labelled=False) == [["1.txt", "one\r\ntwo", None]]


def test_patterns_lists_and_literal_brackets(tmp_path):
    first, second = (save(tmp_path / name, "text\nx\n") for name in ["a[1].csv", "b.csv"])
    for pattern, expected in [
        (tmp_path / "*.csv", [first, second]),
        (first, [first]),
        (f"{second},{first}", [second, first]),
    ]:
        assert check_input(str(pattern), ReadOptions(), labelled=False) == expected


def test_wrong_paths_say_what_to_do(tmp_path):
    assert "holds no file" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe.csv")
    save(tmp_path / "old.doc", "")
    save(tmp_path / "a.jsonl", "")
    assert "does not exist" in refusal(tmp_path / "absent.csv")
    assert "No file matches" in refusal(tmp_path / "*.tsv")
    assert "is a pipe" in refusal(tmp_path / "pipe.csv")
    assert "Cannot tell the format" in refusal(tmp_path / "old.doc")
    assert "several formats" in refusal(tmp_path)
    assert "not a text encoding" in refusal(tmp_path, encoding="hex")


def test_split_files_are_found_by_name(tmp_path):
    with pytest.raises(UserError, match="no train file"):
        find_split_files(str(tmp_path))
    train = save(tmp_path / "Train.jsonl.gz", "")
    save(tmp_path / "train.py", "")
    save(tmp_path / "test" / "a.csv", "")
    assert find_split_files(str(tmp_path)) == (str(train), None, str(tmp_path / "test"))
    save(tmp_path / "train.csv", "")
    with pytest.raises(UserError, match="more than one train set"):
        find_split_files(str(tmp_path))


def test_checking_a_csv_loads_no_heavy_library(tmp_path):
    script = (
        "import sys, skin_tf.data as c; c.check_input(sys.argv[1], c.ReadOptions(), labelled=True);"
        "print({'tensorflow', 'keras', 'pandas', 'sklearn', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    path = save(tmp_path / "a.csv", table([HEADER, *ROWS]))
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


def test_a_csv_is_parsed_once(tmp_path, monkeypatch):
    path, lines = save(tmp_path / "a.csv", table([HEADER, *([row, "x", "a"] for row in range(1_000))])), []
    original = delimited.read_lines
    monkeypatch.setattr(
        delimited, "read_lines", lambda *given: (lines.append(line) or line for line in original(*given))
    )
    count, documents = read_ahead(lambda: read_documents(str(path), ReadOptions(), labelled=False))
    assert count == len(list(documents)) == 1_000 and len(lines) < 1_100


def test_an_input_that_is_too_large_to_keep_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("skin_tf.data.documents.SPOOL_BYTES", 1_500)
    path = save(tmp_path / "a.csv", table([HEADER, *ROWS]))
    count, documents = read_ahead(lambda: read_documents(str(path), ReadOptions(), labelled=False))
    assert (count, [document.text for document in documents]) == (3, [row[1] for row in ROWS])


@pytest.mark.parametrize(("delimiter", "cell"), [("\t", '"Fine" he said'), (",", '"\\"Fine\\" he said"')])
def test_another_way_of_quoting_may_first_show_late(tmp_path, delimiter, cell):
    rows = [[str(row), '"Fine" he said' if row == 250 else "Seen", "a"] for row in range(300)]
    content = "".join(delimiter.join(row) + "\n" for row in [HEADER, *rows])
    assert read(save(tmp_path / "a.csv", content.replace('"Fine" he said', cell))) == rows
