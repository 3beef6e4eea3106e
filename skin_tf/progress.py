"""Progress on stderr, with the time left, and what a run has cost."""

import logging
import resource
import sys
from pathlib import Path

from tqdm import tqdm

logger = logging.getLogger(__name__)


def progress_bar(title: str, total: int | None, unit: str, initial: int = 0) -> tqdm:
    """A bar that shows when the `skin_tf` logger is at INFO, as it is on the command line."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return tqdm(
        desc=title,
        total=total,
        initial=initial,
        unit=unit,
        disable=total == 0 or not logger.isEnabledFor(logging.INFO),
        leave=not on_terminal,
        mininterval=0.2 if on_terminal else 30,  # A log file does not want every update.
        maxinterval=60,
        smoothing=0.05,
        dynamic_ncols=on_terminal,
    )


def peak_memory_bytes() -> int:
    """The most memory that this process has held so far."""
    if sys.platform == "linux":  # There, `ru_maxrss` starts at the parent process's figure.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
