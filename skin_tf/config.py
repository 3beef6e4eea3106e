"""Every setting, with its meaning and range. Each is a flag, and an argument of `Classifier`.

The defaults here are the `tuned` recipe for SkIn. `registry.py` holds what other models and the
`paper` recipe change.
"""

import dataclasses
import math
import numbers
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skin_tf.errors import UserError


def setting(default: Any, help: str, **rules: Any) -> Any:
    """A field with rules: `choices`, `least`, `most`, `above`, `below`, and the one `stage` it affects."""
    kind = rules.pop("kind", type(default))
    return field(default=default, metadata={"help": help, "kind": kind, **rules})


@dataclass(frozen=True)
class StageConfig:
    """How one stage trains. `skim_` or `joint_` before a name sets it for that stage alone."""

    num_train_epochs: int = setting(3, "Passes over the training set; the best on dev is kept.", least=1)
    patience: int = setting(
        0, "Stop after this many epochs without a better dev loss; 0 never does.", least=0
    )
    train_batch_size: int = setting(8, "Documents in a step, over all devices.", least=1)
    gradient_accumulation_steps: int = setting(1, "Parts to compute each batch in, to save memory.", least=1)
    learning_rate: float = setting(1e-4, "Adam's peak rate for pretrained layers.", above=0)
    new_layer_rate_factor: float = setting(10.0, "How many times faster new layers learn.", above=0)
    warmup_proportion: float = setting(0.06, "Share of the steps in which the rate rises.", least=0, below=1)
    learning_rate_decay: str = setting("linear", "What the rate does next.", choices=("linear", "none"))
    adam_beta_2: float = setting(0.999, "Adam's second moment factor.", above=0, below=1)
    clip_norm: float = setting(1.0, "Largest gradient norm; 0 does not clip.", least=0)
    l2: float = setting(0.0, "Weight of the squared norm of the kernels in the loss.", least=0)
    dropout: float = setting(
        0.1, "Dropout before the output layer. BERT's own is this, up to 0.1.", least=0, below=1
    )
    attention_dropout: float = setting(
        0.0, "Dropout of BERT's attention weights, up to --dropout.", least=0, below=1
    )
    average_weights: bool = setting(True, "Keep the mean of several epochs' weights, where dev prefers it.")
    label_smoothing: float = setting(0.1, "Target mass spread over the classes.", least=0, below=1)


@dataclass(frozen=True)
class Config:
    """Everything that decides what a training run produces."""

    model: str = setting("skin", "The model.")
    recipe: str = setting(
        "tuned", "A named set of defaults. quick trains no encoder.", choices=("tuned", "quick", "paper")
    )
    seed: int = setting(0, "Seeds the split, the weights and the order.", least=0, below=2**31)
    multi_label: bool = setting(False, "Labels can occur together, though no labelled row shows it.")
    label_descriptions: Any = setting(
        None, "A table of label and description: a sentence that is true of such a document.", kind=str
    )
    cues: str = setting("english", "Words that deny or hedge others: english, none, a file, or english,FILE.")
    likeness_encoder: str = setting("minilm", "Finds the sentences that are most like a description.")
    entailment_encoder: str = setting("nli", "Judges whether those sentences bear the description out.")
    dev_fraction: float = setting(
        0.15, "Share of train to hold out when there is no dev set.", above=0, below=1
    )
    folds: int = setting(
        5, "Folds of cross-validation, for --stage=cv and the quick parts.", least=2, most=50
    )
    class_weight: str = setting(
        "none", "balanced makes rare classes count more.", choices=("none", "balanced")
    )
    skim_encoder: str = setting(
        "tiny", "The skimmer: tiny, e5, minilm, base, a Hugging Face name or a folder."
    )
    read_encoder: str = setting(
        "e5", "The reader, or a model's only encoder: the same choices.", stage="joint"
    )
    trainable_layers: int = setting(
        4, "Top layers of --read_encoder to train; -1 is all of it.", least=-1, stage="joint"
    )
    segment_length: int = setting(128, "Tokens in a segment.", least=4)
    max_segments: int = setting(
        64, "Segments to read; a longer document is flagged truncated.", least=1, most=4096
    )
    num_key_segments: int | None = setting(
        None,
        "Passages to give as evidence. Default: a few.",
        kind=int,
        least=1,
        most=32,
    )
    read_tokens: int = setting(
        192, "Tokens of the best excerpts for the reader; 0 gives it the key windows.", least=0, stage="joint"
    )
    read_documents: int = setting(
        2500,
        "The most documents that the readers learn from; 0 is all. Other parts use all.",
        least=0,
        stage="joint",
    )
    skim_pooling: str = setting(
        "attention", "How a segment's tokens become one vector.", choices=("attention", "mean")
    )
    read_pooling: str = setting(
        "guided", "The same for the reader.", choices=("guided", "mean"), stage="joint"
    )
    fusion: str = setting(
        "blend",
        "blend trains the reader alone and weighs the parts on dev; concat is the paper's Eq. 13.",
        choices=("blend", "concat"),
        stage="joint",
    )
    unrolled_form: str = setting(
        "plain",
        "source gives the unrolled models their authors' pooler and condenser.",
        choices=("plain", "source"),
    )
    fine_tune: bool = setting(True, "Train SkIn's skimmer and reader.")
    frozen_reader: bool = setting(
        True, "Add a reader that embeds the best sentences, and does not train.", stage="joint"
    )
    lexical: bool = setting(True, "Add the classifiers on n-grams to SkIn.")
    sentence_scorer: bool = setting(True, "Add a classifier that scores words a sentence at a time.")
    naive_bayes: bool = setting(True, "Add NB-SVMs to the classifiers on n-grams.")
    quantities: bool = setting(True, "Add a classifier of named numbers to them.")
    target_accuracy: float | None = setting(
        None,
        "Mark as auto only answers that are this accurate, such as 0.95.",
        kind=float,
        above=0,
        below=1,
        stage="joint",
    )
    target_recall: float | None = setting(
        None,
        "Send to review enough that this share of a label's true cases is found, such as 0.95.",
        kind=float,
        above=0,
        below=1,
        stage="joint",
    )
    recall_labels: Any = setting(
        None,
        "The labels of --target_recall: a,b. Default: all, less a single label's commonest.",
        kind=str,
        stage="joint",
    )
    calibrate: bool = setting(True, "Fit the probabilities on held-out documents.")
    read_threshold: float | None = setting(
        None,
        "Read only documents skimmed with at most this confidence; 1 reads all. Default: fitted.",
        kind=float,
        least=0,
        most=1,
        stage="joint",
    )
    smoothing_form: str = setting(
        "keras", "paper takes --label_smoothing as the paper's γ.", choices=("keras", "paper")
    )
    stages: dict[str, StageConfig] = field(default_factory=dict)
    labelled: bool = True  # Whether the training data had any label. If not, only descriptions can answer.
    defaults_version: int = 2  # The format of the release whose defaults filled in the rest.

    @property
    def excerpts(self) -> bool:
        """Whether the reader gets excerpts. They need token scores, which mean pooling does not give."""
        return self.read_tokens > 0 and self.skim_pooling == "attention"

    def windows_for(self, task: Any) -> int:
        return self.num_key_segments or min(3, task.num_questions)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Config":
        """Every setting must be there, so that a new default never changes a stored model."""

        def whole(group: type, values: dict[str, Any]) -> Any:
            return group(**{spec.name: values[spec.name] for spec in dataclasses.fields(group)})

        stages = {name: whole(StageConfig, values) for name, values in stored["stages"].items()}
        return whole(cls, stored | {"stages": stages})

    def affecting(self, stages: tuple[str, ...]) -> dict[str, Any]:
        """The settings that `stages` depend on, by flag name."""
        later = {name for name in self.stages if name not in stages}
        values = {
            spec.name: getattr(self, spec.name)
            for spec in settings_of(Config)
            if spec.metadata.get("stage") not in later
        }
        # What they say counts as data, and has a fingerprint. Where their file lies does not matter.
        values["label_descriptions"] = "given" if self.label_descriptions else None
        for stage in stages:
            prefix = f"{stage}_" if stage in STAGE_PREFIXES else ""
            if stage in self.stages:
                values |= {prefix + name: value for name, value in vars(self.stages[stage]).items()}
        return values


@dataclass(frozen=True)
class Runtime:
    """Where and how a run computes. These may change when it resumes."""

    checkpoints_dir: str | None = setting(
        None, "Where to look for encoders first. Default: checkpoints/.", kind=str
    )
    distribution_strategy: str = setting(
        "one_device",
        "How to spread training.",
        choices=("one_device", "off", "mirrored", "multi_worker_mirrored"),
    )
    num_gpus: int | None = setting(
        None, "GPUs to use; 0 is none. Default: those there are.", kind=int, least=0
    )
    dtype: str = setting(
        "auto",
        "Precision. auto trains and exports in fp32, and on a CPU reads in int8. fp32 is exact.",
        choices=("auto", "fp32", "bf16", "fp16", "int8"),
    )
    save_checkpoints_steps: int = setting(0, "Steps between checkpoints; 0 saves every two minutes.", least=0)

    @property
    def checkpoints_path(self) -> Path | None:
        return Path(self.checkpoints_dir).expanduser() if self.checkpoints_dir else None

    @property
    def precision(self) -> str:
        """That of the Keras model. Rounding to int8 happens outside it."""
        return "fp32" if self.dtype in ("auto", "int8") else self.dtype

    def refuse_int8(self, work: str) -> None:
        if self.dtype == "int8":
            raise UserError(f"--dtype=int8 is for answering only. Leave it out to {work}.")


@dataclass(frozen=True)
class Naming:
    """How people know a model. It changes no answer, and may be given again at any time."""

    title: str | None = setting(
        None, "What the model is for. It heads the card, the report and the app.", kind=str
    )


_LONGEST_TITLE = 120
STAGE_PREFIXES = ("skim", "joint")
TARGET_SETTINGS = ("target_accuracy", "target_recall", "recall_labels")
_BOUNDS: dict[str, Any] = {
    "least": operator.ge,
    "most": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}


def settings_of(group: type) -> list[dataclasses.Field]:
    return [spec for spec in dataclasses.fields(group) if spec.metadata]


SETTINGS: dict[str, dataclasses.Field] = {
    **{spec.name: spec for group in (Config, StageConfig, Runtime, Naming) for spec in settings_of(group)},
    **{f"{stage}_{spec.name}": spec for stage in STAGE_PREFIXES for spec in settings_of(StageConfig)},
}


def checked(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that are not `None`, as plain values, or a message about the first bad one."""
    return {
        name: check_value(name, SETTINGS[name], value) for name, value in given.items() if value is not None
    }


def recall_labels(given: dict[str, Any], names: Sequence[str]) -> tuple[str, ...]:
    """The labels that `--recall_labels` names among a model's."""
    asked = given.get("recall_labels") or []
    if isinstance(asked, str):
        asked = [asked] if asked in names else [each.strip() for each in asked.split(",")]
    if asked and given.get("target_recall") is None:
        raise UserError("--recall_labels needs --target_recall, such as 0.95.")
    if unknown := [each for each in asked if each not in names]:
        raise UserError(f"--recall_labels has {unknown[0]!r}, which is not among {', '.join(names[:20])}.")
    return tuple(asked)


def pick(group: type, given: dict[str, Any]) -> dict[str, Any]:
    return {spec.name: given[spec.name] for spec in settings_of(group) if spec.name in given}


def check_value(name: str, spec: dataclasses.Field, value: Any) -> Any:
    rules = spec.metadata
    kind = rules["kind"]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if name == "label_descriptions" and not isinstance(value, str):
        if isinstance(value, Mapping):
            return dict(value)
        raise UserError(f"label_descriptions must be a file or a dict, not a {type(value).__name__}.")
    if name == "recall_labels" and isinstance(value, list | tuple):
        return [str(label) for label in value]
    if name == "dtype" and value == "float32":
        value = "fp32"
    if kind is bool and type(value).__module__ == "numpy":
        value = value.item()
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if not isinstance(value, accepted) or (kind is float and not math.isfinite(value)):
        wanted = {int: "a whole number", float: "a number", bool: "True or False", str: "a string"}[kind]
        raise UserError(f"--{name} must be {wanted}, not {value!r}.")
    if name == "title":
        value = " ".join(str(value).encode(errors="replace").decode().split())
        if len(value) > _LONGEST_TITLE:
            raise UserError(f"--title has {len(value)} characters. Keep it to {_LONGEST_TITLE}.")
    if value not in rules.get("choices", [value]):
        raise UserError(f"--{name} must be one of {', '.join(rules['choices'])}, not {value!r}.")
    for rule, holds in _BOUNDS.items():
        if rule in rules and not holds(value, rules[rule]):
            words = f"at {rule}" if rule in ("least", "most") else rule
            raise UserError(f"--{name} must be {words} {rules[rule]}, not {value}.")
    return kind(value)
