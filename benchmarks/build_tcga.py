"""Rebuilds tcga_t_stage, the benchmark of tumour stage in pathology reports, from its public sources.

    python benchmarks/build_tcga.py data/tcga_t_stage [--sources FOLDER]

The reports are The Cancer Genome Atlas's, made machine-readable by Kefeli and Tatonetti, and the labels are
its pathologic stage. `evidence` marks where a pattern finds the true stage spelled out. Never train on it.
"""

import argparse
import csv
import gzip
import io
import json
import random
import re
import urllib.request
from pathlib import Path
from typing import Any

from skin_tf.errors import UserError
from skin_tf.files import atomic_path

_HOST = "https://raw.githubusercontent.com"
_TNM = f"{_HOST}/tatonetti-lab/tnm-stage-classifier/6db2e475a3ce64e88a2889172ea08d82082b2228"  # MIT
_PATHREP = f"{_HOST}/rachitsaluja/PathRep-Bench/c2034c4e903e5cfdff2cf9683901a7ab9c699d07"  # Apache-2.0
SOURCES = {
    "T14_test.csv": f"{_TNM}/Demo/T14_test.csv",
    "TCGA_T14_patients.csv": f"{_TNM}/TCGA_Metadata/TCGA_T14_patients.csv",
    "val.csv": f"{_PATHREP}/data/val.csv",
    "test.csv": f"{_PATHREP}/data/test.csv",
}
STAGES = ("T1", "T2", "T3", "T4")
BARCODE_LENGTH = 12
MIN_WORDS = 30
DEV_SIZE = 160

Table = list[dict[str, str]]
Record = dict[str, Any]


def read_source(name: str, folder: Path | None) -> Table:
    if folder is None:
        try:
            with urllib.request.urlopen(SOURCES[name], timeout=60) as response:
                data = response.read()
        except OSError as error:
            raise UserError(
                f"Cannot download {SOURCES[name]}: {error}. Give the four files with --sources."
            ) from None
    elif (folder / name).is_file():
        data = (folder / name).read_bytes()
    elif (folder / f"{name}.gz").is_file():
        data = gzip.decompress((folder / f"{name}.gz").read_bytes())
    else:
        raise UserError(f"{folder} has no {name} or {name}.gz. Fetch it from {SOURCES[name]}.")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def make_record(patient: str, text: str, stage: str) -> Record:
    mentions = re.finditer(rf"\b(?:y?[pP])?{stage}(?![0-9])", text)
    return {
        "id": patient,
        "text": text,
        "label": stage,
        "evidence": [list(found.span()) for found in mentions],
    }


def build_splits(tables: dict[str, Table]) -> dict[str, list[Record]]:
    test = [
        make_record(row["patient_filename"][:BARCODE_LENGTH], row["text"], STAGES[int(row["label"])])
        for row in tables["T14_test.csv"]
    ]
    test_patients = {record["id"] for record in test}
    stage_of = {
        row["case_submitter_id"]: row["ajcc_pathologic_t"][:2] for row in tables["TCGA_T14_patients.csv"]
    }
    pool = []
    for row in tables["val.csv"] + tables["test.csv"]:
        patient, text = row["bcr_patient_barcode"], row["text"]
        if (
            patient not in test_patients
            and stage_of.get(patient) in STAGES
            and len(text.split()) >= MIN_WORDS
        ):
            pool.append(make_record(patient, text, stage_of[patient]))
    for records in (pool, test):
        records.sort(key=lambda record: record["id"])
        random.Random(0).shuffle(records)
    return {"train": pool[DEV_SIZE:], "dev": pool[:DEV_SIZE], "test": test}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output_dir", type=Path, help="where to write train, dev and test.jsonl.gz")
    parser.add_argument("--sources", type=Path, help="a folder with the four source files, plain or gzipped")
    options = parser.parse_args(arguments)
    try:
        splits = build_splits({name: read_source(name, options.sources) for name in SOURCES})
        for name, records in splits.items():
            lines = "".join(json.dumps(record) + "\n" for record in records)
            with atomic_path(options.output_dir / f"{name}.jsonl.gz") as partial:
                partial.write_bytes(gzip.compress(lines.encode(), mtime=0))  # The same bytes on every run.
            print(f"{name}: {len(records):,} reports")
    except (UserError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
