"""Files as databases, consoles and annotation tools write them."""

import gzip
import io
import json
import sys
import zipfile

import pandas as pd
import pytest

from skin_tf.data import (
    LabelSet,
    ReadOptions,
    check_input,
    iter_cases,
    load_examples,
    load_splits,
    splits_from_memory,
)
from skin_tf.errors import UserError
from tests.data.saving import HEADER, json_lines, load, read, refusal, save, table

ROWS = [
    [str(row + 10), f"The patient in bed {row} slept well and ate all day", "ab"[row % 2]] for row in range(8)
]


def bare(rows, delimiter):
    return "".join(delimiter.join(row) + "\n" for row in [HEADER, *rows])


def with_texts(**texts):
    return [[id, texts.get(f"n{id}", text), label] for id, text, label in ROWS]


def packed(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def from_memory(texts, labels, **more):
    return splits_from_memory(texts, labels, dev=(texts, labels), dev_fraction=0.1, seed=0, **more)


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize(
    "texts",
    [
        {"n11": '"I ache', "n15": 'Grew 2"'},
        {"n11": '"I ache', "n12": 'Grew 2"'},
        {"n11": '"Fine" he said'},
        {"n17": '"Oh'},
    ],
)
def test_quotes_in_a_file_that_quotes_nothing_are_text(tmp_path, caplog, delimiter, texts):
    assert read(save(tmp_path / "a.tsv", bare(with_texts(**texts), delimiter))) == with_texts(**texts)
    assert "all quotes are read as text" in caplog.text


def test_stray_quotes_between_commas_are_refused(tmp_path):
    path = save(tmp_path / "a.csv", bare(with_texts(n11='"I ache', n15='Grew 2"'), ","))
    assert "row 3: a quote opens a cell that runs over" in refusal(path)


@pytest.mark.parametrize(
    ("delimiter", "text"), [(",", "Ate, slept\nWell, rested"), ("\t", "Pulse:\t80\nSkin:\tdry")]
)
def test_a_note_with_a_delimiter_on_each_line_is_one_note(tmp_path, caplog, delimiter, text):
    rows = with_texts(n12=text)
    assert read(save(tmp_path / "a.csv", table([HEADER, *rows], delimiter=delimiter))) == rows
    assert not caplog.text


def test_backslashes_that_escape_nothing_stay(tmp_path):
    path = save(tmp_path / "a.csv", 'id,text,label\n1,"Said \\"no\\" w\\o pain",a\n')
    assert read(path) == [["1", 'Said "no" w\\o pain', "a"]]


@pytest.mark.parametrize(
    "content",
    [
        " id |  text  | label\n----+--------+------\n  1 | No pain | a\n  2 | Sore   | b\n(2 rows)\n",
        "+--+--+--+\n| id | text | label |\n+--+--+--+\n| 1 | No pain | a |\n| 2 | Sore | b |\n+--+--+--+\n"
        "2 rows in set (0.01 sec)\n",
        "id,text,label\n1,No pain,a\n2,Sore,b\n\n2 rows selected.\n",
    ],
)
def test_a_consoles_output(tmp_path, caplog, content):
    assert read(save(tmp_path / "a.csv", content)) == [["1", "No pain", "a"], ["2", "Sore", "b"]]
    assert "of a database console" in caplog.text


def test_a_zip_archive_is_a_folder(tmp_path):
    files = {
        "a.csv": table([HEADER, *ROWS[:3]]),
        "b.csv": table([HEADER, *ROWS[3:]]),
        "__MACOSX/._a.csv": "?",
    }
    assert read(save(tmp_path / "notes.csv.zip", packed(files))) == ROWS
    notes = save(tmp_path / "b.zip", packed({"all/sick/1.txt": "one", "all/well/1.txt": "two"}))
    assert read(notes) == [["sick/1.txt", "one", "sick"], ["well/1.txt", "two", "well"]]
    assert "not a whole zip file" in refusal(save(tmp_path / "c.zip", packed(files)[:-30]))
    assert "unpacked size" in refusal(
        save(tmp_path / "d.zip", packed({"a.csv": "text\n" + "x\n" * 20_000_000}))
    )


def as_bytes(method):
    getattr(pd.DataFrame(ROWS, columns=HEADER), method)(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        table([HEADER, *ROWS], delimiter="\t").encode(),
        gzip.compress(json_lines(ROWS).encode("utf-8-sig")),
        packed({"a.csv": table([HEADER, *ROWS])}),
        as_bytes("to_parquet"),
        as_bytes("to_excel"),
    ],
    ids=["tsv", "jsonl.gz", "zip", "parquet", "xlsx"],
)
def test_standard_input_can_be_read_twice(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read("-") == read("/dev/stdin") == ROWS


def test_a_table_named_txt(tmp_path):
    path = save(tmp_path / "a.txt", bare(ROWS, "|"))
    assert read(path, text_column="text") == ROWS
    assert "looks like a table" in refusal(path, labelled=False)
    other = save(tmp_path / "b.txt", bare(ROWS, "\t").replace("text", "NOTE_BODY"))
    assert "--text_column" in refusal(other, labelled=False)
    results = "Test|Value\nSodium|140\nPotassium|4\nUrea|5\n"
    assert read(save(tmp_path / "c.txt", results), labelled=False) == [["c.txt", results, None]]


def test_skipped_files_are_named_once(tmp_path, caplog):
    for name in ("a.csv", "_late.csv", "scan.pdf", "_SUCCESS", ".hidden.csv"):
        save(tmp_path / name, table([HEADER, *ROWS]))
    for pattern, names in ((tmp_path, "_late.csv, scan.pdf."), (tmp_path / "*.csv", "_late.csv.")):
        caplog.clear()
        check_input(str(pattern), ReadOptions(), labelled=True)
        assert read(pattern) == ROWS
        assert [message.split(": ")[-1] for message in caplog.messages] == [names]


def test_a_folder_of_splits_is_not_a_training_set(tmp_path):
    tables = [save(tmp_path / "tables" / name, table([HEADER, *ROWS])) for name in ("train.csv", "dev.csv")]
    with pytest.raises(UserError, match="--data_dir"):
        load(tmp_path / "tables")
    assert len(load(",".join(map(str, tables))).train) == len(ROWS)
    tmp_path /= "folders"
    for name in ("train/a/1.txt", "train/b/1.txt", "test/a/1.txt"):
        save(tmp_path / name, name)
    with pytest.raises(UserError, match="--data_dir"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("a.jsonl", list),
        ("a.jsonl", lambda row: [bool(flag) for flag in row]),
        ("a.parquet", list),
        ("a.csv", str),
        ("a.csv", lambda row: f"[{' '.join(f'{flag}.' for flag in row)}]"),
        ("a.csv", lambda row: ";".join(map(str, row))),
    ],
)
def test_rows_of_flags_are_a_label_each(tmp_path, name, spell):
    flags = [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    frame, path = pd.DataFrame({"text": list("xyz"), "labels": list(map(spell, flags))}), tmp_path / name
    write = {".csv": frame.to_csv, ".parquet": frame.to_parquet}.get(path.suffix)
    write(path) if write else frame.to_json(path, orient="records", lines=True)
    splits = load(path)
    assert splits.labels == from_memory(list("xyz"), flags).labels == LabelSet((0, 1, 2), True)
    assert splits.train.targets.tolist() == splits.dev.targets.tolist() == flags


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (['{"choices": ["a", "b"]}', "[]", "b"], {}),
        (["('a', 'b')", "()", "{'b'}"], {}),
        (["{a,b}", "{}", "{b}"], {"label_separator": ","}),
        (["[a, b]", "[]", "[b]"], {"label_separator": ","}),
    ],
)
def test_lists_as_tools_write_them(tmp_path, cells, options):
    splits = load(
        save(tmp_path / "a.csv", table([["text", "label"], *zip("xyz", cells, strict=True)])), **options
    )
    assert (splits.labels.classes, splits.train.targets.tolist()) == (("a", "b"), [[1, 1], [0, 0], [0, 1]])


def test_checkboxes_and_columns_of_classes(tmp_path):
    path = save(tmp_path / "a.csv", "text,a,b,c,stage\nx,Checked,Unchecked,x,T1\ny,Unchecked,Checked,,T2\n")
    assert load(path, label_columns=("a", "b", "c")).train.targets.tolist() == [[1, 0, 1], [0, 1, -1]]
    with pytest.raises(UserError, match="give them as --fields"):
        load(path, label_columns=("a", "stage"))


PIECES = [["7", "10", "c.", ""], ["8", "1", "Other", "b"], ["7", "1", "A", "a"], ["7", "2", "b ", "a"]]


def test_pieces_are_joined_by_their_line_numbers(tmp_path, caplog):
    path = save(tmp_path / "a.csv", table([["id", "line", "text", "label"], *PIECES]))
    assert read(path, line_column="line") == [["7", "A b c.", "a"], ["8", "Other", "b"]] and not caplog.text
    for name, row, expected in (
        ("b", "7,2,x,a", "same line"),
        ("c", "7,3,x,b", "conflicting"),
        ("d", "7,,x,a", "no number"),
    ):
        assert expected in refusal(save(tmp_path / f"{name}.csv", path.read_text() + row), line_column="line")


def test_pieces_cut_at_a_fixed_width_get_no_space(tmp_path):
    text = "pneumothorax." * 70
    rows = [[1, start, text[start : start + 250]] for start in range(0, len(text), 250)]
    path = save(tmp_path / "a.csv", table([["id", "line", "text"], *rows]))
    assert read(path, labelled=False, line_column="line") == [["1", text, None]]


@pytest.mark.parametrize("group_column", [None, "ward"])
def test_repeated_ids_are_reported_and_stay_in_one_split(tmp_path, caplog, group_column):
    rows = [[f"n{row // 3}", f"piece {row}", "ab"[row // 3 % 2], (row + 1) // 2] for row in range(120)]
    path = save(tmp_path / "a.csv", table([[*HEADER, "ward"], *rows]))
    options = ReadOptions(group_column=group_column)
    splits = load_splits(str(path), None, None, options, dev_fraction=0.2, test_fraction=0.2, seed=0)
    train, dev, test = (set(part.ids) for part in splits.named().values())
    assert dev and test and len(train) + len(dev) + len(test) == 40
    assert "80 row(s) repeat an earlier row's id" in caplog.text


def test_a_correction_replaces_the_label(tmp_path, caplog):
    save(tmp_path / "in" / "1.csv", table([HEADER, [*ROWS[0][:2], "typo"], *ROWS[1:]]))
    save(tmp_path / "in" / "2.csv", table([HEADER, ROWS[0], ROWS[1], [*ROWS[2][:2], ""]]))
    clean = load(save(tmp_path / "clean.csv", table([HEADER, *ROWS])))
    assert load(tmp_path / "in").train.fingerprint() == clean.train.fingerprint()
    assert "1 of them have another label, and the later label wins" in caplog.text


def test_ids_in_two_given_splits_are_reported_unless_they_count_rows(tmp_path, caplog):
    for first, reported in ((0, False), (50, True)):
        paths = [
            save(
                tmp_path / f"{name}{first}.csv",
                table([HEADER, [first, name, "a"], [first + 1, name * 2, "b"]]),
            )
            for name in ("x", "y")
        ]
        load(*paths)
        assert ("2 id(s) occur in both train and dev" in caplog.text) == reported


def test_labels_from_python_keep_their_padding():
    assert from_memory(["x", "y"], ["b  ", "a  "]).labels.classes == ("a  ", "b  ")
    assert from_memory(["x", "y", "z"], ["b ", "a", " b"]).labels.classes == ("a", "b")


def test_unicode_forms_are_one_class():
    splits = from_memory(list("wxyz"), ["caf\xe9", "cafe\u0301", "a\xa0b", "a b\u200b"])
    assert splits.train.targets.tolist() == [[0, 1], [0, 1], [1, 0], [1, 0]]


def test_empty_texts_are_refused():
    with pytest.raises(UserError, match="Every text .* is empty"):
        from_memory(["", " ", None], ["a", "b", "a"])


def test_swapped_columns_are_not_quoted(tmp_path, caplog):
    path = save(tmp_path / "a.csv", "label,text\nSmith coughs,a\nsmith  coughs,b\nSmith sleeps,a\n")
    for attempt in (
        lambda: load(path),
        lambda: load_examples(str(path), ReadOptions(), LabelSet(("a", "b"))),
    ):
        with pytest.raises(UserError, match="swapped") as error:
            attempt()
        assert "mith" not in str(error.value) + caplog.text


def test_control_characters_are_spelled_out():
    assert "\\x1b[2Ja" in from_memory(["x", "y"], ["\x1b[2Ja", "b"]).summary()


def test_a_stream_of_texts_is_checked_as_a_list_is():
    for wrong in ("one note", pd.DataFrame({"a": ["x"], "b": ["y"]})):
        with pytest.raises(UserError):
            iter_cases(wrong)
    assert list(iter_cases(pd.DataFrame({"note": ["a", None]}))) == [("a", None), ("", None)]
    assert next(iter_cases(map(json.loads, ['"a"', "broken"]))) == ("a", None)


def test_weights_follow_their_rows():
    texts = [f"note {row}" for row in range(20)]
    splits = splits_from_memory(texts, [0, 1] * 10, weights=range(20), dev_fraction=0.2, seed=0)
    assert splits.dev.weights.tolist() == splits.dev.ids and splits.train.weights.tolist() == splits.train.ids
    for wrong in ([1], [1, -1], [1, float("nan")], [0, 0], ["a", "b"]):
        with pytest.raises(UserError, match="weight"):
            from_memory(["x", "y"], [0, 1], weights=wrong)
