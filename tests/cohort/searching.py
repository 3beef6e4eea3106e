"""A small review to search, whose index is counted in this process."""

import functools
import random

from skin_tf.data.cues import read_cues
from skin_tf.data.documents import Document
from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.preparation import index_path

FINDINGS = ["A small pleural effusion is seen.", "Effusions blunt both angles.", "Left pleural effusion."]
_USUAL = [
    "The heart is normal.",
    "The bones are intact.",
    "There is no pleural effusion.",
    "No pneumothorax.",
]


def reports(count=60, true=6):
    """The first are the true cases. All name a patient."""
    generator, documents = random.Random(0), []
    for row in range(count):
        sentences = generator.sample(_USUAL[:2] if row < true else _USUAL, 2)
        sentences += [FINDINGS[row % 3]] * (row < true)
        documents.append(Document(f"r{row}", f"Mrs Quill, film {row}. " + " ".join(sentences), own_id=True))
    return documents


def is_true(text):
    return any(finding in text for finding in FINDINGS)


@functools.cache
def _index(texts):
    return Index.of(texts, read_cues("english"))


def with_index(store):
    """Saves the app from starting a process."""
    population = Population(store)
    _index(tuple(population.texts())).save(index_path(store.folder, population, read_cues("english")))
    return store
