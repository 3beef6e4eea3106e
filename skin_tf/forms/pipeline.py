"""From text to a filled row. Text is cut, counted and tokenized once, and then each field answers."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.config import Config
from skin_tf.data.fields import NOT_STATED, Field
from skin_tf.evaluation.values import from_number
from skin_tf.forms.row_check import RowCheck
from skin_tf.forms.value_field import ValueField
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.pipeline import Cuts, Pipeline
from skin_tf.results.records import Cell, Evidence, FormPrediction
from skin_tf.text.batching import Batcher
from skin_tf.text.features import Featurizer
from skin_tf.text.inputs import Features, Inputs, TextRules
from skin_tf.values.model import value_marks

_PASSED_ON = ("predicted", "probabilities", "confidence", "value", "evidence_", "alternative", "unsupported")


@dataclass(frozen=True)
class FormSpec:
    config: Config
    fields: tuple[Field, ...]  # In the user's order.
    patients: bool
    cues: tuple[str, ...]
    stages: tuple[str, ...] = ()

    @property
    def rules(self) -> TextRules:
        return TextRules(self.patients, self.cues)

    @property
    def in_turn(self) -> list[Field]:
        """Each field hears the choices before it, so numbers and dates come last."""
        return sorted(self.fields, key=lambda each: not each.has_classes)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"fields": {each.name: each.kind for each in self.fields}}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FormSpec":
        fields, config = (
            tuple(itertools.starmap(Field, stored["fields"].items())),
            Config.from_json(stored["config"]),
        )
        return cls(config, fields, stored["patients"], tuple(stored["cues"]), tuple(stored["stages"]))


@dataclass(eq=False)
class FormPipeline:
    """A tensor that belongs to one field is named `<its number>:<name>`.

    Attributes:
        members: Each field's own model, in the order of `spec.in_turn`. All have the same vocabularies.
        stems: The vocabulary of the test of what is familiar.
    """

    spec: FormSpec
    members: dict[str, Pipeline | ValueField]
    check: RowCheck
    stems: np.ndarray
    training: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def choices(self) -> dict[str, Pipeline]:
        return {name: member for name, member in self.members.items() if isinstance(member, Pipeline)}

    @property
    def weights(self) -> list[Any]:
        layers = [self.check, *(member.model for member in self.members.values())]
        return list({id(weight): weight for layer in layers for weight in layer.weights}.values())

    @property
    def part_weights(self) -> dict[str, dict[str, float]]:
        return {name: member.part_weights for name, member in self.choices.items()}

    @functools.cached_property
    def featurizer(self) -> Featurizer:
        own = [member.featurizer for member in self.choices.values()]
        extras: dict[str, Callable[..., Features]] = {}
        for number, member in enumerate(self.members.values()):
            if isinstance(member, ValueField):
                extras[member.model.spec.kind] = member.model.own_features
                continue
            for name, part in member.model.parts.items():
                if part.features_suit_any_field:
                    extras[name] = part.own_features
                else:
                    extras[f"{number}:{name}"] = functools.partial(
                        _numbered_features, number, part.own_features
                    )

        def merged(name: str) -> dict[str, Any]:
            return {key: value for each in own for key, value in getattr(each, name).items()}

        inputs = functools.reduce(
            operator.or_, (each.inputs for each in own), Inputs(ngrams=frozenset([Familiarity.kind]))
        )
        ngrams = merged("ngrams") | {Familiarity.kind: self.stems}
        return Featurizer(
            inputs, merged("vocabularies"), merged("prefixes"), ngrams, self.spec.rules, [*extras.values()]
        )

    def constants(self, cuts: Mapping[str, Cuts]) -> dict[str, Any]:
        each = (
            _numbered(number, member.constants(cuts[name]))
            for number, (name, member) in enumerate(self.members.items())
        )
        return functools.reduce(operator.or_, each)

    def answer(self, features: Features, runtime: str | None = None) -> Features:
        unfamiliar, never = self.check.unfamiliar(features), tf.zeros_like(features["truncated"])
        hints = tf.zeros([tf.size(never), 0])
        said: list[Features] = []
        marks: list[tf.Tensor] = []
        for number, (each, member) in enumerate(zip(self.spec.in_turn, self.members.values(), strict=True)):
            own = features | _own(number, features) | {"hints": hints}
            if isinstance(member, Pipeline) and not member.featurizer.inputs.max_tokens:
                own["truncated"] = never  # Another field's skimmer may not have seen it all.
            if each.kind == "number" and self.check.bounds[number]:
                own["against"] = self.check.against(marks, [earlier["confidence"] for earlier in said])
            said.append(answer := member.answer(own, runtime))
            if gives_hints(member):
                hints = tf.concat([hints, answer["probabilities"]], axis=1)
            # A value that gave way is still in conflict, and so is the cell that it gave way to.
            marks.append(
                answer["predicted"] if each.has_classes else marks_of(each.kind, answer["first_value"])
            )
        answers = {"unfamiliar": unfamiliar, "truncated": features["truncated"]}
        is_outside = self.check.scope(features)
        for number, (answer, clashes) in enumerate(zip(said, self.check.conflicts(marks), strict=True)):
            own = {name: value for name, value in answer.items() if name.startswith(_PASSED_ON)}
            # That such a document has no number or date is just what its like had.
            is_given = ~tf.math.is_nan(answer["value"]) if "value" in answer else ~never
            own["out_of_scope"] = is_outside[:, number] & is_given
            own |= {
                "conflict": answer["conflict"] | clashes,
                "automatic": answer["automatic"] & ~clashes & ~unfamiliar & ~own["out_of_scope"],
            }
            answers |= _numbered(number, own)
        return answers

    def by_field(self, answers: Features) -> dict[Field, Features]:
        """In the user's order."""
        return {each: _own(self.spec.in_turn.index(each), answers) for each in self.spec.fields}

    def predict(
        self, texts: Iterable[str], ids: Iterable[Any], cuts: Mapping[str, Cuts]
    ) -> Iterator[FormPrediction]:
        """Yields a row for each text, in order, holding only two chunks of them at a time."""
        (texts, again), runtime = itertools.tee(texts), runtime_of(cuts)
        if runtime not in self._batchers:
            self._batchers[runtime] = Batcher(
                self.featurizer, lambda features: self.answer(features, runtime), may_skip_tracing=True
            )
        decides = any(each.auto_from is not None for each in cuts.values())
        for row, text, row_id in zip(
            self._batchers[runtime](texts, **self.constants(cuts)), again, ids, strict=False
        ):
            cells = {
                each.name: self._cell(each, own, text, decides) for each, own in self.by_field(row).items()
            }
            yield FormPrediction(row_id, cells, bool(row["unfamiliar"]), bool(row["truncated"]))

    @functools.cached_property
    def _batchers(self) -> dict[str | None, Batcher]:
        return {}

    def _cell(self, each: Field, answer: Features, text: str, decides: bool) -> Cell:
        said, probabilities = {name: value.tolist() for name, value in answer.items()}, None
        classes = self.members[each.name].labels.classes
        details: list[dict[str, Any]] = [{} for _ in said["evidence_start"]]
        if not each.has_classes:
            value = from_number(each.kind, said["value"])
            details = [
                {"value_start": start, "value_end": end}
                for start, end in zip(said["value_start"], said["value_end"], strict=True)
            ]
        else:
            probabilities = dict(zip(classes, said["probabilities"], strict=True))
            value = list(itertools.compress(classes, said["predicted"]))
            if each.kind == "choices":
                details = [{"label": classes[index]} for index in said["evidence_class"]]
            else:
                value = None if value[0] == NOT_STATED else value[0]
        passages = zip(
            said["evidence_start"], said["evidence_end"], said["evidence_score"], details, strict=True
        )
        evidence = [
            Evidence(start, end, text[start:end], score, **more)
            for start, end, score, more in passages
            if start >= 0 and value is not None
        ]
        decision = ("auto" if said["automatic"] else "review") if decides else None
        others = zip(said.get("alternatives", ()), said.get("alternative_chances", ()), strict=True)
        rivals = tuple((from_number(each.kind, other), chance) for other, chance in others if chance > 0)
        doubts = {name: said[name] for name in ("conflict", "unsupported", "out_of_scope")}
        return Cell(
            value, said["confidence"], evidence, probabilities, decision, alternatives=rivals, **doubts
        )


def gives_hints(member: Pipeline | ValueField) -> bool:
    """A described field does not: it would take its encoders to answer other fields' rows in training."""
    return isinstance(member, Pipeline) and member.spec.descriptions is None


def marks_of(kind: str, values: Any) -> Any:
    """See `RowCheck`. A date has none."""
    return value_marks(values)[:, : 2 * (kind == "number")]


def runtime_of(cuts: Mapping[str, Cuts]) -> str | None:
    return next(filter(None, (each.runtime for each in cuts.values())), None)


def _numbered(number: int, tensors: Features) -> Features:
    return {f"{number}:{name}": value for name, value in tensors.items()}


def _own(number: int, tensors: Features) -> Features:
    prefix = f"{number}:"
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def _numbered_features(number: int, make: Callable[..., Features], *arguments: Any) -> Features:
    return _numbered(number, make(*arguments))
