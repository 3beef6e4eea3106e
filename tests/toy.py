"""A tiny random BERT, and made-up notes in which a run of one word decides the label."""

import csv
import json
import random
import string
import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, str(ROOT / "run_classifier.py")]
FILLER = ["the", "patient", "was", "seen", "today", "and", "rested", "well"]
MARKERS = {"A": "apple", "B": "berry", "C": "cherry"}
QUICK = {
    "segment_length": 16,
    "max_segments": 16,
    "read_tokens": 32,
    "trainable_layers": 1,
    "learning_rate": 3e-3,
    "num_train_epochs": 3,
}
AWKWARD = [
    "",
    "   \n",
    "apple",
    "Größe 5 µg/m² 😀 腫瘍 " * 6 + "berry " * 4 + "é\u0301\x00 done",
    "the patient rested " * 200 + "cherry",
    "\ud83d apple apple apple",
]


def write_encoder(folder, cased=False, width=16):
    """Google's scale of initial weights would leave a frozen random BERT blind, so these are larger."""
    words = [*FILLER, *MARKERS.values()] if not cased else ["the", "patient"]
    letters = string.ascii_letters if cased else string.ascii_lowercase
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words, *letters, *(f"##{each}" for each in letters)]
    generator = np.random.default_rng(0)
    tensors = {
        "embeddings.word_embeddings.weight": generator.normal(0, 1, (len(tokens), width)),
        "embeddings.position_embeddings.weight": generator.normal(0, 0.05, (512, width)),
        "embeddings.token_type_embeddings.weight": generator.normal(0, 0.05, (2, width)),
    }
    norms = ["embeddings"]
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        scales = {
            "attention.self.query": 0.05,
            "attention.self.key": 0.05,
            "intermediate.dense": 0.1,
            "output.dense": 0.1,
        }
        for name, scale in (scales | {"attention.self.value": 0.25, "attention.output.dense": 0.25}).items():
            tensors[f"{layer}.{name}.weight"] = generator.normal(0, scale, (width, width))
            tensors[f"{layer}.{name}.bias"] = generator.normal(0, 0.02, width)
    for name in norms:
        tensors |= {f"{name}.LayerNorm.weight": np.ones(width), f"{name}.LayerNorm.bias": np.zeros(width)}
    config = {
        "vocab_size": len(tokens),
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 1,
        "hidden_act": "gelu",
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n")
    safetensors.numpy.save_file(
        {name: each.astype("float32") for name, each in tensors.items()}, folder / "model.safetensors"
    )
    return folder


def notes(count, seed=0, before=(5, 60), after=(5, 60), run=5):
    generator = random.Random(seed)
    labels = [list(MARKERS)[index % 3] for index in range(count)]
    texts = [
        " ".join([*filler(generator, before), *[MARKERS[label]] * run, *filler(generator, after)])
        for label in labels
    ]
    return texts, labels


def multi_label_notes(count, seed=0, gap=(20, 40), run=5):
    generator = random.Random(seed)
    labels = [[name for name in MARKERS if generator.random() < 0.45] for _ in range(count)]
    texts = [
        " ".join(
            [
                *filler(generator, gap),
                *(word for name in each for word in [MARKERS[name]] * run + filler(generator, gap)),
            ]
        )
        for each in labels
    ]
    return texts, labels


def filler(generator, lengths):
    return generator.choices(FILLER, k=generator.randint(*lengths))


def write_csv(path, texts, labels, header=("id", "text", "label")):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [header, *((f"n{index}", *row) for index, row in enumerate(zip(texts, labels, strict=True)))]
        )
    return path


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def run_python(code, *arguments, **options):
    """Runs `code` in a new process, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        **{"cwd": ROOT} | options,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
