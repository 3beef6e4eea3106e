"""How the time and peak memory of `--stage=predict` grow with the number of documents.

    python benchmarks/archive.py runs/tcga data/tcga_t_stage/test.jsonl.gz --documents 10000 100000

Each point is a run of the command, on whole texts drawn from the file at random, each with a number of its
own at the end. The figures join `results/archive.json`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from accuracy import RESULTS, record

from skin_tf.data import ReadOptions, read_documents

PROGRAM = Path(__file__).parents[1] / "run_classifier.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_folder")
    parser.add_argument("data")
    parser.add_argument("--documents", type=int, nargs="+", default=[10_000, 100_000])
    arguments, flags = parser.parse_known_args()
    documents = read_documents(arguments.data, ReadOptions(), labelled=False)
    texts = [document.text for document in documents]

    print("| Documents | CPU seconds | Peak GB |\n|---|---|---|")
    for count in arguments.documents:
        with tempfile.TemporaryDirectory() as scratch:
            source, generator = Path(scratch) / "archive.jsonl", random.Random(0)
            with source.open("w") as lines:
                for number, text in enumerate(generator.choices(texts, k=count)):
                    print(json.dumps({"text": f"{text}\n{number}"}), file=lines)
            command = [sys.executable, PROGRAM, "--stage=predict", f"--output_dir={arguments.run_folder}"]
            process = subprocess.Popen(
                [*command, f"--input={source}", f"--predictions={scratch}/out.jsonl", *flags]
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("predict failed.")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            seconds = usage.ru_utime + usage.ru_stime
            figures = {"cpu_seconds": seconds, "peak_gb": peak / 1e9}
            record(RESULTS.with_name("archive.json"), str(count), figures)
            print(f"| {count:,} | {seconds:.0f} | {peak / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main()
