"""A model's answers for labelled documents that came after its training. They hold no text and no ids."""

import functools
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import safetensors

from skin_tf.config import TARGET_SETTINGS
from skin_tf.storage.run_folder import DamagedRun, RunFolder
from skin_tf.storage.weights import read_arrays, write_arrays

if TYPE_CHECKING:
    from skin_tf.evaluation.outcomes import Outcomes

CUT, CHECK = "cut", "check"  # Their roles: to choose the cut, or to test one that others chose.
_ARRAYS = ("targets", "probabilities", "predicted", "groups", "automatic")


@dataclass(frozen=True)
class FreshAnswers:
    outcomes: "Outcomes"
    answering: dict[str, Any]  # The settings that made them differ from the model's usual ones.
    targets: dict[str, Any]  # The settings of the target that they chose a cut for, if they did.


def targets_in_force(given: dict[str, Any], fresh: dict[str, FreshAnswers]) -> dict[str, Any]:
    """The targets that are given, or else those that a cut was chosen for."""
    targets = {name: given[name] for name in TARGET_SETTINGS if name in given}
    chosen_for = [each.targets for role, each in fresh.items() if role.endswith(CUT)]  # A form has several.
    return (
        functools.reduce(operator.or_, [*chosen_for, targets])
        if targets.keys() <= {"recall_labels"}
        else targets
    )


def write_fresh(folder: RunFolder, snapshot: str, fresh: dict[str, FreshAnswers]) -> None:
    """They belong to `snapshot`, and go when it does."""
    arrays: dict[str, Any] = {}
    note = {}
    for role, each in fresh.items():
        values = vars(each.outcomes) | {"groups": each.outcomes.units()}
        arrays |= {f"{role}/{name}": values[name] for name in _ARRAYS}
        note[role] = {name: values[name] for name in ("names", "multi_label")}, each.answering, each.targets
    write_arrays(folder.fresh_answers(snapshot), arrays, note)


def read_fresh(folder: RunFolder, snapshot: str) -> dict[str, FreshAnswers]:
    if not (path := folder.fresh_answers(snapshot)).exists():
        return {}
    from skin_tf.evaluation.outcomes import Outcomes  # It imports pandas, which --help does without.

    try:
        arrays, note = read_arrays(path)
        return {
            role: FreshAnswers(
                Outcomes(**labels | {name: arrays[f"{role}/{name}"] for name in _ARRAYS}), *rest
            )
            for role, (labels, *rest) in note.items()
        }
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError):
        raise DamagedRun(path, "Remove that file, and find the cut again with --stage=eval.") from None
