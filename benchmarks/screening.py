"""Searches for every case as the review app does, answering with the true labels.

    python benchmarks/screening.py data/screen_ace
    python benchmarks/screening.py data/openi --labels=Pneumothorax,Nodule

Each search starts from one true case, drawn at random, and is refitted after every answer in the first
quarter of the cases. The simulations then keep those searches' orders of reading, and draw the random checks
afresh. Each result joins `results/screening.json`.
"""

import argparse
import bisect
import itertools
import json
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import record
from scipy.stats import hypergeom

from skin_tf.data.cues import read_cues
from skin_tf.review.cohort.bound import RISK, Bound, Step, most_true_for
from skin_tf.review.cohort.course import until_checks
from skin_tf.review.cohort.index import Index
from skin_tf.review.cohort.ranking import Ranker

RESULTS = Path(__file__).parent / "results" / "screening.json"
STARTS = 5
RECALLS = (80, 90, 95)
EVERY_ANSWER_UNTIL = 0.25  # Of the cases. Further on, a fit ranks the next 20, to save time.
Reader = Callable[[int, Sequence[Step], int], bool]  # Of the size, the steps and all true cases: check now?


def ranked(ranker: Ranker, truth: np.ndarray, description: str, known: Sequence[int]) -> list[bool]:
    """The answers, in the order of a search that never checks at random."""
    answers = dict.fromkeys(known, True)
    while sum(answers.values()) < truth.sum():
        if len(answers) % 20 == 0 or len(answers) < EVERY_ANSWER_UNTIL * len(truth):
            weights = ranker.weights(description, answers)
        row = ranker.likeliest(weights, answers)
        answers[row] = bool(truth[row])
    return [*answers.values(), *[False] * (len(truth) - len(answers))]


def share_until(order: list[bool], recall: int) -> float:
    return (1 + np.argmax(100 * np.cumsum(order) >= recall * sum(order))) / len(order)


def automatic(size: int, steps: Sequence[Step], total: int) -> bool:
    return not until_checks(size, steps)


def hasty(size: int, steps: Sequence[Step], total: int) -> bool:
    """Turns to random checks for good when half the true cases are found."""
    return bool(steps) and (steps[-1].random or 2 * sum(step.true for step in steps) >= total)


def restless(size: int, steps: Sequence[Step], total: int) -> bool:
    """Changes between the likeliest and random checks every 50 cases."""
    return len(steps) // 50 % 2 == 1


def reading(order: list[bool], reader: Reader, generator: np.random.Generator) -> list[Step]:
    left, total, steps = list(order), sum(order), []
    for chance in generator.random(len(order)):
        # The app's rule keeps checking until a find, so it need not be asked again before one.
        goes_on = reader is automatic and steps and steps[-1] == (True, False)
        is_random = bool(goes_on) or reader(len(order), steps, total)
        steps.append(Step(is_random, left.pop(int(chance * len(left)) if is_random else 0)))
    return steps


def before_finds(steps: list[Step]) -> Iterator[int]:
    """Between finds the bound only falls, so it is lowest at these places."""
    first = next((place for place, step in enumerate(steps) if step.random), len(steps))
    return (place for place, step in enumerate(steps) if step.true and place > first)


def bounds(steps: list[Step]) -> Iterator[Bound]:
    bound = Bound(len(steps))
    for start, end in itertools.pairwise([0, *before_finds(steps), len(steps)]):
        bound.extend(steps[start:end])
        yield bound


def is_ever_false(steps: list[Step]) -> bool:
    total = sum(step.true for step in steps)
    return any(bound.most_true() < total for bound in bounds(steps))


def is_fixed_bound_ever_false(steps: list[Step]) -> bool:
    """The usual hypergeometric bound for one look, of a reader who only checks once they have begun."""
    draws = np.array([step.true for step in steps if step.random])
    before = np.flatnonzero(draws)
    return bool((hypergeom.cdf(np.arange(len(before)), len(draws), len(before), before) <= RISK).any())


def exact_chance_of_error(unread: int, left: int) -> float:
    """For a reader who only checks at random, summed over every way that the draws can fall."""

    def first_false_draw(found: int) -> int:
        def is_false(draws: int) -> bool:
            steps = [Step(True, True)] * found + [Step(True, False)] * (draws - found)
            return Bound(unread, steps).most_true() < left

        return bisect.bisect_left(range(unread), True, found, key=is_false)

    limits = np.array([first_false_draw(found) for found in range(left)])
    chances, error = np.eye(left)[0], 0.0  # Of each number found, with no error so far.
    for drawn in range(unread):
        finding = chances * np.minimum((left - np.arange(left)) / (unread - drawn), 1)
        chances += np.append(0, finding[:-1]) - finding
        error += chances[limits <= drawn + 1].sum()
        chances[limits <= drawn + 1] = 0
    return error


def share_to_show(steps: list[Step], recall: int) -> float:
    """How much has been read when the bound first shows `recall`."""

    def shows(bound: Bound) -> bool:
        return bound.most_true() <= most_true_for(bound.found, recall)

    end = len(steps) - next(filter(shows, bounds(steps))).unread
    start = max(place + 1 for place in range(end) if steps[place].true)
    read = bisect.bisect_left(
        range(end), True, start, key=lambda read: shows(Bound(len(steps), steps[:read]))
    )
    return read / len(steps)


def share_for_ranked_test(order: list[bool], recall: int) -> float:
    """For a hypergeometric test that draws no sample, and takes the reads since any find for one."""
    found, finds = np.cumsum(order), np.flatnonzero(order)
    for read in range(10, len(order), 5):
        starts = finds[finds < read] + 1
        left = most_true_for(found[read - 1], recall) + 1 - found[starts - 1]
        fits = left <= len(order) - starts
        chances = hypergeom.cdf(found[read - 1] - found[starts - 1], len(order) - starts, left, read - starts)
        if (chances[fits] < RISK).any():
            return read / len(order)
    return 1.0


def measure(ranker: Ranker, truth: np.ndarray, description: str, simulations: int) -> dict:
    generator = np.random.default_rng(0)
    starts = generator.choice(np.flatnonzero(truth), STARTS, replace=False).tolist()
    orders = [ranked(ranker, truth, "", [start]) for start in starts]
    shares = [share_until(order, 95) for order in orders]
    figures = {"cases": len(truth), "true": int(truth.sum()), "to_95": shares, "mean_to_95": np.mean(shares)}
    if description:
        figures["described_to_95"] = share_until(ranked(ranker, truth, description, []), 95)
    searches = [reading(order, automatic, generator) for order in orders * 20]
    figures["to_show"] = {
        recall: statistics.mean(share_to_show(steps, recall) for steps in searches) for recall in RECALLS
    }
    figures["ranked_test_to_show_95"] = statistics.mean(share_for_ranked_test(each, 95) for each in orders)
    for reader in (automatic, hasty, restless) if simulations else ():
        searches = [reading(orders[turn % STARTS], reader, generator) for turn in range(simulations)]
        figures[f"false_{reader.__name__}"] = np.mean(list(map(is_ever_false, searches)))
        if reader is hasty:
            figures["false_fixed_bound"] = np.mean(list(map(is_fixed_bound_ever_false, searches)))
    half = figures["true"] // 2
    exact = exact_chance_of_error(len(truth) - figures["true"] + half, half)
    return figures | {"simulations": simulations, "false_hasty_exact": exact}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", help="Those to search for. By default, a single-label set's rarest.")
    parser.add_argument("--simulations", type=int, default=1000, help="For each way of reading.")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.jsonl.gz"))
    table = pd.concat([pd.read_json(file, lines=True, dtype=False) for file in files])
    given = list(table.labels) if "labels" in table else [[label] for label in table.label]
    criteria = arguments.data / "criteria.txt"
    ranker = Ranker(Index.of(table.text, read_cues("english")))
    for label in arguments.labels.split(",") if arguments.labels else [table.label.value_counts().idxmin()]:
        description = criteria.read_text() if criteria.exists() else label if arguments.labels else ""
        figures = measure(
            ranker, np.array([label in each for each in given]), description, arguments.simulations
        )
        record(RESULTS, arguments.data.name + (f"/{label}" if arguments.labels else ""), figures)
        print(label, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
