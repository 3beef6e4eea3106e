"""Shows the demo form, filled for a few notes: `python show_form.py runs/demo-form`."""

import os
import sys
import textwrap

from skin_tf import Form
from skin_tf.data import demo_splits

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Hides TensorFlow's start-up messages.

test = demo_splits().test
assert test is not None
print("\nThe form, filled from two held-out notes of the synthetic corpus.")
for row in Form.load(sys.argv[1]).explain(test.texts[:2]):
    print()
    for name, cell in row.fields.items():
        value = "; ".join(cell.value) if isinstance(cell.value, list) else cell.value
        sentence = textwrap.shorten(cell.evidence[0].text, 70) if cell.evidence else ""
        value = "not stated" if value in (None, "") else str(value)
        print(f"{name:18} {value:24} {cell.confidence:4.0%}  {sentence}")
