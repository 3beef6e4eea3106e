"""A checkpoint whose config and vocabulary have been checked, and whose weights are still on disk."""

import hashlib
from pathlib import Path
from typing import Any

from skin_tf.encoders.architecture import parse_architecture
from skin_tf.encoders.backbone import assign_weights
from skin_tf.encoders.readers import open_weights
from skin_tf.encoders.source import CONFIG_FILES, Source
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.encoders.vocabulary import read_vocabulary
from skin_tf.encoders.weight_files import choose_weight_files
from skin_tf.errors import UserError


class Checkpoint:
    """A pretrained BERT in a folder or a zip.

    Attributes:
        path: Where it is.
        vocabulary: Its word pieces and casing.
        architecture: Keyword arguments for `keras_hub.models.BertBackbone`.
    """

    def __init__(self, path: Path) -> None:
        self._source = source = Source(path)
        self.path = source.path
        config_file = next(name for name in CONFIG_FILES if name in source.names)
        self.architecture: dict[str, Any] = parse_architecture(source.read_json(config_file), str(source))
        self.vocabulary = read_vocabulary(source)
        if len(self.vocabulary.tokens) > self.architecture["vocabulary_size"]:
            raise UserError(
                f"The vocabulary of {source} has {len(self.vocabulary.tokens)} tokens, but its config has "
                f"vocab_size={self.architecture['vocabulary_size']}. Use those that came with the weights."
            )
        self._weight_files = choose_weight_files(source.names, str(source))

    @property
    def spec(self) -> EncoderSpec:
        return EncoderSpec(self.architecture, self.vocabulary.cls_id, self.vocabulary.sep_id)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.architecture, self.vocabulary.to_json())).encode())
        with self._source.on_disk(self._weight_files) as folder:
            for name in self._weight_files:
                with (folder / name).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def load_into(self, backbone: Any) -> None:
        """Assigns every weight of a `BertBackbone` that was built from `architecture`."""
        with (
            self._source.on_disk(self._weight_files) as folder,
            open_weights(folder / self._weight_files[0], str(self.path)) as weights,
        ):
            assign_weights(backbone, weights, str(self.path))

    def copy_to(self, folder: Path) -> None:
        """Copies the files that loading needs into an existing folder."""
        small_files = {
            *CONFIG_FILES,
            "tokenizer_config.json",
            "tokenizer.json",
            "vocab.txt",
        } & self._source.names
        self._source.copy([*small_files, *self._weight_files], folder)
