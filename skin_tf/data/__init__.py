"""Files to documents, labels and splits. Imports no TensorFlow."""

from skin_tf.data.demo import DEMO_FIELDS, demo_form_splits, demo_splits, write_demo
from skin_tf.data.descriptions import read_descriptions
from skin_tf.data.documents import Document, check_input, read_documents
from skin_tf.data.examples import Examples, load_examples
from skin_tf.data.fields import NOT_STATED, Field, parse_fields, with_fields
from skin_tf.data.forms import (
    Cells,
    FormSplits,
    FormTable,
    form_from_memory,
    load_form_splits,
    load_form_table,
    table_from_memory,
)
from skin_tf.data.highlights import Highlight
from skin_tf.data.labels import LabelSet
from skin_tf.data.memory import as_cases, as_texts, examples_from_memory, iter_cases, splits_from_memory
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import find_split_files
from skin_tf.data.patients import NOTE_BREAK, Note
from skin_tf.data.splits import Splits, load_splits

__all__ = [
    "NOTE_BREAK",
    "Document",
    "NOT_STATED",
    "Field",
    "parse_fields",
    "with_fields",
    "Cells",
    "FormSplits",
    "FormTable",
    "form_from_memory",
    "load_form_splits",
    "load_form_table",
    "table_from_memory",
    "Examples",
    "Highlight",
    "LabelSet",
    "Note",
    "ReadOptions",
    "Splits",
    "as_cases",
    "as_texts",
    "check_input",
    "demo_splits",
    "demo_form_splits",
    "DEMO_FIELDS",
    "examples_from_memory",
    "find_split_files",
    "iter_cases",
    "load_examples",
    "load_splits",
    "read_descriptions",
    "read_documents",
    "splits_from_memory",
    "write_demo",
]
