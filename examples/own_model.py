"""Both SkIn layers in a model of your own: word embeddings skim, and a convolution reads the key window."""

import keras
import numpy as np

from skin_tf.layers import KeySegmentSelector, SelfAdaptiveAttention

SEGMENTS, SEGMENT_LENGTH, VOCABULARY = 6, 8, 30
keras.utils.set_random_seed(0)

inputs = keras.Input((SEGMENTS * SEGMENT_LENGTH,), dtype="int32")
embed = keras.layers.Embedding(VOCABULARY, 16)
segments = keras.layers.MaxPooling1D(SEGMENT_LENGTH)(embed(inputs))  # [batch, segments, 16]
skimmed, weights = SelfAdaptiveAttention(name="skim")(segments)
window, window_mask, start = KeySegmentSelector(SEGMENT_LENGTH)(inputs, weights)
read = keras.layers.GlobalMaxPooling1D()(keras.layers.Conv1D(16, 3, activation="relu")(embed(window)))
model = keras.Model(
    inputs, keras.layers.Dense(2, activation="softmax")(keras.layers.concatenate([read, skimmed]))
)

# Made-up documents, in which token 1 or 2 decides the label.
random = np.random.default_rng(0)
labels = random.integers(2, size=256)
token_ids = random.integers(3, VOCABULARY, size=(256, SEGMENTS * SEGMENT_LENGTH))
token_ids[np.arange(256), random.integers(SEGMENTS * SEGMENT_LENGTH, size=256)] = labels + 1

model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy", metrics=["accuracy"])
history = model.fit(token_ids, labels, epochs=10, verbose=2)
