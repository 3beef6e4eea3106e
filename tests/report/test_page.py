"""The report, as a user meets it: in a browser."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from skin_tf.data.patients import NOTE_BREAK, Note
from skin_tf.errors import UserError
from skin_tf.report.about import About, DataSet
from skin_tf.report.page import MAX_REPORT_DOCUMENTS, write_report
from skin_tf.results.records import Evidence, Prediction, Segment

PASSAGE = "The tumour invades the serosa."
TEXT = "Nothing of note.\n" * 200 + PASSAGE + " Margins are clear."


def window(text, passage, label=None):
    start = text.index(passage)
    return Evidence(start, start + len(passage), passage, 0.8, label)


def prediction(id, label="T1", confidence=0.9, text=TEXT, classes=("T1", "T2"), **changes):
    key = window(text, PASSAGE)
    segments = [Segment(0, key.start, 0.2), Segment(key.start, key.end, 0.8)]
    rest = (1 - confidence) / (len(classes) - 1)
    probabilities = {name: confidence if name == label else rest for name in classes}
    return replace(
        Prediction(id, label, None, probabilities, confidence, [key], 900, False, True, segments), **changes
    )


FOUR = [prediction("a"), prediction("b", "T2", 0.57), prediction("c", "T2", 0.8), prediction("d", "T1", 0.7)]
FOUR_TARGETS = np.array([[1, 0], [1, 0], [0, 1], [1, 0]])


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(predictions, texts=None, **options):
        path = tmp_path / "page.html"
        write_report(path, texts or [TEXT] * len(predictions), predictions, **options)
        page.goto(path.as_uri())
        return settled(page)

    return open_report


def settled(page):
    expect(page.locator("#list[aria-busy=true]")).to_have_count(0)
    return page


def listed(page):
    return settled(page).locator("#list .id").all_text_contents()


def opened(page):
    return settled(page).inner_text("#document-id")


def marked(page):
    return "".join(page.locator("#text mark.current").all_text_contents())


def table(page, section):
    return [row.split() for row in page.locator(f"#{section} tbody tr").all_inner_texts()]


def in_view(locator):
    expect(locator).to_be_in_viewport(ratio=0.95)


def test_a_conflict_and_a_nearest_miss_are_shown(open_report):
    other = window(TEXT, "Margins are clear.", "T2")
    page = open_report([prediction("a", conflict=other, nearest_misses=(other,))])
    assert "Conflict." in page.inner_text("#notices")
    page.get_by_role("button", name="Conflict: T2").click()
    assert marked(page) == other.text
    in_view(page.get_by_role("button", name="Nearest: Margins are clear."))


def test_filter_open_and_find_the_passage(open_report):
    page = open_report(FOUR, targets=FOUR_TARGETS)
    assert listed(page) == ["b", "d", "c", "a"]
    page.select_option("#result", label="Mistakes")
    assert listed(page) == ["b"]
    assert "True label T1" in " ".join(page.inner_text("#answer").split())
    page.select_option("#result", label="Correct")
    page.select_option("#predicted", label="T2 (2)")
    assert listed(page) == ["c"]
    page.select_option("#truth", label="T1 (3)")
    expect(page.get_by_text("No document matches")).to_be_visible()
    page.click("#clear")
    page.fill("#lowest", "57")
    page.fill("#highest", "70")
    page.select_option("#order", label="Most sure first")
    assert listed(page) == ["d", "b"]

    page.locator("#list button").last.click()
    assert opened(page) == "b"
    assert page.inner_text("#probabilities").split() == ["T2", "57.0%", "T1", "43.0%"]
    assert page.text_content("#text") == TEXT
    assert marked(page) == page.inner_text("#reasons") == PASSAGE
    in_view(page.locator("#text mark"))
    assert not re.search("weight|skim|token|closely", page.inner_text("body"), re.IGNORECASE)


def test_a_window_taller_than_the_screen_opens_at_its_key_segment(open_report):
    page = open_report([prediction("a", evidence=[Evidence(0, len(TEXT), TEXT, 0.8)])])
    assert marked(page) == TEXT
    assert page.inner_text("#reasons") == f"… {PASSAGE} …"
    in_view(page.locator("#text mark", has_text=PASSAGE))


def test_search_marks_its_hits_and_ignores_accents_and_quotes(open_report):
    texts = [
        "😀 Crohn’s disease. " + TEXT + " Ménière too.",
        "Me\u0301nie\u0300re\u0301 (left). " + TEXT,
        TEXT,
    ]
    page = open_report([prediction(id, text=text) for id, text in zip("xyz", texts, strict=True)], texts)
    for query, ids, hits in [
        ("MENIERE", ["x", "y"], ["Ménière"]),
        ("menière (left", ["y"], ["Me\u0301nie\u0300re\u0301", "(left"]),
        ('"serosa.  margins"', ["x", "y", "z"], ["serosa.", " Margins"]),
        ('"tumour serosa"', [], None),
        ("meniere crohn's", ["x"], ["Crohn’s", "Ménière"]),
    ]:
        page.fill("#search", query)
        assert listed(page) == ids
        assert hits is None or page.locator("#text .hit").all_text_contents() == hits
    in_view(page.locator("#text .hit").first)
    page.press("#search", "Enter")
    assert page.inner_text("#hit-count") == "Hit 2 of 2"
    in_view(page.locator("#text .hit").last)


def test_a_slow_search_lets_the_next_key_overtake_it(open_report):
    page = open_report(FOUR)
    seen = page.evaluate(
        """() => {
          let now = 0;
          performance.now = () => (now += 100);
          const search = document.getElementById("search");
          return ["no such words", "c serosa"].map((query) => {
            search.value = query;
            search.dispatchEvent(new Event("input"));
            return document.getElementById("matches").textContent;
          });
        }"""
    )
    assert seen == ["Searching, 0%"] * 2
    assert listed(page) == ["b", "d", "c", "a"]


def test_scores_and_charts(open_report):
    about = About("skin", "quick", "v7", scored="2031-05-06", data=[DataSet("Test", 4, source="test.csv")])
    curve, columns = [(1.0, 0.75), (0.0, 0.5)], {"site": list("wxyz")}
    page = open_report(FOUR, targets=FOUR_TARGETS, read_curve=curve, about=about, columns=columns)
    assert page.inner_text("#about") == "skin, quick recipe, version v7 · test.csv · 2031-05-06"
    page.click("#performance-tab")
    assert table(page, "confusion") == [["T1", "2", "1"], ["T2", "0", "1"]]
    assert table(page, "classes")[0][:7] == ["T1", "3", "100.0%", "34.2", "to", "100.0%", "66.7%"]
    assert table(page, "reliability")[0] == ["57.0%", "0.0%", "1"]
    assert table(page, "reading") == [["0.0%", "50.0%"], ["100.0%", "75.0%"]]
    assert page.inner_text(".subgroups tbody").split()[:5] == ["(4", "pooled", "values)", "4", "75.0%"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    page.set_viewport_size({"width": 360, "height": 700})
    overflow = "Math.max(...['html', 'main'].map(tag => document.querySelector(tag).scrollWidth))"
    assert page.evaluate(overflow) <= 360
    page.get_by_label("True T1, predicted T2").click()
    assert listed(page) == ["b"]
    assert page.evaluate(overflow) <= 360


def test_a_typed_target_gives_the_promises_cut_and_its_documents(open_report):
    confidences, right = np.linspace(0.99999, 0.999, 90), np.arange(90) < 55
    unfamiliar = np.arange(90) == 3
    said = np.arange(90) % 2
    predictions = [
        prediction(n, f"T{said[n] + 1}", each, unfamiliar=unfamiliar[n]) for n, each in enumerate(confidences)
    ]
    page = open_report(predictions, targets=np.eye(2)[said ^ ~right])
    page.click("#performance-tab")
    page.fill("#target", "99.5")
    assert "cannot be shown" in page.inner_text("#promise")
    page.fill("#target", "120")
    assert "Type a target" in page.inner_text("#promise")
    page.fill("#target", "87.5")
    assert "at least 87.5% of them are right" in page.inner_text("#promise")
    cut, coded, review, _ = page.locator("#promise-figures dd").all_inner_texts()
    assert ((100 * confidences >= float(cut[:-1])) & ~unfamiliar).sum() == int(coded) == 90 - int(review) > 50
    page.click("#list-coded")
    assert settled(page).inner_text("#matches") == f"{coded} of 90"


def test_a_class_that_training_never_saw_is_a_mistake(open_report):
    page = open_report(FOUR, targets=np.array([[0, 0], [0, 1], [0, 1], [1, 0]]))
    page.select_option("#result", label="Mistakes")
    assert listed(page) == ["a"]
    assert "(not in training)" in page.inner_text("#answer")
    assert "75.0%" in page.inner_text(".topbar")


def test_markup_shows_as_text(open_report):
    markup = "</script></title><!--<script>\"'><img src=missing.png><u>&amp;{{ 1 }}</u>"
    text = markup + PASSAGE + markup
    one = prediction(markup, markup, 0.9, text, (markup, "T2"), evidence=[window(text, PASSAGE, markup)])
    notes = [[Note(markup, markup, 0, len(text))]]
    page = open_report(
        [one], [text], targets=np.array([[1, 0]]), title=markup, about=About(markup), notes=notes
    )
    assert page.title() == page.inner_text("h1") == opened(page) == markup
    assert listed(page) == [markup]
    assert page.text_content(".note div") == text
    for place in ["#about", "#answer", "#probabilities", "#reasons", "#predicted", "#classes", "#confusion"]:
        assert markup in page.text_content(place)
    assert page.locator("u, img:not([src^='data:'])").count() == 0
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none';")


def test_odd_characters_do_not_shift_the_passage(open_report):
    text = "😀👩‍⚕️\ud83d\ude00 \udc00\0\r\n\r\u2028é" + PASSAGE + "😀"
    page = open_report([prediction("\ud800", "\udc00", 0.9, text, ("\udc00", "T2"))], [text])
    assert marked(page) == PASSAGE
    assert page.text_content("#text") == "😀👩‍⚕️�� ��\r\n\n\u2028é" + PASSAGE + "😀"
    assert listed(page) == ["�"]


def test_a_selection_gives_offsets_in_code_points(open_report):
    text = "😀😀 ab " + PASSAGE
    page = open_report([prediction("a", text=text)], [text])
    start, end = page.evaluate(
        """() => {
          const [before, mark] = document.querySelectorAll("#text span, #text mark");
          getSelection().setBaseAndExtent(before.firstChild, 5, mark.firstChild, 3);
          return view.selection();
        }"""
    )
    assert text[start:end] == "ab The"


def test_multi_label_says_what_was_missed_or_added(open_report):
    evidence = [window(TEXT, "tumour invades", "T1"), window(TEXT, "invades the serosa", "T2")]
    answers = [("both", ["T1", "T2"]), ("missed", ["T1"]), ("added", ["T1", "T2"]), ("unlabelled", [])]
    predictions = [
        replace(prediction(id, evidence=evidence), label=None, labels=labels) for id, labels in answers
    ]
    page = open_report(
        predictions, targets=np.array([[1, -1], [1, 1], [0, 1], [-1, -1]]), thresholds=[0.4, 0.25]
    )
    assert marked(page) == "tumour invades"
    page.locator("#reasons button", has_text="T2").click()
    assert marked(page) == "invades the serosa"
    assert "needs 25.0%" in page.inner_text("#probabilities")
    page.select_option("#result", label="Mistakes")
    assert page.locator("#list .errors").all_inner_texts() == ["✕ Missed T2", "✕ Added T1"]
    assert page.inner_text("#answer dl").split() == ["Missed", "T2"]
    page.select_option("#truth", label="T2 (2)")
    assert listed(page) == ["missed"]
    assert marked(page) == "invades the serosa"
    page.click("#clear")
    page.select_option("#predicted", label="T2 (2)")
    page.select_option("#result", label="Correct")
    assert listed(page) == ["added"]

    page.click("#performance-tab")
    assert [row[-6:] for row in table(page, "classes")] == [
        ["40.0%", "2", "0", "1", "0", "1"],
        ["25.0%", "1", "1", "0", "0", "2"],
    ]
    for order in (["T2", "T1"], ["T1", "T2"]):
        page.get_by_role("button", name="Recall").click()
        assert [row[0] for row in table(page, "classes")] == order
    page.get_by_label("T1, added").click()
    assert listed(page) == ["added"]
    page.click("#clear")
    page.select_option("#predicted", label="No label")
    assert listed(page) == ["unlabelled"]


def test_a_patients_notes_have_headings(open_report):
    text = NOTE_BREAK.join(["First visit.", TEXT])
    notes = [Note("n1", "2019-01-02", 0, 12), Note(7, "2019-04-02", 15, len(text))]
    page = open_report([prediction(id, text=text) for id in "pq"], [text] * 2, notes=[notes, None])
    headings = [each.split() for each in page.locator(".note-heading").all_text_contents()]
    assert [(each[0], each[-1]) for each in headings] == [("2019-01-02", "n1"), ("2019-04-02", "7")]
    assert page.inner_text("#reasons small") == "2019-04-02"
    in_view(page.locator(".note-heading").last)
    for _ in range(2):
        assert page.locator(".note div").all_text_contents() == ["First visit.", TEXT]
        assert marked(page) == PASSAGE
        page.keyboard.press("ArrowDown")
    assert page.locator(".note-heading").all_text_contents() == ["Note 1 of 2", "Note 2 of 2"]


def test_decisions_and_warnings_show_and_filter(open_report):
    page = open_report(
        [
            prediction("cut", truncated=True, decision="auto"),
            prediction("strange", unfamiliar=True, decision="review"),
            prediction("plain", decision="review"),
        ]
    )
    assert page.locator("#text .unseen").all_text_contents() == [" Margins are clear."]
    assert "Coded alone" in page.inner_text("#answer")
    page.select_option("#warning", label="Seen in part (1)")
    assert listed(page) == ["cut"]
    page.select_option("#warning", label="Unfamiliar (1)")
    assert listed(page) == ["strange"]
    assert "unlike the training" in page.inner_text("#notices")
    page.click("#clear")
    page.select_option("#decision", label="Needs review")
    assert listed(page) == ["strange", "plain"]
    page.click("#next")
    assert page.inner_text("#notices") == ""


def test_no_evidence_no_labels_and_an_empty_text(open_report):
    plain = prediction(np.int64(7), confidence=np.float32(0.75), evidence=[], segments=[], read=False)
    page = open_report([replace(plain, truncated=True), replace(plain, tokens=0)], [TEXT, ""])
    assert page.text_content("#text") == TEXT
    assert page.inner_text("#notices") == "Seen in part. This document is too long for the model."
    assert "no passage" in page.inner_text("#reasons")
    expect(page.locator("#result")).to_be_hidden()
    page.click("#next")
    assert "no words" in page.inner_text("#notices")
    page.click("#performance-tab")
    assert table(page, "classes") == [["T1", "2", "100.0%"], ["T2", "0", "0.0%"]]


@pytest.mark.parametrize("size", [(1280, 600), (600, 600)])
def test_the_keyboard_works_at_once_and_the_row_stays_in_view(open_report, size):
    evidence = [window(TEXT, PASSAGE), window(TEXT, "Nothing of note.")]
    page = open_report([prediction(n, confidence=0.6 + n / 1000, evidence=evidence) for n in range(120)])
    page.set_viewport_size({"width": size[0], "height": size[1]})
    for key, id in [("ArrowDown", "1"), ("PageDown", "11"), ("End", "119"), ("k", "118")]:
        page.keyboard.press(key)
        assert page.inner_text("#list [aria-current] .id") == opened(page) == id
        in_view(page.locator("#list [aria-current]"))
    for key in ["e", "t", "ArrowUp"]:
        page.keyboard.press(key)
    assert (opened(page), marked(page)) == ("118", "Nothing of note.")
    page.keyboard.press("Escape")
    assert page.inner_text("#list :focus .id") == "118"
    page.keyboard.type("/10")
    assert listed(page)[:2] == ["10", "100"]
    page.keyboard.press("ArrowDown")
    assert opened(page) == "100"


def test_back_and_reload_keep_the_place_and_the_address_holds_no_search(open_report):
    page = open_report(FOUR, targets=FOUR_TARGETS)
    address = page.url
    page.select_option("#result", label="Correct")
    page.fill("#search", "serosa")
    settled(page).keyboard.press("ArrowDown")
    page.reload()
    assert (listed(page), opened(page), page.input_value("#search")) == (["d", "c", "a"], "c", "serosa")
    page.click("#performance-tab")
    page.get_by_label("True T1, predicted T2").click()
    assert listed(page) == ["b"]
    page.evaluate("history.back()")
    expect(page.locator("#confusion")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.locator("#document-id")).to_be_visible()
    assert (listed(page), opened(page), page.url) == (["d", "c", "a"], "c", address)
    in_view(page.locator("#text mark").last)


def test_long_ids_show_what_tells_them_apart(open_report):
    ids = [f"archive/pathology/2019/case-{number}/final_report.txt" for number in (1041, 1042)]
    page = open_report([prediction(id) for id in [*ids, "short"]])
    assert listed(page) == ["…1041…", "…1042…", "short"]
    assert opened(page) == ids[0]


@pytest.mark.parametrize("size", [22, 40])
def test_printing_gives_the_whole_matrix_and_text_only_on_request(open_report, printer, size):
    classes = [f"A long name of class {number}" for number in range(size)]
    page = open_report([prediction("MRN-1", name, classes=classes) for name in classes], targets=np.eye(size))
    printer(millimetres=186)
    assert not re.search("MRN-1|serosa", page.inner_text("body"))
    last = page.locator(".matrix td").last.bounding_box()
    assert 0 < last["x"] + last["width"] <= page.viewport_size["width"]
    page.evaluate("window.print = () => {}; document.getElementById('print-document').click()")
    assert PASSAGE in page.inner_text("body")
    expect(page.locator("#performance")).to_be_hidden()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert PASSAGE not in page.inner_text("body")


def test_many_classes_give_the_commonest_mistakes(open_report):
    classes = [f"C{number}" for number in range(41)]
    predictions = [prediction(label, label, classes=classes) for label in ["C0", "C1", "C2", "C2"]]
    page = open_report(predictions, targets=np.eye(41)[[0, 0, 40, 40]])
    page.click("#performance-tab")
    assert table(page, "confusion") == [["C40", "C2", "2"], ["C0", "C1", "1"]]


def test_no_documents(open_report):
    assert open_report([]).inner_text("main") == "The input held no documents."


def test_a_failure_leaves_the_older_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("older")
    too_many = MAX_REPORT_DOCUMENTS + 1
    with pytest.raises(UserError, match="at most 20,000"):
        write_report(path, [TEXT] * too_many, FOUR[:1] * too_many)
    with pytest.raises(TypeError):
        write_report(path, [TEXT, None], FOUR[:2])
    with pytest.raises(UserError, match=re.escape(str(path))):
        write_report(path / "inside.html", [TEXT], FOUR[:1])
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("report.html", "older")]
