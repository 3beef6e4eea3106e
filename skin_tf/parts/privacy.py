"""Which n-grams a model may keep. Their hashes can be read back, so none may come from few patients."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import sparse

from skin_tf.data.copies import FEWEST_PATIENTS
from skin_tf.parts.counts import Counts
from skin_tf.text.batching import chunks

FEW_PATIENTS = 40  # With fewer, hardly a word is in `FEWEST_PATIENTS` patients' notes.
_LONG_NUMBER = re.compile(r"\d(?:[-/]?\d){4,}")
_LETTERS = re.compile(r"[^\W\d_]+")
_SCOPES = re.compile(r"\d+:")  # See `scopes.mark_scopes`.
_CHUNK_CHARACTERS = 1_000_000


def widely_held(
    counts: Counts, sources: Callable[[], Iterable[str]], texts: Sequence[str], groups: np.ndarray
) -> np.ndarray:
    """Marks the n-grams that five patients' notes hold.

    A long number does not count towards that, as its fragments soon recur by chance. A small set also keeps
    what two patients hold, in words that are written in lower case somewhere, as a name is not.

    Args:
        sources: Gives, for each document, the text that `counts` was made from.
        groups: A number for each document's patient.
    """
    members = sparse.csr_matrix((np.ones(len(groups), "float32"), (groups, np.arange(len(groups)))))

    def holders(hide: Callable[[str], str]) -> np.ndarray:
        texts: Iterable[str] = map(hide, sources())
        if counts.splits_words:  # A word's second occurrence would add no n-gram.
            texts = (" ".join(dict.fromkeys(text.split(" "))) for text in texts)
        return (members @ counts.of(chunks(texts, str, _CHUNK_CHARACTERS))).getnnz(axis=0)

    def without_numbers(text: str) -> str:
        return _LONG_NUMBER.sub(" ", text)

    if counts.splits_words and any(map(_LONG_NUMBER.search, texts)):
        kept = holders(without_numbers) >= FEWEST_PATIENTS
    else:
        kept = (members @ counts.documents).getnnz(axis=0) >= FEWEST_PATIENTS
    if counts.has_scopes:  # A word that many notes deny is no secret where a few assert it.
        kept |= holders(lambda text: _SCOPES.sub("", without_numbers(text))) >= FEWEST_PATIENTS
    if len(np.unique(groups)) >= FEW_PATIENTS:
        return kept
    ordinary = {word for text in texts for word in _LETTERS.findall(text) if word == word.lower()}

    def without_names(text: str) -> str:
        return _LETTERS.sub(
            lambda word: word[0] if word[0].lower() in ordinary else " ", without_numbers(text)
        )

    return kept | (holders(without_names) >= 2)
