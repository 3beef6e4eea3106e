"""The flags: those of the commands, and one for every setting and read option."""

import dataclasses
import functools
import os
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import flags

from skin_tf.config import SETTINGS, check_value, checked, setting, settings_of
from skin_tf.data.fields import parse_fields
from skin_tf.data.options import ReadOptions
from skin_tf.errors import UserError
from skin_tf.registry import MODELS, entry_for
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.stored_model import StoredModel
from skin_tf.storage.title import default_title, stored_title

_TRAINING = ("skim", "joint", "train")
_LEARNING = (*_TRAINING, "compare", "cv")
_READING = (*_LEARNING, "eval", "predict", "review")
OUTPUTS = ("predictions", "metrics", "report", "card")  # Flags that name a file to write.
STAGES = (*_READING, "export", "serve", "download")


@dataclass(frozen=True)
class Options:
    """A parsed command line. A flag's `stages` are those that heed it."""

    stage: str = setting("train", "What to do.", choices=STAGES)
    output_dir: str | None = setting(None, "The run folder.", kind=str, stages=(*_READING, "export", "serve"))
    data_dir: str | None = setting(
        None, "A folder with train.* and, optionally, dev.* and test.*.", kind=str, stages=_READING
    )
    train_file: str | None = setting(
        None, "Training documents: a file, a folder or a pattern.", kind=str, stages=_LEARNING
    )
    dev_file: str | None = setting(
        None, "Documents for the trained encoders to hold out.", kind=str, stages=_LEARNING
    )
    unlabelled_file: str | None = setting(
        None, "Documents without labels. No part learns from them.", kind=str, stages=_LEARNING
    )
    test_file: str | None = setting(None, "Documents to score at the end.", kind=str, stages=_READING)
    test_fraction: float = setting(
        0.0, "Share of train to hold out as test.", least=0, below=1, stages=_LEARNING
    )
    fields: str | None = setting(
        None,
        "Columns to fill, as a,b:number. Kinds: choice, choices, number, date.",
        kind=str,
        stages=(*_TRAINING, "cv", "review"),
    )
    demo: bool = setting(False, "Use the built-in synthetic corpus.", stages=_READING)
    overwrite: bool = setting(
        False, "Replace the folder's model, once the new one exists.", stages=(*_TRAINING, "compare")
    )
    input: str | None = setting(
        None,
        "Documents to work on: a file, a folder, a pattern, or - for stdin.",
        kind=str,
        stages=("eval", "predict", "review"),
    )
    metrics: str | None = setting(
        None,
        "Where the scores go. Default: metrics.json in the run folder.",
        kind=str,
        stages=(*_TRAINING, "eval", "cv"),
    )
    predictions: str | None = setting(
        None,
        "A .jsonl, .csv, .tsv, .xlsx or .parquet file. Default for predict: stdout.",
        kind=str,
        stages=("predict", "eval"),
    )
    report: str | None = setting(
        None, "An HTML report to write.", kind=str, stages=(*_TRAINING, "eval", "cv", "predict")
    )
    card: str | None = setting(
        None,
        "An HTML model card to write. It holds no patient text.",
        kind=str,
        stages=(*_TRAINING, "eval", "cv"),
    )
    num_shards: int = setting(
        1, "Parts to cut the input into, for a job scheduler.", least=1, stages=("predict",)
    )
    shard_index: int = setting(0, "The part to predict, counted from 0.", least=0, stages=("predict",))
    export_dir: str | None = setting(
        None, "Where versions go. Default: export/ in the run folder.", kind=str, stages=("export",)
    )
    review_dir: str | None = setting(
        None, "Where a review is kept. Default: beside the run folder.", kind=str, stages=("review",)
    )
    port: int | None = setting(
        None,
        "Default: 8501 for serve, 8502 for review; 0 takes a free one.",
        kind=int,
        least=0,
        most=65535,
        stages=("serve", "review"),
    )
    host: str = setting(
        "127.0.0.1", "The address to listen on. Any but the loopback needs a token.", stages=("serve",)
    )
    model_name: str = setting("skin", "The NAME in /v1/models/NAME.", stages=("serve",))
    models: str = setting(
        "linear,skin", "Models to compare, each NAME[:setting=value...]; or all.", stages=("compare",)
    )
    seeds: str | None = setting(
        None, "Seeds to train each compared model with, such as 0,1,2.", kind=str, stages=("compare",)
    )
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # Those that were given, checked.
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)  # Given fields of `ReadOptions`.

    @property
    def run_folder(self) -> Path:
        if self.output_dir is None:
            raise UserError(f"--stage={self.stage} needs --output_dir, the run folder.")
        return Path(self.output_dir).expanduser()

    @property
    def form_fields(self) -> Any:
        """The fields that are given or, for a command that starts from a model, that it has. Else `None`."""
        if self.stage in ("eval", "predict", "review") or (self.stage == "joint" and not self.fields):
            with suppress(UserError):  # Whatever is wrong with the folder, the command says so.
                return self.stored_model.description["spec"].get("fields")
        return self.fields

    @property
    def title(self) -> str:
        """What heads the card, the report and the app: the title that is given, or stored, or a default."""
        folder = RunFolder(self.run_folder) if self.output_dir else None
        if title := self.settings.get("title", folder and stored_title(folder)):
            return title
        if fields := self.form_fields:
            return default_title([each.name for each in parse_fields(fields)], folder)
        layout = self.reading
        if folder and self.stage != "cv":
            with suppress(UserError):  # A review may have no model yet.
                layout = folder.description(folder.latest())["training"]["layout"]
        return default_title(
            list(layout.get("label_columns") or [layout.get("label_column") or "label"]), folder
        )

    @functools.cached_property
    def stored_model(self) -> StoredModel:
        """The one version of the run folder's model that this command uses."""
        return StoredModel(self.run_folder)


HELP = f"""\
SkIn gives each long document, or patient, a label, a probability and the sentence behind it.
Cheap models skim all of the text. When they are unsure, an encoder reads the passages that matter.

  skin-tf --data_dir=notes --output_dir=runs/notes
  skin-tf --stage=predict --output_dir=runs/notes --input=new.csv --predictions=labels.csv
  skin-tf --stage=eval --output_dir=runs/notes --input=notes/test.csv --report=report.html
  skin-tf --stage=compare --data_dir=notes --output_dir=runs/compare --models=linear,skin

`python run_classifier.py` is the same program.

--stage=
  train      Train every stage of --model, then score test if there is one (the default).
  skim       Train only the parts that skim. They are a complete classifier.
  joint      Add the readers that help to the model in --output_dir.
  eval       Score a labelled --input.
  cv         Score --model by cross-validation, and keep no model.
  predict    Give one result for each row of --input.
  export     Write a SavedModel for TF Serving to --export_dir.
  serve      Answer TF Serving's REST calls on --port.
  review     Label --input in a browser, with the model learning as you go.
  compare    Train --models on one split, and write a table and a plot.
  download   Fill --checkpoints_dir with the encoders, for a machine with no network.

A training command that was stopped resumes when it is run again.

{textwrap.fill("--model= " + ", ".join(MODELS), 100, subsequent_indent="  ")}
"""
_MAIN_FLAGS = (
    *("output_dir", "data_dir", "train_file", "dev_file", "test_file", "test_fraction", "demo"),
    *("text_column", "label_column", "fields", "id_column", "group_column", "keep_columns", "encoding"),
    *("patient_column", "date_column", "evidence_column", "label_descriptions", "cues"),
    *("recipe", "skim_encoder", "read_encoder", "num_train_epochs", "train_batch_size", "learning_rate"),
    *("class_weight", "read_threshold", "seed", "overwrite", "input", "predictions", "metrics", "report"),
    *("card", "title", "target_accuracy", "target_recall", "export_dir", "models", "checkpoints_dir"),
)
_OWN = {spec.name: spec for spec in settings_of(Options)}
_READ = {spec.name: spec for spec in dataclasses.fields(ReadOptions)}
FLAGS = _OWN | _READ | SETTINGS


def help_text(full: bool) -> str:
    names = [name for name, spec in FLAGS.items() if name == spec.name] if full else _MAIN_FLAGS
    lines = []
    for name in names:
        rules = FLAGS[name].metadata
        choices = f" One of: {', '.join(rules['choices'])}." if "choices" in rules else ""
        start = f"  --{name} ".ljust(22)
        lines.append(
            textwrap.fill(rules["help"] + choices, 100, initial_indent=start, subsequent_indent=" " * 22)
        )
    closing = (
        "--skim_ or --joint_ before a training flag, as in --skim_learning_rate, sets it for that stage."
    )
    return "\n".join([HELP, *lines, "", closing, *([] if full else ["--helpfull lists every flag."])])


def parse(arguments: list[str]) -> Options | None:
    """Returns `None` if there is nothing to do but print help."""
    if not arguments or {"-h", "--help", "--helpshort", "--helpfull"} & set(arguments):
        print(help_text("--helpfull" in arguments))
        return None
    given = parse_values(arguments)
    own = {name: check_value(name, _OWN[name], value) for name, value in given.items() if name in _OWN}
    # A shell leaves the ~ in --flag=~/file alone.
    own |= {name: os.path.expanduser(own[name]) for name in OUTPUTS if name in own}
    options = Options(
        **own,
        settings=checked({name: value for name, value in given.items() if name in SETTINGS}),
        reading={name: value for name, value in given.items() if name in _READ},
    )
    entry_for(options.settings.get("model", "skin"))
    for name, value in own.items():
        if value == "":
            raise UserError(f"--{name} is empty. Give it a value.")
        if options.stage not in _OWN[name].metadata.get("stages", STAGES):
            raise UserError(
                f"--{name} is for --stage={'|'.join(_OWN[name].metadata['stages'])}, not {options.stage}."
            )
    if options.reading.get("allow_empty") and options.stage != "predict":
        raise UserError(f"--allow_empty is for --stage=predict, not {options.stage}.")
    return options


def parse_values(arguments: list[str]) -> dict[str, Any]:
    """The flags that are present, in their types."""
    registry = flags.FlagValues()
    definers = {int: flags.DEFINE_integer, float: flags.DEFINE_float, bool: flags.DEFINE_bool}
    for name, spec in FLAGS.items():
        define: Any = (
            flags.DEFINE_list
            if spec.default == ()
            else definers.get(spec.metadata.get("kind", str), flags.DEFINE_string)
        )
        define(name, None, spec.metadata["help"], flag_values=registry)
    try:
        _, *extra = registry(["skin-tf", *arguments])
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('. ')}. See --help.") from None
    if extra:
        raise UserError(
            f"{extra[0]!r} is not a flag. Write flags as --name=value, and put a pattern of files in quotes."
        )
    return {name: registry[name].value for name in FLAGS if registry[name].present}
