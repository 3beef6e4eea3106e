"""`--stage=review`."""

import dataclasses
import logging
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import REMEMBERED, best_reading, input_pattern
from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.descriptions import read_descriptions
from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.review.app import create_app
from skin_tf.review.codebook import Codebook, with_descriptions
from skin_tf.review.folder import alone_in, has_review, move_out_of, review_folder
from skin_tf.review.intake import take_in
from skin_tf.review.run_models import RunModels
from skin_tf.review.store import Store
from skin_tf.review.worker import Worker
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder

logger = logging.getLogger(__name__)

DEFAULT_PORT = 8502


def review(options: Options) -> None:
    folder, settings = RunFolder(options.run_folder), dict(options.settings)
    store = Store(review_folder(folder.path, options.review_dir))
    has_input = options.input or options.test_file or options.data_dir or options.demo
    if not (has_input or has_review(store.folder, folder.path)):
        raise UserError("--stage=review needs --input, the documents to label.")
    if (settings.pop("model", "skin"), settings.pop("recipe", "quick")) != ("skin", "quick"):
        raise UserError("--stage=review always fits --recipe=quick. Train other models on its downloads.")
    check_writable(folder.path, "--output_dir", folder=True)
    check_writable(store.folder, "--review_dir", folder=True)
    model = folder.description(folder.latest()) if folder.published() else {}
    source, multi_label = settings.pop("label_descriptions", None), settings.pop("multi_label", None)
    descriptions = read_descriptions(source) if source else {}

    port = DEFAULT_PORT if options.port is None else options.port
    with alone_in(store.folder), web.listen("127.0.0.1", port) as listener:
        if move_out_of(folder.path, store.folder):
            logger.info("The review holds whole notes, so it has moved out of the run folder.")
        store.prepare()
        codebook, described = _codebook(store, model, descriptions, multi_label)
        _read_input(options, store, model.get("training", {}).get("layout", {}))
        store.set_codebook(codebook, described=described)
        run, token = RunModels(store, folder), secrets.token_urlsafe(24)
        with Worker(run, settings) as worker:
            print(f"Open {web.address_of(listener)}/?token={token}")
            print(f"Each decision is saved in {store.path}. Ctrl-C stops the app.", flush=True)
            web.run(create_app(run, worker, token), listener)


def _codebook(
    store: Store, model: dict[str, Any], descriptions: dict[Any, list[str]], multi_label: bool | None
) -> tuple[Codebook, dict[str, Any]]:
    """The review's own labels, or else the model's as it describes them, and --label_descriptions."""
    codebook, described = store.codebook(), store.setting("described") or {}
    if model and not codebook.labels:
        codebook = codebook.with_labels((None, name, []) for name in model["labels"]["classes"])
        codebook = codebook.with_kind(multi_label=model["labels"]["multi_label"])
    if model and not described:
        own = model["spec"]["config"].get("label_descriptions") or {}
        own = {name: sentences for name, sentences in own.items() if codebook.find(name) is not None}
        codebook, described = with_descriptions(codebook, own, {})
    codebook, described = with_descriptions(codebook, descriptions, described)
    if multi_label is None and len(codebook.labels) == 1:  # One finding is a yes-or-no question.
        multi_label = True
    return codebook if multi_label is None else codebook.with_kind(multi_label=multi_label), described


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
