"""The model work of a form's review: suggest, fill the table, refit, score, object, and keep a model."""

import dataclasses
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from skin_tf.errors import UserError
from skin_tf.review.adviser import CHECKS_AHEAD, CURVE_CHECKS, curve_points
from skin_tf.review.candidates import ENOUGH_TO_JUDGE
from skin_tf.review.codebook import Codebook
from skin_tf.review.forms.guesses import SUGGESTED, Answers
from skin_tf.review.forms.model import FormModel, fit_form
from skin_tf.review.forms.objections import find_objections
from skin_tf.review.forms.records import FormAdvice, Guess, Row
from skin_tf.review.forms.score import OWN, RUN, compared, own_counts, run_source
from skin_tf.review.forms.work import TABLE, Desk, Work
from skin_tf.review.records import Advice, Conflict
from skin_tf.review.run_models import RunModels, StoredModel
from skin_tf.serving.web import describe_failure

# Nothing is suggested during a fit, so before one, a row is for each second that the last one took.
FEWEST_AHEAD, MOST_AHEAD = 24, 300
FIRST_FILLED, FILLED_AT_ONCE = 16, 128
REFIT_SHARE = 0.05  # Of the cells that the model learnt from: so many must have changed.
_OF_A_RUN = ("target_accuracy", "target_recall", "recall_labels", "read_threshold", "dtype", "num_gpus")


class _Proposal(NamedTuple):
    token: str
    model: FormModel
    occupant: str | None
    codebook: Codebook


class FormAdviser:
    """As `Adviser`. `filler` is the class `Filler`."""

    def __init__(
        self, run: RunModels, filler: Any, settings: dict[str, Any], tell: Callable[[Advice], None]
    ) -> None:
        self._desk, self._filler, self._settings, self._tell = Desk(run), filler, settings, tell
        self._advice, self._codebook = FormAdvice(usual_target=settings.get("target_accuracy")), Codebook()
        self._stored: StoredModel | None = None
        self._loaded: tuple[str, Any] | None = None  # The state of the run folder, and its `Filler`.
        self._run: FormModel | None = None
        self._own: FormModel | None = None
        self._own_leads: set[int] = set()  # The fields in which it has proved better than the run's.
        self._tried: set[tuple[int, int]] | None = None  # The decision and field of the last fit's cells.
        self._failure: str | None = None  # Of the last fit.
        self._fit_seconds, self._fitted_to_keep = 0.0, False
        self._suggested: set[int] | None = None  # The versions whose suggestions are up to date.
        self._on_curve: FormModel | None = None
        self._judged: Any = None  # What the objections were found from.
        self._proposal: _Proposal | None = None

    def catch_up(self, shown: Sequence[int]) -> bool:
        """Returns whether there is more to do. A table is filled in parts, so that requests are heard."""
        try:
            self._begin(work := self._desk.work())
            self._suggest(work, shown)
            if self._fill_table(work, shown):
                return True
            if self._fit(work, to_keep=False):
                self._suggest(self._desk.work(), shown)
            self._say(busy=False, problem=self._failure)
            self._answer_checks(work := self._desk.work())
            self._object(work)
        except Exception as error:
            self._say(busy=False, problem=describe_failure(error))
        return False

    def propose(self) -> dict[str, Any]:
        """Fits on all the cells, and compares that model with the run's. `keep` takes the token."""
        self._begin(work := self._desk.work())
        self._fit(work, to_keep=True)
        self._say(busy=False, problem=self._failure)
        if self._failure or (model := self._own) is None:
            raise UserError(self._failure or "There is no model yet. Fill in some rows first.")
        self._proposal = _Proposal(secrets.token_hex(8), model, self._desk.run.occupant(), work.codebook)
        current, lost = self._desk.run.current(), []
        for name, field in current.fields.items() if current else ():
            own = next((each for each in model.fields.values() if each["id"] == field["id"]), None)
            classes = zip(field["classes"], field["labels"], strict=True)
            lost += (
                [f"{name} {each}" for each, label in classes if label not in own["labels"]] if own else [name]
            )
        return {
            "token": self._proposal.token,
            "trained_on": model.trained_on,
            "fields": compared(work, self._run, model) if self._run else {},
            "lost": lost + list(map(str, current.classes if current else ())),
        }

    def keep(self, token: str) -> None:
        run, proposal = self._desk.run, self._proposal
        if proposal is None or proposal.token != token or proposal.codebook != run.store.codebook():
            raise Conflict("The model or the fields have changed meanwhile, so nothing was kept. Try again.")
        run.expect(proposal.occupant)
        replaced, layout = run.shelve(), run.store.setting("layout") or {}
        proposal.model.filler.save(run.folder.path, layout, overwrite=proposal.occupant is not None)
        run.record_kept([], proposal.model.trained_on, None, replaced)
        self._proposal = None

    def _say(self, **changes: Any) -> None:
        if (advice := dataclasses.replace(self._advice, **changes)) != self._advice:
            self._advice = advice
            self._tell(advice)

    def _begin(self, work: Work) -> None:
        if work.codebook != self._codebook:
            self._codebook, self._tried = work.codebook, None
        run = self._desk.run
        state = run.folder.state() if work.run else None
        if (work.run, state) == (self._stored, self._loaded and self._loaded[0]):
            return
        self._say(busy=True)
        self._run, self._own_leads = None, set()
        if not (work.run and state):
            self._loaded = None
        else:
            if not self._loaded or self._loaded[0] != state:
                settings = {name: self._settings[name] for name in _OF_A_RUN if name in self._settings}
                self._loaded = state, self._filler.load(run.folder.path, settings)
            self._run = FormModel(run.store, self._loaded[1], work.run.fields, work.run.trained_on or 0)
            self._say(usual_target=self._run.filler.target or self._settings.get("target_accuracy"))
        self._stored, self._suggested = work.run, self._suggested and set()
        self._weigh_models(work)

    def _models_of(self, field: int) -> list[FormModel]:
        """Those that have the field, the better first."""
        models = (self._own, self._run) if field in self._own_leads else (self._run, self._own)
        return [model for model in models if model and field in model.learnt]

    def _weigh_models(self, work: Work) -> None:
        """The run's model leads a field until the review's makes clearly fewer mistakes in it."""
        own, run, self._own_leads = self._own, self._run, set()
        if own and run and work.run:
            was_kept = work.run.trained_on is not None
            self._own_leads = {field for field in own.learnt if was_kept or not run.learnt.get(field)}
            for field, each in ({} if was_kept else compared(work, run, own)).items():
                lead, noise = each["old"] - each["new"], (each["old"] + each["new"]) ** 0.5
                self._own_leads |= {field} if each["cells"] >= ENOUGH_TO_JUDGE and lead > noise else set()
        leaders = {
            field: "fresh" if models[0] is own else "run"
            for field in work.codebook.form
            if (models := self._models_of(field))
        }
        source = "fresh" if "fresh" in leaders.values() else "run" if leaders else None
        self._say(leaders=leaders, source=source, trained_on=own.trained_on if own else None)

    def _suggest(self, work: Work, shown: Sequence[int]) -> None:
        """The rows that are on a screen come first. A restart goes on with the suggestions that it finds."""
        if self._suggested is None:
            self._suggested = set(work.answers.get(SUGGESTED, {}))
        leaders = {field: models[0] for field in work.codebook.form if (models := self._models_of(field))}
        if work.table and self._run:  # It suggests what it does not fill.
            leaders = {field: model for field, model in leaders.items() if field not in self._run.learnt}
        ahead = min(FEWEST_AHEAD + int(self._fit_seconds), MOST_AHEAD)
        for cases in ([*shown, *work.coming(2)], work.coming(ahead)) if leaders else ():
            rows = [work.rows[case] for case in dict.fromkeys(cases)]
            rows = [row for row in rows if not (work.is_blind(row) or row.version in self._suggested)]
            said = {model: model.guesses(_texts(rows)) for model in set(leaders.values())}
            guesses = {
                row.version: {
                    field: guess._replace(alone=False)
                    for field, model in leaders.items()
                    if (guess := said[model][row.version].get(field))
                }
                for row in rows
            }
            if guesses:
                self._desk.guesses.put(SUGGESTED, {version: {} for version in guesses}, guesses)
                self._suggested |= set() if work.table else guesses.keys()

    def _fill_table(self, work: Work, shown: Sequence[int]) -> bool:
        """Returns whether it filled any row. The spot checks are filled too, to put the promise to a test."""
        if not (work.table and self._run):
            return False
        promises = self._run.filler.aim_at(work.target)
        self._say(
            promises={work.table: {each["id"]: promises[name] for name, each in self._run.fields.items()}}
        )
        done = work.answers.get(work.table, {})
        rows = [*(work.rows[case] for case in shown), *work.unread, *work.checks]
        texts = list(dict.fromkeys(text for text in _texts(rows) if text[1] not in done))
        if not texts:
            return False
        self._say(busy=True)
        guesses = self._run.fill(texts[: FILLED_AT_ONCE if done else FIRST_FILLED])
        others = [source for source in work.answers if source.startswith(TABLE) and source != work.table]
        self._desk.guesses.put(work.table, _values(guesses, only_alone=True), guesses, others)
        return True

    def _fit(self, work: Work, *, to_keep: bool) -> bool:
        """Only a model that is to be kept tries the frozen reader, which would take most of the time."""
        covered = self._run and self._run.learnt.keys() >= work.codebook.form.keys()
        if covered and len(work.taught) < ENOUGH_TO_JUDGE and not (to_keep or self._own):
            return False  # It could not be shown to be better yet.
        cells = {(cell.saving.number, field) for row in work.taught for field, cell in row.answers.items()}
        if self._tried is not None and (self._fitted_to_keep or not to_keep):
            changes = len(cells ^ self._tried)
            if not changes or (not to_keep and changes < REFIT_SHARE * len(self._tried)):
                return False
        to_keep |= "frozen_reader" in self._settings
        self._tried, self._fitted_to_keep, started = cells, to_keep, time.monotonic()
        self._say(busy=True)
        settings = self._settings if to_keep else {"frozen_reader": False} | self._settings
        try:
            self._own, self._failure = fit_form(self._desk.store, self._filler.fit, work, settings), None
        except Exception as error:
            self._failure, self._fitted_to_keep = describe_failure(error), False
            return False
        self._fit_seconds, self._suggested = time.monotonic() - started, set()
        self._weigh_models(work)
        return True

    def _answer_checks(self, work: Work) -> None:
        """A model that stays on the curve answers checks that are still to come, so its point firms up."""
        coming = [row for row in work.unfinished if row.held_out and not row.savings]
        if self._run and (source := run_source(work)):
            drop = [each for each in work.answers if each.startswith(RUN) and each != source]
            self._answer(self._run, source, work, coming[:CHECKS_AHEAD], drop)
        counts = own_counts(work)
        if own := self._own:
            points = curve_points([*(each for each in counts if each < own.trained_on), own.trained_on])
            ahead = max(CHECKS_AHEAD, CURVE_CHECKS - len(work.checks) if own.trained_on in points else 0)
            drop = [f"{OWN}{each}" for each in counts if each >= own.trained_on or each not in points]
            self._answer(
                own, f"{OWN}{own.trained_on}", work, coming[:ahead], drop * (own is not self._on_curve)
            )
            self._on_curve = own
        elif counts and not self._failure:  # The decisions that they rest on have been undone.
            self._desk.guesses.put(OWN, {}, drop=[f"{OWN}{each}" for each in counts])

    def _answer(self, model: FormModel, source: str, work: Work, coming: list[Row], drop: list[str]) -> None:
        done = {} if source in drop else work.answers.get(source, {})
        rows = model.unknown(row for row in work.checks + coming if row.decided_version not in done)
        if rows or drop:
            guesses = model.guesses([(row.number, row.decided_version) for row in rows])
            self._desk.guesses.put(source, _values(guesses), drop=drop)

    def _object(self, work: Work) -> None:
        judges = {
            field: [model for model in self._models_of(field) if model.learnt[field] >= ENOUGH_TO_JUDGE]
            for field in work.codebook.form
        }
        if (judged := (judges, [row.last for row in work.begun])) != self._judged:
            (objections, count), self._judged = find_objections(work, judges), judged
            self._say(objections=objections, judged=count)


def _texts(rows: Sequence[Row]) -> list[tuple[int, int]]:
    return [(row.number, row.version) for row in rows]


def _values(guesses: Mapping[int, Mapping[int, Guess]], *, only_alone: bool = False) -> Answers:
    return {
        version: {field: guess.value for field, guess in row.items() if guess.alone or not only_alone}
        for version, row in guesses.items()
    }
