"""A reader that does not train: it embeds the most telling sentences, and a linear model reads those."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
import numpy as np
from keras import ops

from skin_tf.layers.masking import Tensor
from skin_tf.lexical.svms import fit_dense
from skin_tf.models.selection import gather_tokens, heaviest
from skin_tf.models.sentence_vectors import embed_sentences, frozen_encoder
from skin_tf.parts.base import Part, sum_by_sentence
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features

if TYPE_CHECKING:
    from skin_tf.parts.corpus import Corpus
    from skin_tf.text.features import Featurizer

MOST_SENTENCES = 12
_CHARACTERS_PER_TOKEN = 4
# Of the documents' vectors, as the SVM sees them. Less is a stronger penalty, which single sentences need.
_SPREAD, _SPREAD_WITH_HIGHLIGHTS = 0.5, 0.25
_UNMARKED_PENALTY = 20.0


class FrozenReader(Part):
    """Each sentence is embedded alone, so one that recurs, in a document or a refit, is embedded once.

    It chooses by `leads`, from the context. Beside the usual outputs it gives `read_sentences`, a mask.
    """

    gated, favoured_by_highlights = True, True  # Each highlight is one more example for its encoder.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = frozen_encoder(spec, "read_encoder")
        self.kernel = self.new_weight("kernel", self.encoder.width, spec.num_classes)
        self.bias = self.new_weight("bias", spec.num_classes)

    def own_features(self, featurizer: "Featurizer", sentences: Features, shared: Features) -> Features:
        """Every sentence's tokens, and the row of those for each slot of `[batch, sentences]`."""
        token_ids, lengths = featurizer.sentence_tokens("read_encoder", sentences["texts"])
        slots = sentences["slots"]
        numbers = sum_by_sentence(ops.arange(1, ops.shape(slots)[0] + 1)[:, None], slots, shared)[..., 0]
        return {
            "sentence_token_ids": ops.pad(token_ids, [[1, 0], [0, 0]]),  # Row 0 is padding.
            "sentence_token_lengths": ops.pad(lengths, [[1, 0]]),
            "sentence_token_rows": numbers,
        }

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        chosen, vectors = (
            (features["chosen"], features["vectors"])
            if "chosen" in features
            else self._read(features, context)
        )
        places, taken = ops.maximum(chosen, 0), ops.cast(chosen >= 0, "float32")
        # The bias belongs to every sentence: embeddings share a large common part, which it cancels.
        shares = taken / ops.maximum(ops.sum(taken, axis=1, keepdims=True), 1)
        scores = (ops.matmul(vectors, self.kernel) + self.bias) * shares[..., None]
        batch, width = ops.shape(features["sentence_ends"])
        slots = places + ops.arange(batch)[:, None] * width
        return {
            "logits": ops.sum(scores, axis=1),
            "contributions": sum_by_sentence(scores, slots, features),
            "read_sentences": sum_by_sentence(taken[..., None], slots, features)[..., 0] > 0,
        }

    def _read(self, features: Features, context: Features) -> tuple[Tensor, Tensor]:
        read = context["read"]
        sizes = ops.where(read[:, None], features["sentence_ends"] - features["sentence_starts"], 0)
        chosen = self.choose(context["leads"], sizes)
        rows = ops.where(
            chosen >= 0, gather_tokens(features["sentence_token_rows"], ops.maximum(chosen, 0)), 0
        )
        tokens = [
            ops.take(features[f"sentence_token_{name}"], ops.ravel(rows), axis=0)
            for name in ("ids", "lengths")
        ]
        shape = (ops.shape(read)[0], MOST_SENTENCES, self.encoder.width)
        return chosen, ops.cond(
            ops.any(read),
            lambda: ops.reshape(self.embed(*tokens), shape),
            lambda: ops.zeros(shape, "float32"),
        )

    def choose(self, leads: Tensor, sizes: Tensor) -> Tensor:
        """The best sentences that start within the budget, `[batch, MOST_SENTENCES]`, padded with -1."""
        places = heaviest(ops.where(sizes > 0, ops.maximum(leads, 0) + 1e-6, 0.0)[:, None], MOST_SENTENCES)[
            :, 0
        ]
        found, rank = ops.maximum(places, 0), ops.arange(MOST_SENTENCES)
        leads, sizes = gather_tokens(leads, found), ops.where(places >= 0, gather_tokens(sizes, found), 0)
        tied = ops.logical_and(ops.equal(leads[:, None], leads[..., None]), rank[None] < rank[:, None])
        spent = ops.sum(
            ops.where(ops.logical_or(leads[:, None] > leads[..., None], tied), sizes[:, None], 0), axis=2
        )
        return ops.where(spent < _CHARACTERS_PER_TOKEN * (self.config.read_tokens or 192), places, -1)

    def embed(self, token_ids: Tensor, lengths: Tensor) -> Tensor:
        return embed_sentences(self.encoder, self.spec.encoders["read_encoder"], token_ids, lengths)

    def precompute(self, corpus: "Corpus", rows: np.ndarray) -> "_Embedded":
        """Embeds what the out-of-fold leads choose, as for a new document, and any highlights."""
        pad = functools.partial(keras.utils.pad_sequences, padding="post")
        chosen = np.full((len(corpus.targets), MOST_SENTENCES), -1)
        for some in np.array_split(rows, -(-len(rows) // 256)):
            sentences = [corpus.sentences_of(row) for row in some]
            leads = pad([corpus.leads[each] for each in sentences], dtype="float32")
            sizes = pad([np.diff(corpus.sentence_spans[each])[:, 0] for each in sentences])
            places = np.asarray(self.choose(leads, sizes))
            chosen[some] = np.where(places >= 0, places + [[each[0]] for each in sentences], -1)
        marked = (corpus.marked_sentences(row)[:MOST_SENTENCES] for row in rows)
        wanted = np.unique(np.concatenate([chosen[chosen >= 0], *marked]))
        texts = list(corpus.sentence_texts(wanted))
        vectors = corpus.encodings["read_encoder"].embed(texts, self.embed, "reading sentences")
        padded = np.pad(vectors.reshape(len(wanted), self.encoder.width), [[1, 0], [0, 0]])
        return _Embedded(chosen, np.r_[-1, wanted], padded)

    def stand_ins(self, corpus: "Corpus", rows: np.ndarray) -> Features:
        embedded = corpus.precomputed[self.name]
        chosen, firsts = embedded.chosen[rows], [corpus.sentences_of(row)[:1] for row in rows]
        return {"chosen": np.where(chosen >= 0, chosen - firsts, -1), "vectors": embedded.of(chosen)}

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        embedded = corpus.precomputed[self.name]
        chosen = embedded.chosen[rows]
        documents = embedded.of(chosen).sum(axis=1) / np.maximum((chosen >= 0).sum(axis=1, keepdims=True), 1)
        marks = {row: each for row in rows if len(each := corpus.marked_sentences(row))}
        highlights = [embedded.of(each[:MOST_SENTENCES]) for each in marks.values()]
        marked, sizes = np.array([*marks], int), np.array([len(each) for each in highlights], int)
        vectors = np.concatenate([documents, *highlights])
        targets = np.concatenate(
            [corpus.targets[rows], np.repeat(corpus.highlight_targets[marked], sizes, axis=0)]
        )
        weights = np.concatenate(
            [corpus.weights[rows], np.repeat(corpus.weights[marked] / np.sqrt(sizes), sizes)]
        )
        mean = documents.mean(axis=0)
        spread = _SPREAD_WITH_HIGHLIGHTS if len(marked) else _SPREAD
        scale = spread / max(np.sqrt(((documents - mean) ** 2).sum(axis=1).mean()), 1e-6)
        vectors, is_whole = (vectors - mean) * scale, (corpus.highlight_targets == corpus.targets).all(axis=1)
        unmarked = (np.setdiff1d(embedded.chosen[row], [-1, *marks[row]]) for row in marks if is_whole[row])
        if rests := [embedded.of(each).mean(axis=0) for each in unmarked if len(each)]:
            damping = _damping(np.array(rests) * scale)
            kernel, bias = fit_dense(vectors @ damping, targets, weights, self.config.seed)
            kernel = damping @ kernel
        else:
            kernel, bias = fit_dense(vectors, targets, weights, self.config.seed)
        self.kernel.assign(kernel * scale)
        self.bias.assign(bias - mean @ kernel * scale)


class _Embedded(NamedTuple):
    """Sentences have the corpus's numbers. -1 is padding, whose vector is 0."""

    chosen: np.ndarray  # `[documents, MOST_SENTENCES]`.
    sentences: np.ndarray  # Those that were embedded, sorted,
    vectors: np.ndarray  # and a row for each.

    def of(self, sentences: np.ndarray) -> np.ndarray:
        return self.vectors[np.searchsorted(self.sentences, sentences)]


def _damping(unmarked: np.ndarray) -> np.ndarray:
    """A map of the vectors under which an L2 penalty also falls on any score for what was left unmarked."""
    centred = (unmarked - unmarked.mean(axis=0)).astype("float64")
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return axes / np.sqrt(1 + _UNMARKED_PENALTY * variances)
