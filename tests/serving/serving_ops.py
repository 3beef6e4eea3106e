"""Which ops TF Serving's stock CPU server can run.

The server links TensorFlow's kernels and the target `ops_lib` of tensorflow-text (`SUPPORTED_TENSORFLOW_OPS`
in tensorflow/serving, tensorflow_serving/model_servers/BUILD). It pins its own tensorflow-text, which lags:
2.12.1 in early 2025, when it could not load `TFText>RoundRobinTrim`. We could not confirm the pin of release
2.20. So this list is cautious: it has the libraries that `ops_lib` (tensorflow/text, tensorflow_text/BUILD)
has held since it gained FastWordpiece, and none that came later.
"""

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import kernels

TEXT_OPS_BY_LIBRARY = {
    "constrained_sequence_op": {"ConstrainedSequence"},
    "fast_wordpiece_tokenizer": {"FastWordpieceTokenizeWithOffsets", "TFText>FastWordpieceDetokenize"},
    "mst_ops": {"MaxSpanningTree"},
    "normalize_ops": {"CaseFoldUTF8", "FindSourceOffsets", "NormalizeUTF8", "NormalizeUTF8WithOffsetsMap"},
    "regex_split_ops": {"RegexSplitWithOffsets"},
    "sentence_breaking_ops": {"SentenceFragments"},
    "sentencepiece_tokenizer": {
        "SentencepieceDetokenizeOp",
        "SentencepieceIdToStringOp",
        "SentencepieceOp",
        "SentencepieceStringToIdOp",
        "SentencepieceTokenizeOp",
        "SentencepieceTokenizeWithOffsetsOp",
        "SentencepieceVocabSizeOp",
    },
    "split_merge_from_logits_tokenizer": {"TokenizerFromLogits"},
    "split_merge_tokenizer": {"SplitMergeTokenizeWithOffsets"},
    "state_based_sentence_breaker_op": {"SentenceFragmentsV2"},
    "text_similarity_metric_ops": {"RougeL"},
    "unicode_script_tokenizer": {"UnicodeScriptTokenizeWithOffsets"},
    "whitespace_tokenizer": {"WhitespaceTokenizeWithOffsets"},
    "whitespace_tokenizer_v2": {"TFText>WhitespaceTokenizeWithOffsetsV2"},
    "wordpiece_tokenizer": {"WordpieceTokenizeWithOffsets"},
}
TEXT_OPS = set().union(*TEXT_OPS_BY_LIBRARY.values())
PYTHON_OPS = {"EagerPyFunc", "PyFunc", "PyFuncStateless"}


def unsupported_ops(op_names: set[str]) -> set[str]:
    """Takes the ops of a graph and of its functions, less the names of those functions themselves."""
    return {name for name in op_names if name not in TEXT_OPS and not _is_core_cpu_op(name)}


def _is_core_cpu_op(name):
    # Unlike the op registry, tf.raw_ops does not grow when a library such as tensorflow-text is loaded.
    if name in PYTHON_OPS or not hasattr(tf.raw_ops, name):
        return False
    devices = {kernel.device_type for kernel in kernels.get_registered_kernels_for_op(name).kernel}
    return bool(devices & {"CPU", "DEFAULT"})  # A DEFAULT kernel runs on any device.


def ops_of(export):
    """The ops of a SavedModel's graph and of its functions."""
    graph = (
        saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
        .meta_graphs[0]
        .graph_def
    )
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    return {node.op for node in nodes} - {function.signature.name for function in functions}
