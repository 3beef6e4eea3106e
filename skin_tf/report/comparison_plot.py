"""Quality against speed, with one labelled point a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from skin_tf.evaluation.tables import METRIC_TITLES

_LEADING, _BEHIND = "#1d4f91", "#6b7683"
# Where a label may go, in points from its model, nearest first.
_OFFSETS = sorted(
    ((side * across, up) for across in (8, 28, 56, 96) for up in range(-84, 85, 7) for side in (1, -1)),
    key=lambda offset: offset[0] ** 2 + offset[1] ** 2,
)


def plot_comparison(rows: Sequence[Mapping[str, Any]], metric: str) -> Figure:
    """Draws the `models` of `comparison.json`. A figure of its own leaves pyplot's state alone."""
    figure = Figure(figsize=(9, 5.6), dpi=160, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.add_subplot(
        xscale="log",
        xlabel="Documents a second (log scale)",
        ylabel=f"{METRIC_TITLES[metric]}, with 95% interval",
    )
    rows = [row for row in rows if row["low"] is not None and row["documents_per_second"] > 0]
    if rows:
        speeds = [row["documents_per_second"] for row in rows]
        axes.set_xlim(min(speeds) / 3, max(speeds) * 3)
    for behind, legend in [(False, "Best, or within noise of it"), (True, "Worse than the best")]:
        group = [row for row in rows if (row["against_best"] == "worse") == behind]
        if not group:
            continue
        keys = ("documents_per_second", metric, "low", "high")
        speeds, scores, lows, highs = ([row[key] for row in group] for key in keys)
        color = _BEHIND if behind else _LEADING
        axes.vlines(speeds, lows, highs, color=color, alpha=0.4, linewidth=1.5)
        axes.plot(
            speeds, scores, "o", color=color, markerfacecolor="white" if behind else color, label=legend
        )
    if rows:
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
    axes.margins(y=0.1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eceff2")
    axes.set_axisbelow(True)

    # Labels are placed in pixels, so the layout must be final first.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    _place_labels(axes, rows, metric)
    return figure


def _labels(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """A model's own settings would fill the plot. Its encoder stands for them, unless two look alike."""
    short = [
        f"{row['model'].partition(':')[0]} ({row['encoder']})" if ":" in row["model"] else row["model"]
        for row in rows
    ]
    return [name if short.count(name) == 1 else row["model"] for name, row in zip(short, rows, strict=True)]


def _place_labels(axes: Axes, rows: Sequence[Mapping[str, Any]], metric: str) -> None:
    """Gives each label the nearest place that is clear of the points, their bars and the other labels."""
    pixels_a_point = axes.figure.dpi / 72

    def box(row: Mapping[str, Any], bottom: str, top: str, padding: float) -> Bbox:
        ends = [(row["documents_per_second"], row[key]) for key in (bottom, top)]
        return Bbox(axes.transData.transform(ends)).padded(padding * pixels_a_point)

    bars = [box(row, "low", "high", 1.5) for row in rows]
    taken = [box(row, metric, metric, 4) for row in rows]
    for row, label in zip(rows, _labels(rows), strict=True):
        point = row["documents_per_second"], row[metric]
        probe = axes.text(0, 0, label, fontsize=9, parse_math=False)
        width, height = probe.get_window_extent().size
        probe.remove()
        x, y = axes.transData.transform(point)
        places = {
            (across, up): Bbox.from_bounds(
                x + across * pixels_a_point - (width if across < 0 else 0),
                y + up * pixels_a_point - height / 2,
                width,
                height,
            ).padded(pixels_a_point)
            for across, up in _OFFSETS
        }
        across, up = min(places, key=lambda offset: _clashes(places[offset], axes.bbox, taken, bars))
        taken.append(places[across, up])
        leader = {"arrowstyle": "-", "color": "#9aa3ad", "linewidth": 0.6, "relpos": (across < 0, 0.5)}
        axes.annotate(
            label,
            point,
            (across, up),
            textcoords="offset points",
            ha="right" if across < 0 else "left",
            va="center",
            fontsize=9,
            parse_math=False,
            arrowprops=None if (across, up) in _OFFSETS[:2] else leader | {"patchA": None, "shrinkB": 4},
        )


def _clashes(place: Bbox, frame: Bbox, taken: Sequence[Bbox], bars: Sequence[Bbox]) -> tuple[bool, int, int]:
    """What is wrong with a place, gravest first."""
    outside = frame.count_contains(place.corners()) < 4
    return outside, place.count_overlaps(taken), place.count_overlaps(bars)
