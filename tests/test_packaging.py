import ast
import runpy
import shutil
import subprocess
import sys
import tarfile
import zipfile
from unittest import mock

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests import toy

DISTRIBUTIONS = {
    "absl": "absl-py",
    "google": "protobuf",
    "official": "tf-models-official",
    "sklearn": "scikit-learn",
}


@pytest.fixture(scope="module")
def setup():
    with mock.patch("setuptools.setup") as call:
        runpy.run_path(str(toy.ROOT / "setup.py"))
    return call.call_args.kwargs


def requirements(setup, extras=()):
    lines = setup["install_requires"] + [line for extra in extras for line in setup["extras_require"][extra]]
    return [Requirement(line) for line in lines]


def imported_distributions(folder):
    modules = set()
    for path in (toy.ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    scripts = {path.stem for path in (toy.ROOT / "benchmarks").glob("*.py")}  # They import one another.
    modules -= {*sys.stdlib_module_names, "skin_tf", "tests", "benchmarks", *scripts}
    return {canonicalize_name(DISTRIBUTIONS.get(module, module)) for module in modules}


def test_the_package_imports_only_what_it_requires_or_asks_for_on_use(setup):
    declared = {canonicalize_name(each.name) for each in requirements(setup)}
    assert imported_distributions("skin_tf") - declared == {"torch"}


@pytest.mark.parametrize("folder", ["tests", "benchmarks", "examples"])
def test_every_other_import_is_in_an_extra(setup, folder):
    declared = {canonicalize_name(each.name) for each in requirements(setup, setup["extras_require"])}
    assert imported_distributions(folder) - declared == set()


def test_make_refuses_a_python_that_tensorflow_has_no_wheels_for(tmp_path):
    (tmp_path / "python.py").write_text("import sys\nsys.version_info = (3, 14, 1)\nexec(sys.argv[2])")
    command = [
        "make",
        "-f",
        toy.ROOT / "Makefile",
        f"PYTHON='{sys.executable}' python.py",
        ".venv/bin/python",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0 and "Needs Python 3.11" in done.stderr


def test_the_wheel_built_from_the_source_archive_holds_the_whole_package(tmp_path):
    skipped = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "dist", "runs", "checkpoints"
    )
    source = shutil.copytree(toy.ROOT, tmp_path / "source", ignore=skipped)
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)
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
