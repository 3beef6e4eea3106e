import json

import pytest

from skin_tf.cli.flags import FLAGS, help_text, parse
from tests import toy

RUN = toy.ROOT / "tests" / "fixtures" / "format_1" / "run"
TRAIN, USE = "--train_file=good.csv --output_dir=out", f"--output_dir={RUN}"
MISTAKES = {
    "--help": "",
    "--stage=fit": "--stage must be one of",
    "--learning_rat=1": "Did you mean: learning_rate",
    "--num_train_epochs=two": "num_train_epochs",
    "predict": "'predict' is not a flag",
    "--train_file=good.csv": "needs --output_dir",
    "--output_dir=out": "--data_dir, --train_file or --demo",
    "--train_file=absent.csv --output_dir=out": "absent.csv",
    "--train_file=other.csv --output_dir=out": "diagnosis",
    "--train_file=latin.csv --output_dir=out": "--encoding",
    "--train_file=good.csv --output_dir=good.csv/out": "Cannot write",
    f"{TRAIN} --predictions=p.csv": "is for --stage=predict",
    f"{TRAIN} --stage=joint": "Run --stage=skim first",
    f"{TRAIN} --stage=skim --model=cnn": "has no skim stage",
    f"{TRAIN} --skim_encoder=./absent": "absent",
    f"{TRAIN} --report=r.html": "need a test set",
    f"{TRAIN} --distribution_strategy=multi_worker_mirrored": "TF_CONFIG",
    f"{TRAIN} --stage=compare --models=skin,gpt": "'gpt'",
    "--stage=predict --output_dir=absent --input=good.csv": "no trained model",
    "--stage=export --output_dir=absent": "no trained model",
    f"--stage=predict {USE}": "needs --input",
    f"--stage=predict {USE} --input=good.csv --predictions=good.csv": "is an input file",
    f"--stage=predict {USE} --input=good.csv --keep_columns=age": "age",
    f"--stage=predict {USE} --input=good.csv --shard_index=1": "below --num_shards",
    f"--stage=eval {USE} --input=unseen.csv --metrics=m.json": "No label of unseen.csv",
    f"--stage=eval {USE} --input=good.csv --metrics={RUN}/run.json": "run folder's own files",
    f"--stage=predict {USE} --input=good.csv --report={RUN}/metrics.json": "run folder's own files",
    f"{TRAIN} --test_file=good.csv --metrics=out/../out/RUN.json": "run folder's own files",
    f"{TRAIN} --test_file=good.csv --report={RUN}/model-skim-fc5190d4/model.json": "run folder's own files",
    "--train_file=good.csv --output_dir=new --metrics=new": "run folder's own files",
    f"{TRAIN} --text_column=label --label_column=text": "swapped",
    f"{TRAIN} --card=out/run.json": "run folder's own files",
    f"{TRAIN} --port=80": "is for --stage=serve|review",
    "--stage=serve --port=70000": "--port",
    f"{TRAIN} --allow_empty": "is for --stage=predict",
    f"{TRAIN} --date_column=id": "needs --patient_column",
    "--train_file=\x1b[2J.csv --output_dir=out": "\\x1b[2J.csv",
    f"--stage=export {USE} --export_dir=good.csv": "is a file",
}
EACH = """
import contextlib, io, json, sys
from skin_tf.cli.main import main
results = {}
for command in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.redirect_stdout(io.StringIO()):
        status = main(command.split())
    results[command] = (status, errors.getvalue(), "tensorflow" in sys.modules)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    toy.write_csv(folder / "good.csv", *toy.notes(12))
    toy.write_csv(folder / "other.csv", *toy.notes(12), header=("id", "note", "diagnosis"))
    toy.write_csv(folder / "unseen.csv", ["the patient", "the patient"], ["Y", "Z"])
    (folder / "latin.csv").write_bytes("text,label\nthe patient café,A\n".encode("cp1252"))
    code = f"import os; os.chdir({str(folder)!r}); import sys; sys.path.insert(0, {str(toy.ROOT)!r})\n{EACH}"
    return json.loads(toy.run_python(code, input=json.dumps(list(MISTAKES))))


@pytest.mark.parametrize("command", MISTAKES, ids=range(len(MISTAKES)))
def test_one_message_before_tensorflow_is_imported(results, command):
    status, message, imported = results[command]
    assert (status, imported) == (int(command != "--help"), False)
    assert MISTAKES[command] in message and message.count("Error:") == status and "the patient" not in message


def test_help_fits_two_screens_and_helpfull_has_every_flag():
    assert len(help_text(full=False).splitlines()) <= 80
    assert all(f"--{spec.name} " in help_text(full=True) for spec in FLAGS.values())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "--stage=cv --train_file=a.csv --metrics=m.json --card=c.html",
            {"card": "c.html", "output_dir": None},
        ),
        ("--stage=serve --output_dir=run --port=0", {"port": 0, "host": "127.0.0.1", "model_name": "skin"}),
        ("--stage=review --output_dir=run --input=a.csv", {"port": None, "input": "a.csv"}),
    ],
)
def test_stages_take_their_flags(command, expected):
    assert expected.items() <= vars(parse(command.split())).items()
