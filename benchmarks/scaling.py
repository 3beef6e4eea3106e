"""The SkIn paper's Figure 4: the time and memory of a training step against document length.

    python benchmarks/scaling.py scaling.json --plot=scaling.png

Models follow `--recipe=paper`, with random weights and tokens, which cost the same as real ones. A step is a
forward pass, a backward pass and an Adam update. It runs on any Keras backend. Memory is the process's peak,
or on a GPU the allocator's. Series that the file holds already are not measured again.
"""

import argparse
import dataclasses
import json
import multiprocessing
import os
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.progress import peak_memory_bytes
from skin_tf.registry import encoders_for, parts_for, resolve

# Each series' model, the lengths at which it is measured, and its segments' length at one of them.
SERIES: dict[str, tuple[str, tuple[int, ...], Any]] = {
    "BERT": ("bert", (128, 256, 384, 510), lambda tokens: tokens),
    "SlideWindow": ("slide_window", (128, 1024, 2048), lambda tokens: tokens // 8),
    "SkIn, 8 segments": ("skin", (128, 1024, 2048), lambda tokens: tokens // 8),
    "SkIn, segments of 128": ("skin", (128, 1024, 2048, 4096, 8192, 16384, 32768), lambda tokens: 128),
}
EXTRAPOLATED = (1024, 1536, 2048)  # BERT has no positions past 512.
SIZES = {"skim_encoder": (2, 128), "read_encoder": (12, 768)}  # Layers and width of BERT-Tiny and BERT-Base.
VOCABULARY, CLASSES, TIMED_STEPS = 30522, 3, 3


def build(name: str, segment_length: int) -> Any:
    from skin_tf.encoders.spec import EncoderSpec
    from skin_tf.ensemble.cascade import plan_steps
    from skin_tf.ensemble.model import Ensemble
    from skin_tf.parts.spec import ModelSpec

    config, encoders = resolve({"model": name, "recipe": "paper", "segment_length": segment_length}), {}
    for setting in encoders_for(config, config.stages):
        layers, width = SIZES[setting]
        sizes = {"num_layers": layers, "hidden_dim": width, "num_heads": width // 64}
        sizes |= {"intermediate_dim": 4 * width, "vocabulary_size": VOCABULARY, "max_sequence_length": 512}
        encoders[setting] = EncoderSpec(sizes, cls_id=101, sep_id=102)
    stages, parts = tuple(config.stages), parts_for(config, config.stages)
    spec = ModelSpec(config, CLASSES, False, stages, parts, encoders=encoders, shows_sentences=False)
    return Ensemble(dataclasses.replace(spec, steps=plan_steps(spec, parts)))


def trainer_of(model: Any) -> Any:
    import keras

    class Trainer(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.model, self.built = model, True

        def call(self, features: Any, training: bool = False) -> Any:
            return self.model(features, training=training)["logits"]

    trainer = Trainer()
    trainer.compile(
        keras.optimizers.Adam(1e-5),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        jit_compile=keras.backend.backend() == "jax",
    )
    return trainer


def peak_bytes() -> int:
    import keras

    if keras.backend.backend() == "jax":
        import jax

        if stats := jax.devices()[0].memory_stats():
            return int(stats["peak_bytes_in_use"])
    elif keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if tf.config.list_physical_devices("GPU"):
            return int(tf.config.experimental.get_memory_info("GPU:0")["peak"])
    return peak_memory_bytes()


def measure(series: str, lengths: list[int], batch: int) -> list[dict[str, float]]:
    """`lengths` rise and share one model, so each step's memory is the peak so far."""
    name, _, segment_length = SERIES[series]
    trainer, points = trainer_of(build(name, segment_length(lengths[0]))), []
    random = np.random.default_rng(0)
    for tokens in lengths:
        features = {
            "token_ids": random.integers(1000, VOCABULARY, (batch, tokens), dtype="int32"),
            "length": np.full(batch, tokens, "int32"),
            "size": np.full(batch, 4 * tokens, "int32"),
            "truncated": np.zeros(batch, bool),
        }
        seconds = []
        for _ in range(1 + TIMED_STEPS):  # The first one compiles.
            started = time.perf_counter()
            trainer.train_on_batch(features, random.integers(CLASSES, size=batch))
            seconds.append(time.perf_counter() - started)
        points.append({"tokens": tokens, "seconds": statistics.median(seconds[1:]), "GB": peak_bytes() / 1e9})
        print(series, points[-1], flush=True)
    return points


def plot(results: dict[str, list[dict[str, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7), dpi=110, layout="constrained")
    grid = figure.subplots(2, 2)
    for (short, long), key, title in zip(grid.T, ("GB", "seconds"), ("Memory, GB", "Seconds"), strict=True):
        for index, (series, points) in enumerate(results.items()):
            tokens, values = np.array([(point["tokens"], point[key]) for point in points]).T
            style, near = {"color": f"C{index}", "marker": "o"}, tokens <= EXTRAPOLATED[-1]
            short.plot(tokens[near], values[near], label=series, **style)
            if tokens[-1] < EXTRAPOLATED[0]:
                beyond = [tokens[-1], *EXTRAPOLATED]
                fitted = np.polyval(np.polyfit(tokens, values, 2), beyond)
                hollow = {"linestyle": ":", "markerfacecolor": "white", "markevery": slice(1, None)}
                short.plot(beyond, fitted, label=f"{series}, extrapolated", **style, **hollow)
            if not near.all():
                long.plot(tokens, values, label=series, **style)
        for axes in (short, long):
            axes.set(xlabel="Tokens", ylabel=title, ylim=(0, None))
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path, help="a JSON file to add to")
    parser.add_argument("--series", nargs="*", choices=SERIES, default=list(SERIES))
    parser.add_argument("--batch", type=int, default=1, help="the paper's is 16, which needs much memory")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # As in training.

    results = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    for series in (name for name in arguments.series if name not in results):
        _, lengths, segment_length = SERIES[series]
        points = []
        for size in dict.fromkeys(map(segment_length, lengths)):  # A process for each model.
            alike = [tokens for tokens in lengths if segment_length(tokens) == size]
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                points += pool.apply(measure, (series, alike, arguments.batch))
        results[series] = points
        arguments.results.write_text(json.dumps(results, indent=1))
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
