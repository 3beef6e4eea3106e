"""`--stage=export`."""

from pathlib import Path

from skin_tf.cli.flags import Options
from skin_tf.files import check_writable


def export(options: Options) -> None:
    target = Path(options.export_dir).expanduser() if options.export_dir else options.run_folder / "export"
    check_writable(target, "--export_dir", folder=True)
    model = options.stored_model  # A wrong folder is reported before the slow imports.

    from skin_tf.form import open_model

    print(open_model(model, options.settings).export(target))
