"""The main score for each value of a column, such as a site or an age band."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skin_tf.evaluation.intervals import ratio_interval
from skin_tf.evaluation.outcomes import Outcomes

FEWEST_UNITS = 11  # A value that fewer documents or patients share could point to a person.
BLANK = "(blank)"
_LONGEST_VALUE = 60  # Anything longer is free text.
_ID_COLUMN = re.compile(
    r"id|name|(first|last|full|sur)[\W_]?name|mrn|ssn|(patient|subject|person)[\W_]?(id|name|no|number)?",
    re.I,
)
_ID_VALUE = re.compile(r"(\d\D*){5}|[^\W\d][\W_]?\d{3}|\d{3}[^\W\d]|\d+([-/.])\d+\2\d+|@")
# Years, months, quarters and ranges of years; ICD-O's site and morphology codes.
_NOT_AN_ID = re.compile(r"(19|20)\d\d(s|\W?Q\d|-\d\d|\W(19|20)\d\d)?|C\d{3}|[89]\d{3}/\d")
_ROLE_COLUMN = re.compile(
    r"clinician|physician|doctor|provider|practitioner|attending|resident|fellow|consultant|surgeon|nurse|"
    r"[a-z]ologist|therapist|author|signer|reader|reviewer|coder|abstractor|annotator|user|staff|"
    r"(\b|_)(by|md|dr|gp|pcp|np|rn|who)(\b|_)|(?-i:[a-z]By\b)|arzt|m[eé]dec?in|m[eé]dico",
    re.I,
)
# A column's last word may show that it holds places or kinds, as in `provider_type` and `site_name`.
_KIND_COLUMN = re.compile(
    r"(site|hospital|clinic|cent(er|re)|facility|department|dept|ward|unit|special[i]?ty|service|type|role|"
    r"grade|level|race|ethnicity|language|sex|gender|region|state|country|city|insurance|payer|status|group|"
    r"category|class|modality|diagnosis)([\W_]?name)?s?$",
    re.I,
)
_TITLED = re.compile(
    r"^(?i:dr|doctor|prof|mrs?|ms)\b\.?\s*\w|\w,?\s+(M\.?D|D\.?O|RN|NP|PA-C|MBBS|Ph\.?D)\.?$"
)


def score_subgroups(
    outcomes: Outcomes, columns: Mapping[str, Sequence[Any]], seed: int = 0
) -> dict[str, list[dict[str, Any]]]:
    """Gives each column's rows of accuracy (multi-label: micro-F1), the lowest first.

    A row is `weak` if its whole interval lies under the overall score. Values that are rare, or look like
    ids or people's names, are never named: they share a last row, whose `pooled` counts them.
    """
    for name, values in columns.items():
        if len(values) != len(outcomes.targets):
            raise ValueError(
                f"Received {len(values)} values of {name} for {len(outcomes.targets)} documents."
            )
    labelled = np.flatnonzero(outcomes.known.any(axis=1))
    outcomes = outcomes.labelled()
    hits, false_alarms, misses = outcomes.counts().sum(axis=2)
    above, below = 2 * hits, 2 * hits + false_alarms + misses
    overall, units = above.sum() / max(below.sum(), 1), outcomes.units()

    def row(value: str, members: np.ndarray, pooled: int = 0) -> dict[str, Any]:
        interval = ratio_interval(outcomes.subset(members), above[members], below[members], seed)
        return {
            "value": value,
            "documents": len(members),
            "score": None if interval is None else float(above[members].sum() / below[members].sum()),
            "interval": interval,
            "weak": bool(interval is not None and interval[1] < overall),
            "pooled": pooled,
        }

    tables = {}
    for name, values in columns.items():
        cells = pd.Series(list(values), dtype=object).iloc[labelled].map(_as_text)
        rows, pool, of_people = [], [], _names_people(name, set(cells) - {BLANK})
        for value, members in cells.groupby(cells.to_numpy()).indices.items():
            if len(set(units[members])) < FEWEST_UNITS or of_people or _could_identify(name, str(value)):
                pool.append(members)
            else:
                rows.append(row(str(value), members))
        rows.sort(key=lambda each: (each["score"] is None, each["score"] or 0))
        if pool:
            title = f"({len(pool):,} pooled value{'s' * (len(pool) > 1)})"
            rows.append(row(title, np.concatenate(pool), len(pool)))
        tables[name] = rows
    return tables


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # A column of whole numbers with a blank in it.
        value = int(value)
    return BLANK if pd.isna(value) is True else str(value).strip() or BLANK


def _names_people(column: str, values: set[str]) -> bool:
    if any(map(_TITLED.search, values)):
        return True
    if _KIND_COLUMN.search(column):
        return False
    return bool(_ROLE_COLUMN.search(column)) or 2 * sum(map(_is_like_a_name, values)) > len(values)


def _is_like_a_name(value: str) -> bool:
    """Such as "Ann Lee", "LEE, ANN", "A. Lee" and "Lee^Ann"."""
    words = re.findall(r"[^\s,.^]+", value)
    lettered = all(re.fullmatch(r"[^\W\d_]+(['’-][^\W\d_]+)*", word) for word in words)
    return lettered and 2 <= len(words) <= 4 and words[0][0].isupper() and words[-1][0].isupper()


def _could_identify(column: str, value: str) -> bool:
    if _ID_COLUMN.fullmatch(column) or len(value) > _LONGEST_VALUE:
        return True
    return bool(_ID_VALUE.search(value)) and not _NOT_AN_ID.fullmatch(value)
