"""One training stage of a form: each field's own stage in turn, on text that is cut and counted once."""

import copy
import dataclasses
import datetime
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skin_tf.config import Config
from skin_tf.data.copies import Fingerprints
from skin_tf.data.cues import read_cues
from skin_tf.data.forms import Cells, FormSplits
from skin_tf.data.holdout import assign_folds
from skin_tf.data.values import printable
from skin_tf.encoders import Checkpoint
from skin_tf.ensemble.cascade import WORD
from skin_tf.evaluation.forms import commonest_share
from skin_tf.evaluation.values import as_classes
from skin_tf.forms.pipeline import FormPipeline, FormSpec, gives_hints, marks_of
from skin_tf.forms.row_check import RowCheck
from skin_tf.forms.value_field import ValueField
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.parts.corpus import Corpus
from skin_tf.pipeline import Pipeline
from skin_tf.text.batching import of_like_length
from skin_tf.training.field_splits import field_splits, with_descriptions
from skin_tf.training.fit import ask
from skin_tf.training.stages import Stage
from skin_tf.training.trainer import Workspace
from skin_tf.values.fit import fit_values

logger = logging.getLogger(__name__)


@dataclass
class FormStage:
    """Each field's `held_out` also has `rows`: which of the form's documents its own are."""

    name: str
    config: Config
    splits: FormSplits
    checkpoints: Mapping[str, Checkpoint]
    workspace: Workspace

    def run(self, earlier: FormPipeline | None) -> FormPipeline:
        started, splits, cases = time.monotonic(), self.splits, self.splits.training.cases
        spec = FormSpec(self.config, splits.fields, splits.patients, read_cues(self.config.cues))
        self._cells = {each.name: splits.training.cells[each.name] for each in spec.in_turn}
        widest = max(len(cells.labels.classes) if cells.labels else 1 for cells in self._cells.values())
        # Its targets only bound the vocabularies.
        self.corpus = Corpus(
            dataclasses.replace(cases, targets=np.zeros((len(cases), widest), "int8")), spec.rules
        )
        form = earlier or self._begun(spec)
        members = dict(form.members)
        for number, (name, cells) in enumerate(self._cells.items()):
            if cells.field.has_classes or not earlier:
                logger.info(
                    "%s, field %d of %d: %s.", self.name, number + 1, len(self._cells), printable(name)
                )
            if cells.field.has_classes:
                members[name] = self._choice(number, name, form.choices.get(name))
            elif not earlier:
                members[name] = self._value(cells)
        form.training["seconds"] += time.monotonic() - started
        form.training["date"] = datetime.date.today().isoformat()
        spec = dataclasses.replace(spec, stages=(*form.spec.stages, self.name))
        return dataclasses.replace(form, spec=spec, members=members)

    def _begun(self, spec: FormSpec) -> FormPipeline:
        corpus, marks = self.corpus, [self._marks(cells) for cells in self._cells.values()]
        stems = corpus.counts(Familiarity.kind).hashes
        check = RowCheck(len(stems), [each.shape[1] for each in marks], name="check")
        everything, seed = np.arange(len(corpus.targets)), self.config.seed
        folds = self._folds(everything)
        filled = np.column_stack([np.isin(everything, cells.rows) for cells in self._cells.values()])
        flags = check.scope.fit(corpus, folds, filled, seed) | check.fit(corpus, folds, marks, seed)[:, None]
        self._unfamiliar = dict(zip(self._cells, flags.T, strict=True))
        record = {
            "layout": self.splits.layout,
            "documents": len(corpus.targets),
            "history": [],
            "seconds": 0.0,
        }
        known = vars(Fingerprints.of(corpus.examples.texts, corpus.groups)) if len(corpus.targets) else {}
        return FormPipeline(spec, {}, check, stems, record, known)

    def _choice(self, number: int, name: str, earlier: Pipeline | None) -> Pipeline:
        rows, splits = field_splits(self.splits, name)
        space, config = self.workspace, with_descriptions(self.config, splits)
        space = dataclasses.replace(
            space, folder=space.folder and space.folder / str(number), on_epoch=lambda _: None
        )
        member = Stage(self.name, config, splits, self.checkpoints, space, (self.corpus, rows)).run(earlier)
        member.model.cascade.least_size.assign(0.0)  # The row's check has the whole form's.
        member.model.cascade.most_size.assign(math.inf)
        if earlier is None:
            self._record(member, self._cells[name], rows)
            if gives_hints(member):
                self.corpus.hints = np.hstack([self.corpus.hints, self._hints(member, rows)])
        return member

    def _value(self, cells: Cells) -> ValueField:
        assert cells.values is not None
        corpus, rows = copy.copy(self.corpus), cells.rows
        marked = dict(zip(rows.tolist(), cells.highlights or (), strict=False))
        highlights = [marked.get(row, []) for row in range(len(corpus.targets))] if marked else None
        corpus.examples = dataclasses.replace(corpus.examples, highlights=highlights)
        model, found = fit_values(
            cells.field,
            corpus,
            rows,
            cells.values,
            self._folds(rows),
            corpus.hints,
            cells.descriptions or [],
            self.config.seed,
        )
        member = ValueField(model, {"documents": len(rows)})
        if not len(rows):
            return member
        targets, probabilities = as_classes(cells.values, found["value"], found["confidence"])
        member.held_out = {"targets": targets, "probabilities": probabilities, "groups": corpus.groups[rows]}
        member.held_out |= dict.fromkeys(("served", "settled"), np.ones(len(rows), bool))
        if chosen := corpus.examples.chosen:
            member.held_out["chosen"] = np.array(chosen)[rows]
        self._record(member, cells, rows)
        if len(lost := rows[~found["findable"] & ~np.isnan(cells.values)]):
            logger.warning(
                "%s: %d of its %d values are not in their texts, often by a slip in the table. Ids: %s.",
                *(cells.field.name, len(lost), (~np.isnan(cells.values)).sum()),
                ", ".join(str(corpus.examples.ids[row]) for row in lost[:20])
                + " and others" * (len(lost) > 20),
            )
        return member

    def _record(self, member: Pipeline | ValueField, cells: Cells, rows: np.ndarray) -> None:
        member.held_out |= {"rows": rows, "unfamiliar": self._unfamiliar[cells.field.name][rows]}
        member.training |= {
            "commonest": commonest_share(cells),
            "precision": self.workspace.runtime.precision,
        }

    def _hints(self, member: Pipeline, rows: np.ndarray) -> np.ndarray:
        """A field's probabilities for every document: out of fold for its own, and else its word step's."""
        model, corpus = member.model, self.corpus
        hints = np.zeros((len(corpus.targets), model.spec.num_classes), "float32")
        hints[rows] = member.held_out["probabilities"]
        others, step = np.setdiff1d(np.arange(len(hints)), rows), model.cascade.step(WORD)
        assert step is not None
        for batch in of_like_length(corpus.sizes[others].tolist()):
            said = ask({name: model.parts[name] for name in step.parts}, corpus, others[batch])
            hints[others[batch]] = model.task.probabilities(step.blended(said)["logits"])
        return hints

    def _marks(self, cells: Cells) -> np.ndarray:
        own = cells.targets if cells.values is None else marks_of(cells.field.kind, cells.values).numpy()
        assert own is not None
        marks = np.full((len(self.corpus.targets), own.shape[1]), -1, "int8")
        marks[cells.rows] = own
        return marks

    def _folds(self, rows: np.ndarray) -> np.ndarray:
        groups = self.corpus.groups[rows]
        several = groups.tolist() if len(set(groups.tolist())) > 1 else None
        return assign_folds(np.zeros((len(rows), 1), "int8"), several, self.config.folds, self.config.seed)
