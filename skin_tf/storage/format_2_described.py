"""Format 2's part for descriptions, which ran both encoders on every document. It cannot be fitted."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.layers.masking import Tensor
from skin_tf.models import described
from skin_tf.text.batching import TEXTS, as_tensor, traced
from skin_tf.text.counting import count_ngrams, words_of
from skin_tf.text.inputs import Features
from skin_tf.text.ngrams import KINDS, find_ngrams
from skin_tf.text.passes import in_passes

MOST, MOST_READ = {False: 8, True: 64}, {False: 2, True: 32}  # For each description. True is for a patient.
LEAST_LIKENESS, _SUREST_VERDICT = 0.38, 8.0
WORD_BUCKETS, _MOST_WORDS = 2**14, 48
_WHOLE = 2**24  # Weights are whole numbers, so that their sums, and any ties, do not depend on the batch.
_LAYOUT = {"texts": TEXTS, "slots": tf.TensorSpec([None], tf.int32)}
_LAYOUT["sentence_ages"] = tf.TensorSpec([None, None], tf.int32)


class Described(described.Described):
    def add_scoring_weights(self) -> None:
        self.word_verdicts = self.new_weight("word_verdicts", WORD_BUCKETS)
        self.verdict_line = self.new_weight("verdict_line", 2)
        self.kernel = self.new_weight("kernel", 6)

    def candidates(self, sentences: Features) -> Features:
        own = self.described
        return candidates_for(tuple(own.sentences), tuple(own.classes), self.spec.patients)(sentences)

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

    def signs(self, readings: Features) -> Tensor:
        """A verdict is the log odds of entailment to denial."""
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


@functools.lru_cache(maxsize=4)
def candidates_for(
    descriptions: tuple[str, ...], classes: tuple[int, ...], patients: bool
) -> Callable[[Features], Features]:
    """Maps the result of `cases.sentences_of` to candidates. `classes` has each description's class.

    `texts` lists the batch's distinct candidates. For each, `commas` is a count, and `words` has the hashed
    words that no description uses, padded with 0. The rest are `[batch, descriptions, candidates]`: `indices`
    into `texts`, `places` among the document's sentences or -1, `ages`, and `overlaps`. An overlap is the
    share of the description's character n-grams that the sentence holds.
    """
    most = MOST[patients]
    with tf.init_scope():
        hashes, weights = _weighted_ngrams(descriptions, np.array(classes))
        stems = find_ngrams(KINDS["stems"])(as_tensor(descriptions))[2].numpy()

    def choose(found: Features) -> Features:
        (distinct, ids), slots = tf.unique(found["texts"]), found["slots"]
        size, (batch, width) = tf.size(distinct), tf.unstack(tf.shape(found["sentence_ages"]), 2)

        vocabulary = tf.constant(hashes)

        def overlaps(some: tf.Tensor, _: tf.Tensor) -> Features:
            count = tf.size(some)
            held = count_ngrams(KINDS["characters"])(words_of(_words(some)), tf.range(count), vocabulary)
            sums = tf.math.unsorted_segment_sum(tf.gather(weights, held["ids"]), held["rows"], count)
            return {"sums": tf.reshape(sums, [-1])}

        sums = in_passes(overlaps, distinct, {"sums": tf.int32})["sums"]
        sums = tf.reshape(sums, [size, len(descriptions)])

        def table(values: tf.Tensor) -> tf.Tensor:
            """`[sentences, n]` to `[batch, width + most, n]`, padded with -1."""
            placed = tf.scatter_nd(slots[:, None], values + 1, [batch * width, values.shape[1]])
            placed = tf.reshape(placed, [batch, width, values.shape[1]])
            return tf.pad(placed, [[0, 0], [0, most], [0, 0]]) - 1

        # Ties go to the later sentence, and so to a patient's later note.
        backwards = tf.reverse(tf.transpose(table(tf.gather(sums, ids)), [0, 2, 1]), [2])
        best, from_end = tf.math.top_k(backwards, most)
        places = width + most - 1 - from_end
        chosen = tf.gather(table(ids[:, None])[..., 0], places, batch_dims=1)
        wanted, indices = tf.unique(tf.reshape(chosen, [-1]))
        texts = tf.gather(tf.concat([[""], distinct], 0), wanted + 1)
        return {
            "texts": texts,
            "words": _other_words(texts, tf.constant(stems)),
            "commas": tf.strings.length(tf.strings.regex_replace(texts, "[^,，、،]+", ""), unit="UTF8_CHAR"),
            "indices": tf.reshape(indices, tf.shape(chosen)),
            "places": tf.where(best >= 0, places, -1),
            "ages": tf.gather(found["sentence_ages"], tf.minimum(places, width - 1), batch_dims=1),
            "overlaps": tf.cast(tf.maximum(best, 0), tf.float32) / _WHOLE,
        }

    function = traced(choose, _LAYOUT)
    return lambda found: function({name: found[name] for name in _LAYOUT})


def _weighted_ngrams(descriptions: tuple[str, ...], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted hashes, and weights `[n-grams, descriptions]`. An n-gram that many classes use counts less."""
    rows, ids, hashes = (
        each.numpy() for each in find_ngrams(KINDS["characters"])(_words(as_tensor(descriptions)))
    )
    hashes = np.r_[hashes, -1]  # Which no text has, in case no description has a letter.
    present = np.zeros((len(hashes), len(descriptions)), bool)
    present[ids, rows] = True
    users = sum(present[:, classes == each].any(axis=1) for each in np.unique(classes))
    weights = present / np.maximum(users, 1)[:, None]
    weights *= _WHOLE / np.maximum(weights.sum(axis=0), 1e-9)
    order = np.argsort(hashes)
    return hashes[order], weights[order].astype("int32")


def _other_words(texts: tf.Tensor, stems: tf.Tensor) -> tf.Tensor:
    rows, ids, hashes = find_ngrams(KINDS["stems"])(texts)
    buckets = tf.cast(hashes % (WORD_BUCKETS - 1) + 1, tf.int32)
    buckets = tf.where(tf.reduce_any(hashes[:, None] == stems, axis=1), 0, buckets)
    words = tf.RaggedTensor.from_value_rowids(tf.gather(buckets, ids), rows, tf.size(texts), validate=False)
    return words.to_tensor(shape=[None, _MOST_WORDS])


def _words(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, r"\pP+", " ")
