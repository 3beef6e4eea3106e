"""Where the time from text to label goes, and how near the encoders come to the processor's peak.

    python benchmarks/breakdown.py data/tcga_t_stage/test.jsonl.gz runs/tcga_t_stage/tuned --name=tcga_t_stage

The steps run one after another on one thread, and are timed in CPU seconds. The peak is the best of ten
products of two large float32 matrices in NumPy. The figures join `results/breakdown.json`.
"""

import argparse
import collections
import functools
import os
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from accuracy import RESULTS, record
from threadpoolctl import threadpool_limits

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process

SECONDS: dict[str, float] = collections.Counter()
OPERATIONS: dict[str, float] = collections.Counter()


def timed(step: str, function: Callable) -> Callable:
    def run(*arguments: object) -> object:
        started = time.process_time()
        result = function(*arguments)
        SECONDS[step] += time.process_time() - started
        return result

    return run


def operations(encoder: object, tokens: int) -> int:
    """The multiplications and additions in a row's matrix products."""
    backbone, width = encoder.backbone, encoder.width
    per_token = 4 * width**2 + 2 * width * backbone.intermediate_dim + 2 * tokens * width
    return 2 * backbone.num_layers * tokens * per_token


def peak_operations_per_second(size: int = 2048) -> float:
    matrix, times = np.ones((size, size), "float32"), []
    with threadpool_limits(1):
        for _ in range(10):
            started = time.process_time()
            matrix @ matrix
            times.append(time.process_time() - started)
    return 2 * size**3 / min(times)


def watch(classifier: Classifier) -> None:
    from skin_tf.encoders.encoder import Encoder
    from skin_tf.encoders.lite import LiteEncoder
    from skin_tf.keras_internals import sublayers
    from skin_tf.text import features

    owners = {
        id(layer.backbone): (name, layer)
        for name, part in classifier.model.parts.items()
        for layer in sublayers(part)
        if isinstance(layer, Encoder)
    }

    def encode(lite: LiteEncoder, tokens: np.ndarray, original: Callable = LiteEncoder._states) -> np.ndarray:
        name, encoder = owners[id(lite.backbone)]
        OPERATIONS[name] += operations(encoder, len(tokens))
        return timed(name, original)(lite, tokens)

    def made_timed(step: str, make: Callable, *arguments: object, **options: object) -> Callable:
        return timed(step, make(*arguments, **options))

    features.words_of = timed("n-grams", features.words_of)
    makers = {"sentences_of": "sentences"} | dict.fromkeys(("count_ngrams", "count_within_words"), "n-grams")
    makers |= dict.fromkeys(("_token_function", "sentence_tokens"), "tokens")
    for name, step in makers.items():
        setattr(features, name, functools.partial(made_timed, step, getattr(features, name)))
    LiteEncoder._states = encode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="JSON Lines")
    parser.add_argument("run")
    parser.add_argument("--name", required=True)
    arguments = parser.parse_args()
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")
    prepare_process()
    texts, classifier = pd.read_json(arguments.data, lines=True).text, Classifier.load(arguments.run)
    for _ in range(2):  # Starts every encoder, and traces the graphs.
        classifier.explain(texts[:16], read_threshold=1)
    watch(classifier)
    timed("all", classifier.explain)(texts)

    total, peak = SECONDS.pop("all"), peak_operations_per_second()
    SECONDS["the rest"] = total - sum(SECONDS.values())
    figures = {
        "documents": len(texts),
        "milliseconds": {step: 1000 * seconds / len(texts) for step, seconds in SECONDS.items()},
        "peak_gflops": peak / 1e9,
        "share_of_peak": {step: count / SECONDS[step] / peak for step, count in OPERATIONS.items()}
        | {"all": sum(OPERATIONS.values()) / total / peak},
    }
    record(RESULTS.with_name("breakdown.json"), arguments.name, figures)
    print(pd.DataFrame({name: figures[name] for name in ("milliseconds", "share_of_peak")}).round(2))


if __name__ == "__main__":
    main()
