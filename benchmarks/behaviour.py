"""Checks how models that `accuracy.py` trained behave, beyond their scores.

    python benchmarks/behaviour.py data runs --model=quick --checks=denials,trust

`denials` gives the `openi` model short notes that state one finding and deny another, in wordings that were
written for this script, and deletes sentences from its test reports. `trust` gives the `tcga_t_stage` model
documents of other kinds, and tries a promised accuracy on its test set. `conflicts` gives it reports that end
by amending their stage.
"""

import argparse
import itertools
import random
from pathlib import Path

import numpy as np
from accuracy import RESULTS, read, record
from scipy.stats import binomtest

from skin_tf import Classifier

FINDINGS = {
    "Cardiomegaly": "cardiomegaly",
    "Consolidation": "consolidation",
    "Fractures": "rib fracture",
    "Infiltrate": "infiltrate",
    "Nodule": "nodule",
    "Pleural Effusion": "pleural effusion",
    "Pneumothorax": "pneumothorax",
    "Pulmonary Atelectasis": "atelectasis",
    "Pulmonary Edema": "pulmonary edema",
}
STATED = (
    "There is {}.",
    "Mild {} is present.",
    "The film shows {} on the left.",
    "New right-sided {}.",
    "Stable {}.",
)
DENIED = ("No {}.", "There is no evidence of {}.", "Negative for {}.", "No {} is seen.", "Without {}.")
AMENDED = 20
OTHER_NOTES = [
    "Follow-up for hypothyroidism. She feels well on levothyroxine. TSH 2.1, free T3 normal.",
    "MRI of the lumbar spine. There is T2 hyperintense signal in the L4-L5 disc. No canal stenosis.",
]


def denials(data: Path, classifier: Classifier) -> dict:
    generator, pairs, notes = random.Random(0), list(itertools.permutations(FINDINGS, 2)) * 3, []
    for stated, denied in pairs:
        sentences = [
            generator.choice(STATED).format(FINDINGS[stated]),
            generator.choice(DENIED).format(FINDINGS[denied]),
        ]
        notes.append(" ".join(generator.sample(sentences, 2)))
    answers = [each.labels for each in classifier.explain(notes)]
    right = [
        stated in labels and denied not in labels
        for (stated, denied), labels in zip(pairs, answers, strict=True)
    ]
    by_finding = {
        name: np.mean([each for each, pair in zip(right, pairs, strict=True) if pair[0] == name])
        for name in FINDINGS
    }

    from skin_tf.text.batching import as_tensor
    from skin_tf.text.sentences import split_sentences

    texts, falls = read(data / "openi", "test")[0].text[:400], []
    for text, prediction in zip(texts, classifier.explain(texts), strict=True):
        found = split_sentences(as_tensor([text]))
        spans = list(zip(found.starts.numpy(), found.ends.numpy(), strict=True))
        if prediction.evidence and len(spans) > 1:
            best = prediction.evidence[0]
            cuts = [
                (best.start, best.end),
                generator.choice([each for each in spans if each[0] != best.start]),
            ]
            after = classifier.explain([text[:start] + text[end:] for start, end in cuts])
            falls.append(
                [prediction.probabilities[best.label] - each.probabilities[best.label] for each in after]
            )
    shown, other = np.mean(falls, axis=0)
    return {
        "notes": len(notes),
        "right": np.mean(right),
        "by_finding": by_finding,
        "deletions": len(falls),
        "shown_fall": shown,
        "other_fall": other,
    }


def conflicts(data: Path, classifier: Classifier) -> dict:
    test, labels = read(data / "tcga_t_stage", "test")
    stated = test.text[(labels == "T2") & test.text.str.contains("pT2")][:AMENDED]
    classifier.set_params(target_accuracy=0.95)
    amended = classifier.explain(stated + " The stage is amended from pT2 to pT3.")
    kept = [each for each in amended if each.label == "T2"]
    return {
        "amended": len(amended),
        "still_t2": len(kept),
        "of_those_in_conflict": sum(each.conflict is not None for each in kept),
        "of_those_auto": sum(each.decision == "auto" for each in kept),
        "unchanged_in_conflict": [
            sum(bool(each.conflict) for each in classifier.explain(test.text)),
            len(test),
        ],
    }


def trust(data: Path, classifier: Classifier) -> dict:
    test, labels = read(data / "tcga_t_stage", "test")
    predictions = classifier.set_params(target_accuracy=0.95).explain(test.text)
    coded = [
        each.label == label
        for each, label in zip(predictions, labels, strict=True)
        if each.decision == "auto"
    ]
    notes, kinds = read(data / "mtsamples", "test")
    others = {
        "openi": read(data / "openi", "test")[0].text,
        "mtsamples": notes.text[[not any("Pathology" in kind for kind in each) for each in kinds]],
    }
    unfamiliar = {"tcga_t_stage": [np.mean([each.unfamiliar for each in predictions]), len(test)]}
    for name, texts in others.items():
        unfamiliar[name] = [
            np.mean([each.unfamiliar for each in classifier.explain(texts, read_threshold=0)]),
            len(texts),
        ]
    return {
        "unfamiliar": unfamiliar,
        "other_notes": [[each.decision, each.confidence] for each in classifier.explain(OTHER_NOTES)],
        "coded": len(coded) / len(test),
        "accuracy": np.mean(coded),
        "p_under_target": binomtest(sum(coded), max(len(coded), 1), 0.95, "less").pvalue,
    }


def main() -> None:
    checks = {"denials": (denials, "openi"), "trust": (trust, "tcga_t_stage")}
    checks["conflicts"] = (conflicts, "tcga_t_stage")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--model", default="quick")
    parser.add_argument("--checks", default=",".join(checks))
    arguments = parser.parse_args()
    for name in arguments.checks.split(","):
        check, trained_on = checks[name]
        figures = check(arguments.data, Classifier.load(arguments.runs / trained_on / arguments.model))
        record(RESULTS.with_name("behaviour.json"), f"{name}/{arguments.model}", figures)
        print(name, figures)


if __name__ == "__main__":
    main()
