"""Made-up reports that read like prose: a shared template, a story of each patient's own, and a finding."""

import random

WORDS = """
specimen margin tissue section lesion fragment surface border nodule vessel gland capsule stroma lining wall
firm soft pale tan grey smooth irregular intact thin dense focal patchy mild marked scattered small large
shows lies appears extends measures contains reveals abuts involves spares near along within beneath across
""".split()  # noqa: SIM905
FINDINGS = {"benign": "The cells are bland and orderly.", "malignant": "The cells are atypical and invasive."}


def reports(count, seed=0, noise=0.0):
    """`noise` is the share that state the other label's finding."""
    generator, texts, labels = random.Random(seed), [], []
    for row in range(count):
        label, other = list(FINDINGS)[row % 2], list(FINDINGS)[1 - row % 2]
        story = " ".join(f"The {' '.join(generator.choices(WORDS, k=9))}." for _ in range(8))
        finding = FINDINGS[other if generator.random() < noise else label]
        texts.append(f"Surgical pathology report. Received in formalin and labelled. {story} {finding}")
        labels.append(label)
    return texts, labels


def final(text):
    return f"FINAL\n{text}\nAddendum: a second pathologist has seen the slides, and agrees."
