"""How the time and peak memory of `--stage=predict` grow with the number of documents.

    python benchmarks/archive.py runs/tcga data/tcga_t_stage/dev.jsonl.gz --documents 10000 100000 --words 40

Each point is a run of the command, on passages cut from the file's texts at random places.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skin_tf.data import ReadOptions, read_documents

PROGRAM = Path(__file__).parents[1] / "run_classifier.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_folder")
    parser.add_argument("data")
    parser.add_argument("--documents", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--words", type=int, default=40)
    arguments, flags = parser.parse_known_args()
    documents = read_documents(arguments.data, ReadOptions(), labelled=False)
    words = [word for document in documents for word in document.text.split()]

    print("| Documents | Seconds | Peak GB |\n|---|---|---|")
    for count in arguments.documents:
        with tempfile.TemporaryDirectory() as scratch:
            source, generator = Path(scratch) / "archive.jsonl", random.Random(0)
            with source.open("w") as lines:
                for _ in range(count):
                    first = generator.randrange(len(words) - arguments.words)
                    print(json.dumps({"text": " ".join(words[first : first + arguments.words])}), file=lines)
            command = [sys.executable, PROGRAM, "--stage=predict", f"--output_dir={arguments.run_folder}"]
            started = time.perf_counter()
            process = subprocess.Popen(
                [*command, f"--input={source}", f"--predictions={scratch}/out.jsonl", *flags]
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("predict failed.")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            print(f"| {count:,} | {time.perf_counter() - started:.0f} | {peak / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main()
