"""Opening, saving and exporting a trained model, for `Classifier` and `Form` alike."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from skin_tf.config import Runtime, checked, pick
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.registry import departures, resolve
from skin_tf.startup import import_tensorflow
from skin_tf.storage.fresh_answers import FreshAnswers, targets_in_force, write_fresh
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.stored_model import StoredModel
from skin_tf.storage.title import store_title, stored_title

logger = logging.getLogger(__name__)

AnyPath = str | PathLike[str]


def open_run(
    path: AnyPath | StoredModel, settings: dict[str, Any], is_form: bool
) -> tuple[Any, dict[str, Any], dict[str, FreshAnswers]]:
    """The model, its settings with those of `settings` that still apply, and its fresh answers."""
    given = checked(settings)
    runtime = Runtime(**pick(Runtime, given))
    stored = path if isinstance(path, StoredModel) else StoredModel(Path(path))
    if stored.is_form != is_form:
        kind, opener = ("a form", "Form") if stored.is_form else ("a model of one label", "Classifier")
        raise UserError(f"{stored.folder.path} holds {kind}. Open it with {opener}.load.")
    stored.warn_if_unfinished()
    import_tensorflow()
    from skin_tf.parts.sharing import sharing_frozen_layers
    from skin_tf.storage.snapshot import load_snapshot
    from skin_tf.training.devices import limit_gpus

    limit_gpus(runtime.num_gpus)
    with stored.reading(), sharing_frozen_layers():
        pipeline = load_snapshot(stored.folder, stored.snapshot, runtime.precision)
    config = pipeline.spec.config
    heeded = pick(Runtime, given) | targets_in_force(given, stored.fresh)
    if title := given.get("title", stored_title(stored.folder)):
        heeded["title"] = title
    if "read_threshold" in given and (is_form or pipeline.model.cascade.gates):
        heeded["read_threshold"] = given["read_threshold"]
    for name in given.keys() - heeded.keys():
        if resolve({name: given[name]}, base=config) != config:
            logger.warning("--%s is ignored: it does not apply to this model once it is trained.", name)
    return pipeline, departures(config) | heeded, stored.fresh


def save_run(
    pipeline: Any, given: dict[str, Any], fresh: dict[str, FreshAnswers], path: AnyPath, overwrite: bool
) -> None:
    from skin_tf.storage.snapshot import save_model

    folder = RunFolder(Path(path))
    check_writable(folder.path, "path", folder=True)
    with folder.locked():
        save_model(pipeline, folder, overwrite)
        store_title(folder, given)
        if fresh:
            write_fresh(folder, folder.latest(), fresh)


def export_run(pipeline: Any, given: dict[str, Any], cuts: Any, export_dir: AnyPath) -> Path:
    from skin_tf.storage.export import export

    Runtime(**pick(Runtime, given)).refuse_int8("export")  # TF Serving cannot call LiteRT.
    check_writable(target := Path(export_dir).expanduser(), "--export_dir", folder=True)
    return export(pipeline, target, cuts)
