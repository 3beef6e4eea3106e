"""Shows a few of the demo model's predictions with their evidence: `python show_evidence.py runs/demo`."""

import os
import sys
import textwrap

from skin_tf import Classifier
from skin_tf.data import demo_splits

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Hides TensorFlow's start-up messages.

splits = demo_splits()
assert splits.test is not None
texts = [splits.test.texts[index] for index in range(3)]
print("\nThree held-out notes of the synthetic corpus. Its scores say nothing about real notes.")
for prediction, target in zip(Classifier.load(sys.argv[1]).explain(texts), splits.test.targets, strict=False):
    truth, window = splits.labels.classes[target.argmax()], prediction.evidence[0]
    print(f"\n{prediction.label} ({prediction.confidence:.0%}); the true label is {truth}.")
    print(f"Evidence at characters {window.start} to {window.end} of a note of {prediction.tokens} tokens:")
    print(textwrap.indent(textwrap.fill(window.text, 100), "    "))
