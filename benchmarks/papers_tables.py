"""Prints the tables of the docs, and draws the README's plot, from the figures that `papers.py` stored."""

import json

import numpy as np
from papers import FIGURES, ROWS
from scipy import stats

from skin_tf.evaluation.significance import holm
from skin_tf.report.comparison import SIGNIFICANCE
from skin_tf.report.comparison_plot import plot_comparison

# What the SkIn paper claims: that the first of each pair beats the second.
CLAIMS = [
    (f"skin_{form}", rival)
    for form in ("paper", "converged")
    for rival in (f"skimmer_{form}", "bert", "head_tail", "slide_window", "cnn")
]


def load() -> dict[str, dict]:
    stored = json.loads(FIGURES.read_text())
    rows = {name: stored[name] | stored.get(f"{name}/speed", {}) for name in ROWS if name in stored}
    for row in rows.values():
        row["speed"] = row["timed_documents"] / min(row["timed_seconds"]) if "timed_seconds" in row else 0
    return rows


def mcnemar(first: dict, second: dict) -> float:
    """The exact two-sided test, on the documents that only one of the two gets right."""
    ours, theirs = (np.unpackbits(bytearray.fromhex(row["right"])) for row in (first, second))
    return stats.binomtest(int((ours > theirs).sum()), max(int((ours != theirs).sum()), 1)).pvalue


def epochs(row: dict) -> int:
    """How many ran in the last stage."""
    return sum(stage == row["dev"][-1][0] for stage, *_ in row["dev"])


def print_tables(rows: dict[str, dict]) -> None:
    print("| Row | Accuracy | AU-ROC | Documents a second | Training, core minutes | Epochs |")
    print("|---" * 6 + "|")
    for name, row in rows.items():
        low, high = (100 * bound for bound in row["interval"])
        speed = f"{row['speed']:.3g}" if row["speed"] else ""
        minutes = row["training_seconds"] * row["cores"] / 60
        print(
            f"| `{name}` | {100 * row['accuracy']:.1f} ({low:.1f} to {high:.1f}) | {row['auroc']:.3f} | "
            f"{speed} | {minutes:.{int(minutes < 1)}f} | {epochs(row) or ''} |"
        )
    print()
    for first, second in (pair for pair in CLAIMS if set(pair) <= rows.keys()):
        lead = 100 * (rows[first]["accuracy"] - rows[second]["accuracy"])
        print(f"{first} against {second}: {lead:+.1f} points, p = {mcnemar(rows[first], rows[second]):.2g}")


def draw(rows: dict[str, dict]) -> None:
    best = max(rows.values(), key=lambda row: row["accuracy"])
    p_values = holm([mcnemar(best, row) for row in rows.values()])
    points = [
        {
            **{"model": name, "accuracy": row["accuracy"], "documents_per_second": row["speed"]},
            **dict(zip(("low", "high"), row["interval"], strict=True)),
            "against_best": "worse" if p_value < SIGNIFICANCE else "within noise",
        }
        for (name, row), p_value in zip(rows.items(), p_values, strict=True)
    ]
    plot_comparison(points, "accuracy").savefig(FIGURES.with_suffix(".png"))


if __name__ == "__main__":
    print_tables(figures := load())
    draw(figures)
