"""The tuned reader, which also serves every mix of the paper's settings and ours."""

import functools
from typing import Any

from keras import ops

from skin_tf.config import Config
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.rows import merge_axes
from skin_tf.layers import TokenAttention
from skin_tf.layers.masking import Tensor, masked_mean, masked_softmax
from skin_tf.models.highlight_loss import stray_attention
from skin_tf.models.output import OutputLayer
from skin_tf.models.paper import PaperReader
from skin_tf.models.pooling import attend_across_rows, attend_within_row
from skin_tf.models.selection import gather_tokens, heaviest, phrase_weights, readers_tokens, window_positions
from skin_tf.parts.base import GradientPart, Objective, sum_by_sentence
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features

# The skimmer's scores are halved: it is surer on the documents that it trained on than it should be.
PRIOR_STRENGTH = 0.5


class Reader(GradientPart):
    """Encodes the passages that the skimmer chose with the larger encoder, and classifies them.

    Beside the usual outputs it gives `read_positions`: the tokens that it read, padded with -1.
    """

    gated, inputs = True, PaperReader.inputs

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.encoder = Encoder(spec.encoders["read_encoder"], spec.config.trainable_layers, name="encoder")
        self.attention = None
        if spec.config.read_pooling == "guided":
            self.attention = TokenAttention(self.task.num_questions, name="attention")
            self.attention.build((None, None, self.encoder.width))
        self.concatenates = spec.config.fusion == "concat"
        global_width = spec.encoders["skim_encoder"].architecture["hidden_dim"] if self.concatenates else 0
        self.output_layer = OutputLayer(self.encoder.width + global_width, spec.num_classes, name="output")

    @classmethod
    def tokens_at_once(cls, config: Config) -> tuple[int, str]:
        return (config.read_tokens, "read_tokens") if config.excerpts else PaperReader.tokens_at_once(config)

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        positions, read = self._choose(features, context), context["read"]

        explains = "token_slots" in features and self.attention is not None and not self.concatenates

        def reading() -> Features:
            passages, owners = self._passages(features, context, positions)
            logits, tokens = self._read(passages, context, training, explains)
            if not explains:
                return {"logits": logits}
            slots = gather_tokens(features["token_slots"], owners)
            return {"logits": logits, "contributions": sum_by_sentence(tokens["terms"], slots, features)}

        def skipping() -> Features:
            shapes = {"logits": ops.shape(read)}
            if explains:
                shapes["contributions"] = ops.shape(features["sentence_ends"])
            return {
                name: ops.zeros((*shape, self.spec.num_classes), "float32") for name, shape in shapes.items()
            }

        # On JAX, dropout cannot move its seed on from inside a branch.
        outputs = reading() if training else ops.cond(ops.any(read), reading, skipping)
        return outputs | {"read_positions": positions}

    def objective(self, skimmer: Any) -> Objective:
        def prepare(features: Features) -> Features:
            skim = skimmer(features, {})
            passages, owners = self._passages(features, skim, self._choose(features, skim))
            return passages | {"owners": owners} | (skimmer.prepare(features) if self.concatenates else {})

        def read(prepared: Features, training: bool) -> tuple[Tensor, Features]:
            skim = skimmer(prepared, {}, training=training) if self.concatenates else {}
            return self._read(prepared, skim, training)

        def with_highlights(prepared: Features) -> tuple[Tensor, Tensor]:
            logits, tokens = read(prepared, True)
            marks = gather_tokens(prepared["marks"], merge_axes(prepared["owners"], 1))
            return logits, stray_attention(tokens["scores"], marks, tokens["mask"])

        def logits(prepared: Features, training: bool) -> Tensor:
            return read(prepared, training)[0]

        parts = [self, skimmer] if self.concatenates else [self]
        return Objective(prepare, logits, parts, None if self.attention is None else with_highlights)

    def _choose(self, features: Features, skim: Features) -> Tensor:
        tokens = self.tokens_at_once(self.config)[0]
        if not self.config.excerpts:
            return window_positions(skim, tokens)
        length = ops.where(skim.get("read", True), features["length"], 0)
        return heaviest(phrase_weights(skim["token_shares"], length)[:, None], tokens)

    def _passages(self, features: Features, skim: Features, positions: Tensor) -> tuple[Features, Tensor]:
        """Runs the frozen layers on the tokens at `positions`. Also gives its own tokens' positions."""
        token_ids, mask, owners = readers_tokens(features, positions, self.spec, skim.get("token_shares"))
        passages = {}
        if "token_scores" in skim:
            scores = gather_tokens(skim["token_scores"], owners)
            passages["prior"] = ops.where(mask[..., None], PRIOR_STRENGTH * scores, 0.0)
        token_ids, mask = self.encoder.frame(token_ids, mask)
        return passages | {"frozen": self.encoder.frozen_part(token_ids, mask), "mask": mask}, owners

    def _read(
        self, passages: Features, skim: Features, training: bool, explains: bool = False
    ) -> tuple[Tensor, Features]:
        """Returns the logits, and the tokens' `scores`, `mask` and, if it `explains`, `terms`."""
        tokens = {}
        frozen, mask = passages["frozen"], passages["mask"]
        if self.attention is None:
            rows = self.encoder.trained_part(frozen, mask, masked_mean, training=training)
            vectors = masked_mean(rows, mask[:, :, 0])[:, None]
        else:
            pool = functools.partial(
                attend_within_row, self.attention, kernel=self.output_layer.kernel if explains else None
            )
            prior = [passages["prior"]] if "prior" in passages else []
            rows = self.encoder.trained_part(frozen, mask, pool, *prior, training=training)
            vectors = attend_across_rows(rows, mask[:, :, 0])
            tokens = {"scores": merge_axes(rows["token_scores"], 1), "mask": merge_axes(mask[:, :, 2:], 1)}
            if explains:
                attention = masked_softmax(tokens["scores"], tokens["mask"][..., None], 1)
                tokens["terms"] = attention * merge_axes(rows["token_logits"], 1)
        if self.concatenates:  # Either side may have one vector, or one for each question.
            sides = [ops.cast(side, "float32") for side in (vectors, skim["global_vectors"])]
            most = max(side.shape[1] for side in sides)
            vectors = ops.concatenate([ops.tile(side, (1, most // side.shape[1], 1)) for side in sides], 2)
        return self.output_layer(vectors, training=training), tokens
