"""The parts and the models by name, with each recipe's defaults. Imports no TensorFlow."""

import dataclasses
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from skin_tf.config import SETTINGS, STAGE_PREFIXES, Config, StageConfig, pick
from skin_tf.errors import UserError


@dataclass(frozen=True)
class PartEntry:
    """One part.

    Attributes:
        path: Its class, as `module:Class`. A leading dot stands for this package.
        used: Whether a model with these settings has it.
        encoder: The setting that names its pretrained encoder.
        stage: The stage that fits it, counted from 0.
        needs: The parts whose outputs it builds on.
        second_encoder: The setting that names another, if it has two.
        needs_labels: Whether it has nothing to say until it has seen labelled documents.
    """

    path: str
    used: Callable[[Config], bool]
    encoder: str | None = None
    stage: int = 0
    needs: tuple[str, ...] = ()
    second_encoder: str | None = None
    needs_labels: bool = True

    @property
    def encoders(self) -> list[str]:
        return [setting for setting in (self.encoder, self.second_encoder) if setting]

    def load(self) -> Any:
        return pkgutil.resolve_name(f"skin_tf{self.path}" if self.path.startswith(".") else self.path)


@dataclass(frozen=True)
class Entry:
    """One model.

    Attributes:
        tuned: Defaults that differ from `config.py`.
        paper: Defaults that differ from the paper's Table 4.
        fixed: Settings that are part of the model's definition.
        stages: Its training stages, in order.
    """

    tuned: dict[str, Any] = field(default_factory=dict)
    paper: dict[str, Any] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=lambda: {"lexical": False, "read_documents": 0})
    stages: tuple[str, ...] = ("train",)


_SKIMMERS = ("skimmer", "paper_skimmer")
INFORMED = "other_fields"  # The part of a form's field that hears the fields before it.
LINEAR_PARTS = ("stems", "phrases", "words", "characters")  # Those of `--model=linear`.


def _lexical(switch: str = "lexical") -> Callable[[Config], bool]:
    return lambda config: config.lexical and getattr(config, switch)


def _skims_by(pooling: str) -> Callable[[Config], bool]:
    return lambda config: config.model == "skin" and config.fine_tune and config.skim_pooling == pooling


def _reads(as_in_paper: bool) -> Callable[[Config], bool]:
    def used(config: Config) -> bool:
        is_paper = (config.skim_pooling, config.read_pooling, config.fusion) == ("mean", "mean", "concat")
        return config.model == "skin" and config.fine_tune and is_paper == as_in_paper

    return used


def _baseline(name: str, path: str) -> dict[str, PartEntry]:
    return {name: PartEntry(f".models.baselines.{path}", lambda config: config.model == name, "read_encoder")}


# In the order in which they run. The names are part of the stored format.
PARTS: dict[str, PartEntry] = {
    "stems": PartEntry(".lexical.bags:Stems", _lexical()),
    "phrases": PartEntry(".lexical.bags:Phrases", _lexical()),
    "words": PartEntry(".lexical.bags:WholeWords", _lexical()),
    "characters": PartEntry(".lexical.bags:Characters", _lexical()),
    "rare_characters": PartEntry(
        ".lexical.bags:RareCharacters", lambda config: config.lexical and config.model == "skin"
    ),
    "naive_bayes": PartEntry(".lexical.bags:NaiveBayes", _lexical("naive_bayes")),
    "character_bayes": PartEntry(".lexical.bags:CharacterBayes", _lexical("naive_bayes")),
    "quantities": PartEntry(".lexical.bags:Quantities", _lexical("quantities")),
    "sentences": PartEntry(".lexical.sentence_scorer:SentenceScorer", _lexical("sentence_scorer")),
    INFORMED: PartEntry(".lexical.other_fields:OtherFields", lambda config: False),
    "descriptions": PartEntry(
        ".models.described:Described",
        lambda config: bool(config.label_descriptions),
        "likeness_encoder",
        second_encoder="entailment_encoder",
        needs_labels=False,
    ),
    "skimmer": PartEntry(".models.skimmer:Skimmer", _skims_by("attention"), "skim_encoder"),
    "paper_skimmer": PartEntry(".models.paper:PaperSkimmer", _skims_by("mean"), "skim_encoder"),
    "frozen_reader": PartEntry(
        ".models.frozen_reader:FrozenReader", _lexical("frozen_reader"), "read_encoder", 1
    ),
    "reader": PartEntry(".models.reader:Reader", _reads(as_in_paper=False), "read_encoder", 1, _SKIMMERS),
    "paper_reader": PartEntry(
        ".models.paper:PaperReader", _reads(as_in_paper=True), "read_encoder", 1, _SKIMMERS
    ),
    **_baseline("bert", "truncated:TruncatedBert"),
    **_baseline("cnn", "cnn:Cnn"),
    **_baseline("cnn_bert_emb", "cnn:CnnOnBertEmbeddings"),
    **_baseline("head_tail", "truncated:HeadTail"),
    **_baseline("slide_window", "slide_window:SlideWindow"),
    **_baseline("unrolled_lstm", "unrolled:UnrolledLstm"),
    **_baseline("unrolled_transformer", "unrolled:UnrolledTransformer"),
    **_baseline("unrolled_linear", "unrolled:UnrolledLinear"),
    **_baseline("unrolled_max", "unrolled:UnrolledMax"),
}


def parts_for(config: Config, stages: Iterable[str]) -> tuple[str, ...]:
    """The parts that these stages fit."""
    wanted = [list(config.stages).index(stage) for stage in stages]
    names = (name for name, entry in PARTS.items() if entry.stage in wanted and entry.used(config))
    return tuple(name for name in names if config.labelled or not PARTS[name].needs_labels)


def encoders_for(config: Config, stages: Iterable[str]) -> dict[str, str]:
    """The encoders that these stages start from, by the setting that names each."""
    settings = (setting for name in parts_for(config, stages) for setting in PARTS[name].encoders)
    return {setting: getattr(config, setting) for setting in settings}


# Table 4 of the SkIn paper. It gives no number of epochs; accumulation changes memory, not the result.
TABLE_4: dict[str, Any] = {
    "read_encoder": "base",
    "trainable_layers": -1,
    "segment_length": 128,
    "max_segments": 8,
    "num_key_segments": 1,
    "read_tokens": 0,
    "skim_pooling": "mean",
    "read_pooling": "mean",
    "fusion": "concat",
    "frozen_reader": False,
    "read_documents": 0,
    "average_weights": False,
    "lexical": False,
    "sentence_scorer": False,
    "naive_bayes": False,
    "quantities": False,
    "calibrate": False,
    "read_threshold": 1.0,
    "smoothing_form": "paper",
    "label_smoothing": 0.2,
    "l2": 1e-5,
    "dropout": 0.3,
    "attention_dropout": 0.1,
    "learning_rate": 1e-5,
    "new_layer_rate_factor": 1.0,
    "warmup_proportion": 0.0,
    "learning_rate_decay": "none",
    "adam_beta_2": 0.99,
    "clip_norm": 0.0,
    "train_batch_size": 32,
    "gradient_accumulation_steps": 16,
    "num_train_epochs": 4,
}

_QUICK = {"fine_tune": False, "trainable_layers": 0}
_FINE_TUNED = {"read_encoder": "base", "learning_rate": 5e-5, "gradient_accumulation_steps": 4}
_CNN = {
    "read_encoder": "base",
    "num_train_epochs": 8,
    "patience": 3,
    "dropout": 0.3,
    "new_layer_rate_factor": 20.0,
}
_PAPER_CNN = {"learning_rate": 1e-4, "num_train_epochs": 20, "gradient_accumulation_steps": 1}
_CHUNKS = {"segment_length": 510, "max_segments": 17, "trainable_layers": 0, "num_train_epochs": 30}
_UNROLLED = {**_CHUNKS, "read_encoder": "base", "patience": 8}
# The settings of Mulyar's code, which has none of SkIn's smoothing or L2.
_PAPER_UNROLLED = {
    **{**_CHUNKS, "max_segments": 7, "unrolled_form": "source", "class_weight": "balanced"},
    **{"learning_rate": 6e-5, "train_batch_size": 10, "gradient_accumulation_steps": 1, "adam_beta_2": 0.999},
    **{"label_smoothing": 0.0, "l2": 0.0, "dropout": 0.1},
}

MODELS: dict[str, Entry] = {
    "skin": Entry(
        stages=STAGE_PREFIXES,
        fixed={},
        tuned={"skim_learning_rate": 5e-4, "skim_num_train_epochs": 4, "joint_num_train_epochs": 2},
        paper={
            "skim_learning_rate": 1e-4,
            "skim_num_train_epochs": 12,
            "skim_gradient_accumulation_steps": 1,
            "joint_gradient_accumulation_steps": 4,
        },
    ),
    "linear": Entry(
        dict.fromkeys(("naive_bayes", "quantities", "sentence_scorer"), False),
        fixed={"lexical": True, "calibrate": True},
    ),
    "bert": Entry({**_FINE_TUNED, "segment_length": 510}, {"segment_length": 510}),
    "cnn": Entry(_CNN, _PAPER_CNN),
    "cnn_bert_emb": Entry(_CNN, _PAPER_CNN),
    "head_tail": Entry(_FINE_TUNED),
    "slide_window": Entry({**_FINE_TUNED, "max_segments": 8}),
    **{name: Entry(_UNROLLED, _PAPER_UNROLLED) for name in PARTS if name.startswith("unrolled")},
}


def entry_for(model: str) -> Entry:
    if model not in MODELS:
        raise UserError(f"--model must be one of {', '.join(MODELS)}, not {model!r}.")
    return MODELS[model]


def resolve(
    given: dict[str, Any], running: tuple[str, ...] | None = None, base: Config | None = None
) -> Config:
    """Lays checked settings over their recipe.

    Args:
        given: Settings from `config.checked`.
        running: The stages that a training setting without a prefix applies to. Default: all.
        base: An earlier stage's configuration, which stands in for the recipe unless another is named.
    """
    if base is None or any(
        given.get(name, getattr(base, name)) != getattr(base, name) for name in ("model", "recipe")
    ):
        chosen = Config(**pick(Config, given))
        entry = entry_for(chosen.model)
        recipes = {"tuned": entry.tuned, "quick": entry.tuned | _QUICK, "paper": TABLE_4 | entry.paper}
        defaults = recipes[chosen.recipe]
        base = _override(Config(stages=dict.fromkeys(entry.stages, StageConfig())), defaults, None)
    config = _override(base, given, running)
    config = dataclasses.replace(config, **entry_for(config.model).fixed)
    if config.label_descriptions and (config.model not in ("skin", "linear") or config.recipe == "paper"):
        raise UserError("--label_descriptions needs --model=skin or linear, and --recipe=tuned or quick.")
    if config.labelled and not parts_for(config, list(config.stages)[:1]):
        raise UserError(
            "With --lexical=false and no trained skimmer, nothing is left to skim. Turn one of them on."
        )
    for name in given:
        stage = name.split("_")[0]
        if stage in STAGE_PREFIXES and SETTINGS[name].name != name and stage not in config.stages:
            raise UserError(f"--model={config.model} has no {stage} stage. Use --{SETTINGS[name].name}.")
    return config


def _override(config: Config, values: dict[str, Any], running: tuple[str, ...] | None) -> Config:
    stages = {}
    for name, stage in config.stages.items():
        general = pick(StageConfig, values) if running is None or name in running else {}
        own = pick(
            StageConfig,
            {key.removeprefix(f"{name}_"): values[key] for key in values if key.startswith(f"{name}_")},
        )
        stages[name] = dataclasses.replace(stage, **(general | own))
    return dataclasses.replace(config, **pick(Config, values), stages=stages)


def ineffective(given: dict[str, Any], config: Config) -> list[str]:
    """The given settings that the model's definition or another setting overrules."""
    names = [name for name, value in entry_for(config.model).fixed.items() if given.get(name, value) != value]
    if config.skim_pooling == "mean" and given.get("read_tokens"):  # Excerpts need token scores.
        names.append("read_tokens")
    if not config.label_descriptions:
        names += [name for name in ("likeness_encoder", "entailment_encoder") if name in given]
    if not config.lexical:
        names += [
            name
            for name in ("naive_bayes", "quantities", "sentence_scorer", "frozen_reader")
            if given.get(name)
        ]
    return names


def departures(config: Config) -> dict[str, Any]:
    """The fewest settings that `resolve` needs to give `config`."""
    given = {"model": config.model, "recipe": config.recipe}
    usual, stages = resolve(given).affecting(tuple(config.stages)), list(map(vars, config.stages.values()))
    for name, value in config.affecting(tuple(config.stages)).items():
        if value != usual[name]:
            plain = SETTINGS[name].name
            given[plain if all(stage.get(plain) == value for stage in stages) else name] = value
    return given | ({"label_descriptions": config.label_descriptions} if config.label_descriptions else {})
