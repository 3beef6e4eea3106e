"""How long a reviewer waits: for the first case, for the next during a refit, and for a refit.

    python benchmarks/review.py 'data/tcga_t_stage/*.jsonl.gz' --documents 2000 --labels 200

It starts its own `--stage=review` on the documents without their labels, and then answers in Chromium with
the true ones, which must be one for each document and at most ten in all. A case's wait runs from the key
press to the frame that shows the next case, and so includes saving the decision. Other flags go to the app.

With `--fields=a,b:number` it fills that form instead, from the data's own columns, and times the next row.
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.fields import parse_fields, with_fields

PROGRAM = Path(__file__).parents[1] / "run_classifier.py"
REFITS = 5
# Timed in the page, so that the browser's driver is no part of it.
_PRESS = """(key) => new Promise((resolve) => {
  const started = performance.now();
  const learning = document.getElementById("model-status").dataset.kind === "busy";
  const shown = () => requestAnimationFrame(() => resolve([performance.now() - started, learning]));
  const watcher = new MutationObserver(() => { watcher.disconnect(); shown(); });
  watcher.observe(document.getElementById("case"), { attributeFilter: ["data-number"] });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""
_ADD_LABELS = """async (rows) => {
  const { api } = await import("/static/shell.js");
  const { form, revision } = await api("state");
  const names = (field) => [...new Set(rows.flatMap((row) => row[field.name] ?? []))].sort();
  const fields = form.map((field) => ({ ...field, labels: names(field).map((name) => ({ name })) }));
  await api("form/codebook", { fields, revision }, "PUT");
}"""
_TAUGHT = "async () => (await (await import('/static/shell.js')).api('state')).counts.taught"
_SCORED = "async () => (await (await import('/static/shell.js')).api('progress')).curve.at(-1)?.trained_on"


def print_waits(waits: list[tuple[float, bool]]) -> None:
    during = [milliseconds for milliseconds, learning in waits if learning]
    median, slow, worst = np.percentile(during or [np.nan], [50, 95, 100])
    print(
        f"Next case in a refit: median {median:.0f} ms, 95% {slow:.0f}, worst {worst:.0f} of {len(during)}."
    )


def measure_form(page: Page, rows: list[dict[str, str]], wanted: int, pause: float) -> None:
    """Types every true value, whatever is suggested, and leaves the other cells blank."""
    page.wait_for_selector("#case:not([hidden])")
    page.evaluate(_ADD_LABELS, rows)
    page.reload()
    waits = []
    while page.evaluate(_TAUGHT) < wanted:
        time.sleep(pause)
        page.wait_for_selector("#case[aria-busy=false]")
        cells = rows[int(page.locator("#case-name").inner_text().removeprefix("row-"))]
        names = page.locator("#cells .name").all_inner_texts()
        for name in names:
            page.wait_for_selector(f"#cells [data-field='{name}'][aria-current]")
            if name in cells:
                page.locator("#typed").fill(cells[name])
            key = "Enter" if name in cells else "b"
            if name == names[-1]:
                waits.append(page.evaluate(_PRESS, key))
            else:
                page.keyboard.press(key)
    print_waits(waits)
    print(page.locator("#model-status").inner_text(), page.locator("#running-score").inner_text(), sep=". ")


def measure(page: Page, labels: list[str], wanted: int, pause: float, started: float) -> None:
    names = sorted(set(labels))
    for position, name in enumerate(names, 1):
        if position > 3:
            page.get_by_role("button", name="Add a label").click()
        page.get_by_label(f"Label {position}", exact=True).fill(name)
    page.get_by_role("button", name="Start reviewing").click()
    page.wait_for_selector("#case:not([hidden])")
    print(f"First case: {time.perf_counter() - started:.1f} s from the command.", flush=True)

    waits = []

    def teach_up_to(count: int, pause: float) -> None:
        while page.evaluate(_TAUGHT) < count:
            time.sleep(pause)
            page.wait_for_selector("#case[aria-busy=false]")
            row = int(page.locator("#case-name").inner_text().removeprefix("row-"))
            waits.append(page.evaluate(_PRESS, str((names.index(labels[row]) + 1) % 10)))

    def seconds_to_learn(count: int) -> tuple[float, float]:
        """Until the new model has ordered the queue, and until it is scored too."""
        since = time.perf_counter()
        expect(page.locator("#model-status")).to_have_text(
            f"Learnt from {count} documents", timeout=1_800_000
        )
        learnt = time.perf_counter() - since
        while page.evaluate(_SCORED) != count and time.perf_counter() - since < 1_800:
            time.sleep(0.25)
        return learnt, time.perf_counter() - since

    teach_up_to(wanted - REFITS, pause)
    seconds_to_learn(wanted - REFITS)
    refits = []
    for count in range(wanted - REFITS + 1, wanted + 1):
        teach_up_to(count, 0)
        refits.append(seconds_to_learn(count))

    print_waits(waits)
    for what, seconds in zip(("a new queue", "a new score"), zip(*refits, strict=True), strict=True):
        print(f"From a label to {what}, near {wanted}: {', '.join(f'{each:.1f}' for each in seconds)} s.")
    print(page.locator("#running-score").inner_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--documents", type=int, default=2_000)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--pause", type=float, default=1.0, help="Seconds that a case is read for.")
    parser.add_argument("--fields")
    arguments, flags = parser.parse_known_args()
    options = ReadOptions()
    if arguments.fields:
        options = with_fields(options, parse_fields(arguments.fields))
        flags.append(f"--fields={arguments.fields}")
    found = read_documents(arguments.data, options, labelled=True)
    documents = list(itertools.islice(found, arguments.documents))

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        source = Path(scratch, "reports.jsonl")
        rows = ({"id": f"row-{row}", "text": document.text} for row, document in enumerate(documents))
        source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command = [
            sys.executable,
            PROGRAM,
            "--stage=review",
            f"--input={source}",
            f"--output_dir={scratch}/run",
        ]
        started = time.perf_counter()
        with subprocess.Popen([*command, "--port=0", *flags], stdout=subprocess.PIPE, text=True) as app:
            try:
                if not (address := re.search(r"http://127\.0\.0\.1:\S+", app.stdout.readline())):
                    sys.exit("The app did not start.")
                page.goto(address[0])
                page.locator("#who-name").fill("benchmark")
                page.keyboard.press("Enter")
                if arguments.fields:
                    cells = [{cell.field: str(cell.value) for cell in each.cells} for each in documents]
                    measure_form(page, cells, arguments.labels, arguments.pause)
                else:
                    labels = [str(document.label) for document in documents]
                    measure(page, labels, arguments.labels, arguments.pause, started)
            finally:
                app.terminate()


if __name__ == "__main__":
    main()
