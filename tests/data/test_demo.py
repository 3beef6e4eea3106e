import math
import re
import subprocess
import sys

import pytest

from skin_tf.data import ReadOptions, demo_form_splits, demo_splits, find_split_files, load_splits, write_demo
from skin_tf.errors import UserError


def test_notes_are_long_distinct_and_mostly_decided_late():
    splits = demo_splits()
    assert [len(part) for part in (splits.train, splits.dev, splits.test)] == [240, 48, 96]
    assert len({*splits.train.texts, *splits.dev.texts, *splits.test.texts}) == 384
    late = 0
    for text, target in zip(splits.train.texts, splits.train.targets, strict=True):
        words = re.findall(r"\w+|\S", text.lower())  # Each is at least one WordPiece.
        label = splits.labels.classes[target.argmax()]
        assert set(words) & set(splits.labels.classes) == {label}
        assert 550 < len(words) < 900
        late += words.index(label) > 512
    assert late > 120
    assert demo_splits(seed=1).train.fingerprint() != splits.train.fingerprint()


def test_the_command_writes_the_same_corpus_quietly(tmp_path):
    result = subprocess.run([sys.executable, "-m", "skin_tf.data.demo", tmp_path], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    splits = load_splits(
        *find_split_files(str(tmp_path)), ReadOptions(), dev_fraction=0, test_fraction=0, seed=0
    )
    assert splits.test.fingerprint() == demo_splits().test.fingerprint()


def test_every_label_is_described(tmp_path):
    write_demo(tmp_path)
    assert all(demo_splits(descriptions=str(tmp_path / "descriptions.csv")).descriptions)


def test_a_users_file_is_never_replaced(tmp_path):
    (tmp_path / "dev.csv").write_text("mine")
    with pytest.raises(UserError, match="holds other data"):
        write_demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_form_has_blanks_and_each_value_is_in_its_note():
    splits = demo_form_splits()
    assert [field.kind for field in splits.fields] == ["choice", "choices", "number", "number", "date"]
    assert (len(splits.training), splits.is_dev.sum(), len(splits.test)) == (288, 48, 96)
    assert splits.training.cells["smoking"].labels.classes == ("current", "former", "never", "not stated")
    for name in ("weight_kg", "ejection_fraction", "admitted"):
        cells, texts = splits.training.cells[name], splits.training.examples_of(name).texts
        stated = [pair for pair in zip(cells.values, texts, strict=True) if not math.isnan(pair[0])]
        assert 200 < len(stated) < len(cells) < 288
        assert all(f"{value // 10_000 if name == 'admitted' else value:g}" in text for value, text in stated)
    with pytest.raises(UserError, match="no column 'stage'. Give --fields=smoking,"):
        demo_form_splits("stage")
