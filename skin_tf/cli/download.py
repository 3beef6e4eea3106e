"""`--stage=download`."""

from pathlib import Path

from skin_tf.cli.flags import Options
from skin_tf.encoders import download
from skin_tf.files import check_writable
from skin_tf.registry import encoders_for, resolve


def download_encoders(options: Options) -> None:
    """Fetches the encoders that training with the same flags would use."""
    config = resolve(options.settings)
    folder = Path(options.settings.get("checkpoints_dir", "checkpoints")).expanduser()
    check_writable(folder, "--checkpoints_dir", folder=True)
    names = encoders_for(config, config.stages).values()
    for path in download(list(dict.fromkeys(names)), folder):
        print(path)
