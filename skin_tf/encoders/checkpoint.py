"""A checkpoint whose config and vocabulary have been checked, and whose weights are still on disk."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.encoders.architecture import FAMILIES, family_name
from skin_tf.encoders.backbone import assign_weights, read_weight
from skin_tf.encoders.families.base import EXACT_GELUS
from skin_tf.encoders.readers import Weights, open_weights
from skin_tf.encoders.source import CONFIG_FILES, GOOGLE_CONFIG, Source
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.encoders.tokenizer_files import read_vocabulary, tokenizer_files
from skin_tf.encoders.weight_files import choose_weight_files
from skin_tf.errors import UserError
from skin_tf.text.vocabulary import Vocabulary

_E5_NAME = re.compile(r"^e5(\.zip|\.tar\.gz|\.tgz)?$|(?<![a-z0-9])e5[-_](small|base|large)", re.IGNORECASE)


def describe(source: Source) -> tuple[EncoderSpec, Vocabulary]:
    """Checks everything but the weights."""
    config = source.read_json(source.config_file)
    name = family_name(config, str(source))
    family = FAMILIES[name]
    architecture, vocabulary = family.parse(config, str(source)), read_vocabulary(source)
    if len(vocabulary.tokens) > architecture["vocabulary_size"]:
        raise UserError(
            f"The vocabulary of {source} has {len(vocabulary.tokens)} tokens, but its config has "
            f"vocab_size={architecture['vocabulary_size']}. Use those that came with the weights."
        )
    # In Google's code, "gelu" is the tanh form.
    exact = source.config_file != GOOGLE_CONFIG and config.get(family.activation_key, "gelu") in EXACT_GELUS
    epsilon = config.get(family.epsilon_key, family.default_epsilon)
    return EncoderSpec(architecture, vocabulary.cls_id, vocabulary.sep_id, name, exact, epsilon), vocabulary


class Checkpoint:
    """A pretrained encoder in a folder or an archive.

    Attributes:
        path: Where it is.
        config: Its config file.
        vocabulary: Its pieces, and how text is cut into them.
        spec: What `Encoder` takes.
        architecture: Keyword arguments for its backbone, such as `keras_hub.models.BertBackbone`.
    """

    def __init__(self, path: Path) -> None:
        self._source = source = Source(path)
        self.path = source.path
        self.config = source.read_json(source.config_file)
        self.spec, self.vocabulary = describe(source)
        self.architecture: dict[str, Any] = self.spec.architecture
        self._weight_files = choose_weight_files(source.names, str(source), source.read_json)
        self._fingerprint = ""

    @property
    def prefix(self) -> str:
        """What the model expects before a text that it embeds. Only its name says that a model is an E5."""
        in_cache = self.path.parent.name == "snapshots"
        names = [self.path.parents[1].name if in_cache else self.path.name, self.config.get("_name_or_path")]
        return "query: " if any(_E5_NAME.search(str(name)) for name in names) else ""

    def fingerprint(self) -> str:
        """A digest of the spec, the vocabulary and every byte of the weights, wherever they lie."""
        if not self._fingerprint:
            parts = [dataclasses.asdict(self.spec), self.vocabulary.to_json(), self.config.get("id2label")]
            parts += self._source.digests(self._weight_files)
            self._fingerprint = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
        return self._fingerprint

    @contextmanager
    def weights(self) -> Iterator[Weights]:
        """Opens the weights, to be read by the names that `Encoder.stored_weights` gives them."""
        with (
            self._source.on_disk(self._weight_files) as folder,
            open_weights(folder / self._weight_files[0], str(self.path)) as weights,
        ):
            yield FAMILIES[self.spec.family].adapt(weights, self.config)

    def load_into(self, backbone: Any) -> None:
        """Assigns every weight of a backbone that was built from `architecture`."""
        with self.weights() as weights:
            assign_weights(backbone, weights, str(self.path), FAMILIES[self.spec.family].slots)

    def word_embeddings(self) -> np.ndarray:
        """float32 `[vocabulary_size, hidden_dim]`."""
        shape = (self.architecture["vocabulary_size"], self.architecture["hidden_dim"])
        with self.weights() as weights:
            return read_weight(weights, "embeddings/word_embeddings", str(self.path), shape)

    def copy_to(self, folder: Path) -> None:
        """Copies the files that loading needs into an existing folder."""
        names = self._source.names
        self._source.copy([*names & {*CONFIG_FILES}, *tokenizer_files(names), *self._weight_files], folder)
