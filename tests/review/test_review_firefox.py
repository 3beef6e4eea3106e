"""The review app's main keys in a stock Firefox."""

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.report.test_firefox import firefox  # noqa: F401 (a fixture)
from tests.review.pages import serving
from tests.review.reviews import LABELS, deciding_sentence, truth
from tests.review.stand_in_form import new_desk, reports, store_form, true_cells
from tests.review.test_form_page import cells_of
from tests.review.test_review_page import taught_store
from tests.serving.stand_in import wait_until

pytestmark = pytest.mark.slow


def test_mark_confirm_and_see_progress(firefox, run):  # noqa: F811
    def find(selector):
        return wait_until(lambda: firefox.find_elements("css selector", selector))[0]

    store = taught_store(run, 12, sentences=150)
    with serving(store) as app:
        firefox.get(app.address)
        find("#who[open] #who-name").send_keys("ann", Keys.ENTER)
        find("#case[aria-busy=false] #text mark.suggested")
        case = int(find("#case").get_attribute("data-number"))
        ActionChains(firefox).send_keys("dm", Keys.ENTER).perform()
        find("#news .good")
        ActionChains(firefox).send_keys("p").perform()
        find("#curve circle")
    (label,), ((start, end, _),) = truth(store, case), store.decided(case)[0].decision.marks
    assert store.decided(case)[0].decision.labels == [label]
    assert store.case(case).text[start:end] == deciding_sentence(LABELS[label])


def test_type_and_accept_a_forms_cells(firefox, run):  # noqa: F811
    def find(selector):
        return wait_until(lambda: firefox.find_elements("css selector", selector))[0]

    store_form(run)
    desk = new_desk(run, reports(9))
    with serving(desk.store) as app:
        firefox.get(app.address)
        find("#who[open] #who-name").send_keys("ann", Keys.ENTER)
        case = int(find("#case[aria-busy=false]").get_attribute("data-number"))
        ActionChains(firefox).send_keys(Keys.ENTER, "n", "7.5", Keys.ENTER, "a").perform()
        find("#news .good")
    assert cells_of(desk, case) == true_cells(desk, case) | {"spread": "not stated", "size_cm": 7.5}
