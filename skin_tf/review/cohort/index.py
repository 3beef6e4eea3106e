"""The counts of every sentence's terms, made once for all searches."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skin_tf.files import atomic_path
from skin_tf.review.cohort.terms import count_terms
from skin_tf.startup import import_tensorflow


class Index(NamedTuple):
    counts: sparse.csr_matrix  # Sentences by terms.
    spans: np.ndarray  # Each sentence's start and end in its case's text.
    bounds: np.ndarray  # Case `row` has the sentences from `bounds[row]` up to `bounds[row + 1]`.

    @classmethod
    def of(cls, texts: Iterable[str], cues: tuple[str, ...]) -> "Index":
        """Imports TensorFlow, which nothing else in a search needs."""
        import_tensorflow()
        from skin_tf.text.batching import BATCH_CHARACTERS, as_tensor, chunks
        from skin_tf.text.cue_table import cue_table
        from skin_tf.text.scopes import mark_scopes
        from skin_tf.text.sentences import split_sentences

        counts, spans, sizes = [], [], []
        for chunk in chunks(texts, str, BATCH_CHARACTERS):
            # One more, since neither step takes a batch with no sentence in it.
            sentences = split_sentences(as_tensor([*chunk, "end"]))
            marked = mark_scopes(sentences, cue_table(cues)).numpy()
            counts.append(count_terms(each.decode() for each in marked)[:-1])
            spans.append(np.column_stack([sentences.starts, sentences.ends])[:-1])
            sizes.append(np.bincount(sentences.rows)[:-1])
        return cls(sparse.vstack(counts, "csr"), np.vstack(spans), np.cumsum(np.concatenate([[0], *sizes])))

    @classmethod
    def load(cls, path: Path) -> "Index":
        with np.load(path) as stored:
            counts = sparse.csr_matrix((stored["data"], stored["indices"], stored["indptr"]), stored["shape"])
            return cls(counts, stored["spans"], stored["bounds"])

    def save(self, path: Path) -> None:
        counts = {name: getattr(self.counts, name) for name in ("data", "indices", "indptr", "shape")}
        with atomic_path(path) as partial:
            np.savez(partial, **counts, spans=self.spans, bounds=self.bounds)
