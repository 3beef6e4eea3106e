"""A form's model in a review's terms: cases in, ids of fields and labels and offsets in the case out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from skin_tf.data.cells import MIN_VALUES
from skin_tf.data.fields import NOT_STATED
from skin_tf.results.records import Cell, FormPrediction
from skin_tf.review.candidates import ENOUGH_TO_JUDGE
from skin_tf.review.codebook import Codebook, Field
from skin_tf.review.forms.filler import THE_SAME
from skin_tf.review.forms.records import Guess, Row, Value
from skin_tf.review.forms.work import Work
from skin_tf.review.model import MAX_EVIDENCE, as_document
from skin_tf.review.records import Case, Mark
from skin_tf.review.run_models import matched_fields, unmatched_field
from skin_tf.review.store import Store
from skin_tf.values.unit_table import PLACES

_AT_ONCE = 64  # Texts in memory.


class FormModel:
    """A `Filler`, with what each of its fields stands for, as in `StoredModel.fields`.

    Attributes:
        learnt: By field, how many cells it learnt from.
        out_of_fold: By version and field, the answer that it would give had it not.
    """

    def __init__(self, store: Store, filler: Any, fields: dict[str, dict[str, Any]], trained_on: int) -> None:
        self._store, self.filler, self.trained_on = store, filler, trained_on
        self.fields = {name: each for name, each in fields.items() if each["id"] is not None}
        self.learnt = {each["id"]: filler.fields[name][2] for name, each in self.fields.items()}
        self.out_of_fold: dict[tuple[int, int], Guess] = {}
        self.families: set[int] = set()  # Those that it is known to have learnt from.
        self._guesses: dict[int, dict[int, Guess]] = {}
        self._known: dict[int, bool] = {}

    def fill(self, texts: Sequence[tuple[int, int]]) -> dict[int, dict[int, Guess]]:
        """By version. Each of `texts` is a case's number and a version."""
        filled: dict[int, dict[int, Guess]] = {}
        for cases in self._batches(texts):
            predictions = self.filler.explain([as_document(case) for case in cases])
            filled |= {
                case.version: self._row(case, each) for case, each in zip(cases, predictions, strict=True)
            }
        return filled

    def guesses(self, texts: Sequence[tuple[int, int]]) -> dict[int, dict[int, Guess]]:
        """As `fill`, but remembered."""
        self._guesses |= self.fill([each for each in texts if each[1] not in self._guesses])
        return {version: self._guesses[version] for _, version in texts}

    def unknown(self, rows: Iterable[Row]) -> list[Row]:
        """Those that it did not learn from."""
        rows = [row for row in rows if row.family not in self.families]
        new = [(row.number, row.decided_version) for row in rows if row.decided_version not in self._known]
        for cases in self._batches(new):
            known = self.filler.knows([case.text for case in cases])
            self._known |= zip((case.version for case in cases), known, strict=True)
        return [row for row in rows if not self._known[row.decided_version]]

    def fair_guesses(self, rows: Sequence[Row]) -> dict[tuple[int, int], Guess]:
        """By case and field, its answer for each filled cell that it can give without having learnt it."""
        fresh = self.guesses([(row.number, row.decided_version) for row in self.unknown(rows)])
        found = {
            (row.number, field): fresh.get(row.decided_version, {}).get(field)
            or self.out_of_fold.get((row.decided_version, field))
            for row in rows
            for field in row.answers
        }
        return {cell: guess for cell, guess in found.items() if guess}

    def guess(self, name: str, cell: Cell, case: Case | None = None) -> Guess | None:
        """`None` if it gives a class that the review has no label for."""
        field = self.fields[name]
        label_of = dict(zip(field["classes"], field["labels"], strict=True))
        value = NOT_STATED if cell.stated is None else cell.stated
        rivals = list(cell.alternatives)
        if field["kind"] in ("choice", "choices"):
            if value != NOT_STATED:
                labels = [label_of[each] for each in (value if isinstance(value, list) else [value])]
                if None in labels:
                    return None
                value = sorted(labels)
            rivals = [
                (NOT_STATED if each == NOT_STATED else [label_of[each]], chance)
                for each, chance in (cell.probabilities or {}).items()
                if each == NOT_STATED or label_of[each] is not None
            ]
        evidence, places = [], []
        for each in cell.evidence[: MAX_EVIDENCE if field["kind"] == "choice" else None]:
            start = case.notes[each.note_id].start if case and case.notes else 0
            evidence.append(Mark(start + each.start, start + each.end, label_of.get(each.label)))
            if each.value_start is not None and each.value_end is not None:
                places.append(Mark(start + each.value_start, start + each.value_end))
        return Guess(
            value,
            cell.confidence,
            tuple(dict.fromkeys(evidence)),
            tuple(places),
            tuple((each, round(chance, 7)) for each, chance in rivals),
            cell.decision == "auto",
            "conflict" if cell.conflict else "early" if self.learnt[field["id"]] < ENOUGH_TO_JUDGE else None,
        )

    def _row(self, case: Case, prediction: FormPrediction) -> dict[int, Guess]:
        warning = "truncated" if prediction.truncated else "unfamiliar" if prediction.unfamiliar else None
        guesses = {
            each["id"]: self.guess(name, prediction.fields[name], case) for name, each in self.fields.items()
        }
        return {
            field: each._replace(warning=each.warning or warning) for field, each in guesses.items() if each
        }

    def _batches(self, texts: Sequence[tuple[int, int]]) -> Iterable[list[Case]]:
        for start in range(0, len(texts), _AT_ONCE):
            yield [self._store.case(*text) for text in texts[start : start + _AT_ONCE]]


def fit_form(store: Store, fit: Callable[..., Any], work: Work, settings: dict[str, Any]) -> FormModel | None:
    """A new model of the filled cells and the descriptions, if any field can be learnt."""
    form, descriptions = {}, {}
    for field in work.codebook.form.values():
        values = [row.answers[field.id].entry.value for row in work.taught if field.id in row.answers]
        if described := _descriptions(field, values):
            descriptions[field.name] = described
        if (
            described
            or not field.has_classes
            or (len(values) >= MIN_VALUES and len(set(map(str, values))) > 1)
        ):
            form[field.id] = field
    if not form:
        return None
    rows = [row for row in work.taught if row.answers.keys() & form.keys()]
    cases, families = (
        [store.case(row.number, row.decided_version) for row in rows],
        [row.family for row in rows],
    )
    filler = fit(
        {field.name: field.kind for field in form.values()},
        [as_document(case) for case in cases],
        {field.name: [_cell(row, field) for row in rows] for field in form.values()},
        settings | ({"label_descriptions": descriptions} if descriptions else {}),
        groups=families if len(set(families)) < len(families) else None,
        evidence=[highlights(row, form.values()) for row in rows],
        chosen_by=["random" if row.number in work.random else "model" for row in rows],
    )
    model = FormModel(store, filler, _fields_of(filler, work.codebook), len(rows))
    model.families = set(families)
    for (position, name), cell in filler.held_out().items():
        row, field = rows[position], model.fields[name]["id"]
        if guess := model.guess(name, cell):
            value = row.answers[field].entry.value if guess.value == THE_SAME else guess.value
            model.out_of_fold[row.decided_version, field] = guess._replace(value=value)
    return model


def highlights(row: Row, fields: Iterable[Field]) -> list[tuple[int, int, str]]:
    """The reasons that people marked, as an evidence column names them."""
    return [
        (start, end, field.name if label not in field.names else f"{field.name}={field.names[label]}")
        for field in fields
        if (cell := row.answers.get(field.id)) and cell.saving.version == row.decided_version
        for start, end, label in cell.entry.marks
    ]


def named(value: Value, field: Field) -> Any:
    """With labels by their names."""
    if not isinstance(value, list):
        return value
    names = [name for label, name in field.names.items() if label in value]
    return names if field.kind == "choices" else names[0]


def _cell(row: Row, field: Field) -> Any:
    return named(row.answers[field.id].entry.value, field) if field.id in row.answers else None


def _descriptions(field: Field, values: Sequence[Value]) -> Any:
    """Until a number or a date has enough values to learn from, its name will do for a description."""
    if field.has_classes:
        return {label.name: label.descriptions for label in field.labels if label.descriptions}
    has_enough = sum(value != NOT_STATED for value in values) >= MIN_VALUES
    return field.descriptions or ([] if has_enough else [spelt_out(field.name)])


def spelt_out(name: str) -> str:
    """Makes "size, in cm" of size_cm."""
    *words, last = name.replace("_", " ").split() or [name]
    return f"{' '.join(words)}, in {last}" if words and last.lower() in PLACES else " ".join([*words, last])


def _fields_of(filler: Any, codebook: Codebook) -> dict[str, dict[str, Any]]:
    fields = {name: unmatched_field(kind, classes) for name, (kind, classes, _) in filler.fields.items()}
    return matched_fields(fields, codebook)
