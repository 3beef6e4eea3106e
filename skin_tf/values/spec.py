"""What it takes to build a `ValueModel` again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class ValueSpec:
    kind: str  # "number" or "date".
    patients: bool = False
    hint_size: int = 0
    clues: int = 1  # How many clues have a weight.
    calibrated: bool = True  # Whether its confidence was fitted to labelled rows.
    unit: str = ""  # The column's, where one was learnt. Only for people to read.

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "ValueSpec":
        return cls(**value)
