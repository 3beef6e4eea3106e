import os
import subprocess
import sys

import pytest

from skin_tf.files import atomic_path, write_text

KILLED = """
import os, sys, pathlib
from skin_tf.files import atomic_path
with atomic_path(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("a note")
    os._exit(9)
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(("shared", "folder", "file"), [(False, 0o700, 0o600), (True, 0o755, 0o644)])
def test_modes(tmp_path, shared, folder, file):
    with atomic_path(tmp_path / "a" / "b" / "model", shared=shared) as partial:
        (partial / "inner").mkdir(parents=True)
        (partial / "inner" / "weights").write_text("")
        write_text(partial / "notes", "")
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    assert modes == dict.fromkeys(["a", "b", "model", "inner"], folder) | {"weights": file, "notes": file}


def test_what_a_kill_leaves_is_private_and_goes_with_the_next_write(tmp_path):
    target = tmp_path / "report[1].html"
    assert subprocess.run([sys.executable, "-c", KILLED, target]).returncode == 9
    [leftover] = tmp_path.iterdir()
    assert leftover.stat().st_mode & 0o077 == 0
    write_text(target, "new")
    assert os.listdir(tmp_path) == [target.name]


def test_a_write_in_progress_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "a") as partial:
        partial.write_text("slow")
        write_text(tmp_path / "a", "quick")
    assert (tmp_path / "a").read_text() == "slow" and os.listdir(tmp_path) == ["a"]
