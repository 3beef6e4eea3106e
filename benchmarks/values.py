"""Scores the model of numbers and dates by itself, on the sets of forms.

    python benchmarks/values.py data                 # Cross-validates on train and dev.
    python benchmarks/values.py data --test          # Trains on those, and scores test.

Hints come from a logistic regression on words for each choice field, which stands in for a form's cascades.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import record
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from skin_tf.data import Examples
from skin_tf.data.cues import read_cues
from skin_tf.parts.corpus import Corpus
from skin_tf.text.batching import as_tensor
from skin_tf.text.cases import sentences_of
from skin_tf.text.inputs import TextRules
from skin_tf.values.fit import fit_values
from skin_tf.values.model import ValueModel

RESULTS = Path(__file__).parent / "results" / "values.json"
RULES = TextRules(cues=read_cues("english"))
FOLDS, FEW, DRAWS = 5, 120, 3
# Each set's fields, with the description that is tried in place of labels.
FIELDS = {
    "tcga_form": {
        "nodes_positive": "The number of lymph nodes that are positive for metastatic carcinoma.",
        "nodes_examined": "The total number of lymph nodes examined.",
        "tumor_size_cm": "The tumour's largest dimension, in cm.",
        "gleason_score": "The Gleason score.",
    },
    "case_form": {
        "age_years": "The patient's age, in years.",
        "albumin_g_dl": "Serum albumin, in g/dL.",
        "bicarbonate": "Serum bicarbonate.",
        "chloride": "Serum chloride.",
        "creatinine_mg_dl": "Serum creatinine, in mg/dL.",
        "diastolic_bp": "Diastolic blood pressure, in mmHg.",
        "heart_rate": "Heart rate, in beats per minute.",
        "height_cm": "Height, in cm.",
        "sodium": "Serum sodium.",
        "systolic_bp": "Systolic blood pressure, in mmHg.",
        "weight_kg": "Weight, in kg.",
    },
    "nda_form": {
        "effective_date": "The date on which the agreement is made effective.",
        "term": "The term of the agreement, in years.",
    },
}
CHOICES = {
    "tcga_form": ["cancer_type", "n_stage", "t_stage"],
    "case_form": ["sex"],
    "nda_form": ["term_unit"],
}


class Form:
    """One set: the rows to train on, and after them any to score."""

    def __init__(self, folder: Path, with_test: bool) -> None:
        splits = ("train", "dev", "test") if with_test else ("train", "dev")
        tables = [pd.read_json(folder / f"{split}.jsonl.gz", lines=True, dtype=False) for split in splits]
        self.name, self.table = folder.name, pd.concat(tables, ignore_index=True)
        self.size = len(tables[0]) + len(tables[1])
        texts = self.table.text[: self.size].tolist()
        self.corpus = Corpus(Examples(list(range(self.size)), texts, np.zeros((self.size, 1), "int8")), RULES)
        self.folds = np.random.default_rng(0).permutation(self.size) % FOLDS
        self.hints = self._hints()
        self._features: dict[str, list[dict]] = {}

    def _hints(self) -> np.ndarray:
        vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=5, ngram_range=(1, 2), max_features=8000)
        words = vectorizer.fit(self.table.text[: self.size]).transform(self.table.text)
        folds, hints = np.pad(self.folds, (0, len(self.table) - self.size), constant_values=FOLDS), []
        for field in CHOICES[self.name]:
            labels = pd.factorize(self.table[field])[0]
            hints.append(np.zeros((len(labels), labels.max() + 1), "float32"))
            for fold in np.unique(folds):
                known = (labels >= 0) & (folds != fold) & (folds != FOLDS)
                model = LogisticRegression(C=100, max_iter=30).fit(words[known], labels[known])
                hints[-1][np.ix_(folds == fold, model.classes_)] = model.predict_proba(words[folds == fold])
        return np.hstack(hints)

    def column(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are filled, and the values."""
        cells = self.table[field]
        plain = cells.astype(str).str.replace("-", "") if kind_of(field) == "date" else cells
        return cells.notna().to_numpy(), pd.to_numeric(plain, errors="coerce").to_numpy(float)

    def fit(self, field: str, most: int | None = None, draw: int = 0) -> tuple[ValueModel, dict, np.ndarray]:
        """With `most` 0, it has the field's description in place of labels."""
        filled, values = self.column(field)
        rows = np.sort(np.random.default_rng(draw).permutation(np.flatnonzero(filled[: self.size]))[:most])
        descriptions = [FIELDS[self.name][field]] if most == 0 else []
        arguments = (rows, values[rows], self.folds[rows], self.hints[: self.size], descriptions, 0)
        return *fit_values(kind_of(field), self.corpus, *arguments), rows

    def predict(self, model: ValueModel, rows: np.ndarray) -> dict[str, np.ndarray]:
        batches = np.array_split(rows, -(-len(rows) // 64))
        name = f"{model.spec.kind} {rows.tobytes().hex()}"
        if name not in self._features:
            sentences = (sentences_of(RULES)(as_tensor(self.table.text[each])) for each in batches)
            self._features[name] = [model.own_features(None, each, {}) for each in sentences]
        answers = [
            model(features | {"hints": self.hints[batch]})
            for features, batch in zip(self._features[name], batches, strict=True)
        ]
        return {key: np.concatenate([each[key] for each in answers]) for key in answers[0]}


def kind_of(field: str) -> str:
    return "date" if field.endswith("date") else "number"


def scores(answers: dict[str, np.ndarray], truths: np.ndarray) -> dict[str, float]:
    """In %. `stated` is the share that is exactly right of the rows that have a value."""
    right = np.isclose(answers["value"], truths, rtol=0, atol=1e-6, equal_nan=True)
    confidence, bins = answers["confidence"], np.minimum(answers["confidence"] * 5, 4).astype(int)
    shares = {
        "right": right.mean(),
        "stated": right[np.isfinite(truths)].mean(),
        "confidence": confidence.mean(),
        "calibration_error": np.abs(np.bincount(bins, right - confidence)).sum() / len(right),
    }
    return {"rows": len(right)} | {name: round(100 * float(share), 1) for name, share in shares.items()}


def cross_validated(form: Form, field: str) -> dict:
    _, held_out, rows = form.fit(field)
    findable = round(100 * float(held_out["findable"].mean()), 1)
    return scores(held_out, form.column(field)[1][rows]) | {"findable": findable}


def tested(form: Form, field: str) -> dict:
    filled, truths = (each[form.size :] for each in form.column(field))

    def answers(most: int | None, draw: int = 0) -> dict[str, np.ndarray]:
        return form.predict(form.fit(field, most, draw)[0], np.arange(form.size, len(form.table)))

    def scored(answers: dict[str, np.ndarray]) -> dict[str, float]:
        return scores({key: each[filled] for key, each in answers.items()}, truths[filled])

    full = answers(None)
    result = scored(full) | {"described": scored(answers(0))["stated"]}
    result["blanks_given_a_value"] = round(
        100 * np.isfinite(full["value"][~filled]).sum() / max((~filled).sum(), 1), 1
    )
    if form.column(field)[0][: form.size].sum() > 3 * FEW:
        result["few"] = round(np.mean([scored(answers(FEW, draw))["stated"] for draw in range(DRAWS)]), 1)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="The folder that holds the sets.")
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    for name, fields in FIELDS.items():
        form = Form(arguments.data / name, arguments.test)
        for field in fields:
            result = (tested if arguments.test else cross_validated)(form, field)
            record(RESULTS, f"{'test' if arguments.test else 'held out'} {name} {field}", result)
            print(name, field, result, flush=True)


if __name__ == "__main__":
    main()
