"""How training's CPU time and memory grow with the number of documents, and over repeated fits.

    python benchmarks/growth.py data/newsgroups --documents=500,5000 --models=linear,quick
    python benchmarks/growth.py data/tcga_form --documents=200,2000 --models=form
    python benchmarks/growth.py data/tcga_t_stage --fits=10

The documents are drawn from all of a set's splits, and nothing is scored. Each size has a process of its
own, which first trains on a few, so that starting up is not timed. `form` is the ten fields of `forms.py`
under `quick`. `--fits` fits the default on 16 short texts again and again in one process.
"""

import argparse
import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from accuracy import MODELS, RESULTS, read, record
from forms import TEN, tables

from skin_tf import Classifier, Form
from skin_tf.cli.main import prepare_process
from skin_tf.progress import peak_memory_bytes

WARM_UP = 60


def train(folder: Path, count: int, model: str) -> dict:
    prepare_process()
    table = (
        pd.concat(tables(folder), ignore_index=True).drop_duplicates("text").sample(frac=1, random_state=0)
    )
    for rows in (table[-WARM_UP:], table[:count]):
        started = time.process_time()
        if model == "form":
            Form(TEN, recipe="quick").fit(rows.text, rows)
        else:
            Classifier(**MODELS[model]).fit(rows.text, rows.label)
    seconds = time.process_time() - started
    return {"cpu_seconds": round(seconds, 1), "peak_gb": round(peak_memory_bytes() / 1e9, 2)}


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
    parser.add_argument("--models", default="quick")
    parser.add_argument("--fits", type=int, default=0)
    arguments = parser.parse_args()
    results, counts = RESULTS.with_name("growth.json"), filter(None, arguments.documents.split(","))
    for model, count in itertools.product(arguments.models.split(","), map(int, counts)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(train, arguments.data, count, model).result()
        record(results, f"{arguments.data.name}/{model}/{count}", figures)
        print(f"| `{model}` | {count:,} | {figures['cpu_seconds']:,} | {figures['peak_gb']} |", flush=True)
    if arguments.fits:
        record(results, "repeated fits", repeat(arguments.data, arguments.fits))


if __name__ == "__main__":
    main()
