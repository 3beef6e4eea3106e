"""A model without TensorFlow, whose answers can be worked out by hand, and a way to serve an app."""

import threading
import time
from contextlib import contextmanager

import httpx2
import numpy as np
import uvicorn

from skin_tf.errors import UserError
from skin_tf.serving import web
from skin_tf.serving.protocol import Signature


class StandIn:
    """Calls a text `long` if it has over five bytes, and echoes it. Waits while `gate` is closed."""

    def __init__(self, mark=0):
        self.mark, self.batches, self.gate = mark, [], threading.Event()
        self.gate.set()
        self.passes = None  # A text that does not wait at the gate.
        self.signatures = {
            "serving_default": Signature("text", 1, self.run, {"inputs": {"text": {}}}),
            "notes": Signature("notes", 2, self.run, {"inputs": {"notes": {}}}),
        }

    def run(self, batch):
        self.batches.append(batch.tolist())
        assert batch.tolist() == [self.passes] or self.gate.wait(60)
        texts = [row if batch.ndim == 1 else b"|".join(filter(None, row)) for row in batch]
        if b"refused" in texts:
            raise UserError("The model refused a text.")
        if b"secret crash" in texts:
            raise RuntimeError("Cannot read secret crash")
        long = np.array([len(text) > 5 for text in texts])
        return {
            "classes": np.array([[b"short", b"long"]] * len(texts), object),
            "predicted": np.stack([~long, long], axis=1),
            "echo": np.array(texts, object),
            "mark": np.full(len(texts), self.mark),
            "unfamiliar": np.array([not text for text in texts]),
            "decision": np.array([b"auto" if text else b"review" for text in texts], object),
        }


def wait_until(condition, seconds=120):
    started = time.monotonic()
    while not (value := condition()):
        assert (waited := time.monotonic() - started) < seconds, "Gave up waiting."
        time.sleep(0.01 + min(waited / 10, 0.5))  # Asking often takes the processor from what is awaited.
    return value


@contextmanager
def serving(app):
    """Yields a client of `app`, which runs on a free port of the loopback."""
    with web.listen("127.0.0.1", 0) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=web.address_of(listener), timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
