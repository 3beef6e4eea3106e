"""Numbers and aligned columns, for people to read."""

from collections.abc import Sequence

METRIC_TITLES = {
    "accuracy": "Accuracy",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "auroc": "AU-ROC",
    "ece": "Calibration error (ECE)",
    "log_loss": "Log loss",
}
SHARE_TITLES = {
    "wholly_right": "Every label right",
    "share_auto": "Share coded alone",
    "auto_accuracy": "Accuracy of those",
    "share_unfamiliar": "Share unfamiliar",
}


def format_number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def format_interval(bounds: Sequence[float] | None) -> str:
    return "" if bounds is None else _range(bounds, "f", 3)


def format_percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def format_percent_interval(bounds: Sequence[float] | None) -> str:
    return "" if bounds is None else _range(bounds, "%", 1).replace("%", "", 1)


def _range(bounds: Sequence[float], style: str, fewest_places: int) -> str:
    """Adds decimal places if the two ends would look the same."""
    ends = [[f"{end:.{fewest_places + extra}{style}}" for end in bounds] for extra in range(7)]
    return " to ".join(next((pair for pair in ends if pair[0] != pair[1]), ends[0]))


def align(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Pads the cells of each column to one width: the first to the left, the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]


def printable(text: str) -> str:
    """A line break or a control code in a label would break the table, or steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
