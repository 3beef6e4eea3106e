"""Whatever happens to a review, each decision still means what its reviewer chose."""

import io
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from skin_tf.review.codebook import with_descriptions
from skin_tf.review.download import write_labels
from skin_tf.review.intake import take_in
from skin_tf.review.store import Store
from tests.review.reviews import add_label, decide, new_store, patient

PATIENTS = [f"p{number}" for number in range(6)]
PICK = st.integers(0, 10**6)


@dataclass(eq=False)
class Meaning:
    """What a label stands for in its reviewer's mind. The test never looks at the review's ids for it."""

    name: str


@dataclass
class Said:
    number: int
    notes: list[str]
    chosen: list[Meaning]
    offered: list[Meaning]
    comment: str


@dataclass
class Patient:
    notes: list[str]
    said: list[Said] = field(default_factory=list)
    held_out: bool | None = None


class Review(RuleBasedStateMachine):
    @initialize(multi_label=st.booleans())
    def start(self, multi_label):
        self.scratch, self.multi_label, self.steps = tempfile.TemporaryDirectory(), multi_label, 0
        self.patients = {name: Patient([f"First note of {name}."]) for name in PATIENTS}
        self.meanings, self.made = [Meaning(name) for name in "ABC"], []
        self.store = new_store(Path(self.scratch.name, "run"), self.export(PATIENTS), "ABC", multi_label)
        self.restart()

    def teardown(self):
        if hasattr(self, "scratch"):
            self.scratch.cleanup()

    def export(self, names):
        return [patient(name, *self.patients[name].notes) for name in names]

    def fresh_word(self):
        self.steps += 1
        return f"w{self.steps}"

    def cases(self):
        held = [each.decision.case for each in self.store.decided()]
        held += self.store.open_cases(99, held_out=True) + self.store.open_cases(99, held_out=False)
        return [self.store.case(number) for number in sorted(set(held))]

    def save_rows(self, rows):
        self.store.set_codebook(self.store.codebook().with_labels(rows))

    @rule(pick=PICK, keys=st.lists(PICK, min_size=1, max_size=3))
    def decide(self, pick, keys):
        """Presses the keys of some rows, and marks the first word of the last note for the first of them."""
        case, labels = (cases := self.cases())[pick % len(cases)], self.store.codebook().labels
        rows = list(dict.fromkeys(key % len(labels) for key in keys[: 3 if self.multi_label else 1]))
        start, comment = case.notes[-1].start, self.fresh_word()
        mark = (start, start + 5, labels[rows[0]].id)
        number = decide(self.store, case.number, sorted(labels[row].id for row in rows), [mark], comment)
        notes, chosen = (
            [case.text[each.start : each.end] for each in case.notes],
            [self.meanings[row] for row in rows],
        )
        self.patients[case.id].said.append(Said(number, notes, chosen, list(self.meanings), comment))
        self.made.append(case.id)

    @precondition(lambda self: self.made)
    @rule()
    def undo(self):
        self.store.undo(self.patients[self.made.pop()].said.pop().number, "ann")

    @rule(pick=PICK, other=PICK, swap=st.booleans())
    def rename(self, pick, other, swap):
        one, two = (self.meanings[each % len(self.meanings)] for each in (pick, other))
        if swap:
            one.name, two.name = two.name, one.name
        else:
            one.name = self.fresh_word()
        rows = zip(self.store.codebook().rows(), self.meanings, strict=True)
        self.save_rows((label, meaning.name, sentences) for (label, _, sentences), meaning in rows)

    @rule(generator=st.randoms(use_true_random=False))
    def reorder(self, generator):
        rows = self.store.codebook().rows()
        order = generator.sample(range(len(rows)), len(rows))
        self.meanings = [self.meanings[row] for row in order]
        self.save_rows(rows[row] for row in order)

    @rule()
    def add_a_label(self):
        self.meanings.append(Meaning(self.fresh_word()))
        add_label(self.store, self.meanings[-1].name)

    @rule(
        names=st.lists(st.sampled_from(PATIENTS), min_size=1, unique=True),
        grown=st.integers(0, 3),
        early=st.booleans(),
    )
    def new_export(self, names, grown, early):
        for name in names[:grown]:
            notes = self.patients[name].notes
            notes.insert(0 if early else len(notes), f"Later note, {self.fresh_word()}.")
        take_in(self.store, self.export(names), "next.csv", patients=True)

    @rule()
    def restart(self):
        """With the same --label_descriptions each time."""
        self.store = Store(self.store.folder)
        self.store.prepare()
        given = {"A": ["An apple."], "B": ["A berry."]}
        codebook, described = with_descriptions(
            self.store.codebook(), given, self.store.setting("described") or {}
        )
        self.store.set_codebook(codebook, described=described)

    @invariant()
    def the_labels_are_as_they_were_left(self):
        assert list(self.store.codebook().names.values()) == [each.name for each in self.meanings]

    @invariant()
    def no_case_changes_sides(self):
        for case in self.cases():
            known = self.patients[case.id]
            assert known.held_out in (None, case.held_out)
            known.held_out = case.held_out

    @invariant()
    def the_download_says_what_was_chosen(self):
        file, rows = io.BytesIO(), {}
        if decided := self.store.decided():
            write_labels(self.store, decided, "jsonl", file)
        for row in map(json.loads, file.getvalue().splitlines()):
            rows.setdefault(row["patient"], []).append(row)
        assert rows.keys() == {name for name, each in self.patients.items() if each.said}
        for name, notes in rows.items():
            said = self.patients[name].said[-1]
            assert [(row["text"], row["comment"]) for row in notes] == [
                (text, said.comment) for text in said.notes
            ]
            assert [row["evidence"] for row in notes] == [[]] * (len(notes) - 1) + [
                [[0, 5, said.chosen[0].name]]
            ]
            if not self.multi_label:
                assert notes[0]["label"] == said.chosen[0].name
            elif len(said.offered) == len(self.meanings):
                assert sorted(notes[0]["labels"]) == sorted(each.name for each in said.chosen)
            else:
                assert notes[0]["labels"] == {each.name: int(each in said.chosen) for each in said.offered}

    @invariant()
    def a_case_with_new_notes_is_marked_as_changed(self):
        for each in self.store.decided():
            known = self.patients[each.id]
            assert each.changed == (known.said[-1].notes != known.notes)


TestReview = Review.TestCase
TestReview.settings = settings(
    max_examples=20, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
