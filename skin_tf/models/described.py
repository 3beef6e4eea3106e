"""Labels from their descriptions: asserted words settle what they can, and the encoders read the rest."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.data import Splits
from skin_tf.encoders import Checkpoint
from skin_tf.encoders.entailment import Entailment, EntailmentSpec
from skin_tf.layers.masking import VERY_LOW, Tensor, masked_softmax
from skin_tf.models import described_weights
from skin_tf.models.sentence_vectors import embed_sentences, frozen_encoder
from skin_tf.parts.base import Part
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.encoding import Encoding
from skin_tf.parts.sharing import frozen_layer
from skin_tf.parts.spec import DescriptionSpec, ModelSpec
from skin_tf.text.batching import TEXTS, as_tensor, chunks, traced
from skin_tf.text.candidates import MOST, candidates_for
from skin_tf.text.cases import sentences_of
from skin_tf.text.features import Featurizer, tokenizer
from skin_tf.text.inputs import SENTENCE_TOKENS, Features

MOST_READ = {False: 2, True: 8}  # For each description. True is for a patient.
LEAST_LIKENESS = 0.3  # A passage that is less like the description is about something else.
READINGS = ("places", "ages", "overlaps", "scopes", "settled", "contradicted", "cosines", "verdicts")
_SUREST_NO, _SUREST_YES = -4.0, 3.0  # The bounds of a verdict.
_BETWEEN = "\x1e"  # Parts a sentence from a description in a key of the cache. No sentence holds it.


class Described(Part):
    """Scores a class by the two sentences that best bear out one of its descriptions.

        likeness = (overlap + cosine) / 2, which chooses among the sentences that words leave open
        logits   = max over the class's descriptions of logsumexp(the best two of signs · kernel) + bias

    What the encoders make of a document is its `READINGS`, each `[batch, descriptions, sentences, ...]`.
    Features with those names stand in for the encoders.
    """

    dilutes, features_suit_any_field = False, False

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        assert spec.descriptions is not None
        self.described = spec.descriptions
        self.encoder = frozen_encoder(spec, "likeness_encoder")
        judge = EntailmentSpec.from_json(self.described.entailment)
        self.entailment = frozen_layer("entailment_encoder", lambda: Entailment(judge, name="entailment"))
        self.vectors = self.new_weight("vectors", len(self.described.sentences), self.encoder.width)
        self.add_scoring_weights()
        self.bias = self.new_weight("bias", spec.num_classes)

    def add_scoring_weights(self) -> None:
        self.kernel = self.new_weight("kernel", len(described_weights.SIGNS))

    @classmethod
    def extend_spec(cls, spec: ModelSpec, splits: Splits, checkpoints: Mapping[str, Checkpoint]) -> ModelSpec:
        descriptions, entailment = splits.descriptions or [], checkpoints["entailment_encoder"]
        sentences = [sentence for each in descriptions for sentence in each]
        described = DescriptionSpec(
            sentences,
            [index for index, each in enumerate(descriptions) for _ in each],
            tokenizer(entailment.vocabulary)(as_tensor(sentences)).ids.to_list(),
            EntailmentSpec.of(entailment).to_json(),
        )
        return dataclasses.replace(spec, descriptions=described)

    def start_from(self, checkpoints: Mapping[str, Checkpoint]) -> None:
        super().start_from(checkpoints)
        self.entailment.load(checkpoints["entailment_encoder"])

    @property
    def pretrained_weights(self) -> list[Any]:
        return [*self.encoder.weights, *self.entailment.weights]

    def own_features(self, featurizer: Featurizer, sentences: Features, shared: Features) -> Features:
        candidates = dict(self.candidates(sentences))
        texts = candidates.pop("texts")
        features = {f"candidate_{name}": value for name, value in candidates.items()}
        for setting in ("likeness_encoder", "entailment_encoder"):
            features[f"{setting}_ids"], features[f"{setting}_lengths"] = featurizer.sentence_tokens(
                setting, texts
            )
        return features

    def candidates(self, sentences: Features) -> Features:
        described = tuple(self.described.sentences), tuple(self.described.classes)
        return candidates_for(*described, self.spec.rules, not self.spec.multi_label)(sentences)

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        def tokens(setting: str) -> tuple[Tensor, Tensor]:
            return features[f"{setting}_ids"], features[f"{setting}_lengths"]

        def judge(sentences: Tensor, descriptions: Tensor) -> Tensor:
            token_ids, lengths = (tf.gather(each, sentences) for each in tokens("entailment_encoder"))
            return self.judge(token_ids, lengths, descriptions)

        readings = features
        if "verdicts" not in features:
            candidates = {
                name.removeprefix("candidate_"): value
                for name, value in features.items()
                if name.startswith("candidate_")
            }
            readings = self.read(candidates, self.embed(*tokens("likeness_encoder")), judge)
        return self._score(readings, tf.shape(features["sentence_ends"])[1])

    def read(self, candidates: Features, vectors: Tensor, judge: Callable[..., Tensor]) -> Features:
        """`vectors` has a row for each of the candidates' `texts`. `judge` gets each distinct pair once."""
        count, is_open = len(self.described.sentences), candidates["open"]
        pairs = candidates["indices"] * count + tf.range(count)[:, None]
        cosines = tf.gather(tf.reshape(tf.matmul(vectors, self.vectors.value, transpose_b=True), [-1]), pairs)
        cosines = tf.where(is_open, cosines, 0.0)
        likeness = tf.where(is_open, (candidates["overlaps"] + cosines) / 2, -1.0)
        best = tf.math.top_k(likeness, MOST_READ[self.spec.patients]).indices
        read = tf.reduce_any(best[..., None] == tf.range(MOST[self.spec.patients]), axis=2)
        read &= likeness > LEAST_LIKENESS

        wanted, positions = tf.unique(tf.boolean_mask(tf.reshape(pairs, [-1]), tf.reshape(read, [-1])))
        outcomes = tf.cond(
            tf.size(wanted) > 0, lambda: judge(wanted // count, wanted % count), lambda: tf.zeros((0, 3))
        )
        odds = outcomes[:, 0] - tf.reduce_logsumexp(outcomes[:, 1:], axis=1)
        verdicts = tf.gather(tf.clip_by_value(odds, _SUREST_NO, _SUREST_YES), positions)
        verdicts = tf.scatter_nd(tf.where(read), verdicts, tf.shape(read, tf.int64))
        verdicts = tf.where(is_open & ~read, _SUREST_NO, verdicts)
        found = candidates | {"cosines": cosines, "verdicts": verdicts}
        return {name: found[name] for name in READINGS}

    def signs(self, readings: Features) -> Tensor:
        """`described_weights.SIGNS`, on a new last axis. A verdict is the log odds of entailment."""
        overlaps, settled, verdicts = (readings[name] for name in ("overlaps", "settled", "verdicts"))
        # That a passage about something else does not bear a description out is no news.
        verdicts = tf.where(settled, _SUREST_YES, tf.maximum(verdicts, overlaps * verdicts))
        cosines = tf.where(settled, 1.0, readings["cosines"])
        ages = overlaps * tf.math.log1p(tf.cast(tf.minimum(readings["ages"], 15), tf.float32))
        signs = [overlaps, cosines, verdicts, tf.cast(readings["contradicted"], tf.float32), ages]
        return tf.concat([tf.stack(signs, 3), readings["scopes"]], 3)

    def _score(self, readings: Features, width: Tensor) -> Features:
        """`width` is the most sentences in a document."""
        places, signs = readings["places"], self.signs(readings)
        batch, classes, owners = tf.shape(places)[0], self.spec.num_classes, self.described.classes
        scores = tf.reduce_sum(signs * self.kernel.value, axis=3)
        pooled = described_weights.pool(scores, owners, classes)

        slots = (tf.range(batch)[:, None, None] * width + places) * classes + tf.constant(owners)[:, None]

        def by_sentence(values: Tensor) -> Tensor:
            best = tf.math.unsorted_segment_max(
                values, tf.where(places >= 0, slots, -1), batch * width * classes
            )
            return tf.reshape(best, [batch, width, classes])

        scores = by_sentence(scores)
        found = scores > VERY_LOW
        return {
            "logits": pooled + self.bias.value,
            "contributions": masked_softmax(scores, found, axis=1) * tf.where(found, scores, 0.0),
            "if_asserted": tf.where(found, by_sentence(signs[..., 0] * self.kernel.value[0]), 0.0),
        }

    def embed(self, token_ids: Tensor, lengths: Tensor) -> Tensor:
        return embed_sentences(self.encoder, self.spec.encoders["likeness_encoder"], token_ids, lengths)

    def judge(self, token_ids: Tensor, lengths: Tensor, descriptions: Tensor) -> Tensor:
        """The entailment model's logits for sentences, each against the description of that number."""
        hypotheses = self.described.token_ids
        table = tf.constant([each + [0] * (max(map(len, hypotheses)) - len(each)) for each in hypotheses])
        return self.entailment(
            tf.reshape(token_ids, [-1, SENTENCE_TOKENS]),
            lengths,
            tf.gather(table, tf.reshape(descriptions, [-1])),
            tf.gather(list(map(len, hypotheses)), descriptions),
        )

    def precompute(self, corpus: Corpus, rows: np.ndarray) -> Any:
        """Reads the labelled documents."""
        reader = CachedReader(self, corpus.encodings)
        self.vectors.assign(reader.embed(self.described.sentences))
        readings = reader(corpus.examples.texts if len(corpus.targets) else [""])
        return readings, self.signs(readings).numpy()

    def stand_ins(self, corpus: Corpus, rows: np.ndarray) -> Features:
        return {name: values[rows] for name, values in corpus.precomputed[self.name][0].items()}

    def fit(self, corpus: Corpus, rows: np.ndarray) -> None:
        signs, multi_label = corpus.precomputed[self.name][1][rows], self.spec.multi_label
        kernel, bias = described_weights.fit(
            signs, self.described.classes, corpus.targets[rows], corpus.weights[rows], multi_label
        )
        self.kernel.assign(kernel)
        self.bias.assign(bias)


class CachedReader:
    """Gives a part's readings of texts. The encoders run only on what their caches lack."""

    def __init__(self, part: Described, encodings: Mapping[str, Encoding]) -> None:
        self._part, self._encodings = part, encodings

    def __call__(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        found = []
        for chunk in chunks(texts, str, 2**19):
            candidates = self._part.candidates(sentences_of(self._part.spec.rules)(as_tensor(chunk)))
            sentences = [each.decode() for each in candidates["texts"].numpy()]
            judge = functools.partial(self._judge, sentences)
            found.append(self._part.read(candidates, self.embed(sentences), judge))
        return {name: np.concatenate([each[name] for each in found]) for name in READINGS}

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        return self._encodings["likeness_encoder"].embed(sentences, self._part.embed, "skimming sentences")

    def _judge(self, texts: list[str], sentences: Tensor, descriptions: Tensor) -> np.ndarray:
        hypotheses = self._part.described.sentences

        def run(keys: list[str]) -> Tensor:
            premises, claims = zip(*(key.split(_BETWEEN, 1) for key in keys), strict=True)
            return self._judger(as_tensor(premises), tf.constant(list(map(hypotheses.index, claims))))

        pairs = zip(sentences.numpy(), descriptions.numpy(), strict=True)
        keys = [texts[sentence] + _BETWEEN + hypotheses[description] for sentence, description in pairs]
        return self._encodings["entailment_encoder"].cached(keys, run, "reading sentences")

    @functools.cached_property
    def _judger(self) -> Callable[..., Tensor]:
        tokenize = self._encodings["entailment_encoder"].tokenize
        claims = tf.TensorSpec([None], tf.int32)
        return traced(lambda texts, claims: self._part.judge(*tokenize(texts), claims), TEXTS, claims)
