"""Rows that share an id: corrections of one document, or parts that must stay in one split."""

import logging
from collections.abc import Sequence
from typing import Any

from skin_tf.data.cases import is_unlabelled
from skin_tf.data.ids import as_number
from skin_tf.data.labels import identity
from skin_tf.data.rows import Document
from skin_tf.data.values import id_key
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

BY_ID = "\0"  # Starts the name of a group that was not given, but stands for an id.


def latest_versions(documents: Sequence[Document], texts: Sequence[str], source: str) -> dict[int, Document]:
    """Returns the documents by position. One that comes again keeps its place, and takes the later label."""
    chosen: dict[int, Document] = {}
    first: dict[tuple[str, int], int] = {}
    changed = []
    for position, document in enumerate(documents):
        if document.own_id:
            position = first.setdefault(
                (id_key(document.id), hash(" ".join(texts[position].split()))), position
            )
        earlier = chosen.setdefault(position, document)
        earlier.take_cells(document)
        if earlier is not document and not is_unlabelled(document.label):
            if not is_unlabelled(earlier.label) and identity(earlier.label) != identity(document.label):
                if document.file == earlier.file and not document.as_written:
                    raise UserError(
                        f"{earlier.where} and {document.where} have one id and text, but different labels. "
                        "Put a document's labels in one cell, and corrections in a later file. To let the "
                        "later row win, give --as_written."
                    )
                changed.append(document.where)
            document.markings = document.markings or earlier.markings
            chosen[position] = document
    if repeats := len(documents) - len(chosen):
        logger.warning("%s: %d row(s) repeat both an id and its text, and count once.", source, repeats)
    if changed:
        logger.warning(
            "%s: %d of them have another label, and the later label wins (first: %s).",
            *(source, len(changed), changed[0]),
        )
    return chosen


def groups_of(documents: Sequence[Document], grouped: bool) -> list[Any] | None:
    """Returns the groups, joined where they share an id. Without groups, ids that repeat serve as groups."""
    ids = [
        f"{BY_ID}id {id_key(each.id)}" if each.own_id else f"{BY_ID}{row} {each.where}"
        for row, each in enumerate(documents)
    ]
    spellings: dict[str, Any] = {}  # A group that lost its leading zeros in some rows is still one.
    groups = [spellings.setdefault(as_number(identity(each.group)), each.group) for each in documents]
    if len(set(ids)) == len(ids):
        return groups if grouped else None
    if not grouped:
        return ids
    leader: dict[str, str] = {}

    def find(name: str) -> str:
        while (above := leader.setdefault(name, name)) != name:
            leader[name], name = leader[above], above
        return name

    group_of_id: dict[str, str] = {}
    for name, group in zip(ids, map(identity, groups), strict=True):
        leader[find(group)] = find(group_of_id.setdefault(name, group))
    return [find(identity(group)) for group in groups]
