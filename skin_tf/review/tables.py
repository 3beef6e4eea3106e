"""A trained model's weights on n-grams: how they sway an answer, and the model with other values of them."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from skin_tf.data import LabelSet, as_texts
from skin_tf.data.copies import Fingerprints
from skin_tf.data.values import Label


class Slopes(NamedTuple):
    """A text's logits, and how each would change with the weights in its own column of the tables."""

    logits: np.ndarray  # [classes]
    rows: np.ndarray  # The rows that matter to this text, counted through all the tables.
    values: np.ndarray  # [rows, classes]


class Tables:
    """Every weight of a classifier that has a row for each n-gram and a column for each class."""

    def __init__(self, classifier: Any) -> None:
        self._classifier, self._pipeline = classifier, classifier.pipeline_
        classes = len(classifier.classes_)
        shapes = {(len(hashes), classes) for hashes in self._pipeline.ngrams.values()}
        self._tables = [weight for weight in classifier.model.weights if tuple(weight.shape) in shapes]
        self.values = [table.numpy() for table in self._tables]  # As trained.
        self._spec = classifier.model.spec

    def slopes(self, document: Any) -> Slopes:
        import tensorflow as tf

        from skin_tf.text.batching import as_tensor

        features = self._pipeline.featurizer(as_tensor(as_texts([document])))
        variables = [table.value for table in self._tables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(variables)
            logits = self._pipeline.model(features, training=False)["logits"][0]
        gradients = tape.gradient(logits, variables, unconnected_gradients="zero")
        values = np.concatenate([tf.convert_to_tensor(each).numpy() for each in gradients])
        rows = np.flatnonzero(values.any(axis=1))
        return Slopes(logits.numpy(), rows, values[rows])

    @contextmanager
    def changed_by(self, change: np.ndarray) -> Iterator[None]:
        """Adds `change`, which has the rows of all the tables, for a while."""
        parts = np.split(change, np.cumsum([len(each) for each in self.values])[:-1])
        try:
            for table, values, part in zip(self._tables, self.values, parts, strict=False):
                table.assign(values + part)
            yield
        finally:
            for table, values in zip(self._tables, self.values, strict=True):
                table.assign(values)

    def as_new_model(self, classes: Sequence[Label], change: np.ndarray, documents: Sequence[Any]) -> Any:
        """A classifier on the same weights, to be saved with the `change` that it learnt from `documents`."""
        pipeline, fingerprints = self._pipeline, self._pipeline.fingerprints
        version = hashlib.sha256(f"{pipeline.training['version']} {classes}".encode() + change.tobytes())
        if fingerprints and documents:
            fingerprints = vars(Fingerprints(**fingerprints).including(as_texts(documents)))
        if described := self._spec.config.label_descriptions:  # They are listed by name.
            names = dict(zip(pipeline.labels.names, map(str, classes), strict=True))
            described = {names[name]: sentences for name, sentences in described.items()}
            config = dataclasses.replace(self._spec.config, label_descriptions=described)
            pipeline.model.spec = dataclasses.replace(self._spec, config=config)
        renamed = dataclasses.replace(
            pipeline,
            labels=LabelSet(tuple(classes), pipeline.labels.multi_label),
            training=pipeline.training | {"version": version.hexdigest()[:12]},
            # Earlier answers were another model's, so no score or promise may rest on them.
            held_out={name: each for name, each in pipeline.held_out.items() if name == "targets"},
            fingerprints=fingerprints,
        )
        return type(self._classifier)()._adopt(renamed, {})
