import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skin_tf import UserError
from skin_tf.data.cues import SCOPES, read_cues
from skin_tf.text import scopes as scopes_module
from skin_tf.text.batching import as_tensor
from skin_tf.text.cases import sentences_of
from skin_tf.text.cue_table import cue_table
from skin_tf.text.inputs import TextRules
from skin_tf.text.sentences import split_sentences

ENGLISH = read_cues("english")
GERMAN = """
[lists]
kein = kein|keine
[denied]
before = <kein> {Hinweis}
after = ausgeschlossen
[every scope]
ends = aber
"""


def marked(texts, cues=ENGLISH, patients=False):
    found = sentences_of(TextRules(patients, cues))(as_tensor(texts))
    return [b" ".join(found["marked"].numpy()[found["rows"] == row]).decode() for row in range(len(texts))]


def scopes_of(word, text, **rules):
    """A set for each time that the word occurs."""
    bits = re.findall(rf"(?:^| )(?:(\d+):)?{word}\b", marked([text], **rules)[0])
    return [{name for at, name in enumerate(SCOPES) if int(each or 0) >> at & 1} for each in bits]


@pytest.mark.parametrize(
    ("text", "scopes"),
    [
        ("No rash, cough or gout.", {"denied"}),
        ("No rash, but gout.", set()),
        ("No rash, mild gout.", set()),
        ("No rash, mild gout, or cough.", {"denied"}),
        ("No new, tender gout is seen.", {"denied"}),
        ("No sign consistent with a flare of gout.", {"denied"}),
        ("No rash with mild gout.", set()),
        ("Rash (no cough) and gout.", set()),
        ("No rash (itch), gout.", {"denied"}),
        ("Gout, rash and cough were denied.", {"denied"}),
        ("Gout, rash absent.", set()),
        ("Gout with fracture ruled out.", set()),
        ("No change in the gout.", set()),
        ("Gout has not resolved.", set()),
        ("Gout cannot be excluded.", {"uncertain"}),
        ("Gout is not ruled out.", {"uncertain"}),
        ("No history of gout.", {"denied", "past"}),
        ("Call if you get gout.", {"hypothetical"}),
        ("Her son has gout.", {"someone else"}),
        ("Her son says that she has gout.", set()),
        ("Gout has resolved.", {"resolved"}),
        ("CT without contrast: gout.", set()),
        ("Gout ☐ Yes ☒ No", {"denied"}),
        ("Gout ☒ Yes ☐ No", set()),
        ("Denies:\n- rash\n- gout", {"denied"}),
        ("- Denies:\n  - rash\n  - gout", {"denied"}),
        ("- Denies:\n  - rash\n- gout", set()),
        ("Denies:\n- rash\nGout flared on Monday.", set()),
        ("FAMILY HISTORY\n\n- Stroke\n\n- Gout", {"someone else"}),
        ("FAMILY HISTORY:\nStroke.\nThe patient has gout.", set()),
        ("FAMILY HISTORY:\nStroke.\n\nGout flared.", set()),
        ("FAMILY HISTORY:\nStroke.\x1eGout.", set()),
        ("Indication: gout", {"background"}),
        ("no " + "word " * 20 + "gout", set()),
        ("Denies " + "a bad rash or itch, " * 20 + "gout.", {"denied"}),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_scopes_are_those_that_a_reader_would_give(text, scopes):
    assert scopes_of("gout", text) == [scopes]


def test_a_long_history_is_marked_as_its_notes_are(monkeypatch):
    notes = ["Denies:\n- rash\n- gout", "- gout", "FAMILY HISTORY\nGout", "No rash. Gout."]
    monkeypatch.setattr(scopes_module, "_BLOCK_BYTES", 8)
    found = scopes_module.mark_scopes(split_sentences(as_tensor(["\x1e".join(notes)])), cue_table(ENGLISH))
    assert b" ".join(found.numpy()).decode() == " ".join(marked(notes))


def test_the_same_line_under_another_heading_is_no_copy():
    notes = "Problem list:\n- Gout\n\x1e\nDenies:\n- Gout"
    assert scopes_of("gout", notes, patients=True) == [set(), {"denied"}]


PIECES = st.sampled_from(
    [*"\n\x02\x03\x1e\0:?,()☐é ", "no ", "if ", "gout ", "- ", "Plan:", ". ", "absent", "1:"]
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.lists(PIECES, max_size=15).map("".join), max_size=4))
@example([])
def test_the_batch_changes_nothing_and_no_word_is_lost(texts):
    found = marked(texts)
    assert found == [marked([text])[0] for text in texts]
    assert [each.count("gout") for each in found] == [text.count("gout") for text in texts]


def test_a_file_replaces_the_cues_or_adds_to_them(tmp_path):
    (file := tmp_path / "de.ini").write_text(GERMAN, "utf-8-sig", newline="\r\n")
    text = ["Keine Gicht, aber Fieber. Erguss ausgeschlossen. No rash."]
    german = "keine 1:gicht aber fieber 1:erguss ausgeschlossen no"
    assert marked(text, read_cues(str(file))) == [f"{german} rash"]
    assert marked(text, read_cues(f"english,{file}")) == [f"{german} 1:rash"]
    assert read_cues("none") == ()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[negated]\nbefore = no", r"section \[negated\]"),
        (b"[denied]\nbehind = no", "'behind' under"),
        (b"[denied]\nbefore =\nno", "Indent each cue"),
        (b"[denied]\nbefore = <nix>", "<nix>, which is not defined"),
        (b"[denied]\nbefore =" + b" a|b|c|d" * 9, "more than 200,000 phrases"),
        ("[denied]\nbefore = négatif".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_gets_one_message(content, message, tmp_path):
    (tmp_path / "cues.ini").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_cues(str(tmp_path / "cues.ini"))
