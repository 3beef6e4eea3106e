"""What a model's answers for documents that it did not train on say about it."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skin_tf.config import TARGET_SETTINGS, Runtime, recall_labels
from skin_tf.data import Examples
from skin_tf.data.copies import Fingerprints
from skin_tf.data.holdout import choose_held_out
from skin_tf.ensemble.binomial import fewest_documents
from skin_tf.ensemble.promise import Promise, Target, Trial
from skin_tf.errors import UserError
from skin_tf.evaluation.drift import Drift
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.evaluation.significance import paired_test
from skin_tf.pipeline import Cuts
from skin_tf.report.about import About, Baseline, DataSet
from skin_tf.results.records import Prediction
from skin_tf.storage.fresh_answers import CHECK, CUT, FreshAnswers

logger = logging.getLogger(__name__)

# With so many documents that every part held out, a promise can cover the answers of trained encoders.
_ENOUGH_FOR_EVERY_STEP = 500
_REMEDY = "To find a cut, run --stage=eval with these flags on labelled documents drawn at random."


class Validation:
    """Methods take the settings that are `given`, from `config.checked`.

    Args:
        pipeline: A `Pipeline`, or a form's `ValueField`.

    Attributes:
        rows, outcomes: For training's held-out documents. `None` if the model kept none.
        is_random: Whether those are a random sample. They are unless a model chose them all for labelling.
        fresh: Answers for later documents: those that choose the `CUT`, and those that `CHECK` it.
    """

    def __init__(self, pipeline: Any, fresh: dict[str, FreshAnswers], has_classes: bool = True) -> None:
        self._pipeline, self.fresh, self._task = pipeline, fresh, pipeline.task
        self._has_classes, self._answering = has_classes, pipeline.changes_to_answers
        self._promises: dict[tuple, Promise] = {}
        stored = pipeline.held_out
        answered = ~np.isnan(stored.get("probabilities", np.zeros((0, 1)))[:, 0])
        self.is_out_of_fold = answered.sum() == pipeline.training.get("documents")
        random = answered & ~stored.get("chosen", np.False_)
        self.is_random = bool(random.any())
        self.rows = np.flatnonzero(random if self.is_random else answered)
        self.outcomes = self._held_out(self.rows, None) if len(self.rows) else None

    def promise(self, given: dict[str, Any]) -> Promise | None:
        """`None` if there is no target."""
        if (target := self._target(given)) is None:
            return None
        answering = self._answering(given)
        if (key := (target, *answering.items())) not in self._promises:
            self._promises[key] = self._checked(self._fit(target, answering), answering)
        return self._promises[key]

    def cuts(self, given: dict[str, Any], decides: bool = False) -> Cuts:
        """`decides` asks for decisions even with no promise, which then are all "review"."""
        promise = self.promise(given)
        runtime = self._pipeline.runtime_for(
            given.get("dtype", Runtime.dtype), decides or promise is not None
        )
        cuts = Cuts(given.get("read_threshold"), math.inf if decides or promise else None, runtime=runtime)
        if promise is None or promise.cut is None:
            return cuts
        ceilings = tuple(promise.ceilings.get(name, math.inf) for name in self._pipeline.labels.names)
        return dataclasses.replace(
            cuts, auto_from=promise.cut, ceilings=ceilings, last_step=promise.last_step
        )

    def unseen(self, examples: Examples) -> Examples:
        """Leaves out the training documents and their near-copies, which would flatter any score."""
        fingerprints = self._pipeline.fingerprints
        known = (
            Fingerprints(**fingerprints).knows(examples.texts)
            if fingerprints
            else self._is_training(examples)
        )
        refuse_if_all_known(known)
        return examples.without_known(known)

    def take_in(self, outcomes: Outcomes, chosen: Any, given: dict[str, Any], choose: bool) -> str | None:
        """Learns from the answers for `unseen` documents, and returns the role that they now have, if any.

        Args:
            outcomes: Their `automatic` marks those that could stand, as for a `Trial`.
            chosen: Marks those that a model chose for labelling, if any.
            choose: Whether they should choose the cut. If not, or if they are too few, they check it.
        """
        outcomes = outcomes.subset(np.flatnonzero(outcomes.known.any(axis=1) & ~np.array(chosen, bool)))
        targets = {name: given[name] for name in TARGET_SETTINGS if name in given}
        fresh, promise = FreshAnswers(outcomes, self._answering(given), targets), self.promise(given)
        trial, role = self._trial(outcomes, "fresh"), None
        if promise and choose:
            hardest = max(promise.target.accuracy or 0, promise.target.recall or 0)
            if trial.independent and trial.independent >= min(fewest_documents(hardest), promise.documents):
                self.fresh, role = {CUT: fresh}, CUT
            else:
                logger.warning("Too few of these documents are independent and random to choose a cut.")
        if not role and (CHECK not in self.fresh or (promise and trial.contradiction(promise))):
            self.fresh, role = self.fresh | {CHECK: fresh}, CHECK
        self._promises.clear()
        return role

    def decided(self, predictions: Sequence[Prediction], promise: Promise) -> list[Prediction]:
        """The predictions, with the decisions of a promise that came after them."""
        outcomes = Outcomes.from_predictions(
            predictions, np.full((len(predictions), self._task.num_classes), -1)
        )
        allowed = promise.allows(outcomes, self._confidence(outcomes))
        return [
            dataclasses.replace(each, decision="auto" if is_allowed and each.may_stand else "review")
            for each, is_allowed in zip(predictions, allowed, strict=True)
        ]

    def drift(self) -> Drift | None:
        if not (self.is_random and self.outcomes):
            return None
        outcomes = self.outcomes
        return Drift(
            outcomes.predicted, outcomes.names, self._confidence(outcomes), np.asarray(outcomes.unfamiliar)
        )

    def about(self, given: dict[str, Any], scored: DataSet | None = None) -> About:
        return About.of_model(
            self._pipeline,
            scored,
            chosen=0 if self.is_random or not self.outcomes else len(self.rows),
            title=given.get("title"),
            promise=self.promise(given),
            parts=self._pipeline.model.part_weights,
            baseline=self._against_linear(),
        )

    def _fit(self, target: Target, answering: dict[str, Any]) -> Promise:
        if (fresh := self.fresh.get(CUT)) and fresh.answering == answering:
            return self._trial(fresh.outcomes, "fresh").promise(target)
        obstacle = None
        if answering:
            flags = " and ".join(f"--{name}={value}" for name, value in answering.items())
            obstacle = f"No cut was found for the answers that {flags} gives"
        elif self.outcomes is None:
            obstacle = "This model kept no answers for labelled documents"
        elif not self.is_random:
            obstacle = "A model chose every labelled document, so they are no random sample"
        if obstacle:
            return Promise(
                target, 0, "held-out", refusal=f"{obstacle}, and every document goes to review. {_REMEDY}"
            )

        # A trained encoder held out only some documents: they alone count, or no answer that needs it does.
        stored, rows = self._pipeline.held_out, self.rows
        served, settled = stored["served"][rows], stored["settled"][rows]
        if served.sum() >= min(settled.sum(), _ENOUGH_FOR_EVERY_STEP):
            return self._trial(self._held_out(rows[served]), "held-out").promise(target)
        trial = self._trial(self._held_out(rows, settled), "held-out")
        return dataclasses.replace(trial.promise(target), last_step=int(stored["settling_steps"]) - 1)

    def _checked(self, promise: Promise, answering: dict[str, Any]) -> Promise:
        fresh = self.fresh.get(CHECK)
        if not (fresh and fresh.answering == answering):
            return promise
        if not (found := self._trial(fresh.outcomes, "fresh").contradiction(promise)):
            return promise
        refusal = (
            f"The promise is withdrawn, and every document goes to review: in a test, {found}. To find a new "
            "cut, run --stage=eval with a target on labelled documents like those to be coded."
        )
        return Promise(promise.target, promise.documents, promise.source, refusal=refusal, withdrawn=found)

    def _target(self, given: dict[str, Any]) -> Target | None:
        labels = self._pipeline.labels
        named = recall_labels(given, labels.names)
        if "target_recall" in given and not named:
            targets = self._pipeline.held_out.get("targets")
            if targets is None and CUT in self.fresh:
                targets = self.fresh[CUT].outcomes.targets[:, : len(labels.names)]
            commonest = None if labels.multi_label or targets is None else (targets == 1).sum(axis=0).argmax()
            named = tuple(name for index, name in enumerate(labels.names) if index != commonest)
        target = Target(given.get("target_accuracy"), given.get("target_recall"), named, self._has_classes)
        return target if target.accuracy or target.recall else None

    def _held_out(self, rows: np.ndarray, settled: Any = True) -> Outcomes:
        """`settled` marks the answers that a cut could let stand."""
        pipeline, stored = self._pipeline, self._pipeline.held_out
        probabilities = stored["probabilities"][rows]
        unfamiliar = stored["unfamiliar"][rows] if "unfamiliar" in stored else np.zeros(len(rows), bool)
        barred = np.any(
            [stored[name][rows] for name in ("conflict", "unsupported") if name in stored], axis=0
        )
        return Outcomes(
            stored["targets"][rows],
            probabilities,
            np.asarray(self._task.decide(probabilities, pipeline.thresholds)),
            pipeline.labels.names,
            pipeline.labels.multi_label,
            groups=stored["groups"][rows] if "groups" in stored else None,
            automatic=None if settled is None else ~unfamiliar & ~barred & settled,
            unfamiliar=unfamiliar,
        )

    def _trial(self, outcomes: Outcomes, source: str) -> Trial:
        return Trial(outcomes, self._confidence(outcomes), source)

    def _confidence(self, outcomes: Outcomes) -> np.ndarray:
        probabilities = outcomes.probabilities[:, : self._task.num_classes].astype("float32")
        return np.asarray(self._task.confidence(probabilities, self._pipeline.thresholds))

    def _is_training(self, examples: Examples) -> np.ndarray:
        """A model with no fingerprint of each document can still know its whole training file."""
        config, known = self._pipeline.model.spec.config, self._pipeline.training["data"].values()
        if config.labelled:
            logger.warning("This model cannot tell its training documents. Be sure that none is among these.")
        dev = choose_held_out(examples.targets, examples.groups, config.dev_fraction, config.seed)
        return np.full(
            len(examples), any(each.fingerprint() in known for each in (examples, examples.subset(~dev)))
        )

    def _against_linear(self) -> Baseline | None:
        if self.outcomes is None or "linear_predicted" not in self._pipeline.held_out:
            return None
        ours, metric = self.outcomes, self.outcomes.main_metric
        linear = dataclasses.replace(ours, predicted=self._pipeline.held_out["linear_predicted"][self.rows])
        own, theirs = (score(each, intervals=True) for each in (ours, linear))
        return Baseline(
            "linear",
            theirs[metric],
            theirs["intervals"][metric],
            paired_test([ours], [linear]),
            own[metric],
            own["intervals"][metric],
        )


def trial_outcomes(predictions: Sequence[Prediction], examples: Examples) -> Outcomes:
    outcomes = Outcomes.from_predictions(predictions, examples.targets, examples.groups)
    return dataclasses.replace(outcomes, automatic=np.array([each.may_stand for each in predictions]))


def refuse_if_all_known(known: np.ndarray) -> None:
    if known.all():
        raise UserError(
            f"The model trained on all {len(known):,} of these documents, or on copies of them, so a score "
            "would flatter it. Give other documents, or score the training data with --stage=cv."
        )
