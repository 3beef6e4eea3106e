"""The fields of a form: what each is called, and what kind of answer it takes."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skin_tf.data.columns import fold
from skin_tf.data.labels import bare
from skin_tf.data.options import FormOptions, ReadOptions
from skin_tf.errors import UserError

KINDS = ("choice", "choices", "number", "date")
NOT_STATED = "not stated"
CHOICES_SEPARATOR = ";"
# A table of results has these columns, and each field's name with these endings.
ROW_COLUMNS = ("id", "unfamiliar")
CELL_ENDINGS = ("", "_confidence", "_evidence", "_evidence_note_id", "_evidence_date", "_decision")


@dataclass(frozen=True)
class Field:
    name: str
    kind: str = "choice"
    kind_named: bool = dataclasses.field(default=True, compare=False, repr=False)

    @property
    def has_classes(self) -> bool:
        return self.kind in ("choice", "choices")


def parse_fields(given: Any) -> tuple[Field, ...]:
    """Takes "a,b:number", a list of such items or of fields, or a dict of name to kind."""
    if isinstance(given, Mapping):
        fields = [_field(name, kind) for name, kind in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, bytes | set | frozenset):
        fields = [_parse(item) for item in (given.split(",") if isinstance(given, str) else given)]
    else:
        raise UserError(f"--fields must be a string, a list or a dict, not a {type(given).__name__}.")
    if not fields:
        raise UserError("--fields names no column. Give some, as in --fields=stage,size_cm:number.")
    _refuse_collisions(fields)
    return tuple(fields)


def is_not_stated(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 40 and fold(bare(cell).replace("_", " ")) == NOT_STATED


def with_fields(options: ReadOptions, fields: Sequence[Field], optional: Iterable[str] = ()) -> FormOptions:
    """Options that read the fields' columns in place of a label's. The `optional` ones may be missing."""
    given = vars(options.without("label_column", "label_columns"))
    names = tuple(field.name for field in fields)
    return dataclasses.replace(FormOptions(**given), field_columns=names, optional_fields=tuple(optional))


def _parse(item: Any) -> Field:
    if isinstance(item, Field):
        return dataclasses.replace(_field(item.name, item.kind), kind_named=item.kind_named)
    if not isinstance(item, str) or ":" not in item:
        return _field(item, None)
    name, _, kind = item.rpartition(":")
    return _field(name, kind)


def _field(name: Any, kind: Any) -> Field:
    if not isinstance(name, str):
        raise UserError(f"--fields has a name that is a {type(name).__name__}. Name each column in text.")
    if not fold(name):
        raise UserError("--fields has an empty name. Write it as in --fields=stage,size_cm:number.")
    if kind is None:
        return Field(name.strip(), kind_named=False)
    if fold(str(kind)) not in KINDS:
        close = difflib.get_close_matches(fold(str(kind)), KINDS, n=1)
        raise UserError(
            f"--fields gives {name.strip()!r} the kind {kind!r}. The kinds are {', '.join(KINDS)}. "
            + (f"Did you mean {close[0]}?" if close else "Put one after a name that has a colon of its own.")
        )
    return Field(name.strip(), fold(kind))


def _refuse_collisions(fields: Sequence[Field]) -> None:
    added = {fold(field.name) + ending for field in fields for ending in CELL_ENDINGS if ending}
    added |= {f"{fold(field.name)}_filled_by" for field in fields}
    seen = set()
    for field in fields:
        if (name := fold(field.name)) in seen:
            raise UserError(f"--fields names {field.name!r} twice. Give each column once.")
        if name in added or name in ROW_COLUMNS:
            raise UserError(
                f"--fields names {field.name!r}, which the results use for a column of their own. Leave it "
                "out, or rename that column."
            )
        seen.add(name)
