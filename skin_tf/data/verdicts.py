"""The column `answer`, in which the annotation tool Prodigy says whether a row's label was accepted."""

import logging
from pathlib import Path
from typing import Any

from skin_tf.data.columns import FROM_PRODIGY, VERDICT, Column, fold
from skin_tf.data.options import AS_WRITTEN
from skin_tf.data.rows import Document
from skin_tf.data.values import is_missing
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)


class Verdicts:
    """Of one file. In any but Prodigy's own, a column of that name may be about anything."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._turned_down = 0
        self._first_in_doubt = ""
        self._other_answers = False

    def apply(self, document: Document, cells: dict[Column, Any]) -> None:
        if is_missing(cells.get(VERDICT)):
            return
        answer = fold(str(cells[VERDICT]))
        if answer not in ("reject", "ignore"):
            self._other_answers |= answer != "accept"
        elif FROM_PRODIGY in cells:
            document.label, document.cells, document.markings = None, [], []
            self._turned_down += 1
        elif not document.as_written:
            self._first_in_doubt = self._first_in_doubt or document.where

    def finish(self) -> None:
        if self._first_in_doubt and not self._other_answers:
            raise UserError(
                f"{self._first_in_doubt}: the column 'answer' says reject or ignore, as annotation tools "
                f"do of a wrong label. If it means that, blank the labels of such rows. {AS_WRITTEN}"
            )
        if self._turned_down:
            logger.warning(
                "%s: %d row(s) were rejected or ignored, so have no label.", self._path, self._turned_down
            )
