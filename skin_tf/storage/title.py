"""What a model is for, in the user's words. It lies beside the model, so changing it trains nothing."""

from collections.abc import Mapping
from typing import Any

from skin_tf.files import remove, write_text
from skin_tf.storage.run_folder import RunFolder

TITLE = "title.txt"
_FIELDS_NAMED = 3


def stored_title(folder: RunFolder) -> str | None:
    try:
        return " ".join((folder.path / TITLE).read_text("utf-8-sig", errors="replace").split()) or None
    except OSError:
        return None


def store_title(folder: RunFolder, given: Mapping[str, Any]) -> None:
    """Keeps the `title` among the settings that are `given`, if there is one. An empty one is forgotten."""
    if title := given.get("title"):
        if title != stored_title(folder):
            write_text(folder.path / TITLE, title + "\n")
    elif title is not None:
        remove(folder.path / TITLE)


def default_title(columns: list[str], folder: RunFolder | None) -> str:
    """Names the columns that the model fills, and its run folder."""
    named, others = ", ".join(columns[:_FIELDS_NAMED]), len(columns) - _FIELDS_NAMED
    subject = f"{named} and {others} more" if others > 0 else named
    return f"{subject} ({folder.path.resolve().name})" if folder else subject
