"""Times the reader's Transformer layers on one passage, in each runtime that could run them.

    python benchmarks/runtimes.py e5

Training is a forward and a backward pass through all the layers. LiteRT gives a passage its share of
the cores, so compare on one: `TF_NUM_INTRAOP_THREADS=1 OMP_NUM_THREADS=1`.

`TF_ENABLE_ONEDNN_OPTS=0` shows what oneDNN gives.
"""

import argparse
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skin_tf.encoders import locate
from skin_tf.startup import import_tensorflow

TOKENS, ROUNDS = 258, 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("encoder")
    arguments = parser.parse_args()
    import_tensorflow()
    import keras
    import tensorflow as tf

    from skin_tf.encoders.arithmetic import KerasArithmetic
    from skin_tf.encoders.encoder import Encoder
    from skin_tf.encoders.lite import LiteEncoder
    from skin_tf.encoders.transformer import transformer_layer
    from skin_tf.keras_internals import sublayers

    checkpoint = locate(arguments.encoder)
    encoder = Encoder(checkpoint.spec)
    checkpoint.load_into(bert := encoder.backbone)
    mask = np.ones((1, TOKENS), bool)
    token_ids = np.random.default_rng(0).integers(1000, bert.vocabulary_size, (1, TOKENS))
    inputs = bert.token_embedding(token_ids).numpy()

    def traced(step: Callable[..., Any], training: bool, dtype: str = "float32", **options: Any) -> Any:
        def layers(states: Any) -> Any:
            states = tf.cast(bert.embeddings_layer_norm(states), dtype)
            for layer in bert.transformer_layers:
                # Dropout would otherwise cast its input back to float32.
                for each in sublayers(layer):
                    if isinstance(each, keras.layers.Dropout):
                        each.dtype_policy = dtype
                states = step(layer, states, training)
            return tf.cast(states, "float32")

        def gradients(states: Any) -> Any:
            weights = [weight.value for layer in bert.transformer_layers for weight in layer.weights]
            return tf.gradients(layers(states), weights)

        signature = [tf.TensorSpec(inputs.shape)]
        return tf.function(gradients if training else layers, signature, autograph=False, **options)

    def ours(layer: Any, states: Any, training: bool) -> Any:
        return transformer_layer(KerasArithmetic(mask, training), layer, states[0])[None]

    def stock(layer: Any, states: Any, training: bool) -> Any:
        return layer(states, padding_mask=tf.constant(mask), training=training)

    def both(*arguments: Any, **options: Any) -> list[Any]:
        return [traced(*arguments, training, **options) for training in (False, True)]

    for layer in bert.transformer_layers:
        layer._self_attention_layer._dropout_layer.rate = 0.0  # As in the default recipe.
    runtimes = {
        "TensorFlow, as shipped": both(ours),
        "The same in bfloat16": both(ours, dtype="bfloat16"),
        "KerasHub's own layer": both(stock),
        "XLA": both(ours, jit_compile=True),
        "LiteRT, float32": [partial(LiteEncoder(encoder.family, bert, int8=False), mask=mask), None],
        "LiteRT, int8": [partial(LiteEncoder(encoder.family, bert, int8=True), mask=mask), None],
    }
    # The runtimes take turns, so that a drift in the machine's speed falls on all alike.
    seconds: dict[Any, list[float]] = {run: [] for pair in runtimes.values() for run in pair if run}
    for _ in range(ROUNDS):
        for run, times in seconds.items():
            times += timeit.repeat(partial(run, inputs), repeat=2, number=1)[1:]  # The first warms up.

    def milliseconds(run: Any) -> str:
        return f"{1000 * statistics.median(seconds[run]):.0f}" if run else ""

    exact = np.asarray(traced(ours, False)(inputs))
    print("| Runtime | Reading, median ms | Training, median ms | Relative error |\n|---|---|---|---|")
    for name, (read, train) in runtimes.items():
        error = np.linalg.norm(np.asarray(read(inputs)) - exact) / np.linalg.norm(exact)
        print(f"| {name} | {milliseconds(read)} | {milliseconds(train)} | {error:.1e} |", flush=True)


if __name__ == "__main__":
    main()
