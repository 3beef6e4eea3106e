"""What a model believes before it has labels: how values are usually read, and what a description says."""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from skin_tf.data.cues import SCOPES
from skin_tf.text.batching import as_tensor
from skin_tf.values import dates, numbers, options, unit_table, units
from skin_tf.values.clues import SLOTS, Slot, stems
from skin_tf.values.tokens import hashed

_WAYS: dict[str, dict[int, float]] = {
    "number": {
        numbers.Way.DENIAL: -1.5,
        numbers.Way.IMPLIED: -2.0,
        numbers.Way.SIGN_DROPPED: -1.0,
        numbers.Way.OTHER_MARK: -3.0,
        numbers.Way.SPACED: 0.5,
        numbers.Way.FRACTION: -2.0,
    },
    "date": {
        dates.Way.DAY_FIRST: -0.1,
        dates.Way.AGAINST_HABIT: -4.0,
        dates.Way.NO_DAY: -2.0,
        dates.Way.OTHER_CENTURY: -3.0,
    },
}
_SCOPES = {"hypothetical": -1.5, "someone else": -2.0, "past": -0.5, "background": -1.0}
_DESCRIBED_WORD = {
    Slot.OWN_LEFT: 2.0,
    Slot.OWN_RIGHT: 1.0,
    Slot.LEFT: 0.25,
    Slot.AROUND: 0.5,
    Slot.AROUND_DENIAL: 0.5,
    Slot.BEYOND_LEFT: 0.1,
}
_NAME_SHARE = 0.5  # A column's name is a description too, but a rough one.
_RULE_WORDS = {
    "sum": "total|sum|altogether",
    "largest": "largest|greatest|highest|maximum|maximal|peak|longest|biggest",
    "smallest": "smallest|lowest|minimum|nadir|shortest|closest",
    "first": "first|initial|earliest|baseline",
    "latest": "latest|last|recent|final|current",
}


def clue_priors(kind: str, name: str, descriptions: Sequence[str], unit: int) -> dict[int, float]:
    """Weights by key. A candidate needs a word of the description beside it to beat "not stated"."""
    priors = {_key(Slot.ANY, 0): -3.0, _key(Slot.JOINED, 1): -1.0, _key(Slot.JOINED, 3): -1.0}
    priors |= {_key(Slot.WAY, way): weight for way, weight in _WAYS[kind].items()}
    priors |= {_key(Slot.SCOPE, SCOPES.index(scope)): weight for scope, weight in _SCOPES.items()}
    # Of "3.5 x 2.1 x 1.8", it is the largest that people record.
    priors |= {_key(Slot.CHAIN_RANK, 4 + rank): -2.0 for rank in (0, 1)}
    if unit:
        priors[_key(Slot.MEASURE, units.MEASURES[unit])] = 1.0
    priors |= _word_priors(re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", name), unit, _NAME_SHARE)
    if not descriptions:
        return priors
    priors |= _word_priors(" ".join(descriptions), unit, 1.0)
    priors[_key(Slot.ANY, 0)] = -2.0
    if kind == "number":
        # With a unit it is a measurement of that kind. Without, it may be a count or a score.
        measures = set(units.MEASURES.tolist()) - {0}
        priors |= {_key(Slot.MEASURE, each): -1.5 if unit else -0.5 for each in measures}
        if unit:
            priors |= {_key(Slot.MEASURE, 0): -0.5, _key(Slot.MEASURE, units.MEASURES[unit]): 1.0}
            priors[_key(Slot.WAY, numbers.Way.DENIAL)] = -5.0
    return priors


def trait_priors(descriptions: Sequence[str], patients: bool) -> np.ndarray:
    weights = options.usual_weights()
    rules = _rules(" ".join(descriptions).lower())
    if not patients and "latest" not in rules:  # A document gives its main finding before it follows it up.
        weights[options.TRAITS.index("rivals before")] = -1.0
    for rule in rules:
        weights[options.TRAITS.index("is a sum" if rule == "sum" else rule)] = 0.0
    return weights


def _word_priors(text: str, unit: int, share: float) -> dict[int, float]:
    words = set(re.findall(r"[^\W\d_]{2,}", text.lower())) - ENGLISH_STOP_WORDS
    words -= set(re.split("[ /]", unit_table.UNITS[unit].spellings))
    seen = hashed(stems(as_tensor(sorted(words)))).numpy().tolist()
    return {_key(slot, stem): share * weight for stem in seen for slot, weight in _DESCRIBED_WORD.items()}


def _rules(text: str) -> list[str]:
    return [rule for rule, words in _RULE_WORDS.items() if re.search(rf"\b(?:{words})\b", text)]


def _key(slot: Slot, seen: int) -> int:
    return int(seen) * SLOTS + slot
