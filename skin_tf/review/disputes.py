"""The decisions that a model which did not learn from them objects to."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from skin_tf.review.model import Model
from skin_tf.review.records import Decided, Decision, Dispute, Suggestion
from skin_tf.review.store import Store

SLIP_RATE = 0.05  # What is assumed of a decision before any model is heard. A likelier slip is listed.
EXPLAINED_AHEAD = 4


class Disputes:
    """Each decision is judged by the first of `judges` that can answer its case fairly."""

    def __init__(self, store: Store, judges: Sequence[Model], decided: Sequence[Decided]) -> None:
        self._store, self.judged = store, 0
        self._found: dict[int, tuple[Dispute, Decision, Model]] = {}
        waiting = [each for each in decided if each.labelled and not each.changed]
        for judge in judges:
            answers = judge.fair_answers(waiting, store.case_of)
            for decision in (each.decision for each in waiting if each.decision.number in answers):
                answer = _on_learnt_labels(answers[decision.number], decision)
                if (
                    not decision.rechecked
                    and (chance := doubt(decision, answer, judge.multi_label)) > SLIP_RATE
                ):
                    self._found[decision.number] = Dispute(answer, chance), decision, judge
            waiting = [each for each in waiting if each.decision.number not in answers]
            self.judged += len(answers)

    def listed(self, shown: Iterable[int]) -> dict[int, Dispute]:
        """The likeliest mistake first. The first few, and the cases `shown`, have their evidence."""
        numbers = sorted(self._found, key=lambda number: -self._found[number][0].doubt)
        for rank, number in enumerate(numbers):
            dispute, decision, judge = self._found[number]
            if not dispute.explained and (rank < EXPLAINED_AHEAD or decision.case in shown):
                wanted = [label for label in dispute.answer.labels if label not in (decision.labels or ())]
                evidence = judge.evidence_for(self._store.case_of(decision), wanted)
                dispute = Dispute(replace(dispute.answer, evidence=evidence), dispute.doubt, explained=True)
                self._found[number] = dispute, decision, judge
        return {number: self._found[number][0] for number in numbers}


def doubt(decision: Decision, answer: Suggestion, multi_label: bool) -> float:
    """The chance that a decision is a slip, by Bayes' rule, if the model's probabilities are right.

    Any one slip is the less likely, the more there are of its kind. So among many labels, one that was
    given against the model is weaker evidence of a slip than one that was left out.
    """
    chosen, chances = decision.labels or [], answer.probabilities
    differing = decision.mistakes(answer.labels) & chances.keys()
    if not multi_label:
        if len(differing) < 2:
            return 0.0
        slip = SLIP_RATE * (1 - chances[chosen[0]]) / (len(decision.offered) - 1)
        return slip / (slip + (1 - SLIP_RATE) * chances[chosen[0]])

    def is_right(label: int) -> float:
        given = label in chosen
        chance = chances[label] if given else 1 - chances[label]
        alike = 1 + (len(decision.offered) - len(chosen) if given else len(chosen))
        return chance / (chance + SLIP_RATE / (1 - SLIP_RATE) * (1 - chance) / alike)

    return 1 - math.prod(map(is_right, differing))


def _on_learnt_labels(answer: Suggestion, decision: Decision) -> Suggestion:
    """It has no objection about a label that it has not learnt."""
    unlearnt = [label for label in decision.labels or () if label not in answer.probabilities]
    return Suggestion(sorted({*answer.labels, *unlearnt}), answer.probabilities)
