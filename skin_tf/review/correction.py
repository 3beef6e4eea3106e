"""Corrects a trained model with a review's decisions, without the data that it was trained on.

Near its trained weights `w`, a model's logits for a text are `logits + slopes · change`. The change is the
likeliest one given the decisions, under a normal prior about 0: a logistic regression that starts from the
model's own answers. So a few decisions move it little, and none leaves it as it was.
"""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from skin_tf.review.model import Lesson, Model, as_document
from skin_tf.review.tables import Slopes

MOST_LESSONS = 300  # The latest. The work grows with the square of their number.
_MOST_MARKS = 3
_SPREADS = (1.0, 0.5, 2.0, 4.0, 8.0)  # How far the prior lets a typical logit move. The first is the default.
_FOLDS, _FEWEST_TO_CHOOSE = 5, 10


class _Row(NamedTuple):
    slopes: Slopes
    targets: list[int]  # For each class: 1, 0, or -1 if unknown.
    lesson: int


class Corrector:
    """Holds each text's slopes, which are dear to find and never change."""

    def __init__(self, base: Model, tables: Any) -> None:
        self.base, self._tables = base, tables
        self._slopes: dict[tuple[int, ...], Slopes] = {}

    def corrected(self, lessons: Sequence[Lesson]) -> Model:
        base, tables = self.base, self._tables
        usable = [each for each in lessons if tables.values and max(self._targets(each)) >= 0][-MOST_LESSONS:]
        change, out_of_fold = np.zeros((sum(map(len, tables.values)), len(base.labels)), "float32"), {}
        if usable:
            change, probabilities = self._fit(usable)
            out_of_fold = {
                each.decided.decision.number: base.answer_of(row)
                for each, row in zip(usable, probabilities, strict=True)
                if not base.knows(each.decided)
            }
        taught = {each.case.family for each in usable}
        return Model(
            base.classifier,
            base.labels,
            "corrected",
            trained_on=len(usable),
            knows=lambda decided: decided.family in taught or base.knows(decided),
            out_of_fold=out_of_fold,
            in_force=functools.partial(tables.changed_by, change) if usable else contextlib.nullcontext,
            renamed=lambda classes: tables.as_new_model(
                classes, change, [as_document(each.case) for each in usable]
            ),
        )

    def _fit(self, lessons: Sequence[Lesson]) -> tuple[np.ndarray, np.ndarray]:
        """The change, and each lesson's probabilities by the folds that left it out."""
        rows = self._rows(lessons)
        logits = np.array([row.slopes.logits for row in rows], float)
        targets, is_case = np.array([row.targets for row in rows]), np.arange(len(rows)) < len(lessons)
        prior = self._prior([row.slopes for row in rows[: len(lessons)]])
        matrices = [_matrix(rows, column, prior) for column in range(logits.shape[1])]
        values, vectors = np.linalg.eigh([(each @ each.T).toarray() for each in matrices])
        roots = np.sqrt(np.where(values > 1e-6, values, 0))
        problem = _Problem(logits, targets, vectors * roots[:, None, :], self.base.multi_label)

        families = np.unique([each.case.family for each in lessons], return_inverse=True)[1]
        folds = (families % _FOLDS)[[row.lesson for row in rows]]
        spreads = _SPREADS if len(lessons) >= _FEWEST_TO_CHOOSE else _SPREADS[:1]
        held_out = {spread: problem.out_of_fold(spread, folds) for spread in spreads}
        spread = min(spreads, key=lambda each: problem.loss(held_out[each], is_case)[0])

        solution = problem.solve(spread, np.ones(len(rows), bool))
        shares = np.einsum("cij,cj->ci", vectors, solution / np.where(roots > 0, roots, np.inf))
        change = np.stack([each.T @ share for each, share in zip(matrices, shares, strict=True)], axis=1)
        return (change * prior[:, None]).astype("float32"), problem.probabilities(held_out[spread][is_case])

    def _targets(self, lesson: Lesson) -> list[int]:
        decision, labels = lesson.decided.decision, self.base.labels
        chosen = decision.labels or []
        if not self.base.multi_label:
            return [int(label in chosen) if chosen[0] in labels else -1 for label in labels]
        return [int(label in chosen) if label in decision.offered else -1 for label in labels]

    def _rows(self, lessons: Sequence[Lesson]) -> list[_Row]:
        """The cases, and then each marked passage as a short document that has its label."""
        earlier, self._slopes = self._slopes, {}

        def slopes(key: tuple[int, ...], document: Any) -> Slopes:
            self._slopes[key] = earlier[key] if key in earlier else self._tables.slopes(document)
            return self._slopes[key]

        cases, passages, others = [], [], -1 if self.base.multi_label else 0
        for at, lesson in enumerate(lessons):
            case = lesson.case
            cases.append(_Row(slopes((case.version,), as_document(case)), self._targets(lesson), at))
            for start, end, marked in lesson.decided.decision.marks[:_MOST_MARKS]:
                if marked is not None and marked in self.base.labels:
                    targets = [1 if label == marked else others for label in self.base.labels]
                    passages.append(
                        _Row(slopes((case.version, start, end), case.text[start:end]), targets, at)
                    )
        return cases + passages[-MOST_LESSONS // 2 :]

    def _prior(self, cases: Sequence[Slopes]) -> np.ndarray:
        """Each row's standard deviation. A table has as much say in the change as it has in the logits."""
        sizes = [len(table) for table in self._tables.values]
        weights, table_of = np.concatenate(self._tables.values), np.repeat(np.arange(len(sizes)), sizes)
        say, reach = np.zeros((2, len(sizes)))
        for _, rows, values in cases:
            terms = np.zeros((len(sizes), weights.shape[1]))
            np.add.at(terms, table_of[rows], values * weights[rows])
            say += np.square(terms).sum(axis=1)
            reach += np.bincount(table_of[rows], np.square(values).mean(axis=1), len(sizes)) / len(cases)
        share = say / say.sum() if say.any() else np.full(len(sizes), 1 / len(sizes))
        return np.sqrt(share / np.where(reach > 0, reach, np.inf))[table_of]


def _matrix(rows: Sequence[_Row], column: int, prior: np.ndarray) -> sparse.csr_matrix:
    places = np.concatenate([row.slopes.rows for row in rows])
    values = np.concatenate([row.slopes.values[:, column] for row in rows]) * prior[places]
    starts = np.cumsum([0, *(len(row.slopes.rows) for row in rows)])
    return sparse.csr_matrix((values, places, starts), (len(rows), len(prior)))


class _Problem(NamedTuple):
    logits: np.ndarray  # [rows, classes]
    targets: np.ndarray
    features: np.ndarray  # [classes, rows, rows]: the slopes, in as few dimensions as they span.
    multi_label: bool

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return special.expit(logits) if self.multi_label else special.softmax(logits, axis=1)

    def loss(self, logits: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log loss of `rows`, and its gradient."""
        known, truth = (self.targets >= 0) & rows[:, None], self.targets == 1
        if self.multi_label:
            losses = np.logaddexp(0, logits) - truth * logits
        else:
            losses = -special.log_softmax(logits, axis=1) * truth
        return float(losses[known].sum()), (self.probabilities(logits) - truth) * known

    def moved(self, solution: np.ndarray) -> np.ndarray:
        return self.logits + (self.features @ solution[..., None])[..., 0].T

    def solve(self, spread: float, rows: np.ndarray) -> np.ndarray:
        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self.loss(self.moved(spread * flat.reshape(self.logits.T.shape)), rows)
            slope = spread * (gradient.T[:, None, :] @ self.features).ravel()
            return loss + flat @ flat / 2, slope + flat

        found = optimize.minimize(
            objective, np.zeros(self.logits.size), jac=True, method="L-BFGS-B", tol=1e-6
        )
        return spread * found.x.reshape(self.logits.T.shape)

    def out_of_fold(self, spread: float, folds: np.ndarray) -> np.ndarray:
        logits = np.empty_like(self.logits)
        for fold in np.unique(folds):
            logits[folds == fold] = self.moved(self.solve(spread, folds != fold))[folds == fold]
        return logits
