"""What it takes to rebuild a model without its pretrained checkpoints."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from skin_tf.config import Config
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.registry import PARTS
from skin_tf.text.inputs import TextRules


@dataclass(frozen=True)
class DescriptionSpec:
    """The first three have an entry for each description."""

    sentences: list[str]
    classes: list[int]
    token_ids: list[list[int]]  # In the entailment model's vocabulary.
    entailment: dict[str, Any]  # An `EntailmentSpec`.


@dataclass(frozen=True)
class ModelSpec:
    config: Config
    num_classes: int
    multi_label: bool
    stages: tuple[str, ...] = ()  # Those that have finished.
    parts: tuple[str, ...] = ()  # Names in `registry.PARTS`, in the order in which they run.
    steps: dict[str, tuple[str, ...]] = field(default_factory=dict)  # From `cascade.plan_steps`.
    encoders: dict[str, EncoderSpec] = field(default_factory=dict)  # By the setting that named each.
    ngrams: dict[str, int] = field(default_factory=dict)  # The size of each kind's vocabulary.
    prefixes: dict[str, str] = field(default_factory=dict)  # What each encoder expects before a sentence.
    patients: bool = False  # Whether a document is a patient's notes, joined.
    shows_sentences: bool = True  # Whether the evidence is sentences, and not key windows.
    descriptions: DescriptionSpec | None = None
    splitter: str = "passages"  # A name in `cases.SPLITTERS`.
    cues: tuple[str, ...] | None = None  # The text of each cue file. `None` if no part asks for scopes.
    shows_rivals: bool = False  # Whether it gives conflicts and nearest misses.
    hint_size: int = 0  # In a form, how many probabilities the fields before this one give.
    judges_familiarity: bool = True  # A form does that once for all its fields.
    entries: dict[str, str] = field(default_factory=dict)  # A part's name in `PARTS`, if that is another.

    @property
    def rules(self) -> TextRules:
        return TextRules(self.patients, self.cues, self.splitter)

    def part_class(self, name: str) -> Any:
        return PARTS[self.entries.get(name, name)].load()

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelSpec":
        nested: dict[str, Any] = {
            "config": Config.from_json(stored["config"]),
            "stages": tuple(stored["stages"]),
            "parts": tuple(stored["parts"]),
            "steps": {name: tuple(parts) for name, parts in stored["steps"].items()},
            "encoders": {name: EncoderSpec(**values) for name, values in stored["encoders"].items()},
        }
        if stored["cues"] is not None:
            nested["cues"] = tuple(stored["cues"])
        if stored.get("descriptions"):
            nested["descriptions"] = DescriptionSpec(**stored["descriptions"])
        return cls(**(stored | nested))


def version_of(spec: dict[str, Any], data: dict[str, str], blend: Any) -> str:
    """A model's short name, from its settings, the fingerprints of its data, and its parts' weights."""
    identity = [spec["config"], data, spec["stages"], blend]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
