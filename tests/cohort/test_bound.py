"""The bound, against values worked by hand and against every way that a small search can go."""

import itertools
import random

import pytest

from skin_tf.review.cohort.bound import RISK, Bound, Step, most_true_for
from skin_tf.review.cohort.course import until_checks

HIT, MISS = Step(False, True), Step(False, False)
FIND, BLANK = Step(True, True), Step(True, False)


def any_steps(seed):
    generator = random.Random(seed)
    size, rate, checks = generator.randint(1, 200), generator.random() ** 4, generator.random()
    count = generator.randint(0, size)
    return size, [Step(generator.random() < checks, generator.random() < rate) for _ in range(count)]


def test_without_random_checks_any_unread_case_may_be_true():
    assert Bound(100, []).most_true() == 100
    assert Bound(100, [HIT] * 10 + [MISS] * 80).most_true() == 20


def test_checks_that_find_nothing_rule_out_two_missed_cases_where_the_formula_says():
    # With u of 100 left, L(1) = u / 100 and L(2) = u (u - 1) / 9,900. So E(2) = (3/4 + L(1)/4) / L(2),
    # which is 18.9 at u = 21, and 20.8 at u = 20.
    assert Bound(110, [HIT] * 10 + [BLANK] * 79).most_true() == 12
    assert Bound(110, [HIT] * 10 + [BLANK] * 80).most_true() == 11


def test_a_case_that_the_ranking_finds_later_is_one_fewer_missed():
    checked = [HIT] * 10 + [BLANK] * 300
    assert Bound(1000, [*checked, HIT]).most_true() == Bound(1000, checked).most_true()


def test_a_bound_that_is_overtaken_widens_again():
    checked = [BLANK] * 500
    assert Bound(1000, checked).most_true() < 10
    assert Bound(1000, checked + [HIT] * 10).most_true() > 10


@pytest.mark.parametrize("true_cases", [1, 2, 3])
@pytest.mark.parametrize("likeliest_every", [3, 100])
def test_over_all_draws_it_is_false_at_some_look_no_more_often_than_it_says(true_cases, likeliest_every):
    """The ranking is the worst there is, but for right after a find."""
    size = 24

    def chance_of_error(steps, left):
        if Bound(size, steps).most_true() < true_cases:
            return 1
        if not left:
            return 0
        unread = size - len(steps)
        if steps and steps[-1] == FIND and likeliest_every == 3 or left == unread:
            return chance_of_error([*steps, HIT], left - 1)
        if (len(steps) + 1) % likeliest_every == 0:
            return chance_of_error([*steps, MISS], left)
        found, not_found = chance_of_error([*steps, FIND], left - 1), chance_of_error([*steps, BLANK], left)
        return (left * found + (unread - left) * not_found) / unread

    error = chance_of_error([], true_cases)
    assert error <= RISK
    assert error > RISK / 4 or likeliest_every == 3, "The bound is needlessly wide."


@pytest.mark.parametrize("seed", range(100))
def test_it_lies_between_what_is_found_and_what_is_possible(seed):
    size, steps = any_steps(seed)
    bound = Bound(size, steps)
    assert bound.found <= bound.most_true() <= bound.found + size - len(steps)
    assert Bound(len(steps), steps).most_true() == bound.found


@pytest.mark.parametrize("seed", range(30))
def test_the_reading_that_it_asks_for_is_just_enough(seed):
    size, steps = any_steps(seed)
    bound = Bound(size, steps)
    for finds, spare in itertools.product((0, 1), (0, 3)):
        wanted = bound.found + finds + spare
        draws = bound.draws_until(wanted, finds=finds)
        if finds > bound.unread:
            assert draws is None
            continue
        after = [*steps, *[FIND] * finds, *[BLANK] * (draws - finds)]
        assert Bound(size, after).most_true() <= wanted
        assert draws == finds or Bound(size, after[:-1]).most_true() > wanted
    assert bound.draws_until(bound.found - 1) is None


def test_calling_an_unsure_case_true_never_tightens_the_bound():
    for seed in range(150):
        size, steps = any_steps(seed)
        for place in [place for place, step in enumerate(steps) if not step.true][:: 1 + len(steps) // 3]:
            doubted = [*steps[:place], steps[place]._replace(true=True), *steps[place + 1 :]]
            assert Bound(size, doubted).most_true() >= Bound(size, steps).most_true(), (seed, place)


def test_a_share_is_not_rounded_in_its_own_favour():
    assert [most_true_for(found, 95) for found in (18, 19, 37, 38)] == [18, 20, 38, 40]


def test_checks_start_after_a_dry_run_and_stop_at_a_find():
    assert until_checks(1000, [HIT] * 10 + [MISS] * 30) == 70
    assert until_checks(1000, [HIT] * 250) == 20
    assert until_checks(1000, [HIT] * 10 + [MISS] * 100 + [BLANK] * 5) == 0
    assert until_checks(1000, [HIT] * 10 + [MISS] * 100 + [FIND]) == 100
    assert until_checks(2, []) == 1
