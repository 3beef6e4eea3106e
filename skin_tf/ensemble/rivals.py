"""How the passages stand to an answer: conflicts, a lack of support, and nearest misses."""

from typing import Any

import keras
import numpy as np
from keras import ops

from skin_tf.ensemble.evidence import MOST_LABELS, relative
from skin_tf.layers.masking import VERY_LOW, Tensor
from skin_tf.models.selection import gather_tokens
from skin_tf.text.inputs import Features

# As shares of what the best passage usually gives a label that is true.
_CLEAR, _LEAST_MISS = 0.5, 0.25
_OVERRULED = 0.97  # Of the right answers on held-out documents, this share count as having no conflict.
_MARGIN = 0.05
_SURE, _FEWEST_SURE = 0.9, 30  # Right answers of this probability show what support a class needs.
_UNLABELLED_SUPPORT = 10.0  # What a plain statement of a description gives.


class Rivals(keras.layers.Layer):
    """A passage conflicts with an answer if it pulls away harder than training saw that answer withstand.

    Where passages often disagree, as in a review, the bar is high: there the confidence has been fitted on
    such documents. Where they never do, any clear statement of another answer is a conflict.

    Attributes:
        usual: For each class, the median contribution of the best passage where the class is true.
        bars: For each class, as a multiple of `usual`, the pull that it withstands as the answer.
        floors: For each class, likewise, the support that nearly all of its sure and right answers had.
            It is next to nothing for a class such as "no finding", which rests on what a text lacks.
    """

    def __init__(self, num_classes: int, multi_label: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.multi_label = multi_label
        self.usual, self.bars, self.floors = (
            self.add_weight(
                name=name,
                shape=(num_classes,),
                initializer=keras.initializers.Constant(value),
                trainable=False,
            )
            for name, value in (("usual", _UNLABELLED_SUPPORT), ("bars", _CLEAR), ("floors", VERY_LOW))
        )
        self.built = True

    def call(
        self, contributions: Tensor, if_asserted: Tensor, answer: Features, features: Features
    ) -> Features:
        """Gives `conflict` and `unsupported`, `[batch]`, and the passages `rival` and `miss`.

        Those have `_start`, `_end`, `_score` and `_class`. The rival, `[batch, 1]`, is the conflicting
        passage. The misses are the best passage for each label that was not given, likeliest first. A score
        is a share of `usual`. Starts are padded with -1.

        Args:
            contributions: `[batch, sentences, classes]`.
            if_asserted: What they would be if no word were denied or set aside.
            answer: `predicted` and `probabilities`, `[batch, classes]`.
        """
        predicted, support = answer["predicted"], relative(contributions, self.multi_label)
        pulls = ops.where(predicted[:, None], -support * float(self.multi_label), support)
        pulls, places = self._best(pulls, features)
        bars = self.bars if self.multi_label else ops.take(self.bars, ops.argmax(predicted, axis=1))[:, None]
        excess, strongest = ops.top_k(pulls - bars, 1)
        rival = _passages("rival", excess > 0, strongest, pulls, places, features)

        nearness, places = self._best(relative(if_asserted, self.multi_label), features)
        is_near = ops.logical_and(nearness > _LEAST_MISS, ops.logical_not(predicted))
        chances = ops.where(is_near, answer["probabilities"], -1.0)
        chances, likeliest = ops.top_k(chances, min(self.usual.shape[0], MOST_LABELS))
        misses = _passages("miss", chances >= 0, likeliest, nearness, places, features)
        is_weak = ops.logical_and(predicted, self._best(support, features)[0] < self.floors)
        return {"conflict": excess[:, 0] > 0, "unsupported": ops.any(is_weak, axis=1)} | rival | misses

    def fit(self, extremes: np.ndarray, answer: Features, targets: np.ndarray) -> dict[str, np.ndarray]:
        """Takes `extremes_of` held-out documents, and their answers. Gives `conflict` and `unsupported`."""
        predicted = answer["predicted"]
        most, least = extremes[:, 0], extremes[:, 1]
        usual = np.array(
            [np.median(most[true, at]) if true.any() else 0 for at, true in enumerate(targets.T == 1)]
        )
        # A class that no passage ever spoke for must not make a conflict of every faint sign.
        usual = np.maximum(usual, max(usual.mean() / 2, 0.1))
        pulls = np.where(predicted, -least * self.multi_label, most) / usual
        pulls, is_right = pulls.max(axis=1), (predicted == (targets == 1)).all(axis=1)
        answers = np.ones_like(predicted) if self.multi_label else predicted  # Several labels share a bar.
        withstood = [pulls[each & is_right] for each in answers.T]
        bars = [max(np.quantile(each, _OVERRULED) if len(each) else 0, _CLEAR) for each in withstood]
        support, is_sure = most / usual, predicted & (targets == 1) & (answer["probabilities"] >= _SURE)
        floors = np.array([_floor(support[sure, at]) for at, sure in enumerate(is_sure.T)])
        self.set_weights([usual, np.array(bars), floors])
        return {
            "conflict": pulls > np.array(bars)[predicted.argmax(axis=1)],
            "unsupported": (predicted & (support < floors)).any(axis=1),
        }

    def _best(self, values: Tensor, features: Features) -> tuple[Tensor, Tensor]:
        """For each class, its greatest value as a share of `usual`, and the sentence that has it."""
        values = ops.where((features["sentence_ends"] > 0)[..., None], values, VERY_LOW)
        return ops.max(values, axis=1) / self.usual, ops.argmax(values, axis=1)


def _floor(supports: np.ndarray) -> float:
    if len(supports) < _FEWEST_SURE:
        return VERY_LOW
    # A little under the quantile, so that documents which tie with it stay above in the final fit.
    least = np.quantile(supports, 1 - _OVERRULED)
    return min(least - _MARGIN, _CLEAR)


def extremes_of(contributions: np.ndarray, firsts: np.ndarray, multi_label: bool) -> np.ndarray:
    """`[documents, 2, classes]`: the most and the least that a document's sentences gave each class."""
    support = np.asarray(relative(contributions[None], multi_label))[0]
    return np.stack([np.maximum.reduceat(support, firsts), np.minimum.reduceat(support, firsts)], axis=1)


def _passages(
    name: str, shown: Tensor, classes: Tensor, scores: Tensor, places: Tensor, features: Features
) -> Features:
    places = gather_tokens(places, classes)
    return {
        f"{name}_start": ops.where(shown, gather_tokens(features["sentence_starts"], places), -1),
        f"{name}_end": ops.where(shown, gather_tokens(features["sentence_ends"], places), -1),
        f"{name}_score": ops.where(shown, ops.minimum(gather_tokens(scores, classes), 1.0), 0.0),
        f"{name}_class": classes,
    }
