"""Where a model does worst, picked from its scores for the card's opening."""

from collections.abc import Mapping
from typing import Any

import numpy as np

FEWEST_CASES = 10  # A label or a field with fewer is too rare to judge.
_NAMED = 3
_MOSTLY_FILLED = 0.9  # A field that fewer rows have was abstracted for some kinds of document only.


def weak_labels(scores: Mapping[str, Any]) -> dict[str, Any]:
    """A label is named if it does worse than the labels do together."""
    labels = [{"name": name, **each} for name, each in scores["per_class"].items()]
    found, true, added = (sum(each[key] for each in labels) for key in ("found", "support", "added"))

    def lowest(metric: str, overall: float, cases: Any) -> list[dict[str, Any]]:
        below = [each for each in labels if cases(each) >= FEWEST_CASES and each[metric] < overall]
        return sorted(below, key=lambda each: each[metric])

    return {
        "found": found,
        "true": true,
        "added": added,
        "missed_most": lowest("recall", found / max(true, 1), lambda each: each["support"])[:_NAMED],
        "added_most": lowest(
            "precision", found / max(found + added, 1), lambda each: each["found"] + each["added"]
        )[:1],
        "rare": sorted(
            (each for each in labels if each["support"] < FEWEST_CASES),
            key=lambda each: 1 if each["recall"] is None else each["recall"],
        ),
        "confused": _commonest_mistake(scores),
    }


def weak_fields(scores: Mapping[str, Any]) -> dict[str, Any]:
    fields = [{"name": name, **each} for name, each in scores["fields"].items()]
    judged = [each for each in fields if each["documents"] >= FEWEST_CASES]
    below = [each for each in judged if each["accuracy"] < scores["cells_right"]]
    return {
        "lowest": sorted(below, key=lambda each: each["accuracy"])[:_NAMED],
        "no_better": [each["name"] for each in judged if each["accuracy"] <= each["commonest"] < 1],
        "partly_filled": [
            each for each in judged if each["documents"] < _MOSTLY_FILLED * scores["documents"]
        ],
        "rare": [each["name"] for each in fields if each not in judged],
    }


def _commonest_mistake(scores: Mapping[str, Any]) -> dict[str, Any] | None:
    mistakes, names = np.array(scores.get("confusion", [[0]])), list(scores["per_class"])
    np.fill_diagonal(mistakes, 0)
    true, given = np.unravel_index(mistakes.argmax(), mistakes.shape)
    count = int(mistakes[true, given])
    return {"true": names[true], "given": names[given], "count": count} if count > 1 else None
