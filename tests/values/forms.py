"""Small corpora, and a model's answers for texts."""

import numpy as np

from skin_tf.data import Examples
from skin_tf.data.cues import read_cues
from skin_tf.data.fields import Field
from skin_tf.parts.corpus import Corpus
from skin_tf.text.batching import as_tensor
from skin_tf.text.cases import sentences_of
from skin_tf.text.inputs import TextRules
from skin_tf.values.fit import fit_values

CUES = read_cues("english")


def fit(texts, values, kind="number", hints=None, descriptions=(), patients=False, highlights=None, name="x"):
    """The first texts have `values`, and the rest are blank."""
    examples = Examples(
        list(range(len(texts))), texts, np.zeros((len(texts), 1), "int8"), highlights=highlights
    )
    corpus, rows = Corpus(examples, TextRules(patients, CUES)), np.arange(len(values))
    hints = np.zeros((len(texts), 0)) if hints is None else hints
    return fit_values(
        Field(name, kind), corpus, rows, np.array(values, float), rows % 3, hints, descriptions, 0
    )


def features_of(model, texts):
    return model.own_features(None, sentences_of(TextRules(model.spec.patients, CUES))(texts), {})


def answers(model, texts, hints=None):
    features = features_of(model, as_tensor(texts)) | ({} if hints is None else {"hints": np.float32(hints)})
    return {name: each.numpy() for name, each in model(features).items()}


def shown(answer, text, row=0):
    """The words of each term."""
    spans = zip(answer["value_start"][row], answer["value_end"][row], strict=True)
    return [text[start:end] for start, end in spans if start >= 0]
