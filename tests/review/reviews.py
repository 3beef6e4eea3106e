"""Small reviews to test on, and the app as a process."""

import json
import random
import re
import subprocess
import sys
from contextlib import contextmanager

from skin_tf.data.documents import Document
from skin_tf.data.patients import LooseNote, join_notes
from skin_tf.review.intake import take_in
from skin_tf.review.records import Codebook, Decision, Mark
from skin_tf.review.store import Store
from tests import toy
from tests.review import stand_in

LABELS = list(toy.MARKERS)
_LAUNCH = """
import sys
from skin_tf.cli import run
from skin_tf.review import worker
worker.CLASSIFIER = sys.argv.pop(1) or worker.CLASSIFIER
run()
"""


def deciding_sentence(label):
    return f"The {toy.MARKERS[label]} {toy.MARKERS[label]} was seen."


def note(labels, seed, sentences=6):
    """Filler, with one sentence for each label."""
    generator = random.Random(seed)
    parts = [" ".join(toy.filler(generator, (5, 9))).capitalize() + "." for _ in range(sentences)]
    for label in labels:
        parts.insert(generator.randrange(len(parts)), deciding_sentence(label))
    return " ".join(parts)


def labels_in(text):
    return [label for label in LABELS if toy.MARKERS[label] in text]


def documents(count):
    return [Document(f"n{row}", note([LABELS[row % 3]], row), own_id=True) for row in range(count)]


def patient(name, *texts):
    text, notes, _ = join_notes(
        [LooseNote(each, f"{name}-{at}", True, None) for at, each in enumerate(texts)]
    )
    return Document(name, text, notes=notes, own_id=True)


def new_store(folder, cases, labels=LABELS, multi_label=False):
    store = Store(folder)
    store.prepare()
    take_in(store, cases, "notes.csv", patients=bool(cases[0].notes))
    store.set_task(Codebook(list(labels), [[] for _ in labels], multi_label))
    return store


def decide(store, case, labels, marks=(), comment="", reviewer="ann", rechecked=False):
    """Replaces whatever decision stands."""
    decision = Decision(case, labels, [Mark(*mark) for mark in marks], comment, reviewer, None, rechecked)
    standing = next((each.decision.number for each in store.decided(case)), None)
    return store.decide(decision, replacing=standing, task_revision=store.task().revision)


def truth(store, case):
    return [LABELS.index(label) for label in labels_in(store.case(case).text)]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@contextmanager
def running(run_folder, *flags, classifier=stand_in.NAME):
    """Yields the process, with the `address` that it printed. It is killed, not stopped, at the end."""
    command = [sys.executable, "-c", _LAUNCH, classifier, "--stage=review", f"--output_dir={run_folder}"]
    with subprocess.Popen([*command, "--port=0", *flags], cwd=toy.ROOT, stdout=subprocess.PIPE) as process:
        try:
            process.address = re.search(r"http://\S+", process.stdout.readline().decode())[0]
            yield process
        finally:
            process.kill()
