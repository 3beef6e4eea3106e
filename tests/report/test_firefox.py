"""The report and the card in a stock Firefox, which Playwright cannot drive."""

import base64
import io
import shutil

import pytest
from pypdf import PdfReader
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import Select, WebDriverWait

from skin_tf.report.card import write_card
from skin_tf.report.page import write_report
from tests.report.test_card import ABOUT, scores
from tests.report.test_page import FOUR, FOUR_TARGETS, PASSAGE, TEXT

pytestmark = pytest.mark.slow

# Whether the middle of an element is on the screen, with nothing over it.
IN_VIEW = """
const node = document.querySelector(arguments[0]);
const box = node.getClientRects()[0];
return node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
"""


@pytest.fixture(scope="module")
def firefox():
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("These tests need `firefox-esr` and `geckodriver` on PATH.")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        firefox.set_window_size(1280, 720)
        yield firefox


def test_the_report(firefox, tmp_path):
    def find(selector):
        WebDriverWait(firefox, 15).until(lambda _: firefox.find_elements("css selector", "[aria-busy=false]"))
        return firefox.find_element("css selector", selector)

    def press(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    texts = [TEXT + " Crohn’s and Ménière."] * 3 + [TEXT]
    write_report(tmp_path / "report.html", texts, FOUR, targets=FOUR_TARGETS)
    firefox.get((tmp_path / "report.html").as_uri())
    assert find("#text mark").text == find("#reasons").text == PASSAGE
    assert firefox.execute_script(IN_VIEW, "#text mark")
    press(Keys.DOWN)
    assert find("#document-id").text == "d"

    Select(find("#result")).select_by_value("correct")
    find("#text").click()
    press("/", "meniere crohn's", Keys.ENTER)
    assert (find("#matches").text, find(".current-hit").text) == ("2 of 4", "Ménière")
    assert firefox.execute_script(IN_VIEW, ".current-hit")
    press(Keys.DOWN)
    firefox.refresh()
    assert (find("#matches").text, find("#document-id").text) == ("2 of 4", "a")

    find("#performance-tab").click()
    assert "must check every answer" in find("#in-force").text
    find("#classes th:nth-child(2) button").click()
    assert find("#classes tbody th").text == "T2"
    find("#confusion .wrong button").click()
    assert (find("#matches").text, find("#document-id").text) == ("1 of 4", "b")
    firefox.back()
    WebDriverWait(firefox, 15).until(lambda _: find("#confusion").is_displayed())
    assert find("#search").get_property("value") == "meniere crohn's"


def test_every_page_of_the_card_names_the_model(firefox, tmp_path):
    write_card(tmp_path / "card.html", scores(22, 30, multi_label=True), ABOUT)
    firefox.get((tmp_path / "card.html").as_uri())
    paper = PrintOptions()
    paper.page_width, paper.page_height = 21.0, 29.7
    sheets = PdfReader(io.BytesIO(base64.b64decode(firefox.print_page(paper)))).pages
    assert len(sheets) > 1 and all(ABOUT.title in each.extract_text() for each in sheets)
