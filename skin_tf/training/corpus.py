"""Labelled texts, split and counted once for all parts and folds."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skin_tf.data import Examples
from skin_tf.data.highlights import Highlight
from skin_tf.lexical.ngrams import find_ngrams
from skin_tf.text.batching import Batcher, as_tensor, chunks
from skin_tf.text.cases import sentences_of, spellings
from skin_tf.training.cache import FeatureCache

MAX_NGRAMS = 500_000
MAX_WEIGHTS = 20_000_000  # N-grams times classes.
_CHUNK_CHARACTERS = 1_000_000  # Each gives four n-grams, at several numbers of 8 bytes each.
_EMPHASIS = 10  # An n-gram that is always highlighted counts about this many times as much.


class Lesson(NamedTuple):
    """What to fit on: the given rows, and then the highlights of each that has any, as one more document."""

    counts: sparse.csr_matrix
    targets: np.ndarray
    weights: np.ndarray
    emphasis: np.ndarray  # A factor for each n-gram.


@dataclass
class Encoding:
    """How to run an encoder on sentences: see `features.sentence_tokens`, and `FeatureCache`."""

    tokenize: Callable[[Any], dict[str, Any]]
    open_cache: Callable[[Any], FeatureCache]


class Corpus:
    """Sentences are numbered through all documents. A blank document has one empty sentence.

    Attributes:
        leads: For each sentence, how much it spoke for any class when its document was held out.
        encodings: By the setting that names each encoder.
        studied: What each part's `study` has found, by the part's name.
    """

    def __init__(self, examples: Examples, patients: bool = False) -> None:
        self.weights = np.ones(len(examples), "float32")
        if examples.weights is not None and examples.weights.any():  # Only their ratios matter.
            self.weights = examples.weights / examples.weights[examples.weights > 0].mean()
            examples = replace(examples, weights=self.weights)
        self.examples, self.targets, self._patients = examples, examples.targets, patients
        self.leads = np.zeros(0, "float32")
        self.encodings: dict[str, Encoding] = {}
        self.unlabelled: Sequence[str] = ()
        self.studied: dict[str, Any] = {}
        self._counted: dict[str, _Counted] = {}
        if patients and examples.highlights:
            moved = [self._in_kept_sentences(row, each) for row, each in enumerate(examples.highlights)]
            self.examples = replace(examples, highlights=moved)

    def texts(self, rows: np.ndarray) -> Sequence[str]:
        return self.examples.subset(rows).texts

    @property
    def sentence_spans(self) -> np.ndarray:
        """`[sentences, 2]`: each one's start and end in its document."""
        return self._sentences[1][:, :2]

    @property
    def sentence_ages(self) -> np.ndarray:
        return self._sentences[1][:, 2]

    @property
    def sizes(self) -> np.ndarray:
        """Each document's characters. For a patient, those of its sentences, without copies."""
        if not self._patients:
            return np.array([len(text) for text in self.examples.texts])
        return np.add.reduceat(np.diff(self.sentence_spans)[:, 0], self._sentences[0][:-1])

    def sentences_of(self, row: int) -> np.ndarray:
        return np.arange(*self._sentences[0][row : row + 2])

    def sentence_texts(self, sentences: np.ndarray) -> Iterator[str]:
        text_of = functools.lru_cache(1)(self.examples.texts.__getitem__)
        for row, (start, end) in zip(
            self._rows_of(sentences).tolist(), self.sentence_spans[sentences], strict=True
        ):
            yield text_of(row)[start:end]

    def marked_sentences(self, row: int) -> np.ndarray:
        sentences = self.sentences_of(row)
        return sentences[self._marks[sentences].any(axis=1)]

    def vocabulary(self, kind: str) -> np.ndarray:
        """The sorted hashes of the commonest n-grams among those in two documents or more. Uses no label."""
        return self._count(kind).hashes

    def counts(self, kind: str) -> sparse.csr_matrix:
        """`[documents, n-grams]`."""
        return self._count(kind).documents

    def sentence_counts(self, kind: str) -> sparse.csr_matrix:
        """`[sentences, n-grams]`, for any kind but characters."""
        return self._count(kind).sentences

    def unseen(self, kind: str) -> np.ndarray:
        """Each document's number of n-grams that are not in the vocabulary."""
        return self._count(kind).unseen

    def lesson(self, kind: str, rows: np.ndarray) -> Lesson:
        counts, marked = self.counts(kind)[rows], self._highlighted(rows)
        if not len(marked):
            return Lesson(counts, self.targets[rows], self.weights[rows], np.ones(counts.shape[1], "float32"))
        more = self._count(kind).highlights[marked]
        return Lesson(
            sparse.vstack([counts, more], "csr"),
            np.concatenate([self.targets[rows], self.highlight_targets[marked]]),
            np.concatenate([self.weights[rows], self.weights[marked]]),
            (1 + _EMPHASIS * more.getnnz(axis=0) / (counts.getnnz(axis=0) + 2)).astype("float32"),
        )

    def sentence_lesson(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sentences of `lesson`'s documents, each one's number of them, and their marks by class."""
        documents = [*map(self.sentences_of, rows), *map(self.marked_sentences, self._highlighted(rows))]
        sentences = np.concatenate(documents)
        return sentences, np.array([len(each) for each in documents]), self._marks[sentences]

    @functools.cached_property
    def highlight_targets(self) -> np.ndarray:
        """A document's highlights need not show those of its labels that none of them names."""
        named = np.add.reduceat(self._marks.astype(int), self._sentences[0][:-1]) > 0
        return np.where((self.targets == 1) & ~named, -1, self.targets)

    def encode_sentences(
        self, sentences: np.ndarray, setting: str, function: Callable[..., Any]
    ) -> np.ndarray:
        """`function(ids, lengths)` for each sentence. Those that were encoded before come from the cache."""
        encoding, texts = self.encodings[setting], list(self.sentence_texts(sentences))

        @functools.cache  # Tracing takes seconds, and a refit may find everything in the cache.
        def batcher() -> Batcher:
            return Batcher(
                encoding.tokenize, lambda tokens: {"value": function(tokens["ids"], tokens["lengths"])}
            )

        def compute(texts: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
            yield from batcher()(texts)

        with closing(encoding.open_cache(compute)) as cache:
            cache.fill(list(dict.fromkeys(texts)), "reading sentences")
            return cache.batch(texts)["value"] if texts else np.zeros(0, "float32")

    @functools.cached_property
    def _sentences(self) -> tuple[np.ndarray, np.ndarray]:
        """Each document's first sentence, and each sentence's start, end and age."""
        sizes, tables = [0], []
        for chunk in chunks(self.examples.texts, str, _CHUNK_CHARACTERS):
            found = sentences_of(self._patients)(as_tensor(chunk))
            table = np.stack([found[f"sentence_{name}"] for name in ("starts", "ends", "ages")], axis=2)
            kept = (table[..., 1] > 0) | (np.arange(table.shape[1]) == 0)
            sizes += kept.sum(axis=1).tolist()
            tables.append(table[kept])
        return np.cumsum(sizes), np.concatenate(tables or [np.zeros((0, 3), int)])

    @functools.cached_property
    def _marks(self) -> np.ndarray:
        """Booleans `[sentences, classes]`: whether a highlight for a label of the document touches it."""
        marks = np.zeros((len(self.sentence_spans), self.targets.shape[1]), bool)
        for row, highlights in enumerate(self.examples.highlights or ()):
            sentences, positive = self.sentences_of(row), self.targets[row] == 1
            starts, ends = self.sentence_spans[sentences].T
            for start, end, index in highlights:
                named = positive if index is None else positive & (np.arange(len(positive)) == index)
                marks[sentences[(starts < end) & (ends > start)]] |= named
        return marks

    def _in_kept_sentences(self, row: int, highlights: list[Highlight]) -> list[Highlight]:
        """A patient's sentence counts in one place, and may have been marked in another."""
        if not highlights:
            return highlights
        found, kept = sentences_of(False)(as_tensor([self.examples.texts[row]])), self.sentences_of(row)
        spelled = spellings(as_tensor(self.sentence_texts(kept))).numpy()
        places = dict(zip(spelled, self.sentence_spans[kept].tolist(), strict=True))
        starts, ends = (found[f"sentence_{name}"].numpy()[0] for name in ("starts", "ends"))
        spelled, moved = spellings(found["texts"]).numpy(), []
        for start, end, index in highlights:
            for touched in np.flatnonzero((starts < end) & (ends > start)):
                first, last = places[spelled[touched]]
                shift = first - int(starts[touched])
                moved.append(
                    Highlight(min(max(start + shift, first), last - 1), min(end + shift, last), index)
                )
        return list(dict.fromkeys(moved))

    def _highlighted(self, rows: np.ndarray) -> np.ndarray:
        if not self.examples.highlights:
            return rows[:0]
        return np.array([row for row in rows if len(self.marked_sentences(row))], int)

    def _rows_of(self, sentences: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._sentences[0], sentences, "right") - 1

    def _count(self, kind: str) -> "_Counted":
        if kind in self._counted:
            return self._counted[kind]
        documents, sentences, first = [], [], 0
        for chunk in chunks(self.examples.texts, str, _CHUNK_CHARACTERS):
            bounds = self._sentences[0][first : first + len(chunk) + 1]
            distinct, counts = _bags(list(self.sentence_texts(np.arange(bounds[0], bounds[-1]))), kind)
            members = sparse.csr_matrix(
                (np.ones(counts.shape[0], "float32"), np.arange(counts.shape[0]), bounds - bounds[0])
            )
            documents.append((distinct, members @ counts))
            sentences += [] if kind == "characters" else [(distinct, counts)]
            first += len(chunk)
        hashes = _commonest(documents, min(MAX_NGRAMS, MAX_WEIGHTS // self.targets.shape[1]))
        everything = np.concatenate([[], *(counts.getnnz(axis=1) for _, counts in documents)])
        counts = _within(documents, hashes)
        marked = [
            "\n".join(text[start:end] for start, end, _ in highlights)
            for text, highlights in zip(self.examples.texts, self.examples.highlights or (), strict=False)
        ]
        highlights = _within([_bags(chunk, kind) for chunk in chunks(marked, str, _CHUNK_CHARACTERS)], hashes)
        unseen = everything - counts.getnnz(axis=1)
        self._counted[kind] = _Counted(hashes, counts, _within(sentences, hashes), highlights, unseen)
        return self._counted[kind]


class _Counted(NamedTuple):
    hashes: np.ndarray
    documents: sparse.csr_matrix
    sentences: sparse.csr_matrix
    highlights: sparse.csr_matrix
    unseen: np.ndarray


_Bags = tuple[np.ndarray, sparse.csr_matrix]  # Hashes, and the texts' counts of each.


def _bags(texts: list[str], kind: str) -> _Bags:
    rows, ids, distinct = (each.numpy() for each in find_ngrams(kind, True)(as_tensor(texts)))
    return distinct, sparse.csr_matrix(
        (np.ones(len(ids), "float32"), (rows, ids)), (len(texts), len(distinct))
    )


def _commonest(chunks: list[_Bags], most: int) -> np.ndarray:
    hashes, ids = np.unique(
        np.concatenate([[-1], *(distinct for distinct, _ in chunks)]), return_inverse=True
    )
    documents = np.bincount(ids, np.concatenate([[1.5], *(counts.getnnz(axis=0) for _, counts in chunks)]))
    # No text has the hash -1, which stands in if no n-gram is in two documents.
    return np.sort(hashes[np.argsort(-documents, kind="stable")[: np.clip((documents >= 2).sum(), 1, most)]])


def _within(chunks: list[_Bags], vocabulary: np.ndarray) -> sparse.csr_matrix:
    """The counts of the vocabulary's n-grams. Empties `chunks` as it goes, to save memory."""
    counts = [sparse.csr_matrix((0, len(vocabulary)), dtype="float32")]
    while chunks:
        hashes, found = chunks.pop(0)
        places = np.minimum(np.searchsorted(vocabulary, hashes), len(vocabulary) - 1)
        known = np.flatnonzero(vocabulary[places] == hashes)
        matches = (np.ones(len(known), "float32"), (known, places[known]))
        counts.append(found @ sparse.csr_matrix(matches, (len(hashes), len(vocabulary))))
    return sparse.vstack(counts, "csr")
