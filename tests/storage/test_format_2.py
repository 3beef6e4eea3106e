"""The fixture is this format's own output. Never regenerate it: add another for a new format."""

import json

from skin_tf import Classifier
from tests import toy
from tests.storage.test_format_1 import assert_same

FIXTURE = toy.ROOT / "tests" / "fixtures" / "format_2"


def test_a_stored_model_gives_its_stored_predictions():
    stored, loaded = json.loads((FIXTURE / "predictions.json").read_text()), Classifier.load(FIXTURE / "run")
    assert {"sentences", "skimmer", "reader"} <= set(loaded.model.parts)
    assert_same([each.to_json() for each in loaded.explain(list(stored))], list(stored.values()))
