"""Fitting the lexical branch, with the kind of n-gram, the penalty and C chosen on dev."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import KFold

from skin_tf.config import Config
from skin_tf.data import Examples
from skin_tf.ensemble.calibration import Judge, dev_luck, fit_blend
from skin_tf.progress import progress_bar
from skin_tf.text.batching import as_tensor, chunks
from skin_tf.text.features import Featurizer
from skin_tf.text.ngrams import KINDS, QUANTITIES, NgramVocabulary, ngram_hashes
from skin_tf.training.svms import Weights, fit_naive_bayes_svms, fit_svms

logger = logging.getLogger(__name__)

# Each path starts in the middle, and goes on in either direction for as long as dev improves.
COSTS = {"l2": (0.1, 0.3, 1.0, 3.0, 10.0), "l1": (0.5, 1.0, 2.0, 4.0, 8.0)}
QUANTITY_COST = 0.05
MAX_NGRAMS = 500_000
MAX_WEIGHTS = 20_000_000  # N-grams times classes.
MAX_CHARACTERS = 60_000_000  # The solver holds its training set in memory.
SMALL_DEV = 1000  # With fewer answers in dev, cross-validation on train checks the calibration.
FOLDS = 5


@dataclass(frozen=True)
class Lexical:
    ngrams: dict[str, NgramVocabulary]
    weights: dict[str, np.ndarray]  # By their names in the model.
    dev_luck: float


@dataclass(frozen=True)
class _Trial:
    """One TF-IDF model, and what it was fitted on."""

    ngrams: NgramVocabulary
    counts: sparse.csr_matrix
    tfidf: TfidfTransformer
    penalty: str
    cost: float
    weights: Weights
    dev_logits: np.ndarray
    dev_loss: float


def fit_lexical(
    train: Examples, dev: Examples, judge: Judge, featurizer: Featurizer, config: Config
) -> Lexical:
    """`featurizer` says how much of each text the model sees."""
    seed = config.seed
    train, dev = _within_memory(train, "train", seed), _within_memory(dev, "dev", seed)
    judge = dataclasses.replace(judge, targets=dev.targets)
    best = min(_trials(train, dev, judge, featurizer, seed), key=lambda trial: trial.dev_loss)
    choice = f"n-grams of {best.ngrams.kind}, {best.penalty} penalty, C={best.cost:g}"
    logger.info("lexical: chose %s; dev loss %.3f", choice, best.dev_loss)

    ngrams, weights = {"ngram": best.ngrams}, {"lexical/idf": best.tfidf.idf_.astype("float32")}
    weights["lexical/kernel"], weights["lexical/bias"] = best.weights
    if config.naive_bayes:
        weights["presence/kernel"], weights["presence/bias"] = fit_naive_bayes_svms(
            best.counts, train.targets, seed
        )
    if config.quantities:
        ngrams["quantity"], (weights["quantities/kernel"], weights["quantities/bias"]) = _fit_quantities(
            train, judge.task.multi_label, featurizer, seed
        )
    luck = 1.0
    if config.calibrate and len(dev) * judge.task.num_questions < SMALL_DEV and len(train) >= FOLDS:
        held_out = _cross_validated(best, train.targets, judge.task.multi_label, seed)
        luck = dev_luck(judge, best.dev_logits, train.targets, held_out)
    return Lexical(ngrams, weights, luck)


def _trials(
    train: Examples, dev: Examples, judge: Judge, featurizer: Featurizer, seed: int
) -> Iterator[_Trial]:
    with progress_bar("lexical", len(KINDS) * len(COSTS), "fit") as bar:
        for kind in KINDS:
            bags, dev_bags = (list(_bags(part.texts, kind, featurizer)) for part in (train, dev))
            hashes = _vocabulary(bags, train.targets.shape[1])
            ngrams, counts = NgramVocabulary(kind, hashes), _counts(bags, hashes)
            tfidf = TfidfTransformer(sublinear_tf=True)
            features, dev_features = tfidf.fit_transform(counts), tfidf.transform(_counts(dev_bags, hashes))
            del bags, dev_bags

            for penalty, costs in COSTS.items():
                losses: dict[int, float] = {}
                for index in _downhill(losses, len(costs)):
                    cost = costs[index]
                    kernel, bias = fit_svms(
                        features, train.targets, judge.task.multi_label, penalty, cost, seed
                    )
                    logits = dev_features @ kernel + bias
                    scale, shift = fit_blend(judge, logits[:, None])
                    losses[index] = judge.loss(logits * scale + shift)
                    yield _Trial(ngrams, counts, tfidf, penalty, cost, (kernel, bias), logits, losses[index])
                bar.update()


def _fit_quantities(
    train: Examples, multi_label: bool, featurizer: Featurizer, seed: int
) -> tuple[NgramVocabulary, Weights]:
    """Few of a document's numbers matter, hence the L1 penalty."""
    bags = list(_bags(train.texts, QUANTITIES, featurizer))
    hashes = _vocabulary(bags, train.targets.shape[1])
    weights = fit_svms(_counts(bags, hashes).sign(), train.targets, multi_label, "l1", QUANTITY_COST, seed)
    return NgramVocabulary(QUANTITIES, hashes), weights


def _cross_validated(trial: _Trial, targets: np.ndarray, multi_label: bool, seed: int) -> np.ndarray:
    """Each training document's logits, from a model like `trial` that did not train on it."""
    features, logits = trial.tfidf.transform(trial.counts), np.zeros(targets.shape)
    for kept, held_out in KFold(FOLDS, shuffle=True, random_state=seed).split(targets):
        kernel, bias = fit_svms(features[kept], targets[kept], multi_label, trial.penalty, trial.cost, seed)
        logits[held_out] = features[held_out] @ kernel + bias
    return logits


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


def _vocabulary(bags: list[tuple[np.ndarray, np.ndarray]], num_classes: int) -> np.ndarray:
    """The commonest n-grams among those in two documents or more."""
    hashes, documents = np.unique(np.concatenate([found for found, _ in bags]), return_counts=True)
    size = min(MAX_NGRAMS, MAX_WEIGHTS // num_classes, int((documents >= 2).sum()))
    commonest = np.argsort(-documents, kind="stable")[:size]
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
