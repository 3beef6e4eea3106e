"""The model card: printable A4 pages of what was validated, with no patient text and no ids."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skin_tf.evaluation.curves import ReliabilityBin
from skin_tf.evaluation.outcomes import UNSEEN_CLASS
from skin_tf.evaluation.subgroups import FEWEST_UNITS
from skin_tf.report.about import About
from skin_tf.report.charts import reliability_chart
from skin_tf.report.coding import Coding, together
from skin_tf.report.rendering import write_page
from skin_tf.report.weak_points import FEWEST_CASES, weak_fields, weak_labels

_MOST_ROWS = 60  # Of a table. Past that, the card keeps the worst rows and counts the rest.


def write_card(path: Path, scores: Mapping[str, Any], about: About) -> None:
    """Writes it whole or not at all. `scores` is from `score(..., intervals=True)`, or from `score_form`."""
    values = _of_form(scores, about) if "fields" in scores else _of_labels(scores, about)
    values |= {"about": about, "scores": scores, "fewest_units": FEWEST_UNITS, "fewest_cases": FEWEST_CASES}
    write_page(Path(path), "card", values | {"title": about.title or about.model})


def _of_labels(scores: Mapping[str, Any], about: About) -> dict[str, Any]:
    multi_label = "accuracy" not in scores
    bins = [ReliabilityBin(**each) for each in scores["reliability"]]
    return {
        "fields": None,
        "multi_label": multi_label,
        "names": [name for name in scores["per_class"] if name != UNSEEN_CLASS],
        "coding": Coding.of_scores(scores, about),
        "labels": _labels(scores),
        "weak": weak_labels(scores),
        "reliability_chart": reliability_chart(bins, multi_label),
        **_subgroups({None: scores}),
    }


def _of_form(scores: Mapping[str, Any], about: About) -> dict[str, Any]:
    fields = [
        {
            "name": name,
            "kind": own["kind"],
            "scores": own,
            "coding": Coding.of_scores(own, about, name),
            "labels": _labels(own) if "per_class" in own else None,
        }
        for name, own in scores["fields"].items()
    ]
    unscored = [name for name in about.fields if name not in scores["fields"]]
    return {
        "fields": fields,
        "every_field": [
            *fields,
            *({"name": name, "coding": Coding.of_decisions([], about, name)} for name in unscored),
        ],
        "multi_label": False,
        "unscored": unscored,
        "coding": together([each["coding"] for each in fields]),
        "weak": weak_fields(scores),
        **_subgroups(scores["fields"]),
    }


def _labels(scores: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = [{"name": name, **each} for name, each in scores["per_class"].items()]
    worst = sorted(rows, key=lambda row: (row["f1"] is None, row["f1"] or 0))[:_MOST_ROWS]
    return [row for row in rows if row in worst]


def _subgroups(by_field: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    rows = [
        {"field": field, "column": column, "multi_label": "wholly_right" in scores, **row}
        | {"overall": scores.get("micro_f1", scores.get("accuracy"))}
        for field, scores in by_field.items()
        for column, own in scores.get("subgroups", {}).items()
        for row in own
    ]
    weakest = sorted(rows, key=lambda row: (not row["weak"], row["score"] is None, row["score"] or 0))
    return {
        "subgroups": [row for row in rows if row in weakest[:_MOST_ROWS]],
        "subgroups_left_out": max(len(rows) - _MOST_ROWS, 0),
        "weak_subgroups": sorted((row for row in weakest if row["weak"]), key=lambda row: row["pooled"] > 0),
    }
