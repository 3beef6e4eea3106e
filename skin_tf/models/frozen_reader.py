"""A reader that does not train: it embeds the most telling sentences, and a linear model reads those."""

import functools
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.spec import most_tokens
from skin_tf.ensemble.part import SENTENCE_TOKENS, Features, Inputs, Part, by_sentence
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.layers.masking import Tensor, masked_mean, sequence_mask
from skin_tf.lexical.svms import fit_dense
from skin_tf.models.selection import gather_tokens, heaviest

if TYPE_CHECKING:
    from skin_tf.training.corpus import Corpus

MOST_SENTENCES = 12
_CHARACTERS_PER_TOKEN = 4
# Of the documents' vectors, as the SVM sees them. Less is a stronger penalty, which single sentences need.
_SPREAD, _SPREAD_WITH_HIGHLIGHTS = 0.5, 0.25
_UNMARKED_PENALTY = 20.0


class FrozenReader(Part):
    """Each sentence is embedded alone, so one that recurs, in a document or a refit, is embedded once.

    It chooses by `leads`, from the context. Beside the usual outputs it gives `read_sentences`, a mask.
    """

    gated = True

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = Encoder(spec.encoders["read_encoder"], trainable_layers=0, name="encoder")
        self.kernel = self.new_weight("kernel", self.encoder.width, spec.num_classes)
        self.bias = self.new_weight("bias", spec.num_classes)

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs(sentence_encoders=frozenset(["read_encoder"]))

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        sizes = ops.where(
            context["read"][:, None], features["sentence_ends"] - features["sentence_starts"], 0
        )
        chosen = self.choose(context["leads"], sizes)
        places, taken = ops.maximum(chosen, 0), ops.cast(chosen >= 0, "float32")
        token_ids = gather_tokens(features["read_encoder_sentence_ids"], places)
        lengths = ops.where(chosen >= 0, gather_tokens(features["read_encoder_sentence_lengths"], places), 0)
        vectors = ops.cond(
            ops.any(context["read"]),
            lambda: self.embed(token_ids, lengths),
            lambda: ops.zeros((ops.shape(sizes)[0], MOST_SENTENCES, self.encoder.width), "float32"),
        )
        # The bias belongs to every sentence: embeddings share a large common part, which it cancels.
        shares = taken / ops.maximum(ops.sum(taken, axis=1, keepdims=True), 1)
        scores = (ops.matmul(vectors, self.kernel) + self.bias) * shares[..., None]
        slots = ops.reshape(places + ops.arange(ops.shape(sizes)[0])[:, None] * ops.shape(sizes)[1], (-1,))
        return {
            "logits": ops.sum(scores, axis=1),
            "contributions": by_sentence(ops.reshape(scores, (-1, self.spec.num_classes)), slots, features),
            "read_sentences": by_sentence(ops.reshape(taken, (-1, 1)), slots, features)[..., 0] > 0,
        }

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
        """`[batch, sentences, tokens]` to vectors of length 1."""
        width = min(SENTENCE_TOKENS, most_tokens(self.spec.encoders["read_encoder"].architecture))
        shape = (*ops.shape(lengths), width)
        mask = ops.reshape(sequence_mask(ops.reshape(lengths, (-1,)), width), shape)
        vectors = self.encoder.encode(
            *self.encoder.frame(ops.reshape(token_ids[..., :width], shape), mask), masked_mean
        )
        return ops.normalize(ops.cast(vectors, "float32"), axis=2)

    def study(self, corpus: "Corpus", rows: np.ndarray) -> None:
        """Embeds what the out-of-fold leads choose, as for a new document, and any highlights."""
        chosen = []
        for some in np.array_split(rows, -(-len(rows) // 256)):
            places = [corpus.sentences_of(row) for row in some]
            pad = functools.partial(keras.utils.pad_sequences, padding="post")
            leads = pad([corpus.leads[each] for each in places], dtype="float32")
            sizes = pad([np.diff(corpus.sentence_spans[each])[:, 0] for each in places])
            picks = np.asarray(self.choose(leads, sizes))
            chosen += [each[pick[pick >= 0]] for each, pick in zip(places, picks, strict=True)]
        marked = [corpus.marked_sentences(row)[:MOST_SENTENCES] for row in rows]
        wanted = np.unique(np.concatenate([*chosen, *marked]))
        vectors = corpus.encode_sentences(
            wanted, "read_encoder", lambda ids, lengths: self.embed(ids[:, None], lengths[:, None])[:, 0]
        ).reshape(len(wanted), self.encoder.width)
        documents = np.zeros((len(corpus.targets), self.encoder.width), "float32")
        for row, sentences in zip(rows, chosen, strict=True):
            documents[row] = vectors[np.searchsorted(wanted, sentences)].sum(axis=0) / max(len(sentences), 1)
        highlights = {
            row: vectors[np.searchsorted(wanted, each)]
            for row, each in zip(rows, marked, strict=True)
            if len(each)
        }
        unmarked = {
            row: vectors[np.searchsorted(wanted, rest)].mean(axis=0)
            for row, sentences, each in zip(rows, chosen, marked, strict=True)
            if len(each) and len(rest := np.setdiff1d(sentences, corpus.marked_sentences(row)))
        }
        corpus.studied[self.name] = documents, highlights, unmarked

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        documents, highlights, unmarked = corpus.studied[self.name]
        marked = np.array([row for row in rows if row in highlights], int)
        sizes = np.array([len(highlights[row]) for row in marked], int)
        vectors = np.concatenate([documents[rows], *(highlights[row] for row in marked)])
        targets = np.concatenate(
            [corpus.targets[rows], np.repeat(corpus.highlight_targets[marked], sizes, axis=0)]
        )
        weights = np.concatenate(
            [corpus.weights[rows], np.repeat(corpus.weights[marked] / np.sqrt(sizes), sizes)]
        )
        mean = documents[rows].mean(axis=0)
        spread = _SPREAD_WITH_HIGHLIGHTS if len(marked) else _SPREAD
        scale = spread / max(np.sqrt(((documents[rows] - mean) ** 2).sum(axis=1).mean()), 1e-6)
        vectors, is_whole = (vectors - mean) * scale, (corpus.highlight_targets == corpus.targets).all(axis=1)
        if rests := [unmarked[row] for row in rows if row in unmarked and is_whole[row]]:
            damping = _damping(np.array(rests) * scale)
            kernel, bias = fit_dense(vectors @ damping, targets, weights, self.config.seed)
            kernel = damping @ kernel
        else:
            kernel, bias = fit_dense(vectors, targets, weights, self.config.seed)
        self.kernel.assign(kernel * scale)
        self.bias.assign(bias - mean @ kernel * scale)

    def studied_logits(self, corpus: "Corpus", rows: np.ndarray) -> np.ndarray:
        documents = corpus.studied[self.name][0][rows]
        return (documents @ self.kernel.numpy() + self.bias.numpy()) * documents.any(axis=1, keepdims=True)


def _damping(unmarked: np.ndarray) -> np.ndarray:
    """A map of the vectors under which an L2 penalty also falls on any score for what was left unmarked."""
    centred = (unmarked - unmarked.mean(axis=0)).astype("float64")
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return axes / np.sqrt(1 + _UNMARKED_PENALTY * variances)
