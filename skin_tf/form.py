"""The Python interface for filling a whole form."""

import dataclasses
import itertools
import logging
import numbers
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skin_tf.config import SETTINGS, Config, checked
from skin_tf.data import as_texts
from skin_tf.data.fields import Field, parse_fields
from skin_tf.data.forms import FormSplits, FormTable, form_from_memory, table_from_memory
from skin_tf.data.labels import LabelSet
from skin_tf.data.memory import as_cases, iter_cases
from skin_tf.errors import UserError
from skin_tf.results.records import FormPrediction, in_notes
from skin_tf.run_files import AnyPath, export_run, open_run, save_run
from skin_tf.storage.fresh_answers import FreshAnswers, read_fresh
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.stored_model import StoredModel
from skin_tf.training import suggest
from skin_tf.training.run import train

if TYPE_CHECKING:
    import pandas as pd

    from skin_tf.ensemble.promise import Promise
    from skin_tf.form_validation import FormValidation
    from skin_tf.forms.pipeline import FormPipeline

logger = logging.getLogger(__name__)


class Form:
    """Fills several columns from each document, and traces every cell to its sentence.

    Args:
        fields: Each is `name` or `name:kind`, in a string with commas, a list, or a dict of name to kind.
            The kinds are `choice`, `choices`, `number` and `date`.
        **settings: As for `Classifier`, such as `recipe="quick"` or `target_accuracy=0.95`.

    Attributes:
        fields: Once fitted, those that could be learnt.
    """

    def __init__(self, fields: Any, **settings: Any) -> None:
        if unknown := sorted(settings.keys() - SETTINGS.keys()):
            raise TypeError(f"Form has no setting {unknown[0]!r}. docs/settings.md lists them.")
        self.fields: tuple[Field, ...] = parse_fields(fields)
        self.settings, self._asked = checked(settings), self.fields

    def fit(
        self,
        texts: Any = None,
        table: Any = None,
        *,
        groups: Any = None,
        evidence: Any = None,
        chosen_by: Any = None,
        date_order: str | None = None,
        output_dir: AnyPath | None = None,
        stage: str | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains the form. The arguments are those of `Classifier.fit`, but for these two.

        Args:
            table: A DataFrame, a dict of columns or a list of dicts, with a row for each text. A blank cell
                leaves its row out of that field alone, and "not stated" is an answer.
            date_order: `dmy`, `mdy` or `ymd`, for dates that could be read in two ways.
        """

        def read(config: Config) -> FormSplits:
            splits = form_from_memory(
                self._asked,
                texts,
                table,
                groups=groups,
                evidence=evidence,
                chosen_by=chosen_by,
                date_order=date_order,
                dev_fraction=config.dev_fraction,
                seed=config.seed,
                descriptions=config.label_descriptions,
            )
            if chosen_by is None:
                splits.training.cases = suggest.marked_as_suggested(splits.training.cases)
            return splits

        with self.fitting(read, output_dir, stage, overwrite):
            return self

    @contextmanager
    def fitting(
        self,
        read: FormSplits | Callable[[Config], FormSplits],
        output_dir: AnyPath | None,
        stage: str | None,
        overwrite: bool,
    ) -> Iterator[None]:
        """`fit`, on splits or a function that reads them. The run is unfinished until the block ends."""
        folder = None if output_dir is None else RunFolder(Path(output_dir))
        with train(read, folder, self.settings, None if stage == "train" else stage, overwrite) as pipeline:
            self._adopt(pipeline, read_fresh(folder, folder.latest()) if folder else {})
            yield

    def predict(self, texts: Any) -> "pd.DataFrame":
        """A column for each field, and a row for each text. What is not stated is missing."""
        from skin_tf.results.form_format import values_frame

        table = values_frame(self.explain(texts), self.fields)
        return table.set_axis(texts.index) if hasattr(texts, "iloc") else table

    def explain(self, texts: Any, ids: Iterable[Any] | None = None) -> list[FormPrediction]:
        """Each text's cells, with their confidence and evidence. Ids default to positions."""
        texts, notes = as_cases(texts)
        ids = range(len(texts)) if ids is None else list(ids)
        if len(ids) != len(texts):
            raise UserError(f"There are {len(texts)} texts but {len(ids)} ids.")
        rows = list(self.explain_lazily(texts, ids))
        return list(map(in_notes, rows, notes)) if notes else rows

    def explain_lazily(
        self, texts: Iterable[Any], ids: Iterable[Any] | None = None
    ) -> Iterator[FormPrediction]:
        """Like `explain`, for a stream of any length."""
        cases, again = itertools.tee(iter_cases(texts))
        ids, cuts = itertools.count() if ids is None else ids, self._validation.cuts(self.settings)
        rows = self.pipeline_.predict((text for text, _ in cases), ids, cuts)
        return (in_notes(row, notes) for row, (_, notes) in zip(rows, again, strict=False))

    def suggest(self, texts: Any, n: int) -> list[int]:
        """The positions of the `n` texts to abstract next: varied ones, and then the least sure."""
        if not isinstance(n, numbers.Integral) or n < 0:
            raise UserError(f"n must be a whole number, 0 or more, not {n!r}.")
        texts, seed = as_texts(texts), self.settings.get("seed", 0)
        if not (hasattr(self, "pipeline_") and len(texts)):
            return suggest.remember(texts, suggest.varied(texts, n, seed))
        sureness = np.array(
            [np.mean([cell.confidence for cell in row.fields.values()]) for row in self.explain(texts)]
        )
        no_classes = np.zeros((len(texts), 0)), np.zeros((self.pipeline_.training["documents"], 0))
        return suggest.remember(
            texts, suggest.suggest(texts, no_classes[0], sureness, no_classes[1], n, seed)
        )

    def evaluate(self, texts: Any, table: Any, *, groups: Any = None) -> dict[str, Any]:
        """Scores each field and the whole table, less any training documents. See `docs/forms.md`."""
        filled = self._unseen(texts, table, groups)
        return self._validation.score(self.explain(filled.cases.texts), filled, self.settings)

    def find_cut(self, texts: Any, table: Any, *, groups: Any = None) -> dict[str, "Promise"]:
        """Finds each field's cut for the targets on fresh documents, drawn at random. `save` stores them."""
        if not self.promises:
            raise UserError("Give target_accuracy or target_recall to find a cut for.")
        filled = self._unseen(texts, table, groups)
        self._validation.take_in(self.explain(filled.cases.texts), filled, self.settings, choose=True)
        return self.promises

    @property
    def promises(self) -> dict[str, "Promise"]:
        """Each field's `Promise`, if there is a target."""
        return self._validation.promises(self.settings)

    @property
    def labels(self) -> dict[str, LabelSet]:
        """The classes of each choice."""
        return self._validation.labels

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Writes a run folder, as the command line does. Only `overwrite` replaces another model."""
        fresh = self._validation.fresh
        save_run(self.pipeline_, self.settings, fresh, path, overwrite)

    @classmethod
    def load(cls, path: AnyPath | StoredModel, **settings: Any) -> Self:
        """Opens a run folder. It takes `read_threshold`, the targets, `dtype` and `num_gpus`."""
        cls("any", **settings)  # Refuses unknown names.
        pipeline, settings, fresh = open_run(path, settings, is_form=True)
        form = cls(pipeline.spec.fields, **settings)._adopt(pipeline, fresh)
        for name, promise in form.promises.items():
            if promise.cut is None or promise.lacking:
                logger.warning("%s: %s", name, promise.describe())
        return form

    def export(self, export_dir: AnyPath) -> Path:
        """Writes a SavedModel for TF Serving to `export_dir/<next version>`, and returns that path."""
        cuts = self._validation.cuts(self.settings)
        exact = {name: dataclasses.replace(each, runtime=None) for name, each in cuts.items()}
        return export_run(self.pipeline_, self.settings, exact, export_dir)

    def signatures(self) -> dict[str, Callable[..., Any]]:
        """The export's functions, by name, without writing one."""
        cuts = self._validation.cuts(self.settings)
        from skin_tf.storage.export import signatures

        return signatures(self.pipeline_, cuts)

    def __repr__(self) -> str:
        fields = ",".join(f"{each.name}:{each.kind}" for each in self.fields)
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        return f"Form({fields!r}{settings})"

    @property
    def _validation(self) -> "FormValidation":
        if not hasattr(self, "validation_"):
            raise UserError("This form is not trained yet. Call fit, or Form.load.")
        return self.validation_

    def _unseen(self, texts: Any, table: Any, groups: Any) -> FormTable:
        return self._validation.unseen(table_from_memory(texts, table, self.fields, self.labels, groups))

    def _adopt(self, pipeline: "FormPipeline", fresh: dict[str, FreshAnswers]) -> Self:
        from skin_tf.form_validation import FormValidation

        self.pipeline_, self.config_, self.fields = pipeline, pipeline.spec.config, pipeline.spec.fields
        self.validation_ = FormValidation(pipeline, fresh)
        if guessed := [name for name, member in pipeline.members.items() if not member.training["documents"]]:
            logger.warning(
                "No filled cell has taught %s, so those confidences are not calibrated. Check the answers.",
                ", ".join(guessed),
            )
        return self


def open_model(path: AnyPath | StoredModel, settings: dict[str, Any]) -> Any:
    """The `Form` or the `Classifier` that a run folder holds."""
    from skin_tf.classifier import Classifier

    stored = path if isinstance(path, StoredModel) else StoredModel(Path(path))
    return (Form if stored.is_form else Classifier).load(stored, **settings)
