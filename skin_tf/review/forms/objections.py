"""The cells that a model which did not learn from them objects to."""

from collections.abc import Mapping, Sequence

from skin_tf.data.fields import NOT_STATED
from skin_tf.review.codebook import Field
from skin_tf.review.disputes import SLIP_RATE, doubt
from skin_tf.review.forms.filler import ANOTHER
from skin_tf.review.forms.model import FormModel
from skin_tf.review.forms.records import Guess, Objection, Value, same
from skin_tf.review.forms.work import Work
from skin_tf.review.records import Decision, Suggestion

MOST_LISTED = 200
_NOT_STATED = -1  # As a label.


def find_objections(work: Work, judges: Mapping[int, Sequence[FormModel]]) -> tuple[list[Objection], int]:
    """Also returns how many cells were judged: each by the first of its field's `judges` that can."""
    rows = [row for row in work.begun if row.answers and not row.changed]
    fair = {model: model.fair_guesses(rows) for model in {each for own in judges.values() for each in own}}
    found, judged = [], 0
    for row in rows:
        for number, cell in row.answers.items():
            if judge := next(
                (each for each in judges.get(number, ()) if (row.number, number) in fair[each]), None
            ):
                judged, guess = judged + 1, fair[judge][row.number, number]
                chance = _doubt(work.codebook.form[number], cell.entry.value, guess)
                if chance > SLIP_RATE and not cell.entry.rechecked:
                    found.append((Objection(row.number, number, cell.saving.number, guess, chance), judge))
    found = sorted(found, key=lambda each: -each[0].doubt)[:MOST_LISTED]
    for model in fair:
        cases = dict.fromkeys(each.case for each, judge in found if judge is model)
        model.guesses([(case, work.rows[case].version) for case in cases])
    explained = (_explained(each, judge, work) for each, judge in found)
    return [each for each in explained if each], judged


def _explained(objection: Objection, judge: FormModel, work: Work) -> Objection | None:
    """An answer out of fold has no evidence, and does not say which other value it gave."""
    row, guess = work.rows[objection.case], objection.guess
    now = judge.guesses([(row.number, row.version)])[row.version].get(objection.field)
    if guess.value == ANOTHER:
        agrees = now is None or same(now.value, row.answers[objection.field].entry.value)
        return None if agrees else objection._replace(guess=now)  # type: ignore[arg-type]
    if now and guess.value != NOT_STATED:
        return objection._replace(guess=guess._replace(evidence=now.evidence, places=now.places))
    return objection


def _doubt(field: Field, value: Value, guess: Guess) -> float:
    """As for a label. Whatever chance a model leaves to other numbers or dates goes to the reviewer's."""
    if same(value, guess.value):
        return 0.0
    given, said, chances = [0], [1], {0: 1 - guess.confidence, 1: guess.confidence}
    if field.has_classes:

        def labels(each: Value) -> list[int]:
            return each if isinstance(each, list) else [_NOT_STATED] * (field.kind == "choice")

        given, said = labels(value), labels(guess.value)
        chances = {label: chance for each, chance in guess.rivals for label in labels(each)}
    decision = Decision(0, given, [], "", "", None, False, list({*chances, *given}))
    return doubt(decision, Suggestion(said, chances), field.kind == "choices")
