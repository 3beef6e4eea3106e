"""The report's charts, as SVG in data addresses. None holds a user's text."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from skin_tf.evaluation.curves import Handover, ReliabilityBin

INK = "#17589c"
_INCHES = (3.6, 2.6)
# Text stays text, so that the browser sets it in the page's font.
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.sans-serif": ["Segoe UI", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], "#536171"),
    "axes.edgecolor": "#8794a3",
}


@matplotlib.rc_context(_STYLE)
def reliability_chart(bins: Sequence[ReliabilityBin], multi_label: bool) -> str:
    figure, axes = _chart(
        "Probability given to a label" if multi_label else "Confidence",
        "Label was present" if multi_label else "Label was right",
    )
    _, probability, frequency, low, high = np.array(bins).T
    axes.plot([0, 1], [0, 1], "--", color="#8a94a0", linewidth=1)
    axes.vlines(probability, low, high, color=INK, alpha=0.35, linewidth=2)
    axes.plot(probability, frequency, "o-", color=INK, markersize=5)
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def handover_chart(curve: Sequence[Handover], metric: str) -> str:
    figure, axes = _chart("Share handed to a person", f"{metric} on the rest")
    shares, _, _, scores = np.array(curve).T
    axes.plot(shares, scores, color=INK, marker="o" if len(curve) < 30 else "", markersize=4)
    _fit_scores(axes, scores)
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def read_chart(curve: Sequence[tuple[float, float]], metric: str) -> str:
    figure, axes = _chart("Share of documents read", metric)
    shares, scores = np.array(curve).T
    axes.plot(shares, scores, color=INK, marker="o" if len(curve) < 30 else "", markersize=4)
    _fit_scores(axes, scores)
    return _address(figure)


def _chart(x_title: str, y_title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel=x_title, ylabel=y_title, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    axes.set_axisbelow(True)
    return figure, axes


def _fit_scores(axes: Axes, scores: np.ndarray) -> None:
    """Leaves a margin, so that a wobble of a tenth of a point does not fill the chart."""
    axes.set_ylim(max(scores.min() - 0.04, -0.005), min(scores.max() + 0.04, 1.005))
    axes.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])


def _address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
