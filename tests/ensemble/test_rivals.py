import random

import pytest

from skin_tf import Classifier

SITES = ("colon", "lung", "kidney", "skin", "liver")
GRADES = ("low", "medium", "high")


def reports(with_guess):
    generator, texts, labels = random.Random(0), [], GRADES * 20
    for label in labels:
        guess = f"The referrer expected {generator.choice(GRADES)}. " if with_guess else ""
        texts.append(f"Biopsy of the {generator.choice(SITES)}. {guess}The grade is {label}.")
    return texts, labels


def test_a_passage_for_another_answer_is_shown_and_sent_to_review():
    classifier = Classifier("linear", target_accuracy=0.8).fit(*reports(with_guess=False))
    text = "Biopsy of the lung. The grade is low."
    plain, amended = classifier.explain([text, f"{text} The grade is high."])
    assert (plain.decision, plain.conflict, amended.decision) == ("auto", None, "review")
    shown = {amended.label: amended.evidence[0].text, amended.conflict.label: amended.conflict.text}
    assert shown == {"low": "The grade is low.", "high": "The grade is high."}
    assert amended.to_json()["conflict"]["text"] == amended.conflict.text


def test_a_sure_answer_that_no_passage_supports_goes_to_review():
    """Here a colon is always high, so the site alone makes the model sure."""
    generator, labels = random.Random(0), GRADES * 50
    sites = [generator.choice(SITES[:2] if label == "high" else SITES[1:]) for label in labels]
    texts = [
        f"Biopsy of the {site}, number {generator.getrandbits(64):x}. The grade is {label}."
        for site, label in zip(sites, labels, strict=True)
    ]
    classifier = Classifier("linear", target_accuracy=0.8).fit(texts, labels)
    stated, benign = classifier.explain(
        [f"Biopsy of the colon, number 1. The {end}." for end in ("grade is high", "grade is not given")]
    )
    assert (stated.label, stated.decision, stated.unsupported) == ("high", "auto", False)
    assert (benign.decision, benign.to_json()["unsupported"]) == ("review", True)


def test_a_class_that_rests_on_absence_needs_no_support():
    generator, labels = random.Random(0), ["none", "none", "polyp"] * 50
    texts = [
        f"Biopsy of the {generator.choice(SITES)}, number {generator.getrandbits(64):x}."
        + " There is a polyp." * (label == "polyp")
        for label in labels
    ]
    answers = Classifier("linear", target_accuracy=0.8).fit(texts[:120], labels[:120]).explain(texts[120:])
    assert [(each.label, each.unsupported) for each in answers] == [(label, False) for label in labels[120:]]


def test_there_is_no_conflict_where_training_has_shown_which_passage_wins():
    classifier = Classifier("linear").fit(*reports(with_guess=True))
    (found,) = classifier.explain(["Biopsy of the lung. The referrer expected high. The grade is low."])
    assert (found.label, found.conflict) == ("low", None)


@pytest.mark.parametrize("history_counts", [True, False])
def test_labels_decide_whether_a_history_counts_and_the_model_keeps_its_cues(history_counts, tmp_path):
    (cues := tmp_path / "cues.ini").write_text("[past]\nheadings = anamnese\n[denied]\nheadings = verneint")
    headings = {"Befund": True, "Anamnese": history_counts, "Verneint": False}
    generator, texts, labels = random.Random(0), [], []
    for _ in range(45):
        findings = generator.sample(["Gicht", "Husten", "Fieber"], 3)
        texts.append("\n\n".join(f"{name}\n- {each}" for name, each in zip(headings, findings, strict=True)))
        texts[-1] += f"\n\nNummer {generator.getrandbits(64):x} {generator.getrandbits(64):x}"  # No copies.
        labels.append([each for each, counts in zip(findings, headings.values(), strict=True) if counts])
    Classifier("linear", cues=cues).fit(texts, labels).save(tmp_path / "run")
    cues.unlink()
    (found,) = Classifier.load(tmp_path / "run").explain(
        ["Befund\n- Husten\n\nAnamnese\n- Gicht\n\nVerneint\n- Fieber"]
    )
    assert found.labels == ["Gicht", "Husten"][not history_counts :]
