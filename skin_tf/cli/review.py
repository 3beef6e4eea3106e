"""`--stage=review`."""

import dataclasses
import logging
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skin_tf.cli.flags import Options
from skin_tf.cli.inputs import REMEMBERED, best_reading, input_pattern
from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.descriptions import read_descriptions, read_field_descriptions
from skin_tf.data.documents import Document
from skin_tf.data.fields import Field, parse_fields
from skin_tf.data.fields import with_fields as reading_fields
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.review.app import create_app
from skin_tf.review.codebook import Codebook, with_descriptions
from skin_tf.review.folder import alone_in, has_review, move_out_of, review_folder
from skin_tf.review.forms.guesses import Guesses
from skin_tf.review.forms.importing import FilledInput, with_classes, with_field_descriptions, with_fields
from skin_tf.review.forms.work import TARGET
from skin_tf.review.intake import take_in
from skin_tf.review.run_models import RunModels
from skin_tf.review.store import Store
from skin_tf.review.worker import Worker
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.title import store_title, stored_title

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
    naming = {"title": settings.pop("title", None)}
    fields = parse_fields(options.fields) if options.fields else ()

    port = DEFAULT_PORT if options.port is None else options.port
    with alone_in(store.folder), web.listen("127.0.0.1", port) as listener:
        if move_out_of(folder.path, store.folder):
            logger.info("The review holds whole notes, so it has moved out of the run folder.")
        store.prepare()
        if fields or store.codebook().is_form or ("fields" in model and not store.codebook().labels):
            if multi_label is not None:
                raise UserError("--multi_label is for one label. In a form, give a field the kind choices.")
            codebook, described = _form(store, fields, model, source)
        else:
            descriptions = read_descriptions(source) if source else {}
            codebook, described = _codebook(
                store, model if "labels" in model else {}, descriptions, multi_label
            )
        store.check_codebook(codebook)
        _read_input(options, store, model.get("training", {}).get("layout", {}), codebook, described)
        if codebook.is_form:
            Guesses(store.folder).keep_only(store.versions())
        store_title(folder, naming)
        store.remember("title", options.title if model and not stored_title(folder) else None)
        if "fields" in model and "target_accuracy" in settings:
            store.remember(TARGET, settings["target_accuracy"])
        run, token = RunModels(store, folder), secrets.token_urlsafe(24)
        with Worker(run, settings) as worker:
            print(f"Open {web.address_of(listener)}/?token={token}")
            print(f"Each decision is saved in {store.path}. Ctrl-C stops the app.", flush=True)
            web.run(create_app(run, worker, token, settings.get("cues", "english")), listener)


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


def _form(
    store: Store, fields: Sequence[Field], model: dict[str, Any], source: Any
) -> tuple[Codebook, dict[str, Any]]:
    """The review's own fields, or else the model's as it describes them, and those that the flags add."""
    codebook, described = store.codebook(), store.setting("described") or {}
    if codebook.is_form or "fields" not in model:
        codebook = with_fields(codebook, fields)
    else:
        own = parse_fields(model["spec"]["fields"])
        codebook = with_fields(with_fields(codebook, own), fields)
        for field in (each for each in own if each.has_classes):
            codebook = with_classes(codebook, field.name, model["fields"][field.name]["labels"]["classes"])
        sentences = model["spec"]["config"].get("label_descriptions") or {}
        codebook, described = with_field_descriptions(codebook, sentences, {})
    if source:  # It may call a field by a name that has since been changed in the page.
        kinds = {name: each.kind for each in codebook.fields for name in each.former_names}
        kinds |= {each.name: each.kind for each in codebook.fields}
        given = read_field_descriptions(source, [Field(*each) for each in kinds.items()])
        codebook, described = with_field_descriptions(codebook, given, described)
    return codebook, described


def _read_input(
    options: Options,
    store: Store,
    model_layout: dict[str, Any],
    codebook: Codebook,
    described: dict[str, Any],
) -> None:
    """Stores the cases and the codebook. With no input, the review goes on with the cases that it holds."""
    earlier = store.setting("layout")
    with input_pattern(options) as pattern:
        if not pattern:
            if earlier is None:
                raise UserError("--stage=review needs --input, the documents to label.")
            return store.set_codebook(codebook, described=described)
        reading = best_reading(pattern, options, earlier or model_layout, labelled=False)
        name = "The demo corpus" if options.demo and not options.input else Path(pattern).name
        fields = _columns_to_read(options, codebook)
        cells = FilledInput(fields, name, reading)
        documents = cells.passing(_documents(pattern, reading, fields))
        versions = take_in(store, documents, name, patients=bool(reading.patient_column))
    store.remember("layout", {name: value for name in REMEMBERED if (value := getattr(reading, name))})
    store.set_codebook(cells.with_classes(codebook), described=described)
    if codebook.is_form:
        cells.store(store, versions)


def _columns_to_read(options: Options, codebook: Codebook) -> list[Field]:
    """Only --fields asks for the input's own cells. A kind that the review knows need not be named again."""
    fields = []
    for field in parse_fields(options.fields) if options.fields else ():
        known = codebook.find_field(field.name)
        assert known is not None
        fields.append(Field(field.name, known.kind) if known.labels or known.kind != field.kind else field)
    return fields


def _documents(pattern: str, reading: ReadOptions, fields: Sequence[Field]) -> Iterator[Document]:
    """Groups are read only with labels, so here they come as a kept column."""
    if group := reading.group_column:
        reading = dataclasses.replace(
            reading, keep_columns=tuple(dict.fromkeys([*reading.keep_columns, group]))
        )
    if fields:
        reading = reading_fields(reading, fields, optional=[field.name for field in fields])
    for document in read_documents(pattern, reading, labelled=bool(fields)):
        document.group = document.kept.get(group) if group else None
        yield document
