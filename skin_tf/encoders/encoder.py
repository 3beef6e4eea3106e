"""An encoder of any architecture whose lower layers can be frozen, and so computed once for all epochs."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from skin_tf.encoders.architecture import FAMILIES
from skin_tf.encoders.arithmetic import KerasArithmetic
from skin_tf.encoders.rows import VALUES_PER_PASS, map_rows
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.layers.masking import Tensor, count, sequence_mask

_LITE_PASSES = 8  # LiteRT takes a row at a time, and needs enough of them to keep every core busy.
_RUNTIME: ContextVar[str | None] = ContextVar("runtime", default=None)


@contextmanager
def running_on(runtime: str | None) -> Iterator[None]:
    """Where the encoders that are called or traced in the block compute.

    `None` is Keras, which alone can train and export. `int8` is LiteRT with rounded weights, and `auto` is
    LiteRT with the wide encoders' weights rounded.
    """
    token = _RUNTIME.set(runtime)
    try:
        yield
    finally:
        _RUNTIME.reset(token)


class Encoder(keras.layers.Layer):
    """Runs a backbone on `[batch, n, tokens]`: each row by itself, between `[CLS]` and `[SEP]`.

    Args:
        spec: The architecture and the special tokens.
        trainable_layers: How many of the top layers train. -1 trains all, and the embeddings too.
        two_segments: Whether tokens after a row's first `[SEP]` are in BERT's second segment.
    """

    def __init__(
        self, spec: EncoderSpec, trainable_layers: int = -1, two_segments: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.cls_id, self.sep_id = spec.cls_id, spec.sep_id
        self.family, self.two_segments = FAMILIES[spec.family], two_segments
        self.backbone = self.family.build(spec, dtype=self.dtype_policy, name="bert")
        self.width = self.backbone.hidden_dim
        self.frozen_embeddings = trainable_layers >= 0
        self.frozen_layers = (
            max(0, self.backbone.num_layers - trainable_layers) if trainable_layers >= 0 else 0
        )
        for layer in self.backbone.layers:
            layer.trainable = not self.frozen_embeddings
        for layer in self.backbone.transformer_layers[self.frozen_layers :]:
            layer.trainable = True
        if hasattr(self.backbone, "pooled_dense"):
            self.backbone.pooled_dense.trainable = False  # No model here uses the pooler.
        self._lite = functools.cache(self._new_lite)
        self.built = True

    def stored_weights(self) -> dict[str, keras.Variable]:
        """The weights by their names in a run folder, which for BERT are those of Google's checkpoints."""
        return {name: variable for name, variable, _ in self.family.slots(self.backbone)}

    def set_dropout(self, rate: float, attention_rate: float) -> None:
        self.family.set_dropout(self.backbone, rate, attention_rate)

    def frame(self, token_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Adds `[CLS]` and `[SEP]` to each row that holds a token. Both results are two tokens wider."""
        length = count(mask)[..., None]
        positions = ops.arange(ops.shape(mask)[-1] + 2, dtype="int32")
        token_ids = ops.pad(ops.where(mask, token_ids, 0), [[0, 0], [0, 0], [1, 1]])
        token_ids = ops.where(ops.equal(positions, length + 1), self.sep_id, token_ids)
        token_ids = ops.where(ops.equal(positions, 0), self.cls_id, token_ids)
        return token_ids, ops.logical_and(positions < length + 2, length > 0)

    def frozen_part(self, token_ids: Tensor, mask: Tensor) -> Tensor:
        """What training cannot change: the frozen layers' states, or just the ids if there are none."""
        if not self.frozen_layers or _RUNTIME.get():
            return token_ids
        return self._map(mask, token_ids, lambda states, _: states, 0, self.frozen_layers, training=False)

    def trained_part(
        self,
        frozen: Tensor,
        mask: Tensor,
        pool: Callable[..., Tensor],
        *extras: Tensor,
        training: bool = False,
    ) -> Tensor:
        """Goes on from `frozen_part`, and returns `pool(states, mask, *extras)` of each row."""
        layers = (0 if _RUNTIME.get() else self.frozen_layers, self.backbone.num_layers)
        return self._map(mask, frozen, pool, *layers, *extras, training=training)

    def encode(
        self,
        token_ids: Tensor,
        mask: Tensor,
        pool: Callable[..., Tensor],
        *extras: Tensor,
        training: bool = False,
    ) -> Tensor:
        """Both parts in one go."""
        return self._map(mask, token_ids, pool, 0, self.backbone.num_layers, *extras, training=training)

    def _new_lite(self, runtime: str) -> Any:
        from skin_tf.encoders.lite import LEAST_INT8_WIDTH, LiteEncoder

        return LiteEncoder(self.family, self.backbone, runtime == "int8" or self.width >= LEAST_INT8_WIDTH)

    def _map(
        self,
        mask: Tensor,
        inputs: Tensor,
        pool: Callable[..., Tensor],
        first: int,
        last: int,
        *extras: Tensor,
        training: bool,
    ) -> Tensor:
        width, runtime = ops.shape(mask)[-1], _RUNTIME.get()

        def run(mask: Tensor, inputs: Tensor, *extras: Tensor) -> Tensor:
            used = width if keras.backend.backend() == "jax" else ops.maximum(ops.max(count(mask)), 1)
            inputs = inputs[:, :used]
            if runtime:
                embeddings = self.family.embed(self.backbone, inputs, self._segment_ids(inputs))
                states = self._lite(runtime)(embeddings, sequence_mask(count(mask), used))
            else:
                states = ops.cast(self._embed(inputs, training) if first == 0 else inputs, self.compute_dtype)
                # A row with no token still needs one to attend to.
                arithmetic = KerasArithmetic(sequence_mask(ops.maximum(count(mask), 1), used), training)
                states = ops.reshape(states, (-1, self.width))
                for layer in self.backbone.transformer_layers[first:last]:
                    states = self.family.run_layer(arithmetic, layer, states)
                states = ops.reshape(states, (-1, used, self.width))
            states = ops.pad(states, [[0, 0], [0, width - used], [0, 0]])
            return pool(ops.reshape(states, (-1, width, self.width)), mask, *extras)

        def stand_in(mask: Tensor, _: Tensor, *extras: Tensor) -> Tensor:
            return pool(ops.zeros((ops.shape(mask)[0], width, self.width), self.compute_dtype), mask, *extras)

        values_per_pass = VALUES_PER_PASS * (_LITE_PASSES if runtime else 1)
        rows_per_pass = max(1, values_per_pass // ((mask.shape[-1] or 512) * self.width))
        return map_rows(
            run, mask, inputs, *extras, rows_per_pass=None if training else rows_per_pass, stand_in=stand_in
        )

    def _embed(self, token_ids: Tensor, training: bool) -> Tensor:
        backbone = self.backbone
        states = backbone.embeddings_layer_norm(
            self.family.embed(backbone, token_ids, self._segment_ids(token_ids))
        )
        dropout = getattr(backbone, "embeddings_dropout", None)
        return states if dropout is None else dropout(states, training=training)

    def _segment_ids(self, token_ids: Tensor) -> Tensor:
        if not self.two_segments:
            return ops.zeros((1, 1), "int32")
        separators = ops.cast(ops.equal(token_ids, self.sep_id), "int32")
        return ops.minimum(ops.cumsum(separators, axis=1) - separators, 1)
