"""The terms that a search ranks by. They are hashed, so no list of patients' words is stored."""

import re
from collections.abc import Iterable, Iterator

from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from skin_tf.data.cues import SCOPES

_BUCKETS = 2**22
_STEM = 5  # Letters, which join "nodule", "nodules" and "nodular".
_PAST = str(1 << SCOPES.index("past"))
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# As `text.words.WORD`, which needs TensorFlow.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+\d*|\d+(?:\.\d+)?|[<>=+≤≥±]")


def count_terms(sentences: Iterable[str]) -> sparse.csr_matrix:
    """A row for each sentence, as `mark_scopes` gives it."""
    hasher = FeatureHasher(_BUCKETS, input_type="string", alternate_sign=False, dtype="float32")
    return hasher.transform(map(_terms, sentences))


def asserted(description: str) -> str:
    """A description as a marked sentence, in which every word is claimed of the case."""
    return " ".join(_WORD.findall(description.lower()))


def _terms(sentence: str) -> Iterator[str]:
    """Each word counts once as it stands, and again with its stem as claimed or as set aside."""
    for marked in sentence.split():
        scopes, _, word = marked.rpartition(":")
        standing = "+" if scopes in ("", _PAST) else "-"
        yield word
        yield f"{standing} {word}"
        if len(word) >= _STEM:
            yield f"{standing} {word[:_STEM]}*"
