"""Tests a trained SkIn's evidence on a file whose rows have `evidence`, a list of character spans.

    python benchmarks/evidence.py runs/tcga data/tcga_t_stage/test.jsonl.gz

Hit rate: of the documents over 512 tokens that have a span, how many have one wholly inside the best window.
Deletion: how far the predicted class's probability falls when that window is cut out of the text.
Both are shown beside windows of the same size that were chosen without the model.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from skin_tf import Classifier

LONG = 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_folder")
    parser.add_argument("data", help="JSON Lines, which may be compressed")
    parser.add_argument("--deletions", type=int, default=300, help="documents in the deletion test")
    arguments = parser.parse_args()

    classifier, random = Classifier.load(arguments.run_folder), np.random.default_rng(0)
    from skin_tf.text.batching import Batcher

    table = pd.read_json(arguments.data, lines=True, dtype=False)
    tokens = list(Batcher(classifier.pipeline_.featurizer.tokens, lambda features: features)(table.text))
    size, selector = classifier.model.selector.window_length, classifier.model.selector
    long = [index for index, each in enumerate(tokens) if each["tokens"] > LONG]
    texts = table.text[long].tolist()
    with classifier.reading_up_to(0):  # The reader has no say in the evidence.
        best = [(each.evidence[0].start, each.evidence[0].end) for each in classifier.explain(texts)]

    def window(index: int, segment: int) -> tuple[int, int]:
        first = np.clip(
            segment * selector.segment_length - selector.segment_length // 4,
            0,
            tokens[index]["length"] - size,
        )
        return tokens[index]["token_starts"][first], tokens[index]["token_ends"][first + size - 1]

    segments = [-(-tokens[index]["length"] // selector.segment_length) for index in long]
    windows = {
        "best": best,
        "random": [
            window(index, random.integers(count)) for index, count in zip(long, segments, strict=True)
        ],
        "first": [window(index, 0) for index in long],
    }

    print(f"Hit rate of a {size}-token window, with its 95% Wilson interval:")
    for name, spans in windows.items():
        hits = [
            any(start <= first and last <= end for first, last in marked)
            for (start, end), marked in zip(spans, table.evidence[long], strict=True)
            if marked
        ]
        low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
        print(f"  {name:8}{np.mean(hits):.1%} ({low:.1%} to {high:.1%}) of {len(hits)} documents")

    if sample := random.permutation(len(texts))[: arguments.deletions].tolist():
        whole = classifier.predict_proba([texts[index] for index in sample])
        print("Mean fall of the predicted class's probability without the window, with its 95% interval:")
        for name in ("best", "random"):
            cut = [f"{texts[i][: windows[name][i][0]]} {texts[i][windows[name][i][1] :]}" for i in sample]
            falls = (whole - classifier.predict_proba(cut))[np.arange(len(cut)), whole.argmax(axis=1)]
            margin = 1.96 * falls.std(ddof=1) / np.sqrt(len(falls))
            print(f"  {name:8}{falls.mean():.3f} ± {margin:.3f} over {len(falls)} documents")


if __name__ == "__main__":
    main()
