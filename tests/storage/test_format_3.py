"""The fixtures are this format's own output. Never regenerate them: add others for a new format."""

import json

import pytest

from skin_tf import Classifier, Form
from tests import toy
from tests.storage import test_format_2
from tests.storage.test_format_1 import assert_same, records

FIXTURE = toy.ROOT / "tests" / "fixtures" / "format_3"
STORED = json.loads((FIXTURE / "predictions.json").read_text())


@pytest.mark.parametrize(("name", "inputs"), [("tuned", "texts"), ("described_patients", "charts")])
def test_a_stored_model_gives_its_stored_answers_and_evidence(name, inputs):
    assert_same(records(Classifier.load(FIXTURE / name), test_format_2.STORED[inputs]), STORED[name])


def test_a_stored_form_gives_its_stored_cells_and_decisions():
    rows = Form.load(FIXTURE / "form").explain(STORED["reports"])
    assert_same([row.to_json() for row in rows], STORED["form"])
