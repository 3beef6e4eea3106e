"""What held-out logits decide: which parts stay, their weights, the thresholds, and when to skim and read."""

import functools
import logging
from collections.abc import Collection
from typing import Any

import numpy as np

from skin_tf.ensemble.blending import Blended, HeldOut, Logits, covered
from skin_tf.ensemble.described_blend import fit_parts, rests_on_descriptions, steadied
from skin_tf.evaluation.counts import f1, mark_outcomes
from skin_tf.registry import DESCRIBED, PARTS

logger = logging.getLogger(__name__)

READ_TOLERANCE = 0.03  # Skipping the reader may add this much to the loss, as a share of it.
_STEADY_TOLERANCE = 0.02
LEAST_GAIN = 0.01  # A part with an encoder stays only if it takes this share off the loss.


class Calibration:
    """Fits an ensemble to `logits`, which has an entry for each of its parts."""

    def __init__(self, model: Any, held_out: HeldOut, logits: Logits) -> None:
        self._model, self._held_out, self._logits = model, held_out, logits
        self._blend = functools.cache(self._fit)

    def useful_parts(self, required: Collection[str]) -> tuple[str, ...]:
        """Leaves out, dearest first, each part that does not earn its cost."""
        model, names = self._model, self._model.spec.parts
        if not (model.spec.config.calibrate and model.spec.by_sentence):
            return names
        for name in reversed(names):
            rest = tuple(each for each in names if each != name)
            needed = name in required or any(name in PARTS[each].needs for each in rest)
            needed |= name == DESCRIBED and rests_on_descriptions(model.spec, self._held_out)
            if needed or not set(rest) & set(model.ungated):
                continue
            if PARTS[name].encoder:
                rows = covered(self._logits[name])
                within, without = (
                    self._held_out.subset(rows).loss(self._blend(each).logits[rows]) for each in (names, rest)
                )
                names = names if within < (1 - LEAST_GAIN) * without else rest
            else:  # It may count in a blend that leaves out the dearer parts.
                blends = model.blends_among(names).values()
                heard = any(np.any(self._blend(each).weights[name]) for each in blends if name in each)
                names = names if heard else rest
        return names

    def apply(self, model: Any) -> np.ndarray:
        """Sets the weights of `model`, which has some of the parts. Returns its held-out probabilities."""
        task = model.task
        for layer, names in model.blends_among(model.spec.parts).items():
            blend, blended = getattr(model, layer), self._blend(names)
            scale = [np.broadcast_to(blended.weights[name], blend.scale.shape[1:]) for name in names]
            blend.set_weights([np.array(scale), blended.bias])
        logits = self._blend(model.spec.parts).logits.copy()
        rows = covered(logits)
        thresholds = task.fit_thresholds(
            self._held_out.probabilities(logits[rows]), self._held_out.targets[rows]
        )
        if DESCRIBED in model.parts:
            thresholds = steadied(thresholds, model.spec, self._held_out)
        model.thresholds.assign(thresholds)
        return self._held_out.probabilities(self._gated(model, logits, thresholds))

    def _gated(self, model: Any, everything: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Sets the cascade's two cuts, each against the answer of all parts, and returns its logits."""
        judges = min((covered(self._logits[name]) for name in model.spec.parts), key=len)
        blends, logits, cut = (
            model.blends_among(model.spec.parts),
            everything,
            model.spec.config.read_threshold,
        )
        for layer, weight, verb in (
            ("skim_blend", model.read_threshold, "reads"),
            ("whole_blend", model.skim_threshold, "skims"),
        ):
            if weight is None:
                continue
            cheap = self._blend(blends[layer]).logits
            if cut is None or layer == "whole_blend":
                fitted = fit_read_threshold(
                    self._held_out.subset(judges), cheap[judges], everything[judges], thresholds
                )
                cut = max(cut or 0.0, fitted)
            weight.assign(cut)
            in_doubt = (
                np.asarray(model.task.confidence(self._held_out.probabilities(cheap), thresholds)) <= cut
            )
            share = 100 * in_doubt[covered(everything)].mean()
            logger.info("It %s the documents with a confidence of at most %.3f: %.0f%%.", verb, cut, share)
            logits = np.where(in_doubt[:, None], logits, cheap)
        return logits

    def steady_suffices(self, model: Any) -> bool:
        """Whether `steady_blend` alone scores about as well as the whole model."""
        names = model.blends_among(model.spec.parts).get("steady_blend")
        if names is None or DESCRIBED in model.parts:
            return False
        alone, whole = (self._held_out.score(self._blend(each).logits) for each in (names, model.spec.parts))
        return alone >= whole - _STEADY_TOLERANCE

    def _fit(self, names: tuple[str, ...]) -> Blended:
        model, logits = self._model, {name: self._logits[name] for name in names}
        if model.spec.config.calibrate:
            return fit_parts(model.spec, self._held_out, logits)
        # Under Eq. 14, the reader has heard the skimmer already.
        fused = (
            {each for name in names for each in PARTS[name].needs}
            if model.spec.config.fusion == "concat"
            else ()
        )
        heard = [name for name in names if name not in fused]
        weights = {name: (name in heard) / len(heard) for name in names}
        return Blended(
            weights, np.zeros(model.spec.num_classes), np.mean([logits[name] for name in heard], axis=0)
        )


def fit_read_threshold(
    held_out: HeldOut, skimmed: np.ndarray, read: np.ndarray, thresholds: np.ndarray
) -> float:
    """The lowest threshold from which on the score is as good as when all is read, given both sets of logits.

    A few hundred labels say little about rare changes of mind, so the probabilities must stay close too.
    """
    confidence = np.asarray(held_out.task.confidence(held_out.probabilities(skimmed), thresholds))
    order = np.argsort(-confidence, kind="stable")  # Skipped first.
    beliefs = held_out.probabilities(read)
    divergence = np.asarray(held_out.task.loss(beliefs, skimmed) - held_out.task.loss(beliefs, read))
    close = np.cumsum(divergence[order]) / len(order) <= READ_TOLERANCE * held_out.loss(read)

    full, quick = (
        mark_outcomes(held_out.targets, held_out.decide(each, thresholds)).sum(axis=2)
        for each in (read, skimmed)
    )
    total = full.sum(axis=1, keepdims=True)
    gated = total + np.cumsum((quick - full)[:, order], axis=1)
    allowed = np.flatnonzero(close & ~(f1(gated) < f1(total)))
    if not len(allowed):
        return 1.0
    skipped = allowed[-1] + 1
    return 0.0 if skipped == len(order) else float(confidence[order[skipped - 1 : skipped + 1]].mean())
