"""Small reviews to test on, and the app as a process."""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import contextmanager

from skin_tf.data.documents import Document
from skin_tf.data.patients import LooseNote, join_notes
from skin_tf.review.codebook import Codebook
from skin_tf.review.folder import review_folder
from skin_tf.review.intake import take_in
from skin_tf.review.records import Decision, Mark
from skin_tf.review.store import Store
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.review import stand_in

LABELS = list(toy.MARKERS)
_LAUNCH = """
import sys
from skin_tf.cli import run
from skin_tf.review import worker
if names := sys.argv.pop(1).split():
    worker.CLASSIFIER, worker.TABLES, worker.FILLER = names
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


def store_of(run):
    return Store(review_folder(run))


def new_store(run, cases, labels=LABELS, multi_label=False):
    """The review of the run folder `run`."""
    store = store_of(run)
    store.folder.mkdir()
    store.prepare()
    take_in(store, cases, "notes.csv", patients=bool(cases[0].notes))
    codebook = Codebook().with_kind(multi_label=multi_label)
    store.set_codebook(codebook.with_labels((None, name, []) for name in labels), layout={})
    return store


def add_label(store, name, descriptions=()):
    codebook = store.codebook()
    store.set_codebook(codebook.with_labels([*codebook.rows(), (None, name, descriptions)]))


def rename(store, **names):
    codebook = store.codebook()
    rows = [(label, names.get(name, name), sentences) for label, name, sentences in codebook.rows()]
    store.set_codebook(codebook.with_labels(rows))


def decide(store, case, labels, marks=(), comment="", reviewer="ann", rechecked=False, suggested=None):
    """Replaces whatever decision stands."""
    marks = [Mark(*mark) for mark in marks]
    decision = Decision(case, labels, marks, comment, reviewer, suggested, rechecked)
    last = next((each.decisions[-1].number for each in store.decided(case)), None)
    return store.decide(decision, replacing=last, revision=store.codebook().revision)


def truth(store, case):
    return [LABELS.index(label) for label in labels_in(store.case(case).text)]


def decide_rightly(store, count, held_out=False):
    cases = store.open_cases(count, held_out=held_out)
    for case in cases:
        decide(store, case, truth(store, case))
    return cases


def store_model(run, labels=LABELS, multi_label=False):
    """A trained model from an hour ago, for which the three markers mean `labels`. Gives its snapshot."""
    texts = [note([label], f"trained {row}") for row in range(12) for label in LABELS]
    stand_in.StandIn(multi_label=multi_label).fit(texts, list(labels) * 12).save(run)
    snapshot = run / RunFolder(run).latest()
    os.utime(snapshot, (snapshot.stat().st_mtime - 3600,) * 2)
    return snapshot.name


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@contextmanager
def running(run_folder, *flags, models=stand_in.NAMES):
    """Yields the process, with the `address` that it printed. It is killed, not stopped, at the end."""
    command = [
        sys.executable,
        "-c",
        _LAUNCH,
        " ".join(models),
        "--stage=review",
        f"--output_dir={run_folder}",
    ]
    with subprocess.Popen([*command, "--port=0", *flags], cwd=toy.ROOT, stdout=subprocess.PIPE) as process:
        try:
            process.address = re.search(r"http://\S+", process.stdout.readline().decode())[0]
            yield process
        finally:
            process.kill()
