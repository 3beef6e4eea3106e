"""The table, files and plot that set several models side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from skin_tf import files
from skin_tf.errors import UserError
from skin_tf.evaluation import bootstrap
from skin_tf.evaluation.intervals import units_behind, widen
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.evaluation.significance import holm, paired_test
from skin_tf.evaluation.tables import METRIC_TITLES, align, format_interval, format_number
from skin_tf.report.comparison_plot import plot_comparison

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Trial:
    """One model, trained with one seed and scored on the test set."""

    model: str
    seed: int
    outcomes: Outcomes
    documents_per_second: float
    training_seconds: float
    peak_memory_bytes: int
    encoder: str


def write_comparison(trials: Sequence[Trial], folder: Path) -> str:
    """Writes `comparison.md`, `.csv`, `.json` and `.png` in `folder`, and returns the Markdown."""
    if not trials:
        raise UserError("There are no models to compare. Name at least one in --models.")
    by_model: dict[str, list[Trial]] = {}
    for trial in trials:
        if not np.array_equal(trial.outcomes.targets, trials[0].outcomes.targets):
            raise UserError(
                f"{trial.model} and {trials[0].model} were scored on different documents. "
                "Compare them on one test set, in a new --output_dir."
            )
        by_model.setdefault(trial.model, []).append(trial)
    metric = trials[0].outcomes.main_metric
    documents = len(trials[0].outcomes.labelled().targets)
    rows = sorted((_summarise(each, metric) for each in by_model.values()), key=lambda r: -(r[metric] or 0))
    _test_against_best(rows, by_model)

    markdown = _markdown(rows, metric, documents)
    files.write_text(folder / "comparison.md", markdown)
    files.write_text(folder / "comparison.csv", _csv(rows))
    files.write_json(folder / "comparison.json", {"metric": metric, "documents": documents, "models": rows})
    with files.atomic_path(folder / "comparison.png") as partial:
        plot_comparison(rows, metric).savefig(partial, format="png")
    return markdown


def _summarise(trials: Sequence[Trial], metric: str) -> dict[str, Any]:
    """Averages one model's seeds."""
    scores = [score(trial.outcomes) for trial in trials]
    # Every seed gets the same resamples, so this is the interval of their mean.
    resamples = np.mean([bootstrap.resample(trial.outcomes, seed=0)[metric] for trial in trials], axis=0)

    def mean(name: str) -> float | None:
        values = [each[name] for each in scores if each[name] is not None]
        return fmean(values) if values else None

    units = units_behind(trials[0].outcomes.labelled())[metric]
    low, high = widen(bootstrap.interval(resamples), mean(metric), units) or (None, None)
    return {
        "model": trials[0].model,
        "encoder": trials[0].encoder,
        metric: mean(metric),
        "low": low,
        "high": high,
        **{name: mean(name) for name in ("macro_f1", "auroc", "ece")},
        "documents_per_second": fmean(trial.documents_per_second for trial in trials),
        "training_seconds": fmean(trial.training_seconds for trial in trials),
        "peak_memory_bytes": round(fmean(trial.peak_memory_bytes for trial in trials)),
        "seeds": [
            {"seed": int(trial.seed), "score": each[metric]}
            for trial, each in zip(trials, scores, strict=True)
        ],
    }


def _test_against_best(rows: Sequence[dict[str, Any]], by_model: dict[str, list[Trial]]) -> None:
    best, *others = ([trial.outcomes for trial in by_model[row["model"]]] for row in rows)
    rows[0].update(p_value=None, against_best="best")
    for row, p_value in zip(rows[1:], holm([paired_test(best, other) for other in others]), strict=True):
        row.update(p_value=p_value, against_best="worse" if p_value < SIGNIFICANCE else "within noise")


def _markdown(rows: Sequence[dict[str, Any]], metric: str, documents: int) -> str:
    columns = {
        "Model": [_markdown_text(row["model"]) for row in rows],
        "Encoder": [_markdown_text(row["encoder"]) or "none" for row in rows],
        f"{METRIC_TITLES[metric]} (95% interval)": [_score_with_interval(row, metric) for row in rows],
        "Against the best": [_verdict(row, rows) for row in rows],
        "Macro-F1": [format_number(row["macro_f1"]) for row in rows],
        "AU-ROC": [format_number(row["auroc"]) for row in rows],
        "ECE": [format_number(row["ece"]) for row in rows],
        "Documents/s": [_speed(row["documents_per_second"]) for row in rows],
        "Training": [_duration(row["training_seconds"]) for row in rows],
        "Peak memory": [f"{row['peak_memory_bytes'] / 2**30:.2f} GiB" for row in rows],
    }
    notes = [f"Test documents: {documents:,}."]
    if any(len(row["seeds"]) > 1 for row in rows):
        columns["Seeds (lowest to highest)"] = [_seed_range(row["seeds"]) for row in rows]
        notes.append("Figures are means over seeds.")
    if len(rows) > 1:
        notes.append(
            '"Within noise" means that these documents do not show the best model to be better '
            f"(paired permutation test, Holm-corrected, p of {SIGNIFICANCE} or more)."
        )
    head, *body = align([list(columns), *zip(*columns.values(), strict=True)])
    rule = ["-" * len(head[0]), *("-" * (len(cell) - 1) + ":" for cell in head[1:])]
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, rule, *body]) + f"\n{' '.join(notes)}\n"


def _score_with_interval(row: dict[str, Any], metric: str) -> str:
    bounds = "" if row["low"] is None else f" ({format_interval([row['low'], row['high']])})"
    return format_number(row[metric]) + bounds


def _verdict(row: dict[str, Any], rows: Sequence[dict[str, Any]]) -> str:
    if row["p_value"] is None:
        contested = any(other["against_best"] == "within noise" for other in rows)
        return "best, lead within noise" if contested else "best"
    p_value = "p < 0.001" if row["p_value"] < 0.001 else f"p = {row['p_value']:.3f}"
    return f"{row['against_best']} ({p_value})"


def _seed_range(seeds: Sequence[dict[str, Any]]) -> str:
    scores = [each["score"] for each in seeds if each["score"] is not None]
    return f"{len(seeds)}" + (f" ({format_interval([min(scores), max(scores)])})" if len(scores) > 1 else "")


def _speed(documents_per_second: float) -> str:
    return f"{documents_per_second:,.0f}" if documents_per_second >= 100 else f"{documents_per_second:.3g}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _markdown_text(text: str) -> str:
    """An underscore inside a word, as in `head_tail`, is not emphasis, so it stays readable."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    table = pd.DataFrame([row | {"seeds": len(row["seeds"])} for row in rows])
    for column in ("model", "encoder"):
        # A spreadsheet would run such a cell as a formula.
        table[column] = [re.sub(r"^(?=[=+\-@\t\r])", "'", cell) for cell in table[column]]
    return table.to_csv(index=False, lineterminator="\n")
