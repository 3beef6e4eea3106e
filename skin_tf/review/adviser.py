"""The model work of a review: refit, order the queue, find disputes, answer the spot checks, keep a model."""

import dataclasses
import itertools
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from skin_tf.errors import UserError
from skin_tf.review.candidates import Candidates
from skin_tf.review.codebook import Codebook
from skin_tf.review.disputes import Disputes
from skin_tf.review.model import Lesson, Model, ranked
from skin_tf.review.records import Advice, Conflict, Decided
from skin_tf.review.run_models import RunModels, StoredModel
from skin_tf.review.score import comparison, spot_checks
from skin_tf.review.store import ModelKey
from skin_tf.serving.web import describe_failure

QUEUE_LENGTH = 16
POOL_SIZES, POOL_SECONDS = (2 * QUEUE_LENGTH, 400), 3.0  # As many cases are ranked as there is time for.
CHECKS_AHEAD, CURVE_CHECKS = 3, 60
CURVE_GROWTH, CURVE_STEP = 1.4, 8  # A point of the curve has this many times, and this many more, cases.
SCORE_EVERY = 4
_RUN: ModelKey = ("run", 0)


class _Proposal(NamedTuple):
    token: str
    model: Model
    base: StoredModel | None
    occupant: str | None
    codebook: Codebook


class Adviser:
    """Brings the models and their advice up to date with the store.

    Args:
        kind, tables: `Classifier` and `Tables`.
        settings: For the models that are fitted here.
        tell: Takes each new `Advice`.
    """

    def __init__(
        self, run: RunModels, kind: Any, tables: Any, settings: dict[str, Any], tell: Callable[[Advice], None]
    ) -> None:
        self._run, self._store, self._tell = run, run.store, tell
        self._models = Candidates(run, kind, tables, settings)
        self._advice, self._codebook = Advice(), Codebook()
        self._current: StoredModel | None = None
        self._tried: list[int] | None = None  # The decisions of the last fit,
        self._failed = False  # and whether it failed.
        self._leader: Model | None = None
        self._pool_size, self._pool_start = POOL_SIZES[0], 0
        self._on_curve: set[Model] = set()
        self._disputes: Disputes | None = None
        self._judged: Any = None  # What those were found from.
        self._proposal: _Proposal | None = None

    def catch_up(self, shown: Sequence[int], *, to_keep: bool = False) -> None:
        """`shown` are cases for which a page is waiting for a suggestion or for evidence."""
        try:
            self._begin()
            if self._codebook.ready:
                self._lead_with(self._leader or self._models.run, shown)  # The queue must not run dry.
                self._list_disputes(shown)
                self._fit(to_keep)
                self._lead_with(self._models.own or self._models.run, shown)
            self._say(busy=False)
            if self._codebook.ready and not self._scoring_can_wait():
                self._answer_checks()
                self._find_disputes(shown)
        except Exception as error:
            self._say(busy=False, problem=describe_failure(error))

    def propose(self) -> dict[str, Any]:
        """Fits on all the decisions, and compares that model with the run's. `keep` takes the token."""
        if self._models.took_shortcut:
            self._tried = None
        self.catch_up([], to_keep=True)
        model, run, codebook = self._models.own, self._models.run, self._codebook
        if model is None or self._failed:
            raise UserError(self._advice.problem or "There is no model yet. Label some cases first.")
        occupant = self._current.name if self._current else self._run.occupant()
        self._proposal = _Proposal(secrets.token_hex(8), model, self._models.base, occupant, codebook)
        decided = self._store.decided()
        decided = spot_checks(decided) + [each for each in decided if each.labelled and not each.held_out]
        answers = [each.fair_answers(decided, self._store.case_of) for each in (run, model) if run and each]
        before = zip(self._current.classes, self._current.labels, strict=True) if self._current else ()
        return {
            "token": self._proposal.token,
            "source": model.source,
            "trained_on": model.trained_on,
            "comparison": comparison(codebook, decided, *answers) if answers else None,
            "lost": [
                str(name if label is None else codebook.names[label])
                for name, label in before
                if label not in model.labels
            ],
        }

    def keep(self, token: str) -> None:
        """Saves the very model that was proposed, if the run folder and the labels are still as they were."""
        proposal = self._proposal
        if proposal is None or proposal.token != token or proposal.codebook != self._store.codebook():
            raise Conflict("The model or the labels have changed meanwhile, so nothing was kept. Try again.")
        self._run.expect(proposal.occupant)
        model, replaced, layout = proposal.model, self._run.shelve(), self._store.setting("layout") or {}
        model.save(self._run.folder.path, proposal.codebook, layout, overwrite=proposal.occupant is not None)
        self._run.record_kept(model.labels, model.trained_on, proposal.base, replaced)
        self._proposal = None

    def _say(self, **changes: Any) -> None:
        advice = dataclasses.replace(self._advice, **changes)
        if advice != self._advice or list(advice.disputes) != list(self._advice.disputes):
            self._advice = advice
            self._tell(advice)

    def _begin(self) -> None:
        """Starts with a varied sample, which needs no model, and again if the labels or the run change."""
        if not self._advice.order and self._leader is None:
            cases = [self._store.case(case) for case in self._store.open_cases(POOL_SIZES[1], held_out=False)]
            self._say(order=ranked(self._models.new_classifier(), cases, QUEUE_LENGTH))
        codebook, current = self._store.codebook(), self._run.current()
        if (codebook, current) == (self._codebook, self._current):
            return
        if codebook.multi_label != self._advice.multi_label:
            self._say(**vars(Advice(order=self._advice.order, multi_label=codebook.multi_label)))
            self._leader = self._disputes = None
        self._codebook, self._current = codebook, current
        self._tried = self._judged = None
        self._store.put_answers(_RUN, {}, codebook, [_RUN])
        self._say(busy=True)
        self._models.begin(codebook, current if codebook.ready else None)

    def _lessons(self) -> list[Decided]:
        return [each for each in self._store.decided() if each.labelled and not each.held_out]

    def _scoring_can_wait(self) -> bool:
        """Scoring costs about as much as a fit, so it is done less often while new decisions are waiting."""
        if self._models.own is None or [each.decision.number for each in self._lessons()] == self._tried:
            return False
        scored = [count for source, count in self._store.answers() if source == "review"]
        return bool(scored) and 0 <= len(self._tried or ()) - max(scored) < SCORE_EVERY

    def _fit(self, to_keep: bool) -> None:
        decided = self._lessons()
        if (numbers := [each.decision.number for each in decided]) == self._tried:
            return
        self._tried, self._failed = numbers, True
        self._say(busy=True)
        self._models.fit(
            [Lesson(self._store.case_of(each.decision), each) for each in decided], to_keep=to_keep
        )
        self._failed = False
        self._say(trained_on=self._models.own.trained_on if self._models.own else None, problem=None)

    def _lead_with(self, model: Model | None, shown: Sequence[int]) -> None:
        """Ranks a fresh pool, with what is left of the queue, if the model is new or the queue is short."""
        store, decided = self._store, self._store.decided()
        seen = {each.decision.case for each in decided}
        done = {each.decision.case for each in decided if each.labelled and not each.changed}
        order = [case for case in self._advice.order if case not in seen]
        is_new, self._leader = model is not self._leader, model
        if model is None:
            return self._say(order=order, source=None, suggestions={})
        waiting = [store.case(case) for case in shown if case not in done]
        if waiting and (is_new or any(case.version not in self._advice.suggestions for case in waiting)):
            self._say(source=model.source, suggestions=self._advice.suggestions | model.suggestions(waiting))
        if is_new or len(order) < QUEUE_LENGTH // 2:
            fresh = store.open_cases(self._pool_size, held_out=False, after=self._pool_start)
            self._pool_start = self._pool_start + len(fresh) if len(fresh) == self._pool_size else 0
            fresh += store.open_cases(self._pool_size - len(fresh), held_out=False)
            pool = [store.case(case) for case in dict.fromkeys(order + fresh) if case not in seen]
            started = time.monotonic()
            order = model.ranked(pool, QUEUE_LENGTH)
            affordable = int(len(pool) * POOL_SECONDS / (time.monotonic() - started + 1e-3))
            self._pool_size = min(max(affordable, POOL_SIZES[0]), POOL_SIZES[1])
        coming = [store.case(case) for case in store.changed_cases()[:QUEUE_LENGTH] + order]
        self._say(order=order, source=model.source, suggestions=model.suggestions(waiting + coming))

    def _find_disputes(self, shown: Sequence[int]) -> None:
        decided, judges = self._store.decided(), self._models.judges
        if (judged := (judges, [each.decision.number for each in decided])) != self._judged:
            self._disputes, self._judged = Disputes(self._store, judges, decided), judged
        self._list_disputes(shown)

    def _list_disputes(self, shown: Sequence[int]) -> None:
        if self._disputes:
            self._say(disputes=self._disputes.listed(shown), judged=self._disputes.judged)

    def _answer_checks(self) -> None:
        """A model that stays on the curve answers checks that are still to come, so its point firms up."""
        checks, run, own = spot_checks(self._store.decided()), self._models.run, self._models.own
        if run:
            self._answer(run, _RUN, checks, CHECKS_AHEAD, [_RUN])
        counts = [each for source, each in self._store.answers() if source == "review"]
        if own:
            count = len(self._tried or ())
            points = curve_points([*(each for each in counts if each < count), count])
            ahead = max(CHECKS_AHEAD, CURVE_CHECKS - len(checks) if count in points else 0)
            drop = [("review", each) for each in counts if each >= count or each not in points]
            self._answer(own, ("review", count), checks, ahead, drop)
        elif counts:  # The decisions that they rest on have been undone.
            drop = [("review", each) for each in counts]
            self._store.put_answers(_RUN, {}, self._codebook, drop)
        self._on_curve &= {run, own}

    def _answer(
        self, model: Model, key: ModelKey, checks: Sequence[Decided], ahead: int, drop: list[ModelKey]
    ) -> None:
        store, known = (
            self._store,
            {each.decision.case for each in self._store.decided() if model.knows(each)},
        )
        cases = [store.case_of(each.decision) for each in checks]
        cases += [store.case(case) for case in store.open_cases(ahead, held_out=True)]
        suggestions = model.suggestions([case for case in cases if case.number not in known])
        answers = {version: suggestion.labels for version, suggestion in suggestions.items()}
        store.put_answers(key, answers, self._codebook, [] if model in self._on_curve else drop)
        self._on_curve.add(model)


def curve_points(counts: Sequence[int]) -> set[int]:
    def later(last: int, count: int) -> int:
        return count if count >= max(last * CURVE_GROWTH, last + CURVE_STEP) else last

    return set(itertools.accumulate(counts, later))
