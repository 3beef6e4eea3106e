import shutil
import subprocess
import sys
import tarfile
import zipfile

from tests import toy


def test_the_wheel_built_from_the_source_archive_holds_the_whole_package(tmp_path):
    skipped = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "dist", "runs", "checkpoints"
    )
    source = shutil.copytree(toy.ROOT, tmp_path / "source", ignore=skipped)
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True
    )
    expected = {str(path.relative_to(source)) for path in (source / "skin_tf").rglob("*") if path.is_file()}
    assert {"skin_tf/report/templates/report.js", "skin_tf/data/demo/notes.py"} <= expected

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(tmp_path / "site")
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        assert any(name.endswith("/run_classifier.py") for name in archive.getnames())

    code = """
import sys, skin_tf
from importlib.metadata import distributions
assert skin_tf.__file__.startswith(sys.argv[1])
[script] = next(distributions(path=[sys.argv.pop()])).entry_points.select(name="skin-tf")
script.load()()
"""
    assert "--stage=" in toy.run_python(code, tmp_path / "site", cwd=tmp_path / "site")
