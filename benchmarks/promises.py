"""Draws many training sets from real reports, makes a promise from each, and checks it on the other reports.

    python benchmarks/promises.py data

The model is cheap, so that a thousand can be fitted: kernel ridge on words and on characters. The search for
copies, the folds, the blend and the promise are the package's own. Each kind of data also gets a careless
promise, which ignores what is special about it.
"""

import argparse
import dataclasses
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read, record
from scipy import linalg, special
from sklearn.feature_extraction.text import TfidfVectorizer

from skin_tf.cli.main import prepare_process
from skin_tf.data.copies import copy_groups
from skin_tf.data.holdout import assign_folds
from skin_tf.ensemble.promise import Promise, Target, Trial
from skin_tf.evaluation.outcomes import Outcomes

RESULTS = Path(__file__).parent / "results" / "promises.json"
Judged = tuple[Promise, Outcomes]  # A promise, and its model's answers for the reports that it never saw.


class Reports:
    def __init__(self, folder: Path) -> None:
        table = pd.concat([read(folder, split)[0] for split in ("train", "dev", "test")], ignore_index=True)
        self.table, self.rows = table, np.arange(len(table))
        spaces = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 4)}]
        vectors = [
            TfidfVectorizer(sublinear_tf=True, min_df=5, **each).fit_transform(table.text) for each in spaces
        ]
        self._kernels = [(each @ each.T).toarray().astype("float32") for each in vectors]

    def marks(self, labels: list[str]) -> np.ndarray:
        cells = self.table.labels if "labels" in self.table else ([each] for each in self.table.label)
        return np.array([[label in cell for label in labels] for cell in cells], "int8")

    def logits(self, rows: np.ndarray, targets: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """`[parts, asked, classes]`."""
        logits = np.zeros((len(self._kernels), len(asked), targets.shape[1]))
        for known in np.unique(targets >= 0, axis=1).T:
            columns = np.flatnonzero(((targets >= 0) == known[:, None]).all(axis=0))
            own, signs = rows[known], 4 * targets[known][:, columns].astype("float32") - 2
            for part, kernel in enumerate(self._kernels):
                ridge = kernel[np.ix_(own, own)] + 0.3 * np.eye(len(own), dtype="float32")
                weights = linalg.cho_solve(linalg.cho_factor(ridge), signs - signs.mean(axis=0))
                logits[part][:, columns] = kernel[np.ix_(asked, own)] @ weights + signs.mean(axis=0)
        return logits

    def answers(
        self,
        truth: np.ndarray,
        rows: np.ndarray,
        multi_label: bool = False,
        targets: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> tuple[Outcomes, Outcomes]:
        """For `rows` out of fold, and for all the other reports."""
        from skin_tf.ensemble.blending import HeldOut, fit_weights
        from skin_tf.task import make_task

        targets, rest = truth[rows] if targets is None else targets, np.setdiff1d(self.rows, rows)
        folds = assign_folds(targets, None if groups is None else groups.tolist(), 5, 0)
        held = np.zeros((len(self._kernels), *targets.shape))
        for out in (folds == fold for fold in np.unique(folds)):
            held[:, out] = self.logits(rows[~out], targets[~out], rows[out])
        task = make_task(truth.shape[1], multi_label)
        blend = fit_weights(HeldOut(task, targets), dict(zip("wc", held, strict=True)), multi_label)
        fresh = sum(map(np.multiply, blend.weights.values(), self.logits(rows, targets, rest))) + blend.bias
        held, fresh = (
            special.expit(each) if multi_label else special.softmax(each, 1) for each in (blend.logits, fresh)
        )
        thresholds, names = task.fit_thresholds(held, targets), list(map(str, range(truth.shape[1])))

        def outcomes(targets: np.ndarray, chances: np.ndarray, groups: np.ndarray | None) -> Outcomes:
            predicted = chances >= (thresholds if multi_label else chances.max(axis=1, keepdims=True))
            return Outcomes(
                targets, chances, predicted, names, multi_label, groups, np.ones(len(chances), bool)
            )

        return outcomes(targets, held, groups), outcomes(truth[rest], fresh, None)


def confidence(outcomes: Outcomes) -> np.ndarray:
    chances = outcomes.probabilities
    return (
        np.where(outcomes.predicted, chances, 1 - chances).min(axis=1)
        if outcomes.multi_label
        else chances.max(axis=1)
    )


def promised(held: Outcomes, fresh: Outcomes, target: Target) -> Judged:
    return Trial(held, confidence(held), "held-out").promise(target), fresh


def stages(reports: Reports) -> np.ndarray:
    return reports.marks(["T1", "T2", "T3", "T4"])


def commonest_findings(reports: Reports, count: int) -> list[str]:
    return reports.table.labels.explode().value_counts().index[:count].tolist()


def copies(reports: Reports, random: np.random.Generator) -> Iterable[Judged]:
    """300 pathology reports, each present again with an addendum."""
    once = random.choice(reports.rows, 300, replace=False)
    texts = reports.table.text[once].tolist()
    for groups in (copy_groups([*texts, *(f"{text}\nAddendum: it stands." for text in texts)]), None):
        yield promised(*reports.answers(stages(reports), np.tile(once, 2), groups=groups), Target(0.6))


def rare_label(reports: Reports, random: np.random.Generator) -> Iterable[Judged]:
    """800 X-ray reports, with effusion as a yes or a no. The careless promise has no ceiling."""
    yes = reports.marks(["Pleural Effusion"])
    held, fresh = reports.answers(np.hstack([1 - yes, yes]), random.choice(reports.rows, 800, replace=False))
    promise, _ = promised(held, fresh, Target(0.9, 0.8, ("1",)))
    return [(promise, fresh), (dataclasses.replace(promise, ceilings={}), fresh)]


def unknown_labels(reports: Reports, random: np.random.Generator) -> Iterable[Judged]:
    """600 X-ray reports with four findings, of which three are unknown in 400."""
    truth, rows = (
        reports.marks(commonest_findings(reports, 4)),
        random.choice(reports.rows, 600, replace=False),
    )
    targets = truth[rows]
    targets[200:, :3] = -1
    held, fresh = reports.answers(truth, rows, True, targets)
    as_right = dataclasses.replace(held, targets=np.where(held.known, held.targets, held.predicted))
    return [promised(each, fresh, Target(0.85)) for each in (held, as_right)]


def groups(reports: Reports, random: np.random.Generator) -> Iterable[Judged]:
    """200 groups of up to four pathology reports, which share a hospital and a stage."""
    keys = reports.table.id.str[5:7] + reports.table.label
    numbers = pd.factorize(keys + (keys.groupby(keys).cumcount() // 4).astype(str))[0]
    rows = np.flatnonzero(np.isin(numbers, random.choice(numbers.max() + 1, 200, replace=False)))
    for each in (numbers[rows], None):
        yield promised(*reports.answers(stages(reports), rows, groups=each), Target(0.5))


def chosen_labels(reports: Reports, random: np.random.Generator) -> Iterable[Judged]:
    """250 random pathology reports, and the 250 of a pool of 800 others that their model is surest of."""
    first, pool = np.split(random.choice(reports.rows, 1050, replace=False), [250])
    others = np.setdiff1d(reports.rows, first)
    sureness = confidence(reports.answers(stages(reports), first)[1])[np.searchsorted(others, pool)]
    rows = np.r_[first, pool[np.argsort(-sureness)[:250]]]
    held, fresh = reports.answers(stages(reports), rows)
    # What is left of the pool is harder than new reports are.
    fresh = fresh.subset(np.flatnonzero(~np.isin(np.setdiff1d(reports.rows, rows), pool)))
    return [promised(each, fresh, Target(0.7)) for each in (held.subset(np.arange(250)), held)]


def check(promise: Promise, fresh: Outcomes) -> tuple[bool, float]:
    """Whether the promise is false of the other reports, and the share of them that it codes."""
    coded, target = promise.allows(fresh, confidence(fresh)), promise.target
    is_false = bool(coded.any() and fresh.right[coded].mean() < target.accuracy)
    for column in map(int, target.recall_labels):
        is_false |= (coded & ~fresh.predicted[:, column])[
            fresh.positive[:, column]
        ].mean() > 1 - target.recall
    return is_false, coded.mean()


def main() -> None:
    kinds: dict[Callable, str] = {
        copies: "tcga_t_stage",
        groups: "tcga_t_stage",
        chosen_labels: "tcga_t_stage",
    }
    kinds |= {rare_label: "openi", unknown_labels: "openi"}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", default=",".join(kind.__name__ for kind in kinds))
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    kinds = {kind: name for kind, name in kinds.items() if kind.__name__ in arguments.kinds.split(",")}
    prepare_process()
    sets = {name: Reports(arguments.data / name) for name in set(kinds.values())}
    for kind, name in kinds.items():
        # The careless promise is only there to show that the check can fail, so it gets fewer draws.
        draws = [
            list(itertools.islice(kind(sets[name], np.random.default_rng(seed)), 1 + (seed % 4 == 0)))
            for seed in range(arguments.draws)
        ]
        figures = {}
        for place, way in enumerate(("ours", "careless")):
            judged = [draw[place] for draw in draws if place < len(draw)]
            false, coded = np.mean([check(*each) for each in judged], axis=0).tolist()
            made = float(np.mean([promise.cut is not None for promise, _ in judged]))
            figures[way] = {"draws": len(judged), "made": made, "false": false, "coded": coded}
        record(RESULTS, kind.__name__, figures)
        print(kind.__name__, figures, flush=True)


if __name__ == "__main__":
    main()
