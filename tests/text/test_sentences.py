import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skin_tf.text.sentences import MAX_CHARACTERS, split_sentences

traced = tf.function(split_sentences, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)


def split(texts, function=traced):
    """Each text's `(sentence, start, end)`."""
    found = function(tf.constant(texts, tf.string))
    assert {each.dtype for each in found[1:4]} == {tf.int32}
    assert list(found.rows.numpy()) == sorted(found.rows.numpy())
    result = [[] for _ in texts]
    for sentence, row, start, end in zip(*(each.numpy() for each in found[:4]), strict=True):
        result[row].append((sentence.decode(), start, end))
    return result


def sentences(text):
    return [sentence for sentence, _, _ in split([text])[0]]


# A ¦ stands where a sentence ends.
CASES = {
    "prose": 'No fever.¦ Is it new?¦  She did not tell us "no."¦ Good!',
    "decimals": "It is 2.5 x 1.0 cm.¦ Margins are clear at 0.3 mm.¦ Code C34.1 applies.",
    "titles": "Dr. Okafor saw Mrs. Lund and J. R. Diaz.¦ All is well.",
    "abbreviations": "Take a statin, e.g. Lipitor, vs. Placebo (Fig. 2) for approx. 3 weeks.¦ Then stop.",
    "numbered": "IMPRESSION: 1. Small effusion.¦ 2. No mass.¦\n3) Old fracture¦\n(b) Scar",
    "bullets": "Plan:¦\n- rest¦\n- fluids¦\n• ice¦ • heat",
    "labels": "Pneumothorax: No.¦ Nodes: 1.¦ Effusion:\n  absent¦\nMass:¦\nEdema: mild",
    "headings": "HISTORY¦\nCough for a week¦\n\nEXAM¦\r\nClear lungs",
    "table": "sodium, in serum      140      mmol/L¦\npotassium, in serum\t4.1\tmmol/L¦\nurea | 5 | mmol/L",
    "wrapped": "There is no sign in either lung of\r\nconsolidation,\r\nEdema or mass.¦\r\nThe heart is big.",
    "wrapped capitals": "THE SECTIONS THAT WERE TAKEN FROM THE DEEP MARGIN SHOW NO SIGN OF\nTUMOR.¦ BENIGN.",
    "paragraphs": "There is no sign in either lung of a mass¦\n \nand this is a new paragraph",
    "stray stops": "The node is not. involved by tumor.¦ Size:. 3 cm.¦ Margins are free.",
    "stray in capitals": "NEGATIVE FOR. CARCINOMA.¦ SIZE IS 3 CM.¦ MARGINS ARE CLEAR.",
    "tokenized": "mr . lee is dull . . .¦ is it good ? no , it isn't .",
    "lower case": "pt seen today.¦ no fever.¦ denies pain.",
    "no stops": "no fever¦\nmild cough¦\nChest clear",
    "no space": "The wound is dry.¦Sutures are out.,¦It heals.¦PLAN: see example.org today",
    "chinese": "未见胸腔积液。¦他说：“很好！”¦心影增大",
    "german": "Kein Erguss, z.B. Pleura bzw. Perikard.¦ Übriger Befund ist unauffällig.",
    "spanish": "No hay derrame.¦ ¿Tiene fiebre? Él dice que no.",
    "russian": "Осмотрел А. Б. Иванов.¦ Выпота нет.",
    "hindi": "बुखार नहीं है।¦ खांसी है।",
    "unspaced hindi": "बुखार नहीं है।¦खांसी है।",
    "spaced abbreviation": "Herd von 1,5 cm, V. a. Karzinom.¦ Kein Erguss.",
    "answers": "Any fever? No.¦ Any rash? Yes, on both arms since May.¦\nQ: Cough?\nA: Never.¦ Why?¦ Who?",
    "a no is no title": "Diabetes: No.¦ Takes aspirin.¦ Smoker? N.¦ Drinks wine.",
    "labels on one line": "Fever: No¦ Chest pain: Yes¦ Rash: No",
    "boxes": "☐ asthma¦ ☒ eczema¦\n[x] smoker¦\n[ ] gout¦\nDiabetes  ☐ Yes  ☒ No¦\nStroke?\n☐ Yes ☒ No",
    "separators": "Seen by Dr.¦\x1eLund, who found:¦\x1d\x1enothing",
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_sentences_end_where_a_reader_would_end_them(case):
    assert sentences(case.replace("¦", "")) == [part.strip() for part in case.split("¦")]


@pytest.mark.parametrize(
    "mark", ["\\.br\\", "_x000D_", "_x000D_\n", "\\n", "\\r\\n", "<br>", "<br />", "~", "  "]
)
def test_a_flattened_line_break_is_one_and_offsets_slice_the_text_as_given(mark):
    lines = ["CHEST FILM", "No effusion", "Right basal pneumonia"]
    text = mark.join(lines)
    assert [text[start:end] for _, start, end in split([text])[0]] == lines


@pytest.mark.parametrize("text", ["A mass of ~3 cm", "Seen by  Dr Li"])
def test_what_only_looks_like_a_line_break_is_none(text):
    assert sentences(text) == [text]


def test_a_text_with_real_line_breaks_keeps_its_backslashes():
    assert sentences("Saved in C:\\notes\n\nDone") == ["Saved in C:\\notes", "Done"]


def test_offsets_count_code_points_with_or_without_a_graph():
    texts = ["\u3000Né 😀 ici.  Oui. ", "", " \x1e\n", "a\x1db"]
    expected = [[("Né 😀 ici.", 1, 10), ("Oui.", 12, 16)], [], [], [("a", 0, 1), ("b", 2, 3)]]
    assert split(texts) == split(texts, split_sentences) == expected


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("é" * 300 + "  ", [300]),
        ("é" * 650, [300, 300, 50]),
        ("sixsix " * 50, [300, 48]),
        ("word " * 40 + "then, " + "word " * 40, [205, 199]),
        ("字" * 200 + "，" + "字" * 200, [201, 200]),
    ],
    ids=["fits", "one word", "words", "clause", "unspaced clause"],
)
def test_a_long_sentence_is_cut_at_the_best_place(text, lengths):
    assert [len(each) for each in sentences(text)] == lengths


FRAGMENTS = [
    *" \n\r\t\f\x00\x1c\x1d\x1e\x85\xa0\u2028.!。:,，)•-|1aZ字😀",
    *[". ", "Dr. ", "No mass", "OF. ", "2. ", "word " * 40, "é" * 149, " " * 310],
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join)
TEXTS = TEXTS.map(lambda text: text.replace("~", "").replace("\\", ""))  # These may be line breaks.


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(TEXTS, max_size=4))
@example([])
@example([""])
def test_sentences_are_short_trimmed_slices_that_cover_the_text(texts):
    for text, found in zip(texts, split(texts), strict=True):
        assert [found] == split([text])
        covered = 0
        for sentence, start, end in found:
            assert sentence.split() == text[start:end].split() and len(sentence.strip()) == end - start
            assert 0 < len(sentence) <= MAX_CHARACTERS
            assert not {"\x1d", "\x1e"} & set(sentence)
            assert start >= covered
            assert not text[covered:start].strip()
            covered = end
        assert not text[covered:].strip()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, MAX_CHARACTERS), max_size=12))
def test_a_word_that_fits_is_never_cut(lengths):
    words = ["é" * length for length in lengths]
    assert [word for each in sentences(" ".join(words)) for word in each.split()] == words


@settings(max_examples=50, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
def test_a_section_is_split_as_it_would_be_alone(first, second):
    assert sentences(f"{first}\x1e{second}") == sentences(first) + sentences(second)
