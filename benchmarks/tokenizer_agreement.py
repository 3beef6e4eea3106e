"""Counts the texts whose token ids equal those of Model Garden's BERT tokenizer. Needs the extra `garden`.

python benchmarks/tokenizer_agreement.py dev.jsonl.gz --encoder=tiny
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import tensorflow as tf
from official.nlp.tools import tokenization

from skin_tf.encoders import locate
from skin_tf.text.tokenizer import MAX_WORD_CHARACTERS, WordPieceTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="JSON Lines, which may be compressed")
    parser.add_argument("--encoder", default="tiny")
    parser.add_argument("--text_column", default="text")
    arguments = parser.parse_args()

    texts = pd.read_json(arguments.data, lines=True, dtype=False)[arguments.text_column].tolist()
    vocabulary = locate(arguments.encoder).vocabulary
    with tempfile.TemporaryDirectory() as folder:
        vocabulary_file = Path(folder, "vocab.txt")
        vocabulary_file.write_text("\n".join(vocabulary.tokens) + "\n", encoding="utf-8")
        reference = tokenization.FullTokenizer(str(vocabulary_file), do_lower_case=vocabulary.lower_case)
    reference.wordpiece_tokenizer.max_input_chars_per_word = MAX_WORD_CHARACTERS  # Google's limit.

    signature = [tf.TensorSpec([None], tf.string)]
    tokenize = tf.function(WordPieceTokenizer(vocabulary).tokenize, input_signature=signature)
    tokenize(tf.constant(["Traced before the clock starts."]))
    start = time.process_time()
    tokens = [tokenize(tf.constant([text])) for text in texts]
    seconds = time.process_time() - start

    ids = [row.ids.values.numpy().tolist() for row in tokens]
    expected = [reference.convert_tokens_to_ids(reference.tokenize(text)) for text in texts]
    print(f"{sum(a == b for a, b in zip(ids, expected, strict=True))} of {len(texts)} texts agree.")
    print(
        f"One text a call: {1000 * seconds / len(texts):.2f} ms of CPU "
        f"for a mean of {sum(map(len, ids)) / len(texts):.0f} tokens."
    )


if __name__ == "__main__":
    main()
