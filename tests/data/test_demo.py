import re
import subprocess
import sys

import pytest

from skin_tf.data import ReadOptions, demo_splits, find_split_files, load_splits, write_demo
from skin_tf.errors import UserError


def test_notes_are_long_distinct_and_mostly_decided_late():
    splits = demo_splits()
    assert [len(part) for part in (splits.train, splits.dev, splits.test)] == [240, 48, 48]
    assert len({*splits.train.texts, *splits.dev.texts, *splits.test.texts}) == 336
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
