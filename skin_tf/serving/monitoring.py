"""What the server tells Prometheus."""

import itertools
from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from skin_tf.serving.protocol import Answer

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("skin_requests", "Predict requests.", ["status"], registry=registry)
        self.seconds = Histogram(
            "skin_request_seconds", "Time to answer a predict request.", buckets=_SECONDS, registry=registry
        )
        self.batch_size = Histogram(
            "skin_batch_size", "Documents in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self._documents = Counter("skin_documents", "Documents answered.", registry=registry)
        self._unfamiliar = Counter(
            "skin_unfamiliar_documents", "Documents unlike the training data.", registry=registry
        )
        self._labels = Counter("skin_labels", "Labels given.", ["label"], registry=registry)
        self._decisions = Counter("skin_decisions", "Auto or review.", ["decision"], registry=registry)

    def follow(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(name, meaning, registry=self._registry).set_function(value)

    def count(self, answers: Sequence[Answer]) -> None:
        self._documents.inc(len(answers))
        for answer in answers:
            self._unfamiliar.inc(answer.get("unfamiliar", False))
            for label in itertools.compress(answer.get("classes", ()), answer.get("predicted", ())):
                self._labels.labels(label.decode()).inc()
            for name, decision in answer.items():  # A form has one for each cell.
                if name.endswith("decision") and decision in (b"auto", b"review"):
                    self._decisions.labels(decision.decode()).inc()

    def page(self) -> bytes:
        return generate_latest(self._registry)
