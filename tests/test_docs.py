"""Runs the manual's examples as written, on toy notes and with toy encoders under the usual names."""

import re
import shlex

import pytest

from skin_tf.cli.flags import FLAGS, parse
from skin_tf.cli.main import main
from tests import toy

PAGES = [*toy.ROOT.glob("*.md"), *(toy.ROOT / "docs").glob("*.md"), toy.ROOT / "checkpoints" / "README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (toy.ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    (tmp_path / "checkpoints").mkdir()
    for name in ("tiny", "e5", "base"):
        toy.write_encoder(tmp_path / "checkpoints" / name)
    for seed, name in enumerate(("train", "dev", "test")):
        toy.write_csv(tmp_path / "notes" / f"{name}.csv", *toy.notes(24, seed))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readmes_commands(workplace):
    lines = "".join(blocks("README.md", "sh")).replace("\\\n", "").splitlines()
    commands = [
        shlex.split(line, comments=True)[2:] for line in lines if line.startswith("python run_classifier.py")
    ]
    assert [main(command) for command in commands] == [0] * len(commands)
    assert all(
        (workplace / name).exists() for name in ("labels.csv", "report.html", "served/1/saved_model.pb")
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(toy.ROOT)))
def test_every_command_has_flags_that_its_stage_takes(page):
    for line in page.read_text().replace("\\\n", "").splitlines():
        if command := re.match(r"(?:python run_classifier.py|skin-tf) (--.*)", line):
            assert parse(shlex.split(command[1], comments=True))


def test_the_python_examples(workplace):
    scope = {}
    for code in blocks("docs/python.md", "python"):
        exec(code, scope)
    assert (workplace / "runs" / "python" / "run.json").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(toy.ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_flag_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [spec.name for spec in FLAGS.values() if not re.search(rf"(--|`){spec.name}\b", manual)] == []
