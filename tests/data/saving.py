"""Writes small inputs, and reads them back."""

import csv
import gzip
import io
import json

import openpyxl
import pytest

from skin_tf.data import ReadOptions, load_splits, read_documents
from skin_tf.errors import UserError

HEADER = ["id", "text", "label"]


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def json_lines(rows, header=HEADER):
    return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def save(path, content):
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def read(path, labelled=True, **options):
    documents = read_documents(str(path), ReadOptions(**options), labelled=labelled)
    return [[document.id, document.text, document.label] for document in documents]


def refusal(path, **options):
    with pytest.raises(UserError) as error:
        read(path, **options)
    return str(error.value)


def load(path, dev=None, test=None, more=None, **options):
    """With no `dev`, the file is its own dev set, so that train has all of its rows."""
    patterns = [each and str(each) for each in (path, dev or path, test)]
    return load_splits(
        *patterns, ReadOptions(**options), dev_fraction=0.2, test_fraction=0, seed=0, **more or {}
    )
