"""What a review knows of the run folder's model, and the earlier models that it can bring back."""

import dataclasses
import datetime
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skin_tf.data.fields import NOT_STATED
from skin_tf.files import atomic_path, remove
from skin_tf.review.codebook import Codebook, Field
from skin_tf.review.database import now
from skin_tf.review.records import Conflict, Decided
from skin_tf.review.store import Store
from skin_tf.storage.run_folder import METRICS, RunFolder


@dataclass(frozen=True)
class StoredModel:
    """A model on the disk.

    Attributes:
        name: Of its snapshot.
        labels: The label that each class stood for when the review first met it, whatever its name is now.
        labelled: Whether it learnt from labelled documents, and not from descriptions alone.
        taught_until, checks_until: It may have learnt from the cases, and from the spot checks, that were
            decided before these times. A download may have been its training file.
        trained_on: How many cases of this review it learnt from, if it was kept here.
        base: The trained model that it was built on, if it was kept here.
        fields: For a form, what each of its fields stood for, as `labels` says of classes.
    """

    name: str
    classes: list[Any]
    labels: list[int | None]
    multi_label: bool
    labelled: bool
    taught_until: str
    checks_until: str
    trained_on: int | None = None
    base: str | None = None
    fields: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def knows(self, decided: Decided) -> bool:
        return decided.decisions[0].time < (self.checks_until if decided.held_out else self.taught_until)


class RunModels:
    def __init__(self, store: Store, folder: RunFolder) -> None:
        self.store, self.folder = store, folder
        self._shelf = store.folder / "earlier-models"

    def occupant(self) -> str | None:
        """Names what keeping a model would replace: a snapshot, or a training that has not finished."""
        if self.folder.published():
            return self.folder.latest()
        return self.folder.work.name if self.folder.work.exists() else None

    def current(self) -> StoredModel | None:
        return self._stored(self.folder) if self.folder.published() else None

    def earlier(self) -> StoredModel | None:
        """The one that `bring_back` restores."""
        return self.shelved(self.store.setting("earlier model"))

    def shelved(self, name: str | None) -> StoredModel | None:
        return self._stored(RunFolder(self._shelf / name)) if name and (self._shelf / name).exists() else None

    def path_of(self, model: StoredModel) -> Path:
        return self.folder.path if model.name == self.occupant() else self._shelf / model.name

    def expect(self, occupant: str | None) -> None:
        if self.occupant() != occupant:
            raise Conflict("The run folder's model has changed meanwhile, so nothing was replaced.")

    def shelve(self) -> str | None:
        """Copies the run's model to a run folder of its own, beside the review, and returns its name."""
        if (current := self.current()) is None:
            return None
        remove(self._shelf / current.name)  # It may have been given a cut since it was last there.
        with atomic_path(self._shelf / current.name) as partial:
            partial.mkdir()
            for name in self.folder.published().values():
                shutil.copytree(self.folder.path / name, partial / name, copy_function=_link_or_copy)
            for path in [self.folder.path / "run.json", *self.folder.path.glob(METRICS)]:
                shutil.copyfile(path, partial / path.name)
        return current.name

    def record_kept(
        self, labels: list[int | None], trained_on: int, base: StoredModel | None, replaced: str | None
    ) -> None:
        record = {
            "labels": labels,
            "taught_until": now(),
            "checks_until": base.checks_until if base else "",
            "trained_on": trained_on,
            "base": base.name if base else None,
        }
        self.store.remember(f"model {self.folder.latest()}", record)
        self._after_replacing(replaced)

    def bring_back(self, replacing: str | None) -> None:
        """Swaps the run's model with the earlier one, so that doing it again undoes it."""
        with self.folder.locked():
            self.expect(replacing)
            if (earlier := self.earlier()) is None:
                raise Conflict("There is no earlier model.")
            source, replaced = RunFolder(self._shelf / earlier.name), self.shelve()
            for name in source.published().values():
                if not (self.folder.path / name).exists():
                    with atomic_path(self.folder.path / name) as partial:
                        shutil.copytree(source.path / name, partial, copy_function=_link_or_copy)
            self.folder.publish(source.published())
            if (source.path / METRICS).exists():
                with atomic_path(self.folder.path / METRICS) as partial:
                    shutil.copyfile(source.path / METRICS, partial)
        self._after_replacing(replaced)

    def _after_replacing(self, replaced: str | None) -> None:
        """Of the models that this review made, and so can make again, only the last stays on the shelf."""
        if replaced is None:
            return
        self.store.remember("earlier model", replaced)
        for path in self._shelf.iterdir():
            was_kept = (self.store.setting(f"model {path.name}") or {}).get("trained_on") is not None
            if was_kept and path.name != replaced:
                remove(path)

    def _stored(self, folder: RunFolder) -> StoredModel:
        name = folder.latest()
        record = self.store.setting(f"model {name}") or {}
        if "classes" not in record:
            description = folder.description(name)
            seconds = (folder.path / name).stat().st_mtime
            stored = datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="milliseconds")
            labels = description.get("labels", {"classes": [], "multi_label": False})
            first_seen = {
                "name": name,
                "classes": labels["classes"],
                "labels": [None] * len(labels["classes"]),
                "multi_label": labels["multi_label"],
                "fields": {
                    name: unmatched_field(kind, description["fields"][name]["labels"]["classes"])
                    for name, kind in description["spec"].get("fields", {}).items()
                },
                "labelled": description["spec"]["config"].get("labelled", True),
                "taught_until": stored,
                "checks_until": stored,
            }
            model = StoredModel(**first_seen | record)
        else:
            model = StoredModel(**record)
        codebook = self.store.codebook()
        labels = _labels_of(model.classes, model.labels, codebook.without_form().field)
        model = dataclasses.replace(model, labels=labels, fields=matched_fields(model.fields, codebook))
        if dataclasses.asdict(model) != record:
            self.store.remember(f"model {name}", dataclasses.asdict(model))
        return model


def unmatched_field(kind: str, classes: Sequence[Any]) -> dict[str, Any]:
    classes = [each for each in classes if each != NOT_STATED] if kind in ("choice", "choices") else []
    return {"kind": kind, "id": None, "classes": classes, "labels": [None] * len(classes)}


def matched_fields(fields: dict[str, dict[str, Any]], codebook: Codebook) -> dict[str, dict[str, Any]]:
    """Gives each field of a model the `id` of the review's field, if it has one, and its classes `labels`."""
    matched, taken = {}, {each["id"] for each in fields.values()}
    for name, known in fields.items():
        field = codebook.form.get(known["id"])
        if field is None and (found := codebook.find_field(name)) and found.id not in taken:
            field = found
            taken.add(found.id)
        if field is None or field.kind != known["kind"]:
            matched[name] = unmatched_field(known["kind"], known["classes"])
        else:
            matched[name] = known | {
                "id": field.id,
                "labels": _labels_of(known["classes"], known["labels"], field),
            }
    return matched


def _labels_of(classes: Sequence[Any], earlier: Sequence[int | None], field: Field) -> list[int | None]:
    """A class that has no label yet, or whose label was removed, is looked up by its name."""
    labels = [label if label in field.names else None for label in earlier]
    for column, name in enumerate(classes):
        if labels[column] is None and (label := field.find(name)) not in labels:
            labels[column] = label
    return labels


def _link_or_copy(source: str, target: str) -> None:
    """A snapshot's files are never written in place, so two folders can share them."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
