"""`--stage=review`."""

import dataclasses
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import REMEMBERED, best_reading, input_pattern
from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.descriptions import read_descriptions
from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.files import check_writable, make_folder
from skin_tf.review.app import create_app
from skin_tf.review.intake import take_in
from skin_tf.review.records import Codebook
from skin_tf.review.store import Store
from skin_tf.review.worker import Worker
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder

DEFAULT_PORT = 8502


def review(options: Options) -> None:
    folder, store, settings = RunFolder(options.run_folder), Store(options.run_folder), dict(options.settings)
    if not (options.input or options.test_file or options.data_dir or options.demo or store.path.exists()):
        raise UserError("--stage=review needs --input, the documents to label.")
    if (settings.pop("model", "skin"), settings.pop("recipe", "quick")) != ("skin", "quick"):
        raise UserError("--stage=review always fits --recipe=quick. Train other models on its downloads.")
    check_writable(folder.path, "--output_dir", folder=True)
    model = folder.description(folder.latest()) if folder.published() else {}
    source, multi_label = settings.pop("label_descriptions", None), settings.pop("multi_label", None)
    descriptions = read_descriptions(source) if source else {}

    port = DEFAULT_PORT if options.port is None else options.port
    with _alone_in(folder.path), web.listen("127.0.0.1", port) as listener:
        store.prepare()
        task = _task(store.task(), model, descriptions, multi_label)
        _read_input(options, store, model.get("training", {}).get("layout", {}))
        store.set_task(task)
        token = secrets.token_urlsafe(24)
        with Worker(store, settings) as worker:
            print(f"Open {web.address_of(listener)}/?token={token}")
            print(f"Each decision is saved in {store.path}. Ctrl-C stops the app.", flush=True)
            web.run(create_app(store, worker, token), listener)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    make_folder(folder)
    try:
        held = filelock.FileLock(folder / ".review.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(
            f"The review in {folder} is open already. Any number of people can use the address it printed."
        ) from None
    with held:
        yield


def _task(
    task: Codebook, model: dict[str, Any], descriptions: dict[Any, list[str]], multi_label: bool | None
) -> Codebook:
    """The review's own labels, or else the model's as it describes them, and --label_descriptions."""
    if model and not task.labels:
        classes = model["labels"]["classes"]
        task = Codebook(classes, [[] for _ in classes], model["labels"]["multi_label"], task.revision)
        descriptions = (model["spec"]["config"].get("label_descriptions") or {}) | descriptions
    for label, sentences in descriptions.items():
        task = task.described(label, sentences)
    return task if multi_label is None else dataclasses.replace(task, multi_label=multi_label)


def _read_input(options: Options, store: Store, model_layout: dict[str, Any]) -> None:
    """With no input, the review goes on with the cases that it holds."""
    earlier = store.setting("layout")
    with input_pattern(options) as pattern:
        if not pattern:
            if earlier is None:
                raise UserError("--stage=review needs --input, the documents to label.")
            return
        reading = best_reading(pattern, options, earlier or model_layout, labelled=False)
        name = "The demo corpus" if options.demo and not options.input else Path(pattern).name
        take_in(store, _documents(pattern, reading), name, patients=bool(reading.patient_column))
    store.remember("layout", {name: value for name in REMEMBERED if (value := getattr(reading, name))})


def _documents(pattern: str, reading: ReadOptions) -> Iterator[Document]:
    """Groups are read only with labels, so here they come as a kept column."""
    if group := reading.group_column:
        reading = dataclasses.replace(
            reading, keep_columns=tuple(dict.fromkeys([*reading.keep_columns, group]))
        )
    for document in read_documents(pattern, reading, labelled=False):
        document.group = document.kept.get(group) if group else None
        yield document
