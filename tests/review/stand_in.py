"""A classifier with the interface that the review uses, and no TensorFlow: a linear model over words."""

import copy
import json
import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, softmax

from skin_tf.data.patients import NOTE_BREAK
from skin_tf.files import write_json
from skin_tf.results.records import Evidence, Prediction
from skin_tf.review.tables import Slopes
from skin_tf.storage.run_folder import DESCRIPTION, FORMAT_VERSION, RunFolder

NAMES = tuple(
    f"tests.review.{name}"
    for name in ("stand_in:StandIn", "stand_in:StandInTables", "stand_in_form:StandInFiller")
)


def joined(document):
    return document if isinstance(document, str) else NOTE_BREAK.join(document)


def words_of(text):
    return set(re.findall(r"\w\w+", text.lower()))


class StandIn:
    def __init__(self, label_descriptions=None, multi_label=False, **settings):
        self.descriptions, self.labels = label_descriptions or {}, SimpleNamespace(multi_label=multi_label)
        self.pipeline_ = SimpleNamespace(training={"layout": {}})
        self.model = SimpleNamespace(thresholds=0.5, part_weights={})

    def fit(self, texts, labels, *, unlabelled=None, **more):
        self.given = {"texts": texts, "labels": labels, **more}
        rows = [row if isinstance(row, dict) else {row: 1} for row in labels]
        self.classes_ = sorted({*self.descriptions, *(name for row in rows for name in row)}, key=str)
        texts = list(map(joined, texts))
        for name, sentences in self.descriptions.items():
            texts, rows = [*texts, " ".join(sentences)], [*rows, {name: 1}]
        self.words = sorted(set().union(*map(words_of, texts)))
        words = self.present(texts)
        targets = np.array([[row.get(name, 0) for name in self.classes_] for row in rows])
        self.weights = self._weights_of(words, targets)
        others = ~np.eye(len(texts), dtype=bool)
        self.held_out_probabilities_ = [
            self._activate(words[row] @ self._weights_of(words[others[row]], targets[others[row]]) - 2)
            for row in range(len(labels))
        ]
        return self

    def present(self, texts):
        return np.array([[word in found for word in self.words] for found in map(words_of, texts)], float)

    def _weights_of(self, words, targets):
        """Only a word that is much commoner in a class than outside it counts."""
        inside, outside = (
            words.T @ each / np.maximum(each.sum(axis=0), 1) for each in (targets, 1 - targets)
        )
        return np.maximum(inside - outside - 0.5, 0) * 12

    def _activate(self, logits):
        return expit(logits) if self.labels.multi_label else softmax(logits, axis=-1)

    def logits(self, texts):
        return self.present(texts) @ self.weights - 2

    def predict_proba(self, documents):
        return self._activate(self.logits(list(map(joined, documents))))

    def explain(self, documents):
        return [self._prediction(document) for document in documents]

    def _prediction(self, document):
        multi, notes = self.labels.multi_label, [document] if isinstance(document, str) else document
        (probabilities,) = self.predict_proba([document])
        chosen = np.flatnonzero(probabilities >= 0.5) if multi else [probabilities.argmax()]
        found = [
            (at, each)
            for at, note in enumerate(notes)
            for each in re.finditer(r"\S.{0,250}?(\.(?=\s)|$)", note, re.M)
        ]
        evidence = []
        for column in chosen if found else ():
            scores = self.logits([each[0] for _, each in found])[:, column] + 2
            for at, best in (found[row] for row in np.argsort(-scores, kind="stable")[:2] if scores[row] > 1):
                label = self.classes_[column] if multi else None
                evidence.append(Evidence(*best.span(), best[0], 1.0, label, at))
        names = [self.classes_[column] for column in chosen]
        by_class = dict(zip(self.classes_, probabilities, strict=True))
        answer = (None, names) if multi else (names[0], None)
        return Prediction(0, *answer, by_class, probabilities.max(), evidence, 0, False, False, [])

    def suggest(self, documents, count):
        """The shortest first, which a test can tell from the review's own random order."""
        return sorted(range(len(documents)), key=lambda at: len(joined(documents[at])))[:count]

    def save(self, path, *, overwrite=False):
        folder = RunFolder(path)
        assert overwrite or not folder.published()
        config = {"label_descriptions": self.descriptions or None, "labelled": bool(self.given["labels"])}
        description = {
            "format_version": FORMAT_VERSION,
            "labels": {"classes": self.classes_, "multi_label": self.labels.multi_label},
            "training": self.pipeline_.training,
            "spec": {"config": config},
            "given": self.given,
            "words": self.words,
            "weights": self.weights.tolist(),
        }
        name = folder.add_snapshot("train", lambda inside: write_json(inside / DESCRIPTION, description))
        folder.publish({"train": name})

    @classmethod
    def load(cls, path):
        stored = json.loads(Path(path, RunFolder(path).latest(), DESCRIPTION).read_text())
        loaded = cls(stored["spec"]["config"]["label_descriptions"], stored["labels"]["multi_label"])
        loaded.classes_, loaded.given = stored["labels"]["classes"], stored["given"]
        loaded.words, loaded.weights = stored["words"], np.array(stored["weights"])
        return loaded


class StandInTables:
    def __init__(self, classifier):
        self._classifier, self.values = classifier, [classifier.weights.copy()]

    def slopes(self, document):
        (logits,), (present,) = (
            each([joined(document)]) for each in (self._classifier.logits, self._classifier.present)
        )
        rows = np.flatnonzero(present)
        return Slopes(logits, rows, np.ones((len(rows), len(logits))))

    @contextmanager
    def changed_by(self, change):
        self._classifier.weights += change
        yield
        self._classifier.weights[:] = self.values[0]

    def as_new_model(self, classes, change, documents):
        renamed = copy.copy(self._classifier)
        renamed.classes_ = classes
        return renamed
