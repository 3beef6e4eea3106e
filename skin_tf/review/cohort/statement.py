"""A search's method and counts, in words for a protocol. Of what users wrote, it holds only its name."""

from collections.abc import Sequence

from skin_tf.review.cohort.bound import CONFIDENCE_PERCENT
from skin_tf.review.cohort.records import Read, Search
from skin_tf.review.cohort.tally import Count, Tally


def statement(search: Search, reads: Sequence[Read], tally: Tally, *, patients: bool) -> str:
    noun = "patient record" if patients else "document"
    answers = [each.answer for each in reads if each.answer and each.picked != "known"]
    days = " to ".join(
        dict.fromkeys(pick(each.time[:10] for each in answers) for pick in (min, max) if answers)
    )
    reviewers = _count(len({each.reviewer for each in answers}), "reviewer")
    opening = f"We searched {_count(tally.size, noun)} for “{search.name}”"
    paragraphs = [
        [
            opening + (f" ({days}, {reviewers})." if answers else "."),
            "A logistic regression on their words (skin-tf) ranked those not yet read, and was refitted "
            "after each answer. People made every decision.",
        ],
        [
            f"{tally.read:,} of the {tally.size:,} {_was(tally.read)} read.",
            _part(tally.known, "already known or labelled"),
            _part(tally.likeliest, "read as the likeliest"),
            _part(tally.earlier, "drawn at random from an earlier export"),
            _part(tally.random, "drawn at random from those still unread"),
            f"In all, {_count(tally.found, 'true case')} {_was(tally.found)} found.",
            f"{tally.unsure:,} could not be decided, and may be missed." if tally.unsure else "",
        ],
        _conclusion(tally, noun),
    ]
    return "\n\n".join(" ".join(filter(None, sentences)) for sentences in paragraphs)


def _conclusion(tally: Tally, noun: str) -> list[str]:
    caveat = f"This assumes that the reviewers’ answers are right, and covers only these {noun}s."
    is_whole = tally.read == tally.size
    if not (is_whole or tally.random.read):
        return [f"No random sample of the unread {noun}s has been checked, so recall is not yet known."]
    most = _count(tally.missed, "true case")
    claim = f"at most {most} {_was(tally.missed)} missed" if tally.missed else "no true case was missed"
    if tally.found and tally.missed:
        claim += f", so recall (sensitivity) is at least {tally.recall}%"
    if is_whole:
        return [f"Since every {noun} was read, {claim}.", caveat]
    return [
        f"With {CONFIDENCE_PERCENT}% confidence, {claim}.",
        "The bound is a one-sided confidence sequence for sampling without replacement: a mixture of "
        "likelihood ratios on the random draws, with Ville’s inequality. It stays valid although it was "
        "watched during the search, whenever reading stops, and it does not rely on the ranking.",
        caveat,
    ]


def _part(count: Count, how: str) -> str:
    found = f"{count.found:,}" if count.found else "none"
    sentence = f"{count.read:,} {_was(count.read)} {how}, of which {found} {_was(count.found or 1)} true."
    return sentence if count.read else ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _was(number: int) -> str:
    return "was" if number == 1 else "were"
