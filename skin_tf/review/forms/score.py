"""How well models fill the cells that they did not learn from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from skin_tf.review.forms.guesses import Answers
from skin_tf.review.forms.model import FormModel
from skin_tf.review.forms.records import same
from skin_tf.review.forms.work import Work, digest
from skin_tf.review.records import BLANK
from skin_tf.review.score import with_interval

OWN, RUN = "review ", "run "  # How the sources of answers for spot checks start.
Outcomes = dict[int, list[bool]]  # By field, whether each cell was right.


def run_source(work: Work) -> str | None:
    return RUN + digest(work.run.name, work.run.fields) if work.run else None


def own_counts(work: Work) -> list[int]:
    """The number of rows behind each model on the learning curve, ascending."""
    return sorted(int(source.removeprefix(OWN)) for source in work.answers if source.startswith(OWN))


def progress(work: Work) -> dict[str, Any]:
    """Scores rest on each cell's first answer: only those that a model objects to get a second look."""
    curve = {count: _outcomes(work, work.answers[f"{OWN}{count}"]) for count in own_counts(work)}
    fair = work.answers.get(run_source(work) or "", {})
    own, of_run = curve.get(max(curve, default=0), {}), _outcomes(work, fair)
    table = work.answers.get(work.table or "", {})
    alone = _outcomes(work, {version: table[version] for version in fair if version in table})
    taught = Counter(field for row in work.taught for field in row.answers)

    def figures(fields: Iterable[int]) -> dict[str, Any]:
        def score(outcomes: Outcomes) -> dict[str, Any] | None:
            return _score([right for field in fields for right in outcomes.get(field, ())])

        points = ((count, score(outcomes)) for count, outcomes in curve.items())
        return {
            "score": score(own),
            "run_score": score(of_run),
            "alone": score(alone),
            "curve": [{"trained_on": count, **point} for count, point in points if point],
        }

    return figures(work.codebook.form) | {
        "checks": len(work.checks),
        "skipped_checks": sum(row.held_out and row.skipped for row in work.begun),
        "fields": [
            figures([field]) | {"id": field, "taught": taught[field], "commonest": _commonest(work, field)}
            for field in work.codebook.form
        ],
    }


def compared(work: Work, old: FormModel, new: FormModel) -> dict[int, dict[str, int]]:
    """By field: the `cells` that both models can answer fairly, and each one's mistakes in them."""
    rows = work.checks + work.taught
    guesses = {"old": old.fair_guesses(rows), "new": new.fair_guesses(rows)}
    figures: dict[int, dict[str, int]] = defaultdict(lambda: {"cells": 0, "old": 0, "new": 0})
    for case, field in guesses["old"].keys() & guesses["new"].keys():
        row = work.rows[case]
        truth = (row.answers[field].first if row.held_out else row.answers[field].entry).value
        figures[field]["cells"] += 1
        for name, own in guesses.items():
            figures[field][name] += not same(truth, own[case, field].value)
    return dict(figures)


def _outcomes(work: Work, answers: Answers) -> Outcomes:
    outcomes = defaultdict(list)
    for row in work.checks:
        given: Mapping[int, Any] = answers.get(row.decided_version, {})
        for field in given.keys() & row.answers.keys():
            if (truth := row.answers[field].first.value) != BLANK:
                outcomes[field].append(same(truth, given[field]))
    return outcomes


def _score(outcomes: list[bool]) -> dict[str, Any] | None:
    if not outcomes:
        return None
    value, low, high = with_interval(sum(outcomes), len(outcomes))
    return {"value": value, "low": low, "high": high, "cases": len(outcomes), "right": sum(outcomes)}


def _commonest(work: Work, field: int) -> float | None:
    values = Counter(str(row.answers[field].first.value) for row in work.checks if field in row.answers)
    return max(values.values()) / values.total() if values else None
