"""Labels from their descriptions: skim for the sentences most like each, and read only those."""

import dataclasses
import functools
import hashlib
import heapq
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.data import Splits
from skin_tf.data.texts import encode
from skin_tf.encoders import Checkpoint
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.entailment import Entailment, EntailmentSpec
from skin_tf.layers.masking import VERY_LOW, Tensor, masked_softmax
from skin_tf.models import described_weights
from skin_tf.models.sentence_vectors import embed_sentences
from skin_tf.parts.base import Part
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.encoding import Encoding
from skin_tf.parts.spec import DescriptionSpec, ModelSpec
from skin_tf.text.batching import TEXTS, as_tensor, chunks, traced
from skin_tf.text.candidates import WORD_BUCKETS, candidates_for
from skin_tf.text.cases import sentences_of
from skin_tf.text.features import Featurizer, tokenizer
from skin_tf.text.inputs import SENTENCE_TOKENS, Features

# For each description, by whether a document is a patient, whose notes may deny a thing many times over.
MOST_READ = {False: 2, True: 32}
LEAST_LIKENESS = (
    0.38  # A sentence that is less like the description is about something else, and is not read.
)
MOST_UNLABELLED = 300
READINGS = ("places", "ages", "overlaps", "cosines", "words", "commas", "judged", "verdicts")
_SUREST_VERDICT = 8.0
_CLEAR_MENTION = 0.5  # The overlap from which a sentence is surely about what is described.
_BETWEEN = "\x1e"  # Parts a sentence from a description in a key of the cache. No sentence holds it.


class Described(Part):
    """Scores a class by the two sentences that best bear out one of its descriptions.

        likeness = (n-gram overlap + cosine) / 2, which chooses the sentences to read
        logits   = max over the class's descriptions of logsumexp(the best two of cues · kernel) + bias

    What the encoders make of a document is its `READINGS`, each `[batch, descriptions, sentences, ...]`.
    Features with those names stand in for the encoders.
    """

    dilutes = False

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        assert spec.descriptions is not None
        self.described = spec.descriptions
        self.encoder = Encoder(spec.encoders["likeness_encoder"], trainable_layers=0, name="encoder")
        self.entailment = Entailment(EntailmentSpec.from_json(self.described.entailment), name="entailment")
        self.vectors = self.new_weight("vectors", len(self.described.sentences), self.encoder.width)
        self.word_verdicts = self.new_weight("word_verdicts", WORD_BUCKETS)
        self.verdict_line = self.new_weight("verdict_line", 2)
        self.kernel = self.new_weight("kernel", len(described_weights.CUES))
        self.bias = self.new_weight("bias", spec.num_classes)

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
        described = self.described
        return candidates_for(tuple(described.sentences), tuple(described.classes), self.spec.patients)(
            sentences
        )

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
        return self._score(self.cues(readings), readings["places"], tf.shape(features["sentence_ends"])[1])

    def read(self, candidates: Features, vectors: Tensor, judge: Callable[..., Tensor]) -> Features:
        """`vectors` has a row for each distinct candidate. `judge` gets each distinct pair once."""
        count = len(self.described.sentences)
        pairs = candidates["indices"] * count + tf.range(count)[:, None]
        cosines = tf.gather(tf.reshape(tf.matmul(vectors, self.vectors.value, transpose_b=True), [-1]), pairs)
        likeness = tf.where(candidates["places"] >= 0, (candidates["overlaps"] + cosines) / 2, -1.0)
        likeness, best = tf.math.top_k(likeness, MOST_READ[self.spec.patients])
        pairs = tf.gather(pairs, best, batch_dims=2)
        readings = {
            name: tf.gather((candidates | {"cosines": cosines})[name], best, batch_dims=2)
            for name in ("places", "ages", "overlaps", "cosines")
        }
        readings |= {name: tf.gather(candidates[name], pairs // count) for name in ("words", "commas")}
        read = likeness > LEAST_LIKENESS
        wanted, positions = tf.unique(tf.boolean_mask(tf.reshape(pairs, [-1]), tf.reshape(read, [-1])))
        outcomes = tf.cond(
            tf.size(wanted) > 0, lambda: judge(wanted // count, wanted % count), lambda: tf.zeros((0, 3))
        )
        verdicts = tf.clip_by_value(outcomes[:, 0] - outcomes[:, 2], -_SUREST_VERDICT, _SUREST_VERDICT)
        verdicts = tf.scatter_nd(tf.where(read), tf.gather(verdicts, positions), tf.shape(read, tf.int64))
        return readings | {"verdicts": verdicts, "judged": read}

    def cues(self, readings: Features) -> Tensor:
        """`described_weights.CUES`, on a new last axis. A verdict is the log odds of entailment to denial."""
        overlaps, cosines, verdicts = (readings[name] for name in ("overlaps", "cosines", "verdicts"))
        usual = tf.reduce_sum(tf.gather(self.word_verdicts.value, readings["words"]), axis=3)
        usual += self.verdict_line.value[0] + self.verdict_line.value[1] * verdicts
        commas, ages = (
            tf.math.log1p(tf.cast(tf.minimum(readings[name], 15), tf.float32)) for name in ("commas", "ages")
        )
        # Entailment models give firm verdicts on sentences about other things, and lose a denial in a list.
        bearing = tf.where(readings["judged"], tf.maximum(overlaps, (overlaps + cosines) / 2), 0.0)
        cues = tf.stack([overlaps, cosines, *(bearing * each for each in (verdicts, usual, commas, ages))], 3)
        return tf.where(readings["places"][..., None] >= 0, cues, 0.0)

    def _score(self, cues: Tensor, places: Tensor, width: Tensor | int) -> Features:
        """`width` is the most sentences in a document."""
        batch, classes, owners = tf.shape(places)[0], self.spec.num_classes, self.described.classes
        scores = tf.reduce_sum(cues * self.kernel.value, axis=3)
        pooled = described_weights.pool(scores, owners, classes)

        slots = (tf.range(batch)[:, None, None] * width + places) * classes + tf.constant(owners)[:, None]
        scores = tf.math.unsorted_segment_max(
            scores, tf.where(places >= 0, slots, -1), batch * width * classes
        )
        scores = tf.reshape(scores, [batch, width, classes])
        found = scores > VERY_LOW
        return {
            "logits": pooled + self.bias.value,
            "contributions": masked_softmax(scores, found, axis=1) * tf.where(found, scores, 0.0),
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
        """Reads the labelled documents, and a sample of the others."""
        reader = CachedReader(self, corpus.encodings)
        self.vectors.assign(reader.embed(self.described.sentences))
        # Chosen by their text, so that a refit with a few more of them labelled reads nearly the same ones.
        sample = heapq.nsmallest(
            MOST_UNLABELLED, corpus.unlabelled, key=lambda text: hashlib.sha256(encode(text)).digest()
        )
        readings = reader(itertools.chain(corpus.examples.texts, sample or [""]))  # There may be neither.
        clear = readings["judged"] & (readings["overlaps"] > _CLEAR_MENTION)
        weights, line = described_weights.fit_word_verdicts(
            readings["words"][clear], readings["verdicts"][clear], WORD_BUCKETS
        )
        self.word_verdicts.assign(weights)
        self.verdict_line.assign(line)
        cues = self.cues(readings).numpy()
        start = described_weights.prior(
            cues, self.described.classes, self.spec.num_classes, self.spec.multi_label
        )
        return readings, cues, start

    def stand_ins(self, corpus: Corpus, rows: np.ndarray) -> Features:
        return {name: values[rows] for name, values in corpus.precomputed[self.name][0].items()}

    def fit(self, corpus: Corpus, rows: np.ndarray) -> None:
        _, cues, start = corpus.precomputed[self.name]
        kernel, bias = described_weights.fit(
            cues[rows],
            self.described.classes,
            start,
            corpus.targets[rows],
            corpus.weights[rows],
            self.spec.multi_label,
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
            candidates = self._part.candidates(sentences_of(self._part.spec.patients)(as_tensor(chunk)))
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
