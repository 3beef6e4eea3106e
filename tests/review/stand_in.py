"""A classifier with the interface that the review uses, and no TensorFlow: naive Bayes over words."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import CountVectorizer

from skin_tf.data.patients import NOTE_BREAK
from skin_tf.files import write_json
from skin_tf.results.records import Evidence, Prediction
from skin_tf.storage.run_folder import DESCRIPTION, FORMAT_VERSION, RunFolder

NAME = "tests.review.stand_in:StandIn"


def joined(document):
    return document if isinstance(document, str) else NOTE_BREAK.join(document)


class StandIn:
    def __init__(self, label_descriptions=None, multi_label=False, **settings):
        self.descriptions, self.labels = label_descriptions or {}, SimpleNamespace(multi_label=multi_label)
        self.pipeline_ = SimpleNamespace(training={"layout": {}})
        self.model = SimpleNamespace(thresholds=0.5, part_weights={})

    def fit(self, texts, labels, *, evidence=None, unlabelled=None, groups=None):
        self.given = {"texts": texts, "labels": labels, "evidence": evidence, "groups": groups}
        rows = [row if isinstance(row, dict) else {row: 1} for row in labels]
        self.classes_ = sorted({*self.descriptions, *(name for row in rows for name in row)})
        texts = list(map(joined, texts))
        for name, sentences in self.descriptions.items():
            texts, rows = [*texts, " ".join(sentences)], [*rows, {name: 1}]
        self._words = CountVectorizer(binary=True).fit(texts)
        words = self._words.transform(texts).toarray()
        targets = np.array([[row.get(name, 0) for name in self.classes_] for row in rows])
        self._weights = self._weights_of(words, targets)
        others = ~np.eye(len(texts), dtype=bool)
        self.held_out_probabilities_ = [
            self._activate(words[row] @ self._weights_of(words[others[row]], targets[others[row]]))
            for row in range(len(labels))
        ]
        return self

    def _weights_of(self, words, targets):
        """Only a word that is much commoner in a class than outside it counts."""
        inside, outside = (
            words.T @ each / np.maximum(each.sum(axis=0), 1) for each in (targets, 1 - targets)
        )
        return np.maximum(inside - outside - 0.5, 0) * 12

    def _activate(self, logits):
        return expit(logits - 2) if self.labels.multi_label else softmax(logits)

    def _logits(self, texts):
        return self._words.transform(texts).toarray() @ self._weights

    def explain(self, documents):
        return [self._prediction(document) for document in documents]

    def _prediction(self, document):
        multi, notes = self.labels.multi_label, [document] if isinstance(document, str) else document
        probabilities = self._activate(self._logits([joined(document)])[0])
        chosen = np.flatnonzero(probabilities > 0.5) if multi else [probabilities.argmax()]
        found = [
            (at, each)
            for at, note in enumerate(notes)
            for each in re.finditer(r"\S.{0,250}?(\.(?=\s)|$)", note, re.M)
        ]
        evidence = []
        for column in chosen if found else ():
            scores = self._logits([each[0] for _, each in found])[:, column]
            for at, best in (found[row] for row in np.argsort(-scores, kind="stable")[:2] if scores[row] > 0):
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
        description = {
            "format_version": FORMAT_VERSION,
            "labels": {"classes": self.classes_, "multi_label": self.labels.multi_label},
            "training": self.pipeline_.training,
            "given": self.given,
            "spec": {"config": {"label_descriptions": self.descriptions or None}},
        }
        name = folder.add_snapshot("train", lambda inside: write_json(inside / DESCRIPTION, description))
        folder.publish({"train": name})

    @classmethod
    def load(cls, path):
        stored = json.loads(Path(path, RunFolder(path).latest(), DESCRIPTION).read_text())
        descriptions = stored["spec"]["config"]["label_descriptions"]
        return cls(descriptions, stored["labels"]["multi_label"]).fit(**stored["given"])
