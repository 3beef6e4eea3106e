"""Labelled texts, split and counted once for all parts and folds."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skin_tf.data import Examples
from skin_tf.data.copies import group_numbers
from skin_tf.data.highlights import Highlight
from skin_tf.parts.counts import Counts
from skin_tf.parts.encoding import Encoding
from skin_tf.parts.privacy import widely_held
from skin_tf.text.batching import as_tensor, chunks
from skin_tf.text.cases import sentences_of, spellings
from skin_tf.text.inputs import Features, TextRules
from skin_tf.text.ngrams import source_of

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


class _Sentences(NamedTuple):
    firsts: np.ndarray  # Each document's first sentence.
    places: np.ndarray  # Each sentence's start, end and age.
    strings: dict[str, np.ndarray]  # Its `texts` and `marked`, in UTF-8.


class Corpus:
    """Sentences are numbered through all documents. A blank document has one empty sentence.

    Args:
        within: A form's corpus, and which of its rows these are. Its sentences and counts serve here.

    Attributes:
        hints: For each document, the probabilities of a form's earlier fields.
        leads: For each sentence, how much it spoke for any class when its document was held out.
        groups: A number for each document, the same for a patient's and for copies.
        counts: Gives the `Counts` of a kind of n-gram.
        encodings: By the setting that names each encoder.
        precomputed: What each part's `precompute` gave, by the part's name.
    """

    def __init__(
        self, examples: Examples, rules: TextRules | None = None, within: "Within | None" = None
    ) -> None:
        rules = rules or TextRules()
        self.weights = np.ones(len(examples), "float32")
        if examples.weights is not None and examples.weights.any():  # Only their ratios matter.
            self.weights = examples.weights / examples.weights[examples.weights > 0].mean()
            examples = replace(examples, weights=self.weights)
        self.examples, self.targets, self.rules = examples, examples.targets, rules
        self.groups = group_numbers(examples.groups, len(examples))
        self.leads = np.zeros(0, "float32")
        self.encodings: dict[str, Encoding] = {}
        self.precomputed: dict[str, Any] = {}
        self.hints = np.zeros((len(examples), 0), "float32")
        self._within = within
        if within:
            self.hints, self.encodings = within[0].hints[within[1]], within[0].encodings
        self.counts = functools.cache(self._count)
        self._highlight_counts = functools.cache(self._count_highlights)
        if rules.patients and examples.highlights:
            moved = [self._in_kept_sentences(row, each) for row, each in enumerate(examples.highlights)]
            self.examples = replace(examples, highlights=moved)

    def texts(self, rows: np.ndarray) -> Sequence[str]:
        return self.examples.subset(rows).texts

    @property
    def sentence_spans(self) -> np.ndarray:
        """`[sentences, 2]`: each one's start and end in its document."""
        return self._sentences.places[:, :2]

    @property
    def sentence_ages(self) -> np.ndarray:
        return self._sentences.places[:, 2]

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """Each document's characters. For a patient, those of its sentences, without copies."""
        if not self.rules.patients:
            return np.array([len(text) for text in self.examples.texts])
        return np.add.reduceat(np.diff(self.sentence_spans)[:, 0], self.first_sentences)

    @property
    def first_sentences(self) -> np.ndarray:
        return self._sentences.firsts[:-1]

    def sentences_of(self, row: int) -> np.ndarray:
        return np.arange(*self._sentences.firsts[row : row + 2])

    def sentence_texts(self, sentences: np.ndarray, source: str = "texts") -> Iterator[str]:
        return (each.decode() for each in self._sentences.strings[source][sentences])

    def marked_sentences(self, row: int) -> np.ndarray:
        sentences = self.sentences_of(row)
        return sentences[self._marks[sentences].any(axis=1)]

    def features(self, rows: np.ndarray, kinds: Iterable[str]) -> Features:
        """A `Featurizer`'s n-grams, sentences and `size` for these documents, from counts made already."""
        each = [self.sentences_of(row) for row in rows]
        sentences, width = np.concatenate(each), max(map(len, each))
        slots = np.concatenate([place * width + np.arange(len(own)) for place, own in enumerate(each)])
        table = np.zeros((len(rows) * width, 3), "int32")
        table[slots] = self._sentences.places[sentences]
        starts, ends, ages = table.T.reshape(3, len(rows), width)
        features = {"sentence_starts": starts, "sentence_ends": ends, "sentence_ages": ages}
        features["size"] = self.sizes[rows]
        for kind in kinds:
            features |= self.counts(kind).features(rows, sentences, slots, width)
        return features

    def lesson(self, kind: str, rows: np.ndarray) -> Lesson:
        counts, marked = self.counts(kind).documents[rows], self._highlighted(rows)
        if not len(marked):
            return Lesson(counts, self.targets[rows], self.weights[rows], np.ones(counts.shape[1], "float32"))
        more = self._highlight_counts(kind)[marked]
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
        named = np.add.reduceat(self._marks.astype(int), self.first_sentences) > 0
        return np.where((self.targets == 1) & ~named, -1, self.targets)

    @functools.cached_property
    def _sentences(self) -> _Sentences:
        if self._within:
            (firsts, places, whole), own = self._within[0]._sentences, self._sentences_within
            sizes = np.diff(firsts)[self._within[1]]
            return _Sentences(
                np.cumsum([0, *sizes]), places[own], {name: each[own] for name, each in whole.items()}
            )
        counts, tables = [0], [np.zeros((0, 3), "int32")]
        strings = {source: [np.zeros(0, object)] for source in ("texts", "marked")}
        for chunk in chunks(self.examples.texts, str, _CHUNK_CHARACTERS):
            found = sentences_of(self.rules)(as_tensor(chunk))
            table = np.stack([found[f"sentence_{name}"] for name in ("starts", "ends", "ages")], axis=2)
            kept = (table[..., 1] > 0) | (np.arange(table.shape[1]) == 0)
            counts += kept.sum(axis=1).tolist()
            tables.append(table[kept])
            for source, each in strings.items():
                each.append(np.full(kept.sum(), b"", object))
                each[-1][tables[-1][:, 1] > 0] = found[source].numpy()
        joined = {source: np.concatenate(each) for source, each in strings.items()}
        return _Sentences(np.cumsum(counts), np.concatenate(tables), joined)

    @functools.cached_property
    def _sentences_within(self) -> np.ndarray:
        assert self._within is not None
        return np.concatenate([np.zeros(0, int), *map(self._within[0].sentences_of, self._within[1])])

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
        found, kept = self._with_copies(as_tensor([self.examples.texts[row]])), self.sentences_of(row)
        spelled = spellings(
            *(as_tensor(self.sentence_texts(kept, each)) for each in ("texts", "marked"))
        ).numpy()
        places = dict(zip(spelled, self.sentence_spans[kept].tolist(), strict=True))
        starts, ends = (found[f"sentence_{name}"].numpy()[0] for name in ("starts", "ends"))
        spelled, moved = spellings(found["texts"], found["marked"]).numpy(), []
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

    def _with_copies(self, texts: Any) -> Features:
        return sentences_of(replace(self.rules, patients=False))(texts)

    def _count(self, kind: str) -> Counts:
        if self._within:
            return self._within[0].counts(kind).of_rows(self._within[1], self._sentences_within)

        def documents() -> Iterator[list[str]]:
            sentences = map(self.sentences_of, range(len(self.targets)))
            return ([*self.sentence_texts(each, source_of(kind))] for each in sentences)

        most = min(MAX_NGRAMS, MAX_WEIGHTS // self.targets.shape[1])
        counts = Counts(kind, chunks(documents(), "".join, _CHUNK_CHARACTERS), most)
        if kind == "characters":  # The commonest would only cost time.
            counts.keep(counts.documents.getnnz(axis=0) <= max(0.1 * len(self.targets), 100))
        if len(self.targets):
            counts.keep(
                widely_held(counts, lambda: map(" ".join, documents()), self.examples.texts, self.groups)
            )
        return counts

    def _count_highlights(self, kind: str) -> sparse.csr_matrix:
        texts = self._highlighted_words if source_of(kind) == "marked" else self._highlighted_texts()
        return self.counts(kind).of(chunks(texts, str, _CHUNK_CHARACTERS))

    def _highlighted_texts(self) -> Iterator[str]:
        for text, highlights in zip(self.examples.texts, self.examples.highlights or (), strict=False):
            yield "\n".join(text[start:end] for start, end, _ in highlights)

    @functools.cached_property
    def _highlighted_words(self) -> list[str]:
        """In the scopes that they have in their documents: a highlight may leave out the "no" before it."""
        found = []
        for row, text in enumerate(self._highlighted_texts()):
            alone = b" ".join(self._with_copies(as_tensor([text]))["marked"].numpy()).decode() if text else ""
            wanted = {word.split(":")[-1] for word in alone.split()}
            around = " ".join(self.sentence_texts(self.marked_sentences(row), "marked")).split()
            found.append(" ".join(word for word in around if word.split(":")[-1] in wanted))
        return found


Within = tuple[Corpus, np.ndarray]
