"""What held-out logits decide: which parts stay, their weights, the thresholds, and when to skim and read."""

import functools
import logging
from collections.abc import Collection

import keras
import numpy as np

from skin_tf.ensemble.blending import Blended, HeldOut, Logits, covered
from skin_tf.ensemble.cascade import SENTENCE, Cascade, plan_steps
from skin_tf.ensemble.prior_blend import fit_parts, prior_among, rests_on_prior, towards_first_threshold
from skin_tf.evaluation.counts import f1, mark_outcomes
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS
from skin_tf.text.inputs import Features

logger = logging.getLogger(__name__)

# A gate may forgo this share of what the dearer steps gain: the last of it takes most of the reading.
FORGONE_SHARE = 0.2
# Less than this share of the loss is not worth an encoder's time: a gate may forgo it, and a part is dropped.
LEAST_GAIN = 0.03
SECOND_READER_GAIN = 0.1  # The same for a reader beside another, which doubles the time to read.
_SENTENCE_TOLERANCE = 0.02  # The sentence step takes short texts if it scores within this of all the parts.
_RARE_SIZES = 0.02  # The share of training's documents that count as short, and of its patients as long.
_FAR_SHORTER, _FAR_LONGER = 10, 3  # Times training's shortest and longest: then a text is unfamiliar.
_LONG_FACTOR = 1.5  # The sentence step takes a patient with this many times the text of a long one.


class Calibration:
    """Fits a cascade to held-out documents. `logits` has an entry for each of `spec.parts`."""

    def __init__(self, spec: ModelSpec, held_out: HeldOut, logits: Logits) -> None:
        self._spec, self._held_out, self._logits = spec, held_out, logits
        self._blend = functools.cache(self._fit_blend)

    def useful_parts(self, required: Collection[str]) -> tuple[str, ...]:
        """Leaves out, dearest first, each part that does not earn its cost."""
        spec, names = self._spec, self._spec.parts
        if not spec.config.calibrate:
            return names
        cheap = tuple(name for name in names if not PARTS[name].load().gated)
        readers = [name for name in names if name not in cheap]
        if len(readers) > 1:  # The weaker is the first to go.
            readers.sort(key=lambda name: self._gain(name, (*cheap, name)))
        for name in (*readers, *reversed(cheap)):
            rest = tuple(each for each in names if each != name)
            needed = name in required or any(name in PARTS[each].needs for each in rest)
            needed |= name == prior_among(names) and rests_on_prior(spec, self._held_out)
            if needed or all(each in readers for each in rest):
                continue
            if PARTS[name].encoder:
                is_second = name in readers and any(each in readers for each in rest)
                is_earned = self._gain(name, names) > (SECOND_READER_GAIN if is_second else LEAST_GAIN)
                names = names if is_earned else rest
            else:  # It may count in a step that leaves out the dearer parts.
                steps = plan_steps(spec, names).values()
                heard = any(np.any(self._blend(each).weights[name]) for each in steps if name in each)
                names = names if heard and np.ptp(self._logits[name], axis=0).any() else rest
        return names

    def _gain(self, name: str, names: tuple[str, ...]) -> float:
        """The share of the loss that one of these parts takes off. Readers meet on the same documents."""
        readers = [each for each in names if PARTS[each].load().gated]
        rows = covered(
            np.sum([self._logits[each] for each in (readers if name in readers else [name])], axis=0)
        )
        rest = tuple(each for each in names if each != name)
        within, without = (
            self._held_out.subset(rows).loss(self._blend(each).logits[rows]) for each in (names, rest)
        )
        return 1 - within / without if without else 0.0

    def decisions_of(self, parts: tuple[str, ...]) -> np.ndarray:
        """The labels that a model of only these parts gives."""
        return self._held_out.decide(self._blend(parts).logits, self._thresholds(parts))

    def fit(self, cascade: Cascade, features: Features) -> dict[str, np.ndarray]:
        """Fits `cascade`, which may have fewer parts, and returns what it says of the documents.

        Args:
            features: Each document's `size` and `truncated`, which gates look at.

        Returns:
            probabilities: If a document needs a part that did not hold it out, those of the step before.
            served: Whether every part held the document out.
            settling_steps: How many of the first steps have only parts that held out every document.
            settled: Whether one of those answered it.
        """
        self._features = features
        for step in cascade.steps:
            blended = self._blend(step.parts)
            scale = [np.broadcast_to(blended.weights[name], blended.bias.shape) for name in step.parts]
            step.blend.set_weights([np.array(scale), blended.bias])
        parts = cascade.steps[-1].parts
        thresholds = self._thresholds(parts)
        if prior_among(parts):
            thresholds = towards_first_threshold(thresholds, self._spec, self._held_out)
        cascade.thresholds.assign(thresholds)
        self._fit_sizes(cascade)
        served = ~np.isnan(sum(self._logits[name][:, 0] for name in parts))
        stopped_early = self._fit_gates(cascade, np.flatnonzero(served))
        answer = self._answer(cascade)
        logits = answer["logits"]
        for cheaper in stopped_early:
            logits = np.where(np.isnan(logits), cheaper, logits)
        whole = sum(
            not any(np.isnan(self._logits[name]).any() for name in step.parts) for step in cascade.steps
        )
        return {
            "probabilities": self._held_out.probabilities(logits),
            "served": served,
            "settling_steps": np.array(whole),
            "settled": answer["step"] < whole,
        }

    def _answer(self, cascade: Cascade) -> dict[str, np.ndarray]:
        """The cascade's answer, with its gates as they stand. NaN where it asks a part that has none."""
        said = {name: {"logits": logits} for name, logits in self._logits.items()}
        return keras.tree.map_structure(np.asarray, cascade.answer(lambda *_: said, self._features))

    def _fit_sizes(self, cascade: Cascade) -> None:
        short, long = np.quantile(self._features["size"], [_RARE_SIZES, 1 - _RARE_SIZES])
        cascade.short_size.assign(short * self._spec.config.calibrate)
        least, most = familiar_sizes(self._features["size"])
        cascade.least_size.assign(least)
        cascade.most_size.assign(most)
        if (step := cascade.step(SENTENCE)) is None:
            return
        parts = cascade.steps[-1].parts
        alone, together = (self._held_out.score(self._blend(each).logits) for each in (step.parts, parts))
        if alone >= together - _SENTENCE_TOLERANCE and not prior_among(parts):
            step.shorter_than.assign(short)
        if self._spec.patients:
            step.longer_than.assign(_LONG_FACTOR * long)

    def _fit_gates(self, cascade: Cascade, judges: np.ndarray) -> list[np.ndarray]:
        """Sets each gate, dearest first, and returns the logits that come of stopping at each."""
        everything, stopped = self._answer(cascade)["logits"], []  # The gates start shut.
        for step in reversed(cascade.gates):
            step.sure_above.assign(0.0)
            stopped.append(self._answer(cascade)["logits"])
        cut, asked = 0.0, self._spec.config.read_threshold
        for step, cheap in zip(reversed(cascade.gates), stopped, strict=True):
            if step is cascade.before_reading and asked is not None:
                cut = asked
            else:
                answers = cheap[judges], everything[judges], cascade.thresholds.numpy()
                cut = max(cut, fit_gate(self._held_out.subset(judges), *answers))
            step.sure_above.assign(cut)
            share = 100 * np.mean(np.asarray(cascade.confidence(cheap[judges])) <= cut)
            verb = "reads" if step is cascade.before_reading else "skims"
            logger.info("It %s the documents with a confidence of at most %.3f: %.0f%%.", verb, cut, share)
        return stopped

    def _thresholds(self, parts: tuple[str, ...]) -> np.ndarray:
        logits, held_out = self._blend(parts).logits, self._held_out
        rows = covered(logits)
        return held_out.task.fit_thresholds(held_out.probabilities(logits[rows]), held_out.targets[rows])

    def _fit_blend(self, names: tuple[str, ...]) -> Blended:
        spec, logits = self._spec, {name: self._logits[name] for name in names}
        if spec.config.calibrate:
            return fit_parts(spec, self._held_out, logits)
        # Under Eq. 14, the reader has heard the skimmer already.
        fused = {each for name in names for each in PARTS[name].needs if spec.config.fusion == "concat"}
        heard = [name for name in names if name not in fused]
        weights = {name: (name in heard) / len(heard) for name in names}
        return Blended(weights, np.zeros(spec.num_classes), np.mean([logits[name] for name in heard], axis=0))


def familiar_sizes(sizes: np.ndarray) -> list[float]:
    return [sizes.min() / _FAR_SHORTER, sizes.max() * _FAR_LONGER]


def fit_gate(held_out: HeldOut, skimmed: np.ndarray, read: np.ndarray, thresholds: np.ndarray) -> float:
    """The lowest threshold that keeps most of what reading all adds to the score, given both sets of logits.

    A few hundred labels say little about rare changes of mind, so the probabilities must stay close too.
    """
    confidence = np.asarray(held_out.task.confidence(held_out.probabilities(skimmed), thresholds))
    order = np.argsort(-confidence, kind="stable")  # Skipped first.
    beliefs = held_out.probabilities(read)
    divergence = np.asarray(held_out.task.loss(beliefs, skimmed) - held_out.task.loss(beliefs, read))
    tolerance = max(LEAST_GAIN * held_out.loss(read), FORGONE_SHARE * divergence.mean())
    close = np.cumsum(divergence[order]) / len(order) <= tolerance

    full, quick = (
        mark_outcomes(held_out.targets, held_out.decide(each, thresholds)).sum(axis=2)
        for each in (read, skimmed)
    )
    total = full.sum(axis=1, keepdims=True)
    counts = total + np.cumsum((quick - full)[:, order], axis=1)
    scores, best = f1(counts), f1(total)
    least = best - FORGONE_SHARE * np.maximum(best - scores[-1], 0)
    allowed = np.flatnonzero(close & ~(scores < least - 1e-6))  # Rounding must not decide a tie.
    if not len(allowed):
        return 1.0
    skipped = allowed[-1] + 1
    return 0.0 if skipped == len(order) else float(confidence[order[skipped - 1 : skipped + 1]].mean())
