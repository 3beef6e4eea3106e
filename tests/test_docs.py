"""Runs the manual's examples as written, on toy notes and with toy encoders under the usual names."""

import csv
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pandas as pd
import pytest

from skin_tf.cli.flags import FLAGS, parse
from skin_tf.cli.main import main
from tests import toy
from tests.encoders import toy_models
from tests.serving.stand_in import wait_until

PAGES = [*toy.ROOT.glob("*.md"), *(toy.ROOT / "docs").glob("*.md"), toy.ROOT / "checkpoints" / "README.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(toy.ROOT)))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (toy.ROOT / page).read_text(), re.DOTALL)


def commands(block):
    """The arguments of each line's `python`."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    (tmp_path / "checkpoints").mkdir()
    for name in ("tiny", "e5", "base", "minilm"):
        toy.write_encoder(tmp_path / "checkpoints" / name)
    toy_models.write_model(tmp_path / "checkpoints" / "nli", "roberta")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def toy_notes(workplace):
    for seed, name in enumerate(("train", "dev", "test")):
        toy.write_csv(workplace / "notes" / f"{name}.csv", *toy.notes(24, seed))


@contextmanager
def until_ctrl_c(command):
    """Runs a server on a free port, and yields a client of the address that it prints."""
    with subprocess.Popen([*toy.COMMAND, *command[1:], "--port=0"], stdout=subprocess.PIPE, text=True) as app:
        try:
            base, token = re.search(r"(http://[\d.:]+)(?:/\?token=(\S+))?", app.stdout.readline()).groups()
            headers = {"authorization": f"Bearer {token}"} if token else {}
            yield httpx2.Client(base_url=base, headers=headers, timeout=300, trust_env=False)
            app.send_signal(signal.SIGINT)
            assert app.wait(120) == 0
        finally:
            app.kill()


@pytest.mark.slow
def test_the_readmes_five_steps(workplace, monkeypatch):
    [block] = [each for each in blocks("README.md", "text") if "# 5." in each]
    write_corpus, describe, review, train, validate, serve = commands(block)
    monkeypatch.setenv("PYTHONPATH", str(toy.ROOT))
    subprocess.run([sys.executable, *write_corpus], check=True)
    described, unseen = (
        list(csv.DictReader((workplace / "notes" / name).read_text().splitlines(keepends=True)))
        for name in ("descriptions.csv", "test.csv")
    )

    assert main(describe[1:]) == 0
    with until_ctrl_c(review) as client:
        labels = client.get("/api/state").json()["labels"]
        assert [each["name"] for each in labels] == [row["label"] for row in described]
        assert [each["descriptions"] for each in labels] == [[row["description"]] for row in described]
        case = {"reviewer": "ann"}
        assert wait_until(lambda: client.post("/api/next", json=case).json()["suggestion"], 300)["evidence"]

    assert main(train[1:]) == main(validate[1:]) == 0
    assert "can stand unchecked" in (workplace / "card.html").read_text()
    with until_ctrl_c(serve) as client:
        body = {"instances": [row["text"] for row in unseen]}
        answers = client.post("/v1/models/skin:predict", json=body).json()["predictions"]
    coded = [(each, row) for each, row in zip(answers, unseen, strict=True) if each["decision"] == "auto"]
    assert len(coded) > len(unseen) / 2
    assert sum(each["label"] == row["label"] for each, row in coded) >= 0.95 * len(coded)


@pytest.mark.slow
def test_from_a_spreadsheet_to_a_filled_one(workplace, monkeypatch):
    write_corpus, *steps = commands(blocks("docs/forms.md", "text")[0])
    monkeypatch.setenv("PYTHONPATH", str(toy.ROOT))
    subprocess.run([sys.executable, *write_corpus], check=True)
    assert [main(flags) for _, *flags in steps] == [0, 0, 0]
    filled, true = pd.read_excel("filled.xlsx", dtype=str), pd.read_csv("notes/dev.csv", dtype=str)
    known = true.weight_kg.notna()
    assert (filled.weight_kg[known] == true.weight_kg[known].str.removesuffix(".0")).mean() > 0.8
    assert "auto" in set(filled.weight_kg_decision)


@pytest.mark.slow
def test_the_readmes_two_stages(workplace, toy_notes):
    [block] = blocks("README.md", "sh")
    for _, *flags in commands(block):
        assert main(flags) == 0
    for name in ("labels.csv", "report.html", "served/1/saved_model.pb"):
        assert (workplace / name).exists()


@each_page
def test_every_command_has_flags_that_its_stage_takes(page):
    for line in page.read_text().replace("\\\n", "").splitlines():
        if command := re.match(r"(?:python run_classifier.py|skin-tf) (--.*)", line):
            assert parse(shlex.split(command[1], comments=True))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples(page, toy_notes):
    reports = [f"Film {day}. There is {('no', 'a')[day % 2]} pleural effusion." for day in range(56)]
    scope = {
        "reports": reports,
        "labels": [["effusion"] * (day % 2) for day in range(50)],
    }  # Left to the reader.
    for code in blocks(page, "python"):
        exec(code, scope)


@each_page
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
