from skin_tf.review.cohort.records import Answer, Read, Search
from skin_tf.review.cohort.statement import statement
from skin_tf.review.cohort.tally import Goal, Tally


def reads(*runs):
    """Each run is how many, how they were picked, and their answer."""
    flat = [(picked, verdict) for count, picked, verdict in runs for _ in range(count)]
    return [
        Read(
            row, row, picked, verdict and Answer(row, verdict, "Mr Doe", "ann", f"2025-03-0{1 + row % 2}T10")
        )
        for row, (picked, verdict) in enumerate(flat)
    ]


def said(size, given, patients=False):
    search = Search(1, "Effusion", "As in Mr Doe's note", "automatic")
    return statement(search, given, Tally.of(size, given), patients=patients)


FOUND = (1, "known", "yes"), (9, "likeliest", "yes"), (20, "likeliest", "no")


def test_the_statement_gives_the_counts_and_the_bound():
    text = said(130, reads(*FOUND, (80, "random", "no")))  # 100 were left, as in the bound's worked example.
    for words in (
        "We searched 130 documents for “Effusion” (2025-03-01 to 2025-03-02, 1 reviewer).",
        "110 of the 130 were read. 1 was already known or labelled, of which 1 was true. "
        "29 were read as the likeliest, of which 9 were true. "
        "80 were drawn at random from those still unread, of which none was true. "
        "In all, 10 true cases were found.",
        "With 95% confidence, at most 1 true case was missed, so recall (sensitivity) is at least 90%.",
    ):
        assert words in text
    assert "Doe" not in text
    assert "ann" not in text


def test_no_recall_is_claimed_without_a_random_sample():
    for given in ([], reads(*FOUND), reads(*FOUND, (80, "earlier random", "no"))):
        text = said(130, given, patients=True)
        assert text.endswith("unread patient records has been checked, so recall is not yet known.")
        assert "%" not in text


def test_reading_everything_needs_no_confidence():
    assert "Since every document was read, no true case was missed." in said(30, reads(*FOUND))
    text = said(31, reads(*FOUND, (1, "random", "unsure")))
    assert "at most 1 true case was missed, so recall (sensitivity) is at least 90%." in text
    assert "confidence" not in text


def test_a_search_that_finds_nothing_bounds_the_count_alone():
    assert "With 95% confidence, at most 1 true case was missed. " in said(100, reads((80, "random", "no")))


def test_the_goals_say_what_is_shown_and_what_more_would_take():
    tally = Tally.of(130, reads(*FOUND, (79, "random", "no")))
    # Ruling out one missed case takes 95 of the 100, and E(1) = 100 / 5 is just enough.
    assert [goal[:2] for goal in tally.goals[:2]] == [(80, 0), (90, 1)]
    assert tally.goals[2].checks in (95 - 79, 96 - 79)


def test_an_unsure_case_counts_as_missed():
    tally = Tally.of(131, reads((1, "likeliest", "unsure"), *FOUND, (80, "random", "no")))
    assert (tally.found, tally.missed, tally.recall) == (10, 2, 83)
    assert tally.goals[2] == Goal(95, None, None)


def test_checks_after_an_unanswered_one_do_not_count_yet():
    tally = Tally.of(130, reads(*FOUND, (1, "random", None), (80, "random", "no")))
    assert (tally.read, tally.missed) == (110, 20)
