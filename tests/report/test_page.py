"""The report, as a user meets it: in a browser."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from skin_tf.data.patients import NOTE_BREAK, Note
from skin_tf.ensemble.promise import Promise, Target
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


def choose(page, id, name):
    """Picks a filter's option, whatever count follows its name. Returns that count."""
    option = settled(page).locator(f"#{id} option", has_text=re.compile(rf"^{re.escape(name)} \("))
    page.select_option(f"#{id}", option.get_attribute("value"))
    return int(settled(page).locator(f"#{id} :checked").text_content().rsplit("(")[-1][:-1])


def words(page, selector):
    return " ".join(settled(page).inner_text(selector).split())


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
    page.get_by_role("button", name="Conflict · T2").click()
    assert marked(page) == other.text
    assert page.locator("#text .miss").count() == 0
    page.get_by_role("button", name="Nearest: Margins are clear.").click()
    assert page.inner_text("#text .miss.current") == other.text


def test_filter_open_and_find_the_passage(open_report):
    page = open_report(FOUR, targets=FOUR_TARGETS)
    assert listed(page) == ["b", "d", "c", "a"]
    choose(page, "result", "Mistakes")
    assert listed(page) == ["b"]
    assert "True label T1" in " ".join(page.inner_text("#answer").split())
    choose(page, "result", "Correct")
    choose(page, "predicted", "T2")
    assert listed(page) == ["c"]
    choose(page, "truth", "T1")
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
    assert page.inner_text("#about") == "test.csv · version v7 · 2031-05-06"
    page.click("#performance-tab")
    assert table(page, "confusion") == [["T1", "2", "1"], ["T2", "0", "1"]]
    assert table(page, "classes")[0][:7] == [
        "T1",
        "3",
        "66.7%",
        "(0.0–100.0)",
        "100.0%",
        "(20.7–100.0)",
        "100.0%",
    ]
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


def test_the_cut_in_force_comes_first_and_a_typed_target_is_a_trial(open_report, printer):
    confidences, right = np.linspace(0.99, 0.901, 90), np.arange(90) < 55
    said, coded = np.arange(90) % 2, (confidences >= 0.9705) & (np.arange(90) != 3)
    predictions = [
        prediction(n, f"T{said[n] + 1}", each, unfamiliar=n == 3, decision="auto" if coded[n] else "review")
        for n, each in enumerate(confidences)
    ]
    about = About("skin", promise=Promise(Target(0.95), 400, "held-out", 0.9705, coded=99))
    page = open_report(predictions, targets=np.eye(2)[said ^ ~right], about=about)
    assert "Cut in force 97.05% To review 71" in words(page, ".topbar")
    assert "under the cut of 97.05%" in words(page, "#answer")
    page.click("#performance-tab")
    in_force = words(page, "#performance > .card")
    assert "is 97.05% or more" in in_force and "19 of 90 documents" in in_force
    assert page.input_value("#target") == ""
    for typed, expected in [("99.5", "cannot be shown"), ("120", "Type a target"), ("87.5", "As a trial")]:
        page.fill("#target", typed)
        assert expected in words(page, "#trial-result")
    cut, would_code = re.search(
        r"cut of (.*?)%\. It would leave (\d+)", words(page, "#trial-result")
    ).groups()
    assert (100 * confidences >= float(cut)).sum() - 1 == int(would_code) > 50
    assert "cut in force is still 97.05%" in words(page, "#trial-result")
    assert words(page, "#in-force") == in_force
    page.click("#list-coded")
    assert len(listed(page)) == 19 and "Review" not in words(page, "#list")
    printer(millimetres=186)
    assert "97.05%" in words(page, "body") and not re.search(f"87.5|{cut}|[Tt]rial", words(page, "body"))


def test_counts_heed_the_search_and_the_other_filters(open_report):
    page = open_report(FOUR, [TEXT + " Rare.", TEXT + " Rare.", TEXT, TEXT], targets=FOUR_TARGETS)

    def options(id):
        return settled(page).locator(f"#{id} option").all_text_contents()[1:]

    assert options("truth") == ["T1 (3)", "T2 (1)"]
    page.fill("#search", "rare")
    assert options("truth") == ["T1 (2)", "T2 (0)"]
    assert choose(page, "predicted", "T2") == 1
    assert (options("predicted"), options("truth")) == (["T1 (1)", "T2 (1)"], ["T1 (1)", "T2 (0)"])


def test_the_confidence_filter_goes_by_what_is_shown(open_report):
    page = open_report([prediction(each, confidence=each) for each in (0.7654, 0.76551, 0.7664, 0.7666)])
    for typed, ids in [("76.6", ["0.76551", "0.7664"]), ("76.64", ["0.7664"])]:
        page.fill("#lowest", typed)
        page.fill("#highest", typed)
        assert listed(page) == ids
        assert set(page.locator("#list .confidence").all_inner_texts()) == {"76.6%"}


def test_arrows_move_in_the_matrix_and_back_returns_to_its_cell(open_report):
    page = open_report(FOUR, targets=FOUR_TARGETS)
    page.click("#performance-tab")
    page.focus(".matrix [tabindex='0']")
    for key, truth, said in [("Down", 2, 1), ("Down", 2, 1), ("Right", 2, 2), ("Up", 1, 2)]:
        page.keyboard.press(f"Arrow{key}")
        assert page.get_attribute(":focus", "title") == f"True T{truth}, predicted T{said}"
    assert page.locator(".matrix [tabindex='0']").count() == 1
    page.keyboard.press("Enter")
    assert listed(page) == [page.inner_text(":focus .id")] == ["b"]
    page.evaluate("history.back()")
    expect(page.get_by_label("True T1, predicted T2")).to_be_focused()
    page.evaluate("history.forward()")
    expect(page.locator("#list [aria-current]")).to_be_focused()


def test_a_class_that_training_never_saw_is_a_mistake(open_report):
    page = open_report(FOUR, targets=np.array([[0, 0], [0, 1], [0, 1], [1, 0]]))
    choose(page, "result", "Mistakes")
    assert listed(page) == ["a"]
    assert "(not in training)" in page.inner_text("#answer")
    assert "75.0%" in page.inner_text(".topbar")


def test_markup_shows_as_text(open_report):
    markup = "</script></title><!--<script>\"'><img src=missing.png><u>&amp;{{ 1 }}</u>"
    text = markup + PASSAGE + markup
    one = prediction(markup, markup, 0.9, text, (markup, "T2"), evidence=[window(text, PASSAGE, markup)])
    notes = [[Note(markup, markup, 0, len(text))]]
    page = open_report(
        [one],
        [text],
        targets=np.array([[1, 0]]),
        about=About("skin", version=markup, title=markup),
        notes=notes,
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


def findings(id, labels, probabilities, text=TEXT, **changes):
    """A multi-label answer over T1 and T2. Each has a passage: its evidence, or else its nearest miss."""
    passages = [window(text, "tumour invades", "T1"), window(text, "Margins are clear.", "T2")]
    chances = dict(zip(("T1", "T2"), probabilities, strict=True))
    return replace(
        prediction(id, text=text),
        label=None,
        labels=labels,
        probabilities=chances,
        confidence=min(chance if name in labels else 1 - chance for name, chance in chances.items()),
        evidence=[each for each in passages if each.label in labels],
        **{"nearest_misses": tuple(each for each in passages if each.label not in labels)} | changes,
    )


def open_topic(page):
    return words(page, ".topic[aria-expanded=true]")


def test_multi_label_opens_on_the_label_in_doubt_and_lists_all_of_a_labels_mistakes(open_report):
    predictions = [
        findings("both", ["T1", "T2"], (0.99, 0.6)),
        findings("missed", ["T1"], (0.7, 0.1)),
        findings("added", ["T1", "T2"], (0.8, 0.9)),
        findings("unseen", [], (0.1, 0.01), nearest_misses=()),
        findings("unlabelled", [], (0.01, 0.01)),
    ]
    targets = np.array([[1, -1], [1, 1], [0, 1], [1, 0], [-1, -1]])
    page = open_report(predictions, targets=targets, thresholds=[0.4, 0.25])
    assert "In doubt: T2" in words(page, "#list [aria-current]")
    assert (open_topic(page), marked(page)) == ("T2 Truth unknown Most in doubt Yes", "Margins are clear.")
    assert "60.0%; a yes needs 25.0%" in words(page, "#topic")
    in_view(page.locator("#reasons button"))
    in_view(page.locator("#text mark"))
    page.keyboard.press("ArrowRight")
    assert (open_topic(page), page.locator("#text mark").all_inner_texts()) == ("T1 Yes", ["tumour invades"])

    assert choose(page, "result", "Mistakes") == 3
    assert page.locator("#list .errors").all_inner_texts() == ["✕ Missed T2", "✕ Added T1", "✕ Missed T1"]
    assert (open_topic(page), marked(page)) == ("T2 ✕ Missed No", "Margins are clear.")
    assert words(page, "#reasons small") == "Nearest miss"
    choose(page, "result", "T1 mistakes")
    assert listed(page) == ["added", "unseen"]
    page.click("#next")
    assert (words(page, "#reasons"), marked(page)) == ("No passage comes near this label.", "")
    choose(page, "predicted", "T2")
    choose(page, "result", "Correct")
    assert listed(page) == ["added"]

    page.click("#performance-tab")
    assert [row[-5:] for row in table(page, "classes")] == [
        ["40.0%", "2", "1", "1", "2"],
        ["25.0%", "1", "1", "0", "1"],
    ]
    for order in (["T2", "T1"], ["T1", "T2"]):
        page.get_by_role("button", name="Sensitivity").click()
        assert [row[0] for row in table(page, "classes")] == order
    page.get_by_label("T1, all mistakes").click()
    assert listed(page) == ["added", "unseen"]
    page.click("#clear")
    choose(page, "predicted", "No label")
    assert listed(page) == ["unseen", "unlabelled"]


def test_a_missed_finding_has_its_note_and_search_finds_notes_by_id_and_date(open_report):
    text = NOTE_BREAK.join(["First visit.", TEXT])
    notes = [
        [Note("n1", "2019-01-02", 0, 12), Note(id, date, 15, len(text))]
        for id, date in [("cxr77", "2019-04-02"), ("cxr78", "2020-05-06")]
    ]
    predictions = [findings(id, ["T1"], (0.9, 0.3), text) for id in "pq"]
    about = About("skin", patients=True)
    page = open_report(predictions, [text] * 2, notes=notes, targets=np.ones((2, 2)), about=about)
    assert words(page, "#reasons small") == "Nearest miss · 2019-04-02 · cxr77"
    assert "Patients 2 Wholly right 0.0%" in words(page, ".topbar")
    for query, ids in [("CXR78", ["q"]), ("2019-04-02", ["p"]), ("2019-01", ["p", "q"])]:
        page.fill("#search", query)
        assert listed(page) == ids
        assert query.lower() in page.inner_text(".note-heading.current-hit")
        in_view(page.locator(".note-heading.current-hit"))


def test_a_patients_notes_have_headings(open_report):
    text = NOTE_BREAK.join(["First visit.", TEXT])
    notes = [Note("n1", "2019-01-02", 0, 12), Note(7, "2019-04-02", 15, len(text))]
    page = open_report([prediction(id, text=text) for id in "pq"], [text] * 2, notes=[notes, None])
    headings = [each.split() for each in page.locator(".note-heading").all_text_contents()]
    assert [(each[0], each[-1]) for each in headings] == [("2019-01-02", "n1"), ("2019-04-02", "7")]
    assert page.inner_text("#reasons small") == "2019-04-02 · 7"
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
    choose(page, "warning", "Seen in part")
    assert listed(page) == ["cut"]
    choose(page, "warning", "Unfamiliar")
    assert listed(page) == ["strange"]
    assert "unlike the training" in page.inner_text("#notices")
    page.click("#clear")
    choose(page, "decision", "Needs review")
    assert listed(page) == ["strange", "plain"]
    page.click("#next")
    assert page.inner_text("#notices") == ""


def test_a_review_has_its_reason(open_report):
    promise = Promise(Target(0.9), 200, "fresh", 0.8, {"T2": 0.05})
    reasons = {
        "under the cut of 80%": {"confidence": 0.7},
        "leaves out T2, which may be true": {"confidence": 0.9},
        "No passage supports it": {"confidence": 0.97, "unsupported": True},
        "conflicts with a passage": {"confidence": 0.98, "conflict": window(TEXT, "Margins", "T2")},
        "is unfamiliar": {"confidence": 0.99, "unfamiliar": True},
    }
    predictions = [prediction(n, decision="review", **each) for n, each in enumerate(reasons.values())]
    page = open_report(predictions, about=About("skin", promise=promise))
    for reason in reasons:
        assert reason in words(page, "#answer")
        page.keyboard.press("ArrowDown")


def test_no_evidence_no_labels_and_an_empty_text(open_report):
    plain = prediction(np.int64(7), confidence=np.float32(0.75), evidence=[], segments=[], read=False)
    page = open_report([replace(plain, truncated=True), replace(plain, tokens=0)], [TEXT, ""])
    assert page.text_content("#text") == TEXT
    assert page.inner_text("#notices") == "Seen in part. This text is too long for the model."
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
    choose(page, "result", "Correct")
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


@pytest.mark.parametrize("then", ["button", "key", "menu"])
def test_after_a_cancelled_print_of_a_document_no_other_print_has_its_text(open_report, then):
    """This browser never fires `afterprint`."""
    page = open_report([prediction("MRN-1")], targets=np.eye(2)[:1], about=About("skin", title="T stage"))
    page.evaluate(
        """() => {
          removeEventListener("afterprint", stopPrintingDocument, true);
          window.print = () => dispatchEvent(new Event("beforeprint"));
        }"""
    )
    page.click("#print-document")
    assert page.locator(".printing-document").count() == 1
    if then == "button":
        page.evaluate("window.print = () => {}; document.getElementById('print-scores').click()")
    elif then == "key":
        page.keyboard.press("Control")
    assert then == "menu" or page.locator(".printing-document").count() == 0
    sheets = [each.extract_text() for each in PdfReader(io.BytesIO(page.pdf())).pages]
    assert "Confusion matrix" in "".join(sheets) and all("T stage" in each for each in sheets)
    assert not re.search("MRN-1|serosa|Nothing of note", "".join(sheets))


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
