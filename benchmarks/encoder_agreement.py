"""Compares an encoder's token ids and states with those of Transformers on PyTorch, with its real weights.

python benchmarks/encoder_agreement.py nli FacebookAI/roberta-base --data dev.jsonl.gz

Needs `torch` and `transformers`. An entailment model's logits are compared too.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import tokenizers
import torch
import transformers

from skin_tf.encoders import Checkpoint, locate
from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.entailment import OUTCOMES, Entailment
from skin_tf.text.tokenizer import tokenizer_for

ODD_TEXTS = [
    "Sjögren's, Ménière, Me\u0301nie\u0300re, ÅNGSTRÖM, İstanbul, Straße",
    "Paciente de 67 años con disnea; ¿derrame pleural? Größe 5 µg/m², ½ Tablette, 37 °C, ≤5 mm",
    "胃癌T3期，未见转移。 がんの疑い 한국어 진단 Опухоль не выявлена. لا يوجد ورم",
    "ok 👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f a😀b ﬁbrosis ＡＢＣ",
    "  a\tb\r\nc\xa0d\u2028e\u3000f   g \n\n h" + " " * 40 + "i\u200bj  ",
    "he's, I'LL, don't, ''s, 'd 1,000,000.000 ......... ----------",
    "",
]
PAIRS = [
    ("A small left effusion is new since March.", "There is a pleural effusion."),
    ("No pneumothorax.", "There is a pneumothorax."),
    ("The heart is normal in size and the lungs are clear.", "The patient smokes."),
]
PLAIN_PYTORCH = {"dtype": torch.float32, "use_kernels": False}
LONG_ROW = 200  # Tokens: more than ModernBERT's local attention sees.


def compare_ids(tokenize: Any, reference: Any, texts: list[str], title: str) -> None:
    ours = [row for at in range(0, len(texts), 32) for row in tokenize(texts[at : at + 32]).ids.to_list()]
    theirs = [each.ids for each in reference.encode_batch(texts, add_special_tokens=False)]
    different = [index for index in range(len(texts)) if ours[index] != theirs[index]]
    print(f"  {title}: {len(texts) - len(different)} of {len(texts)} have the same ids", different[:10] or "")


def compare_states(checkpoint: Checkpoint, rows: tf.RaggedTensor) -> None:
    encoder = Encoder(checkpoint.spec, trainable_layers=1)
    checkpoint.load_into(encoder.backbone)
    token_ids, mask = encoder.frame(rows.to_tensor()[None], tf.sequence_mask(rows.row_lengths())[None])
    frozen = encoder.frozen_part(token_ids, mask)
    ours = encoder.trained_part(frozen, mask, lambda states, _: states)[0].numpy()
    token_ids, mask = token_ids[0].numpy(), mask[0].numpy()
    model = transformers.AutoModel.from_pretrained(checkpoint.path, **PLAIN_PYTORCH)
    theirs = model(torch.tensor(token_ids).long(), torch.tensor(mask).long()).last_hidden_state.numpy()
    print(f"  states: largest difference {np.abs(ours - theirs)[mask].max():.1e} over {mask.sum()} tokens")
    print(f"  largest state below the top layer: {np.abs(frozen).max():.0f}")


def compare_logits(checkpoint: Checkpoint, tokenize: Any) -> None:
    sides = [list(side) for side in zip(*PAIRS, strict=True)]
    ids = [tokenize(side).ids for side in sides]
    layer = Entailment.from_checkpoint(checkpoint)
    ours = layer(*(part for each in ids for part in (each.to_tensor(), each.row_lengths()))).numpy()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint.path, **PLAIN_PYTORCH)
    inputs = transformers.AutoTokenizer.from_pretrained(checkpoint.path)(
        *sides, padding=True, return_tensors="pt"
    )
    theirs = model(**inputs).logits.numpy()[:, [model.config.label2id[name] for name in OUTCOMES]]
    print(f"  entailment logits: largest difference {np.abs(ours - theirs).max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("encoders", nargs="+")
    parser.add_argument("--data", type=Path, nargs="+", required=True, help="JSON Lines with a `text` field")
    parser.add_argument("--most_notes", type=int, default=200, help="from each file")
    parser.add_argument("--ids_only", action="store_true")
    arguments = parser.parse_args()
    tables = [pd.read_json(path, lines=True, dtype=False) for path in arguments.data]
    notes = [text for table in tables for text in table["text"][: arguments.most_notes]]

    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    for name in arguments.encoders:
        print(name)
        checkpoint = locate(name)
        tokenize = tf.function(
            tokenizer_for(checkpoint.vocabulary).tokenize,
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        )
        if (file := checkpoint.path / "tokenizer.json").exists():
            reference = tokenizers.Tokenizer.from_file(str(file))
        else:
            reference = transformers.AutoTokenizer.from_pretrained(checkpoint.path).backend_tokenizer
        reference.no_truncation()
        reference.no_padding()
        compare_ids(tokenize, reference, notes, "notes")
        compare_ids(tokenize, reference, ODD_TEXTS, "odd texts")
        if not arguments.ids_only:
            compare_states(checkpoint, tokenize([max(notes, key=len), *ODD_TEXTS[1:3]]).ids[:, :LONG_ROW])
            if "entailment" in checkpoint.config.get("label2id", {}):
                compare_logits(checkpoint, tokenize)


if __name__ == "__main__":
    main()
