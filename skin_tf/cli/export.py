"""`--stage=export`."""

from pathlib import Path

from skin_tf.cli.flags import Options
from skin_tf.files import check_writable
from skin_tf.storage.run_folder import RunFolder


def export(options: Options) -> None:
    target = Path(options.export_dir).expanduser() if options.export_dir else options.run_folder / "export"
    check_writable(target, "--export_dir", folder=True)
    RunFolder(options.run_folder).latest()  # A wrong folder is reported before the slow imports.

    from skin_tf.classifier import Classifier

    print(Classifier.load(options.run_folder, **options.settings).export(target))
