"""The model card: one printable A4 page of what was validated, with no patient text and no ids."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from skin_tf.evaluation.curves import ReliabilityBin
from skin_tf.evaluation.outcomes import UNSEEN_CLASS
from skin_tf.evaluation.subgroups import FEWEST_UNITS
from skin_tf.report.about import About
from skin_tf.report.charts import reliability_chart
from skin_tf.report.rendering import write_page

# What one page holds in legible type. Past these, the card keeps the worst rows and counts the rest.
_LABEL_LINES, _SUBGROUP_LINES = 44, 48
_LINE_CHARACTERS = 30
_SETTINGS_CHARACTERS = 700


def write_card(path: Path, scores: Mapping[str, Any], about: About) -> None:
    """Writes the card to `path`, whole or not at all. `scores` is from `score(..., intervals=True)`."""
    multi_label = "accuracy" not in scores
    labels = [{"value": name, **each} for name, each in scores["per_class"].items()]
    worst_first = sorted(labels, key=lambda row: (row["f1"] is None, row["f1"] or 0))
    shown_labels = _fit(worst_first, _LABEL_LINES)
    subgroups = [
        {"column": column, **row} for column, rows in scores.get("subgroups", {}).items() for row in rows
    ]
    weakest_first = sorted(
        subgroups, key=lambda row: (not row["weak"], row["score"] is None, row["score"] or 0)
    )
    shown_subgroups = _fit(weakest_first, _SUBGROUP_LINES)
    bins = [ReliabilityBin(**each) for each in scores["reliability"]]
    roomy = _lines(labels) <= 8 and _lines(subgroups) <= 20
    values = {
        "title": f"Model card: {about.title or about.model}",
        "about": about,
        "scores": scores,
        "multi_label": multi_label,
        "main_metric": "micro_f1" if multi_label else "accuracy",
        "labels": [row for row in labels if row in shown_labels],
        "subgroups": [row for row in subgroups if row in shown_subgroups],
        "subgroups_left_out": len(subgroups) - len(shown_subgroups),
        "weak": [row for row in weakest_first if row["weak"]],
        "rare_labels": sum(row["support"] < 10 for row in labels),
        "unseen_class": UNSEEN_CLASS,
        "fewest_units": FEWEST_UNITS,
        "settings": _settings(about.settings),
        "roomy": roomy,
        "reliability_chart": reliability_chart(bins, multi_label, (4.4, 2.6) if roomy else (2.7, 1.8)),
    }
    write_page(Path(path), "card", values, ["card.js"])


def _lines(rows: Sequence[Mapping[str, Any]]) -> int:
    """A long name takes two lines, and each column's heading one and a half."""
    headings = len({row["column"] for row in rows if "column" in row})
    return math.ceil(1.5 * headings) + sum(1 + (len(row["value"]) > _LINE_CHARACTERS) for row in rows)


def _fit(rows: Sequence[dict[str, Any]], lines: int) -> Sequence[dict[str, Any]]:
    rows = rows[:lines]
    while _lines(rows) > lines:
        rows = rows[:-1]
    return rows


def _settings(settings: Mapping[str, Any]) -> list[str]:
    shown, room = [], _SETTINGS_CHARACTERS
    for name, value in settings.items():
        if len(words := f"{name}={value}") + 2 <= room:
            shown.append(words)
            room -= len(words) + 2
    left_out = len(settings) - len(shown)
    return [*shown, f"and {left_out} more in the scores file"] if left_out else shown
