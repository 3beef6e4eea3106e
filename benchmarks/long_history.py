"""The peak memory of `--stage=predict` on one very long history, with four short ones beside it.

    python benchmarks/long_history.py data/openi_charts runs/charts --notes=5000

The run folder holds a model of patients, such as the one that `patients.py` trains. A note is about 5,000
characters of test's reports. A number in each sentence keeps it from being a copy, which would cost less.
Results join `results/patients.json`.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from accuracy import RESULTS, read, record

NOTE_CHARACTERS = 5_000  # On average: notes that all have one length are taken to have been cut short.


def note(number: int, reports: list[str], generator: random.Random) -> str:
    text, size = "", NOTE_CHARACTERS + number % 100 * 2 - 99
    while len(text) < size:
        text += generator.choice(reports).replace(". ", f" {number} {len(text)}. ") + "\n"
    return text[:size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--notes", type=int, default=5_000)
    arguments = parser.parse_args()
    reports, generator = list(read(arguments.data, "test")[0].text), random.Random(0)
    patients = ["long"] * arguments.notes + ["a", "b", "c", "d"]
    with tempfile.TemporaryDirectory() as scratch:
        notes, predictions = Path(scratch) / "notes.jsonl", Path(scratch) / "predictions.jsonl"
        with notes.open("w") as file:
            for number, patient in enumerate(patients):
                print(json.dumps({"patient": patient, "text": note(number, reports, generator)}), file=file)
        flags = [f"--output_dir={arguments.run}", f"--input={notes}", f"--predictions={predictions}"]
        command = [sys.executable, Path(__file__).parents[1] / "run_classifier.py", "--stage=predict"]
        subprocess.run([*command, "--patient_column=patient", *flags], check=True)
        answered = len(predictions.read_text().splitlines())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = {
        "characters": arguments.notes * NOTE_CHARACTERS,
        "patients_answered": answered,
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }
    record(RESULTS.with_name("patients.json"), f"{arguments.run.name}/{arguments.notes} notes", figures)
    print(figures)


if __name__ == "__main__":
    main()
