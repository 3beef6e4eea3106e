"""A load test of `--stage=serve` over the loopback, with the model replaced midway.

    python benchmarks/server.py runs/tcga data/tcga_t_stage/test.jsonl.gz --clients 16 --requests 5000

It starts its own server, on a copy of the model. Each request holds one document. The same documents go
through `Classifier.explain` first, for the speed and the answers to compare with; neither time includes
starting up. The server's time includes saving and loading the new model, and the clients' own work.
"""

import argparse
import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from skin_tf import Classifier
from skin_tf.cli.serve import TOKEN_VARIABLE
from skin_tf.data import ReadOptions, read_documents

PROGRAM = Path(__file__).parents[1] / "run_classifier.py"


class Client(threading.local):
    """A connection for each thread."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def call(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        try:
            self.connection.request("POST" if body else "GET", path, body)
            response = self.connection.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            return 0, b""

    def predict(self, text: str) -> tuple[list[float] | None, float]:
        started = time.perf_counter()
        status, body = self.call("/v1/models/skin:predict", json.dumps({"instances": [text]}).encode())
        probabilities = json.loads(body)["predictions"][0]["probabilities"] if status == 200 else None
        return probabilities, time.perf_counter() - started

    def metric(self, name: str) -> float:
        found = re.search(rf"^{name} (\S+)", self.call("/metrics")[1].decode(), re.MULTILINE)
        return float(found[1]) if found else float("nan")  # Memory is reported on Linux only.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run_folder")
    parser.add_argument("data")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=5_000)
    arguments = parser.parse_args()
    documents = read_documents(arguments.data, ReadOptions(), labelled=False)
    texts = list(itertools.islice(itertools.cycle(each.text for each in documents), arguments.requests))

    classifier = Classifier.load(arguments.run_folder)
    classifier.explain(texts[:8])
    started = time.perf_counter()
    expected = [list(prediction.probabilities.values()) for prediction in classifier.explain(texts)]
    predict_seconds = time.perf_counter() - started

    with tempfile.TemporaryDirectory() as served:
        classifier.save(served)
        command = [sys.executable, PROGRAM, "--stage=serve", f"--output_dir={served}", "--port=0"]
        environment = os.environ | {TOKEN_VARIABLE: ""}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
            try:
                if not (address := re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())):
                    sys.exit("The server did not start.")
                client, results = Client(int(address[1])), []
                print("| Requests | Version | Server's GB |\n|---|---|---|")
                started = time.perf_counter()
                with ThreadPoolExecutor(arguments.clients) as clients:
                    for count, result in enumerate(clients.map(client.predict, texts), 1):
                        results.append(result)
                        if count == len(texts) // 2:
                            classifier.save(served, overwrite=True)
                        if count % max(1, len(texts) // 10) == 0:
                            client.connection.close()  # It may have been idle for too long.
                            version = client.metric("skin_model_version")
                            memory = client.metric("process_resident_memory_bytes") / 1e9
                            print(f"| {count:,} | {version:.0f} | {memory:.2f} |", flush=True)
                server_seconds = time.perf_counter() - started
                batch = client.metric("skin_batch_size_sum") / client.metric("skin_batch_size_count")
            finally:
                server.terminate()

    answers, seconds = zip(*results, strict=True)
    gaps = [np.abs(np.subtract(*pair)).max() for pair in zip(answers, expected, strict=True) if pair[0]]
    median, slow = np.percentile(seconds, [50, 99]) * 1000
    print(f"\nErrors: {answers.count(None)} of {len(answers):,}. Exit status: {server.returncode}.")
    print(f"Largest difference from predict: {max(gaps, default=float('nan')):.1e}.")
    print(
        f"Documents a second: {len(texts) / server_seconds:.1f} served, {len(texts) / predict_seconds:.1f} "
        f"by predict ({predict_seconds / server_seconds:.0%})."
    )
    print(f"Latency: median {median:.0f} ms, 99th percentile {slow:.0f} ms. Mean batch: {batch:.1f}.")


if __name__ == "__main__":
    main()
