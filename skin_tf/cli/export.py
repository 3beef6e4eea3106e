"""`--stage=export`."""

from pathlib import Path

from skin_tf.classifier import Classifier
from skin_tf.cli.flags import Options
from skin_tf.files import check_writable


def export(options: Options) -> None:
    target = Path(options.export_dir).expanduser() if options.export_dir else options.run_folder / "export"
    check_writable(target, "--export_dir", folder=True)
    print(Classifier.load(options.run_folder, **options.settings).export(target))
