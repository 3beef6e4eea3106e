import random

import pytest

from skin_tf.review.cohort import searches
from tests.review.conftest import browser_page, page, run  # noqa: F401 (fixtures)


@pytest.fixture(autouse=True)
def seeded_draws(monkeypatch):
    monkeypatch.setattr(searches, "CHANCE", random.Random(0))
