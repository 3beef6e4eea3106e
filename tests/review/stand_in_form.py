"""A `Filler` with no TensorFlow, and the notes that it can fill in.

It gives the class whose name is in the text, and the number or date after the field's name. It is unsure of
a sentence that says "perhaps".
"""

import json
import re
from pathlib import Path

from skin_tf.data.documents import Document
from skin_tf.data.fields import NOT_STATED, parse_fields
from skin_tf.files import write_json
from skin_tf.results.records import Cell, Evidence, FormPrediction
from skin_tf.review.folder import review_folder
from skin_tf.review.forms.importing import with_classes, with_fields
from skin_tf.review.forms.records import Entry, Saving
from skin_tf.review.forms.work import Desk
from skin_tf.review.intake import take_in
from skin_tf.review.run_models import RunModels
from skin_tf.review.store import Store
from skin_tf.storage.run_folder import DESCRIPTION, FORMAT_VERSION, RunFolder
from tests.review.reviews import note
from tests.review.stand_in import joined

FIELDS = "stage,spread:choices,size_cm:number,nodes:number,operated:date"
CLASSES = {"stage": ["T1", "T2", "T3"], "spread": ["bone", "liver"]}


def truth_of(row):
    return {
        "stage": CLASSES["stage"][row % 3],
        "spread": [name for bit, name in enumerate(CLASSES["spread"]) if row >> bit & 1] or NOT_STATED,
        "size_cm": 1.5 + row,
        "nodes": NOT_STATED if row % 5 == 4 else row % 7,
        "operated": f"2019-{1 + row % 12:02}-{13 + row % 15}",
    }


def report(row, sentences=6):
    """Every fourth is unsure of its size."""
    truth = truth_of(row)
    said = [
        f"The stage is {truth['stage']}.",
        *(f"It has reached the {name}." for name in truth["spread"] if truth["spread"] != NOT_STATED),
        f"Its size is {'perhaps ' * (row % 4 == 0)}{truth['size_cm']} cm, and the scar is 240 mm long.",
        "" if truth["nodes"] == NOT_STATED else f"Positive nodes: {truth['nodes']}.",
        f"She was operated on {truth['operated']}, and seen on 03/04/2021.",
    ]
    return " ".join(f"{note([], f'{row} {at}', sentences)} {each}" for at, each in enumerate(said))


def reports(count, sentences=2):
    return [Document(f"r{row}", report(row, sentences), own_id=True) for row in range(count)]


def new_desk(run, cases, fields=FIELDS):
    store = Store(review_folder(run))
    store.folder.mkdir()
    store.prepare()
    take_in(store, cases, "reports.csv", patients=bool(cases[0].notes))
    codebook = with_fields(store.codebook(), parse_fields(fields))
    for name, classes in CLASSES.items():
        codebook = with_classes(codebook, name, classes)
    store.set_codebook(codebook, layout={})
    return Desk(RunModels(store, RunFolder(run)))


def true_cells(desk, case):
    """By the fields' names."""
    return truth_of(int(desk.store.case(case).id[1:]))


def fill(desk, case, cells, reviewer="ann", **more):
    codebook, entries = desk.store.codebook(), {}
    for name, value in cells.items():
        field = codebook.find_field(name)
        if field.has_classes and value not in (NOT_STATED, "blank"):
            value = sorted(map(field.find, value if isinstance(value, list) else [value]))
        entries[field.id] = Entry(value, [])
    saving = Saving(case, reviewer, entries, **more)
    return desk.sheet.save(saving, replacing=desk.sheet.rows()[case].last, revision=codebook.revision)


def fill_rightly(desk, count):
    for _ in range(count):
        case = desk.work().coming(1)[0]
        fill(desk, case, true_cells(desk, case))


def store_form(run, fields=FIELDS, trained_on=range(100, 130)):
    kinds, rows = {each.name: each.kind for each in parse_fields(fields)}, list(map(truth_of, trained_on))
    table = {name: [row[name] for row in rows] for name in kinds}
    StandInFiller.fit(kinds, [report(row, 2) for row in trained_on], table, {}).save(run, {}, overwrite=False)


class StandInFiller:
    def __init__(self, given):
        self.given, self.target, self._aim = given, given["settings"].get("target_accuracy"), None
        self.fields = {}
        for name, kind in given["kinds"].items():
            cells = [each for each in given["table"][name] if each is not None]
            classes = {each for cell in cells for each in (cell if isinstance(cell, list) else [cell])}
            self.fields[name] = kind, sorted(classes - {NOT_STATED}) if "choice" in kind else [], len(cells)

    @classmethod
    def fit(cls, kinds, documents, table, settings, **more):
        return cls({"kinds": kinds, "documents": documents, "table": table, "settings": settings, **more})

    @classmethod
    def load(cls, path, settings):
        return cls(json.loads(Path(path, RunFolder(path).latest(), DESCRIPTION).read_text())["given"])

    def aim_at(self, target):
        self._aim = target
        return {name: {"cut": target, "documents": 30, "words": ""} for name in self.fields}

    def explain(self, documents):
        return [
            FormPrediction(0, {name: self._cell(name, each) for name in self.fields}) for each in documents
        ]

    def _cell(self, name, document):
        kind, classes, _ = self.fields[name]
        value = r"\d{4}-\d\d-\d\d" if kind == "date" else r"\d+(?:\.\d+)?"
        pattern = rf"\b({'|'.join(classes)})\b" if classes else rf"{name.split('_')[0]}\b[a-z :]*({value})"
        values, evidence = [], []
        for at, text in enumerate([document] if isinstance(document, str) else document):
            for sentence in re.finditer(r"\S.*?\.(?=\s|$)", text):
                if found := re.search(pattern, sentence[0]):
                    place = [None, None] if classes else [sentence.start() + each for each in found.span(1)]
                    label = found[1] if kind == "choices" else None
                    values.append(float(found[1]) if kind == "number" else found[1])
                    evidence.append(Evidence(*sentence.span(), sentence[0], 1.0, label, at, None, *place))
        sure = 0.55 if any("perhaps" in each.text for each in evidence) else 0.98
        chances = {each: sure if each in values else (1 - sure) / 2 for each in classes} or None
        decision = self._aim and ("auto" if sure >= self._aim else "review")
        rivals = ((24, 0.01),) if kind == "number" else ()
        return Cell(
            values if kind == "choices" else next(iter(values), None),
            sure,
            evidence,
            chances,
            decision,
            False,
            rivals,
        )

    def knows(self, texts):
        return [text in map(joined, self.given["documents"]) for text in texts]

    def held_out(self):
        return {
            (row, name): self._cell(name, document)
            for row, document in enumerate(self.given["documents"])
            for name in self.fields
            if self.given["table"][name][row] is not None
        }

    def save(self, path, layout, *, overwrite):
        folder = RunFolder(path)
        assert overwrite or not folder.published()
        description = {
            "format_version": FORMAT_VERSION,
            "spec": {"fields": self.given["kinds"], "config": {}},
            "fields": {name: {"labels": {"classes": each[1]}} for name, each in self.fields.items()},
            "training": {"layout": layout},
            "given": self.given,
        }
        name = folder.add_snapshot("train", lambda inside: write_json(inside / DESCRIPTION, description))
        folder.publish({"train": name})
