"""Sentences as vectors, from a pretrained encoder that does not train."""

from keras import ops

from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.spec import EncoderSpec, most_tokens
from skin_tf.layers.masking import Tensor, masked_mean, sequence_mask
from skin_tf.parts.sharing import frozen_layer
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import SENTENCE_TOKENS


def frozen_encoder(spec: ModelSpec, setting: str) -> Encoder:
    return frozen_layer(setting, lambda: Encoder(spec.encoders[setting], trainable_layers=0, name="encoder"))


def embed_sentences(encoder: Encoder, spec: EncoderSpec, token_ids: Tensor, lengths: Tensor) -> Tensor:
    """`[sentences, tokens]` to vectors of length 1. An empty sentence costs nothing, and gives zeros."""
    width = min(SENTENCE_TOKENS, most_tokens(spec.architecture))
    rows = ops.reshape(token_ids[:, :width], (1, -1, width)), sequence_mask(lengths, width)[None]
    vectors = encoder.encode(*encoder.frame(*rows), masked_mean)[0]
    return ops.normalize(ops.cast(vectors, "float32"), axis=1)
