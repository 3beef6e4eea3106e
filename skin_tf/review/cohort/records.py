"""What a search is made of."""

from typing import Literal, NamedTuple

from skin_tf.review.cohort.bound import Step

Order = Literal["automatic", "likeliest", "random"]
Picked = Literal["known", "likeliest", "random", "earlier random"]  # The last is of another input.
Verdict = Literal["yes", "no", "unsure"]


class Search(NamedTuple):
    number: int
    name: str
    description: str
    order: Order


class Answer(NamedTuple):
    number: int
    verdict: Verdict
    comment: str
    reviewer: str
    time: str  # UTC, in ISO form.


class Read(NamedTuple):
    """A case that a search has picked."""

    number: int
    row: int  # In the `Population`.
    picked: Picked
    answer: Answer | None  # The one that stands.
    earlier: bool = False  # Whether it was picked from another input.

    @property
    def verdict(self) -> Verdict | None:
        return self.answer and self.answer.verdict

    @property
    def step(self) -> Step:
        """For the bound, a case is true unless someone has said that it is not."""
        return Step(self.picked == "random", self.verdict != "no")
