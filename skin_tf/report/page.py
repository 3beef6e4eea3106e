"""One self-contained HTML page of predictions, with the passages behind them."""

import base64
import hashlib
import math
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from skin_tf.errors import UserError
from skin_tf.evaluation.curves import nearest_points
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.tables import METRIC_TITLES, format_interval, format_number
from skin_tf.files import atomic_path
from skin_tf.report.charts import read_chart
from skin_tf.report.passages import cut_into_runs, displayable
from skin_tf.report.performance import describe_performance
from skin_tf.results.records import Prediction

MAX_REPORT_DOCUMENTS = 20_000  # The page holds every text, and a browser holds the page in memory.


def write_report(
    path: Path,
    texts: Sequence[str],
    predictions: Sequence[Prediction],
    *,
    targets: np.ndarray | None = None,
    read_curve: Sequence[tuple[float, float]] | None = None,
    title: str = "Classification report",
) -> None:
    """Writes the page to `path`, whole or not at all.

    Args:
        texts: The documents, in the order of `predictions`.
        targets: The true labels, as in `Outcomes`. They add the scores, the charts and the mistakes.
        read_curve: Points of (share of documents read, accuracy or micro-F1) to plot.
    """
    if len(texts) != len(predictions):
        raise ValueError(f"Received {len(texts)} texts and {len(predictions)} predictions.")
    if len(texts) > MAX_REPORT_DOCUMENTS:
        raise UserError(
            f"A report holds at most {MAX_REPORT_DOCUMENTS:,} documents, and this input has {len(texts):,}. "
            "Make the report from a sample, or leave --report out."
        )
    style, script = _asset("report.css"), _asset("report.js")
    page = _template().generate(
        title=displayable(title),
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
        details=map(_detail, texts, predictions),
        **(_overview(predictions, targets, read_curve) if predictions else {"rows": []}),
    )
    try:
        with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(page)
    except OSError as error:
        raise UserError(f"Cannot write the report {path}: {error.strerror}. Choose another place.") from None


def _overview(
    predictions: Sequence[Prediction],
    targets: np.ndarray | None,
    read_curve: Sequence[tuple[float, float]] | None,
) -> dict[str, Any]:
    if targets is None:
        targets = np.full((len(predictions), len(predictions[0].probabilities)), -1)
    outcomes = Outcomes.from_predictions(predictions, targets)
    labelled = bool(outcomes.known.any())
    confidences = [float(each.confidence) for each in predictions]
    metric = METRIC_TITLES[outcomes.main_metric]
    points = sorted(point for point in (() if read_curve is None else read_curve) if _is_defined(point[1]))
    return {
        "names": [displayable(name) for name in outcomes.names],
        "multi_label": outcomes.multi_label,
        "main_metric": outcomes.main_metric,
        "rows": [_row(each, outcomes, index) for index, each in enumerate(predictions)],
        "predicted_counts": outcomes.predicted.sum(axis=0).tolist(),
        "skims": any(each.segments or each.evidence for each in predictions),
        "share_read": np.mean([each.read for each in predictions]),
        "truncated": sum(bool(each.truncated) for each in predictions),
        "performance": describe_performance(outcomes, confidences) if labelled else None,
        "read_milestones": nearest_points(points, [0, 0.1, 0.25, 0.5, 0.75, 1]),
        "read_chart": read_chart(points, metric) if points else None,
    }


def _row(prediction: Prediction, outcomes: Outcomes, index: int) -> dict[str, Any]:
    """What the list filters and sorts by. Labels are positions in `names`."""
    targets, predicted = outcomes.targets[index], outcomes.predicted[index]
    row = {
        "id": displayable(str(prediction.id)),
        "confidence": float(prediction.confidence),
        "predicted": np.flatnonzero(predicted).tolist(),
    }
    known = targets >= 0
    if known.any():
        row["truth"] = np.flatnonzero(targets == 1).tolist()
        row["unknown"] = np.flatnonzero(~known).tolist()
        row["mistake"] = bool((targets != predicted)[known].any())
    return row


def _detail(text: str, prediction: Prediction) -> dict[str, Any]:
    """What the page parses only when a document is opened."""
    return {
        "runs": cut_into_runs(text, prediction),
        "probabilities": [round(float(value), 5) for value in prediction.probabilities.values()],
        "windows": [
            {
                "score": float(window.score),
                "label": None if window.label is None else displayable(str(window.label)),
            }
            for window in prediction.evidence
        ],
        "tokens": int(prediction.tokens),
        "truncated": bool(prediction.truncated),
        "read": bool(prediction.read),
    }


def _is_defined(score: float | None) -> bool:
    return score is not None and not math.isnan(score)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skin_tf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        number=format_number, interval=format_interval, percent="{:.1%}".format, thousands="{:,}".format
    )
    return environment.get_template("report.html", globals={"metric_titles": METRIC_TITLES})


def _asset(name: str) -> str:
    return (resources.files("skin_tf.report") / "templates" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    """Names our own style and script in the page's policy, so that no other can run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
