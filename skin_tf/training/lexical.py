"""Fitting the lexical branch: TF-IDF and a linear SVM, with the features, the penalty and C chosen on dev."""

import dataclasses
import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from skin_tf.corpus import Examples
from skin_tf.evaluation.calibration import Judge, fit_blend
from skin_tf.progress import progress_bar
from skin_tf.text.batching import as_tensor, chunks
from skin_tf.text.features import Featurizer
from skin_tf.text.ngrams import KINDS, NgramVocabulary, ngram_hashes

logger = logging.getLogger(__name__)

# Each path starts in the middle, and goes on in either direction for as long as dev improves.
COSTS = {"l2": (0.1, 0.3, 1.0, 3.0, 10.0), "l1": (0.5, 1.0, 2.0, 4.0, 8.0)}
MAX_NGRAMS = 500_000
MAX_WEIGHTS = 20_000_000  # N-grams times classes.
MAX_CHARACTERS = 60_000_000  # The solver holds its training set in memory.


@dataclass(frozen=True)
class Lexical:
    ngrams: NgramVocabulary
    weights: dict[str, np.ndarray]  # Of a `TfidfLinear`.


def fit_lexical(train: Examples, dev: Examples, judge: Judge, featurizer: Featurizer, seed: int) -> Lexical:
    """`featurizer` says how much of each text the model sees."""
    train, dev = _within_memory(train, "train", seed), _within_memory(dev, "dev", seed)
    judge = dataclasses.replace(judge, targets=dev.targets)
    best_loss, best = np.inf, None
    with progress_bar("lexical", len(KINDS) * len(COSTS), "fit") as bar:
        for kind in KINDS:
            bags, dev_bags = (list(_bags(part.texts, kind, featurizer)) for part in (train, dev))
            hashes = _vocabulary(bags, min(MAX_NGRAMS, MAX_WEIGHTS // train.targets.shape[1]))
            tfidf = TfidfTransformer(sublinear_tf=True)
            features = tfidf.fit_transform(_counts(bags, hashes))
            dev_features = tfidf.transform(_counts(dev_bags, hashes))
            del bags, dev_bags

            for penalty, costs in COSTS.items():
                losses: dict[int, float] = {}
                for index in _downhill(losses, len(costs)):
                    kernel, bias = _fit_svms(
                        features, train.targets, judge.task.multi_label, penalty, costs[index], seed
                    )
                    logits = dev_features @ kernel + bias
                    scale, shift = fit_blend(judge, logits[:, None])
                    losses[index] = judge.loss(logits * scale + shift)
                    if losses[index] < best_loss:
                        weights = {"idf": tfidf.idf_.astype("float32"), "kernel": kernel, "bias": bias}
                        best_loss, best = losses[index], Lexical(NgramVocabulary(kind, hashes), weights)
                        choice = f"n-grams of {kind}, {penalty} penalty, C={costs[index]:g}"
                bar.update()
    assert best is not None
    logger.info("lexical: chose %s; dev loss %.3f", choice, best_loss)
    return best


def _downhill(losses: dict[int, float], size: int) -> Iterator[int]:
    """Yields the untried neighbours of the best index so far, as the caller fills in `losses`."""
    untried = [size // 2]
    while untried:
        yield untried[0]
        best = min(losses, key=losses.__getitem__)
        untried = [index for index in (best + 1, best - 1) if 0 <= index < size and index not in losses]


def _within_memory(examples: Examples, name: str, seed: int) -> Examples:
    order = np.random.default_rng(seed).permutation(len(examples))
    lengths = np.array([len(text) for text in examples.texts])
    fitting = int(np.searchsorted(np.cumsum(lengths[order]), MAX_CHARACTERS, side="right"))
    if fitting == len(examples):
        return examples
    logger.warning(
        "lexical: using %d of the %d %s documents, to stay within memory.", fitting, len(examples), name
    )
    return examples.subset(np.sort(order[:fitting]))


def _bags(texts: Sequence[str], kind: str, featurizer: Featurizer) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each text's distinct n-grams and their counts, from the ops that prediction uses."""
    for chunk in chunks(texts, str):
        for start in range(0, len(chunk), 64):
            batch = as_tensor(chunk[start : start + 64])
            rows, hashes = (
                each.numpy() for each in ngram_hashes(featurizer.tokens(batch)["seen_text"], kind)
            )
            ends = np.cumsum(np.bincount(rows, minlength=len(batch)))
            for found in np.split(hashes[np.argsort(rows, kind="stable")], ends[:-1]):
                distinct, counts = np.unique(found, return_counts=True)
                yield distinct, counts.astype("float32")


def _vocabulary(bags: list[tuple[np.ndarray, np.ndarray]], most: int) -> np.ndarray:
    """The commonest n-grams among those in two documents or more."""
    hashes, documents = np.unique(np.concatenate([found for found, _ in bags]), return_counts=True)
    commonest = np.argsort(-documents, kind="stable")[: min(most, int((documents >= 2).sum()))]
    return np.sort(hashes[commonest]) if len(commonest) else np.array([-1], "int64")  # No text has hash -1.


def _counts(bags: list[tuple[np.ndarray, np.ndarray]], hashes: np.ndarray) -> sparse.csr_matrix:
    ids, values = [], []
    for found, counts in bags:
        places = np.minimum(np.searchsorted(hashes, found), len(hashes) - 1)
        known = hashes[places] == found
        ids.append(places[known].astype("int32"))
        values.append(counts[known])
    row_starts = np.cumsum([0, *map(len, ids)])
    return sparse.csr_matrix(
        (np.concatenate(values), np.concatenate(ids), row_starts), (len(bags), len(hashes))
    )


def _fit_svms(
    features: sparse.csr_matrix, targets: np.ndarray, multi_label: bool, penalty: str, cost: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """One class-balanced SVM for each class against the rest. A class with nothing to learn from says no."""
    classes = targets.shape[1]
    kernel, bias = np.zeros((features.shape[1], classes), "float32"), np.full(classes, -1.0, "float32")
    svm = LinearSVC(
        penalty=penalty, C=cost, class_weight="balanced", tol=1e-2, max_iter=300, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Dev judges the result, however far it got.
        warnings.filterwarnings("ignore", "The number of unique classes")
        if not multi_label and len(np.unique(targets.argmax(axis=1))) > 1:
            svm.fit(features, targets.argmax(axis=1))
            signs = np.array([-1, 1]) if len(svm.classes_) == 2 else 1
            kernel[:, svm.classes_], bias[svm.classes_] = svm.coef_.T * signs, svm.intercept_ * signs
            return kernel, bias
        for column, answers in enumerate(targets.T):
            known = answers >= 0
            if len(np.unique(answers[known])) == 2:
                svm.fit(features if known.all() else features[known], answers[known])
                kernel[:, column], bias[column] = svm.coef_[0], svm.intercept_[0]
            elif (answers == 1).any():
                bias[column] = 1.0
    return kernel, bias
