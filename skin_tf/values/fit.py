"""Trains one field's `ValueModel`, and gives its answers for rows that it did not train on."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse, special

from skin_tf.data.fields import Field
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.weights import assign, named_weights
from skin_tf.text.batching import traced
from skin_tf.values import options, unit_table, units
from skin_tf.values.blanks import too_weak, without_key_word
from skin_tf.values.candidates import SETTINGS, Candidates
from skin_tf.values.clues import FREEDOM, SLOTS, size_clues
from skin_tf.values.column_unit import learn_unit
from skin_tf.values.found import candidates_in, shareable
from skin_tf.values.model import ValueModel
from skin_tf.values.priors import clue_priors, trait_priors
from skin_tf.values.scorer import choices_of, fit_scorer
from skin_tf.values.spec import ValueSpec
from skin_tf.values.weighing import fit_calibration, fit_weighing

_MOST_BLANKS = 1000
_ALL = -1  # In place of a fold to hold out.
_WEAK_WEIGHT, _MISLEADING_WEIGHT = 0.02, 0.5  # Of a silent blank, where a labelled row has 1.


def fit_values(
    field: Field,
    corpus: Corpus,
    rows: np.ndarray,
    values: np.ndarray,
    folds: np.ndarray,
    hints: np.ndarray,
    descriptions: Sequence[str] = (),
    seed: int = 0,
) -> tuple[ValueModel, dict[str, np.ndarray]]:
    """The model, and for each of `rows` its held-out `value` and `confidence`, and whether it is `findable`.

    Args:
        corpus: All the form's documents. Nobody abstracted those outside `rows`, so their value is unknown.
        values: NaN for "not stated", and yyyymmdd for a date.
        hints: `[documents, hint_size]`: the form's held-out probabilities for its choices.
    """
    kind, rows, hints = field.kind, np.asarray(rows, int), np.asarray(hints, "float32")
    unit = unit_table.described_unit(" ".join(descriptions)) if kind == "number" else 0
    if len(rows):
        column = _Column(
            field, corpus, rows, np.asarray(values, float), np.asarray(folds), descriptions, unit, seed
        )
        weights, held_out = column.fit(hints[column.rows])
        unit = column.unit
    else:
        keys, priors = zip(*sorted(clue_priors(kind, field.name, descriptions, unit).items()), strict=True)
        weights = {
            "clue_keys": np.array(keys),
            "clue_weights": np.array(priors, "float32"),
            "conversions": unit_table.conversions(unit),
            "trait_weights": trait_priors(descriptions, corpus.rules.patients),
            "hint_weights": np.zeros((hints.shape[1], options.BANDS), "float32"),
            "calibration": options.usual_calibration(),
        }
        held_out = {"value": np.zeros(0), "confidence": np.zeros(0, "float32"), "findable": np.zeros(0, bool)}
    unit_name = unit_table.UNITS[unit].spellings.partition(" ")[0]
    clues = len(weights["clue_keys"])
    model = ValueModel(
        ValueSpec(kind, corpus.rules.patients, hints.shape[1], clues, bool(len(rows)), unit_name)
    )
    assign(named_weights(model), weights)
    return model, held_out


class _Column:
    """One field's documents: the labelled ones, and then a sample of the blank ones."""

    def __init__(
        self,
        field: Field,
        corpus: Corpus,
        rows: np.ndarray,
        values: np.ndarray,
        folds: np.ndarray,
        descriptions: Sequence[str],
        unit: int,
        seed: int,
    ) -> None:
        # Every field draws in the same order, so that they share most of their candidates.
        order = np.random.default_rng(seed).permutation(len(corpus.groups))
        blanks = order[~np.isin(corpus.groups[order], corpus.groups[rows])][:_MOST_BLANKS]
        self.rows = np.concatenate([rows, blanks])
        self.trait_priors = trait_priors(descriptions, corpus.rules.patients)
        self.is_labelled = np.arange(len(self.rows)) < len(rows)
        self.truths = np.pad(np.asarray(units.rounded(values)), (0, len(blanks)), constant_values=np.nan)
        self.is_stated = np.isfinite(self.truths)
        folds = np.unique(folds, return_inverse=True)[1]
        self.fold_count = folds.max() + 1
        self.folds = np.concatenate([folds, corpus.groups[blanks] % self.fold_count])
        self.weights = corpus.weights[self.rows].astype(float)

        found = candidates_in(corpus, field.kind, self.rows)
        self.unit, self.conversions = learn_unit(found, self.truths, unit)
        found = found._replace(
            values=np.asarray(units.converted(found.values, found.units, self.conversions))
        )
        self.found = found = _with_sizes(found) if field.kind == "number" else found
        self.choices = choices_of(found, self.truths, _highlighted(corpus, self.rows, found))
        self.has_choice = np.bincount(self.choices.rows, self.choices.right, len(self.rows)) > 0

        self.priors = clue_priors(field.kind, field.name, descriptions, self.unit)
        self.freedom = FREEDOM[found.keys % SLOTS] * shareable(corpus, self.rows, found)
        starts = np.array([self.priors.get(key, 0) for key in found.keys.tolist()], "float32")
        self.start = starts[found.clues].sum(axis=1)
        size, width = found.clues.shape
        entries = (self.freedom[found.clues].ravel(), found.clues.flatten(), np.arange(size + 1) * width)
        self.clues = sparse.csr_matrix(entries, (size, len(found.keys)))
        self.clues.eliminate_zeros()

    def fit(self, hints: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The model's weights, and the labelled rows' held-out answers."""
        labelled = self.is_labelled
        taught = self.weights * labelled * (self.has_choice | ~self.is_stated)
        scores = self._held_out_scores(taught)
        is_weak = ~labelled & too_weak(self.found, scores, self.has_choice)
        # These have a number that looks right and is not. The scorer has yet to meet their like.
        misleads = without_key_word(self.found, scores, self.has_choice, ~labelled & ~is_weak)
        blank_weights = sum(
            each * weight * min(1, labelled.sum() / max(each.sum(), 1))
            for each, weight in ((is_weak, _WEAK_WEIGHT), (misleads, _MISLEADING_WEIGHT))
        )
        if misleads.any():
            taught = taught + blank_weights * misleads
            scores = self._held_out_scores(taught)
        is_silent = is_weak | misleads
        allowed = self._options(scores)

        right = allowed.values == self.truths[:, None]
        right[:, 0] = labelled & ~self.is_stated | is_silent
        counts = np.where(labelled, self.weights, blank_weights)

        def weighing(fold: int) -> tuple[np.ndarray, np.ndarray]:
            return fit_weighing(allowed, hints, right, counts * (self.folds != fold), self.trait_priors)

        answers, signs = np.zeros(len(self.rows)), np.zeros((len(self.rows), options.SIGNS))
        for fold in range(self.fold_count):
            own = self.folds == fold
            part = options.Options(*(each[own] for each in allowed))
            verdict = options.verdict_of(part, options.chances_of(part, hints[own], *weighing(fold)))
            answers[own], signs[own] = verdict.values[:, 0], verdict.signs
        is_right = (answers == self.truths) | (np.isnan(answers) & ~self.is_stated)
        confidence = np.zeros(len(self.rows), "float32")
        for fold in range(self.fold_count):
            own, rest = self.folds == fold, labelled & (self.folds != fold)
            confidence[own] = special.expit(signs[own] @ fit_calibration(signs[rest], is_right[rest]))

        trait_weights, hint_weights = weighing(_ALL)
        weights = self._clue_weights(taught) | {
            "conversions": self.conversions,
            "trait_weights": trait_weights,
            "hint_weights": hint_weights,
            "calibration": fit_calibration(signs[labelled], is_right[labelled]),
        }
        findable = self.has_choice | (right & allowed.valid).any(axis=1)
        held_out = {"value": answers, "confidence": confidence, "findable": findable}
        return weights, {name: each[labelled] for name, each in held_out.items()}

    def _fit_scorer(self, taught: np.ndarray) -> np.ndarray:
        return fit_scorer(self.clues, self.start, self.found.rows, self.choices, taught)

    def _held_out_scores(self, taught: np.ndarray) -> np.ndarray:
        scores = self.start.copy()
        for fold in range(self.fold_count):
            own = self.folds[self.found.rows] == fold
            scores[own] += self.clues[own] @ self._fit_scorer(taught * (self.folds != fold))
        return scores

    def _options(self, scores: np.ndarray) -> options.Options:
        found, batch = self.found, len(self.rows)
        tensors = map(tf.constant, (found.rows, found.values, scores, found.places, found.settings, batch))
        return options.Options(*(each.numpy() for each in _options_function()(*tensors)))

    def _clue_weights(self, taught: np.ndarray) -> dict[str, np.ndarray]:
        learnt = self._fit_scorer(taught) * self.freedom
        weights = dict(self.priors)
        for key, weight in zip(self.found.keys[learnt != 0].tolist(), learnt[learnt != 0], strict=True):
            weights[key] = weights.get(key, 0) + weight
        keys = sorted(weights)
        return {
            "clue_keys": np.array(keys),
            "clue_weights": np.array([weights[key] for key in keys], "float32"),
        }


@functools.cache
def _options_function() -> Callable[..., Any]:
    shapes: tuple[list[int | None], ...] = ([None], [None], [None], [None, 4], [None, SETTINGS], [])
    dtypes = (tf.int32, tf.float64, tf.float32, tf.int32, tf.int64, tf.int32)
    return traced(options.options_of, *map(tf.TensorSpec, shapes, dtypes))


def _with_sizes(found: Candidates) -> Candidates:
    """A number's size is a clue too, once it is in the column's unit."""
    sizes = size_clues(tf.constant(found.values)).numpy()
    keys, places = np.unique(sizes, return_inverse=True)
    more = places.reshape(sizes.shape).astype("int32") + len(found.keys)
    return found._replace(clues=np.hstack([found.clues, more]), keys=np.concatenate([found.keys, keys]))


def _highlighted(corpus: Corpus, rows: np.ndarray, found: Candidates) -> np.ndarray:
    """1 for each candidate whose sentence a highlight touches."""
    marked = np.zeros(len(found.rows), "float32")
    if corpus.examples.highlights:
        bounds = np.searchsorted(found.rows, np.arange(len(rows) + 1))
        for place, row in enumerate(rows):
            own = slice(*bounds[place : place + 2])
            for start, end, _ in corpus.examples.highlights[row]:
                marked[own][(found.places[own, 0] < end) & (found.places[own, 1] > start)] = 1
    return marked
