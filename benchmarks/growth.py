"""How training's CPU time and memory grow with the number of documents, and over repeated fits.

    python benchmarks/growth.py data/tcga_t_stage --documents=1000,10000 --recipe=quick
    python benchmarks/growth.py data/tcga_t_stage --fits=10

A larger set is made from train by giving each document a third of its sentences from another of its class,
and a few words of its own, so that no two are alike and the vocabulary grows. Each size has a process of its
own. `--fits` fits the default on 16 short texts again and again in one process.
"""

import argparse
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from accuracy import RESULTS, read, record

from skin_tf import Classifier
from skin_tf.cli.main import prepare_process
from skin_tf.progress import peak_memory_bytes


def mixed(folder: Path, count: int) -> tuple[list[str], list[str]]:
    (table, labels), generator = read(folder, "train"), random.Random(0)
    alike = {label: rows.text.tolist() for label, rows in table.groupby(labels)}
    texts, chosen = [], [labels[index % len(table)] for index in range(count)]
    for index, label in enumerate(chosen):
        own, other = table.text[index % len(table)].split(". "), generator.choice(alike[label]).split(". ")
        sentences = [generator.choice(other) if generator.random() < 1 / 3 else each for each in own]
        texts.append(". ".join(f"{each} x{generator.randrange(10 * count):x}" for each in sentences))
    return texts, chosen


def train(folder: Path, count: int, settings: dict) -> dict:
    prepare_process()
    texts, labels = mixed(folder, count)
    Classifier(**settings).fit(texts, labels)
    return {"cpu_seconds": round(time.process_time()), "peak_gb": round(peak_memory_bytes() / 1e9, 2)}


def repeat(folder: Path, fits: int) -> dict:
    table, labels = read(folder, "train")
    resident = []
    for _ in range(fits):
        Classifier().fit(table.text[:16].str[:200], labels[:16])
        resident.append(int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) // 1000)
        print(f"{resident[-1]} MB", flush=True)
    return {"resident_mb": resident}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", default="")
    parser.add_argument("--recipe", default="quick")
    parser.add_argument("--fits", type=int, default=0)
    arguments = parser.parse_args()
    results = RESULTS.with_name("growth.json")
    for count in map(int, filter(None, arguments.documents.split(","))):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(train, arguments.data, count, {"recipe": arguments.recipe}).result()
        record(results, f"{arguments.recipe}/{count}", figures)
        print(f"| {count:,} | {figures['cpu_seconds']:,} | {figures['peak_gb']} |", flush=True)
    if arguments.fits:
        record(results, "repeated fits", repeat(arguments.data, arguments.fits))


if __name__ == "__main__":
    main()
