"""A search's answers, as files that `--train_file` reads."""

from collections.abc import Iterator, Sequence
from typing import IO

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.records import Read
from skin_tf.review.download import Row, write_rows


def write_answers(population: Population, reads: Sequence[Read], extension: str, file: IO[bytes]) -> None:
    """A row for each case, or for each of a patient's notes."""
    if not reads:
        raise UserError("There are no such cases yet.")
    write_rows(lambda: (row for read in reads for row in _rows(population, read)), extension, file, "Cohort")


def _rows(population: Population, read: Read) -> Iterator[Row]:
    case, answer = population.case(read.row), read.answer
    assert answer is not None
    for note in case.notes or [Note(case.id, None, 0, len(case.text))]:
        row = {
            "id": note.id,
            **({"patient": case.id, "date": note.date} if case.notes else {}),
            "text": case.text[note.start : note.end],
            "label": None if answer.verdict == "unsure" else answer.verdict,
            "comment": answer.comment,
            "reviewer": answer.reviewer,
            "decided": answer.time,
            "picked_as": read.picked,
            "spot_check": False,
            # Even a random check is drawn from what the ranking left, and so is no sample of the input.
            "chosen_by": "model",
        }
        taken = {*row, "labels", "evidence"}
        yield row | {
            f"input_{name}" if name.casefold() in taken else name: value
            for name, value in case.columns.items()
        }
