"""Files to documents, labels and splits, and results back to files. Imports no TensorFlow."""

from skin_tf.corpus.demo import demo_splits, write_demo
from skin_tf.corpus.documents import Document, check_input, read_documents
from skin_tf.corpus.examples import Examples, load_examples
from skin_tf.corpus.labels import LabelSet
from skin_tf.corpus.memory import as_texts, examples_from_memory, splits_from_memory
from skin_tf.corpus.options import ReadOptions
from skin_tf.corpus.paths import find_split_files
from skin_tf.corpus.splits import Splits, load_splits
from skin_tf.corpus.writer import PredictionWriter, check_predictions_path

__all__ = [
    "Document",
    "Examples",
    "LabelSet",
    "PredictionWriter",
    "ReadOptions",
    "Splits",
    "as_texts",
    "check_input",
    "check_predictions_path",
    "demo_splits",
    "examples_from_memory",
    "find_split_files",
    "load_examples",
    "load_splits",
    "read_documents",
    "splits_from_memory",
    "write_demo",
]
