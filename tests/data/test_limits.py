import gzip
import json
import random
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from skin_tf.data import ReadOptions, as_texts, limits, read_documents, splits_from_memory
from skin_tf.errors import UserError


def count(path):
    return sum(1 for _ in read_documents(str(path), ReadOptions(), labelled=False))


@pytest.fixture
def small_allowances(monkeypatch):
    monkeypatch.setattr(limits, "STREAMED_ALLOWANCE", 2**20)
    monkeypatch.setattr(limits, "IN_MEMORY_ALLOWANCE", 2**20)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.csv", "text\n%s\n"),
        ("a.jsonl", '{"text": "%s"}'),
        ("a.txt", "%s"),
        ("a.xml", "<r><doc><text>%s</text></doc></r>"),
    ],
)
def test_document_size(tmp_path, name, layout):
    path = tmp_path / name
    path.write_text(layout % ("x" * 5_000_000))
    assert count(path) == 1
    path.write_text(layout % ("x" * 5_000_001))
    with pytest.raises(UserError, match="5,000,000 characters"):
        count(path)


def test_document_size_in_memory():
    with pytest.raises(UserError, match=r"texts\[1\].*5,000,000"):
        as_texts(["", "x" * 5_000_001])


def test_a_row_of_millions_of_values(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "", "x": [' + "0," * 6_000_000 + "0]}")
    with pytest.raises(UserError, match="6,000,000 values"):
        count(tmp_path / "a.jsonl")


def test_gzip_bomb(tmp_path):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(b"text\n") + gzip.compress(b"x\n" * 2**20) * 20)
    with pytest.raises(UserError, match="unpacked size"):
        count(path)


def test_an_honest_archive_may_pass_the_allowance(tmp_path, small_allowances):
    generator = random.Random(0)
    lines = "".join(json.dumps({"text": generator.randbytes(2000).hex(" ", 4)}) + "\n" for _ in range(600))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 1))
    assert count(tmp_path / "a.jsonl.gz") == 600


def test_workbook_bomb(tmp_path, small_allowances):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**22)
    with pytest.raises(UserError, match="unpacked size"):
        count(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "texts", [["x" * 2**22], ["x" * 2**15] * 100, [""] * 100_000], ids=["one", "repeated", "empty"]
)
def test_parquet_bombs(tmp_path, small_allowances, texts):
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(UserError, match="unpacked size"):
        count(tmp_path / "a.parquet")


def test_empty_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EMPTY_ROWS", 100)
    for name, start in [("a.csv", "text\n"), ("a.jsonl", "")]:
        (tmp_path / name).write_text(start + "\n" * 101)
        with pytest.raises(UserError, match="100 empty rows"):
            count(tmp_path / name)


def test_json_nesting(tmp_path):
    def nested(depth):
        (tmp_path / "a.jsonl").write_text(f'{{"text": "{"[" * 200}", "x": {"[" * depth}{"]" * depth}}}')
        return tmp_path / "a.jsonl"

    assert count(nested(99)) == 1
    for depth in (100, 100_000):
        with pytest.raises(UserError, match="100 levels"):
            count(nested(depth))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<!DOCTYPE r [<!ENTITY a "aa">]><r><doc><text>&a;</text></doc></r>', "entities"),
        ("<r>" * 200, "100 levels"),
    ],
)
def test_hostile_xml(tmp_path, content, expected):
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(UserError, match=expected):
        count(tmp_path / "a.xml")


def test_classes():
    splits = splits_from_memory(["x"] * 2000, list(range(1000)) * 2, dev_fraction=0.1, seed=0)
    assert len(splits.labels.classes) == 1000
    with pytest.raises(UserError, match="1,000 classes"):
        splits_from_memory(["x"] * 1001, range(1001), dev_fraction=0.1, seed=0)
