"""A blend in which a described label leans on a part that needs no labels, until it has examples."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from scipy import special

from skin_tf.ensemble.blending import Blended, HeldOut, Logits, covered, fit_weights
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS

FIRST_THRESHOLD = 0.3  # The best threshold for F1 is half of the F1 that it gives.
_EXAMPLES_FOR_HALF_TRUST = 4
_ENOUGH_EXAMPLES = 10  # Once every described label has these, the descriptions must earn their cost.


def prior_among(parts: Iterable[str]) -> str | None:
    """The part that can answer before any document is labelled, if there is one."""
    return next((name for name in parts if not PARTS[name].needs_labels), None)


def fit_parts(spec: ModelSpec, held_out: HeldOut, logits: Logits) -> Blended:
    """`trust · fitted blend + (1 - trust) · prior`, where trust grows with a class's examples."""
    per_label, prior = spec.multi_label, prior_among(logits)
    if prior is None:
        return fit_weights(held_out, logits, per_label)
    own, others = logits[prior], {name: each for name, each in logits.items() if name != prior}
    if per_label and others and not (described := _described(spec)).all():
        blended = _side_by_side(held_out, (described, logits), (~described, others))
    else:
        blended = fit_weights(held_out, logits, per_label)
    shift = 0.0
    if not spec.multi_label:  # A softmax leaves the level of the logits open, and here the levels must agree.
        rows = covered(blended.logits)
        shift = np.mean(
            special.logsumexp(own[rows], axis=1) - special.logsumexp(blended.logits[rows], axis=1)
        )
    trust = _trust(spec, held_out)
    weights = {name: trust * weight for name, weight in blended.weights.items()}
    weights[prior] += 1 - trust
    return Blended(weights, trust * (blended.bias + shift), trust * (blended.logits + shift - own) + own)


def towards_first_threshold(thresholds: np.ndarray, spec: ModelSpec, held_out: HeldOut) -> np.ndarray:
    """Draws the threshold of a label with few examples towards `FIRST_THRESHOLD`."""
    if not spec.multi_label:
        return thresholds
    trust = _trust(spec, held_out)
    cuts = trust * special.logit(thresholds) + (1 - trust) * special.logit(FIRST_THRESHOLD)
    return special.expit(cuts).astype("float32")


def rests_on_prior(spec: ModelSpec, held_out: HeldOut) -> bool:
    """Whether some label has too few examples to show that it can do without."""
    return bool((_examples(held_out)[_described(spec)] < _ENOUGH_EXAMPLES).any())


def _side_by_side(held_out: HeldOut, *groups: tuple[np.ndarray, Logits]) -> Blended:
    """Blends each group of labels by itself. A group is a mask of its columns, and the parts it hears."""
    classes = held_out.targets.shape[1]
    weights = {name: np.zeros(classes) for _, logits in groups for name in logits}
    bias, merged = np.zeros(classes), np.zeros(held_out.targets.shape)
    for columns, logits in groups:
        judges = dataclasses.replace(
            held_out,
            targets=held_out.targets[:, columns],
            class_weights=None if held_out.class_weights is None else held_out.class_weights[:, columns],
        )
        blended = fit_weights(judges, {name: each[:, columns] for name, each in logits.items()}, True)
        bias[columns], merged[:, columns] = blended.bias, blended.logits
        for name, weight in blended.weights.items():
            weights[name][columns] = weight
    return Blended(weights, bias, merged)


def _trust(spec: ModelSpec, held_out: HeldOut) -> np.ndarray:
    examples = _examples(held_out)
    return np.where(_described(spec), examples / (examples + _EXAMPLES_FOR_HALF_TRUST), 1.0)


def _examples(held_out: HeldOut) -> np.ndarray:
    """For each class, the documents on its rarer side."""
    return np.minimum((held_out.targets == 1).sum(axis=0), (held_out.targets == 0).sum(axis=0))


def _described(spec: ModelSpec) -> np.ndarray:
    return np.isin(np.arange(spec.num_classes), spec.descriptions.classes if spec.descriptions else [])
