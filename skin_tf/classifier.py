"""The Python interface: a scikit-learn estimator over any of the models."""

import dataclasses
import functools
import itertools
import logging
import numbers
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skin_tf.config import SETTINGS, Config, checked
from skin_tf.data import Examples, LabelSet, Splits, as_texts, examples_from_memory, splits_from_memory
from skin_tf.data.labels import identity
from skin_tf.data.memory import as_cases, iter_cases
from skin_tf.errors import UserError
from skin_tf.results.records import Prediction, in_notes
from skin_tf.run_files import AnyPath, export_run, open_run, save_run
from skin_tf.storage.fresh_answers import FreshAnswers, read_fresh
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.stored_model import StoredModel
from skin_tf.training import suggest
from skin_tf.training.run import train

if TYPE_CHECKING:
    from skin_tf.ensemble.promise import Promise
    from skin_tf.pipeline import Cuts, Pipeline
    from skin_tf.report.about import About, DataSet

logger = logging.getLogger(__name__)

_ALSO_PICKLED = ("_metadata_request", "held_out_probabilities_")  # The first holds `set_fit_request`.
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _also_as_x_and_y(method: _Method) -> _Method:
    """Lets `texts` and `labels` be given under scikit-learn's names."""

    @functools.wraps(method)
    def renaming(self: Any, *arguments: Any, **named: Any) -> Any:
        ours = {
            name: named.pop(theirs) for theirs, name in (("X", "texts"), ("y", "labels")) if theirs in named
        }
        return method(self, *arguments, **ours, **named)

    return cast(_Method, renaming)


class Classifier(ClassifierMixin, BaseEstimator):
    """Classifies long documents, and shows the passage behind each answer.

    Every method takes `texts` and `labels` as `X` and `y` too.

    Args:
        model: `skin`, or a baseline such as `linear`.
        recipe: `tuned`, `quick` or `paper`: a named set of defaults.
        **settings: Any training flag of the command line, such as `read_encoder="base"` or
            `skim_num_train_epochs=4`. `None` leaves a setting to the recipe.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        model: Once fitted, the `keras.Model`. Before that, its name.
        config_: Once fitted, every setting as it was used.
        history_: Once fitted, a row for each epoch.
        held_out_probabilities_: After `fit`, each labelled text's probabilities from the folds that left
            it out, in the order given. NaN for a text that never was.
    """

    def __init__(self, model: str = "skin", recipe: str = "tuned", **settings: Any) -> None:
        if unknown := sorted(settings.keys() - SETTINGS.keys()):
            raise TypeError(f"Classifier has no setting {unknown[0]!r}. docs/settings.md lists them.")
        for name, value in (dict.fromkeys(SETTINGS) | settings | {"model": model, "recipe": recipe}).items():
            setattr(self, name, value)

    @_also_as_x_and_y
    def fit(
        self,
        texts: Any = None,
        labels: Any = None,
        *,
        groups: Any = None,
        dev: tuple[Any, Any] | None = None,
        sample_weight: Any = None,
        evidence: Any = None,
        chosen_by: Any = None,
        unlabelled: Any = None,
        output_dir: AnyPath | None = None,
        stage: str | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains the model.

        Args:
            texts: A list, an array or a pandas column. A patient is a list of notes, oldest first.
            labels: One for each text, or `None`. For multi-label, a list for each, or a table of 0 and 1.
            groups: Texts of one group, such as a patient, stay together in every split and fold.
            dev: `(texts, labels)` for the trained encoders to hold out. Default: a part of `texts`.
            sample_weight: How much each text counts.
            evidence: For each text, its highlights: `(start, end)`, `(start, end, label)` or a passage.
            chosen_by: For each text, "random", or "model" if a model chose it for labelling. No promise rests
                on the latter. Default: "model" for the texts that `suggest` has given in this process.
            unlabelled: More texts, with no labels.
            output_dir: A run folder to keep checkpoints and the model in. The same call resumes there.
            stage: Only this stage, `skim` or `joint`. `joint` needs the `output_dir` of `skim`.
            overwrite: Whether to replace a model in `output_dir`.
        """
        order: list[int] = []

        def read(config: Config) -> Splits:
            splits = splits_from_memory(
                texts,
                labels,
                groups=groups,
                dev=dev,
                dev_fraction=config.dev_fraction,
                seed=config.seed,
                weights=sample_weight,
                evidence=evidence,
                chosen_by=chosen_by,
                unlabelled=unlabelled,
                descriptions=config.label_descriptions,
                multi_label=config.multi_label,
            )
            if chosen_by is None:
                train = suggest.marked_as_suggested(splits.train)
                same = splits.dev is splits.train
                splits = dataclasses.replace(
                    splits, train=train, dev=train if same else suggest.marked_as_suggested(splits.dev)
                )
            order.extend(np.argsort((splits.train if dev else splits.train.joined(splits.dev)).ids))
            return splits

        with self.fitting(read, output_dir, stage, overwrite):
            if "probabilities" in self.pipeline_.held_out:
                self.held_out_probabilities_ = self.pipeline_.held_out["probabilities"][order]
            return self

    @contextmanager
    def fitting(
        self,
        read: Splits | Callable[[Config], Splits],
        output_dir: AnyPath | None,
        stage: str | None,
        overwrite: bool,
    ) -> Iterator[None]:
        """`fit`, on splits or a function that reads them. The run is unfinished until the block ends."""
        folder = None if output_dir is None else RunFolder(Path(output_dir))
        with train(read, folder, self._given(), None if stage == "train" else stage, overwrite) as pipeline:
            self._adopt(pipeline, read_fresh(folder, folder.latest()) if folder else {})
            yield

    @_also_as_x_and_y
    def predict(self, texts: Any) -> np.ndarray:
        """Each text's label. A multi-label model gives a table of 0 and 1, with `classes_` as its columns."""
        predicted = self._table(texts, "predicted")
        return predicted.astype(int) if self.labels.multi_label else self.classes_[predicted.argmax(axis=1)]

    @_also_as_x_and_y
    def predict_proba(self, texts: Any) -> np.ndarray:
        """Probabilities, `[texts, classes]`."""
        return self._table(texts, "probabilities")

    @available_if(lambda self: self.labels.multi_label)
    @_also_as_x_and_y
    def decision_function(self, texts: Any) -> np.ndarray:
        """Multi-label logits. Given only `predict_proba`, scikit-learn takes two labels for two classes."""
        probabilities = self.predict_proba(texts).astype(float).clip(1e-15, 1 - 1e-15)
        return np.log(probabilities) - np.log1p(-probabilities)

    @_also_as_x_and_y
    def explain(
        self, texts: Any, ids: Iterable[Any] | None = None, *, read_threshold: float | None = None
    ) -> list[Prediction]:
        """Each text's label, probabilities and evidence. Ids default to positions.

        `read_threshold` overrules the setting, for this call alone.
        """
        texts, notes = as_cases(texts)
        ids = range(len(texts)) if ids is None else list(ids)
        if len(ids) != len(texts):
            raise UserError(f"There are {len(texts)} texts but {len(ids)} ids.")
        predictions = list(self.explain_lazily(texts, ids, read_threshold=read_threshold))
        self.warn_of_truncation(sum(prediction.truncated for prediction in predictions))
        return list(map(in_notes, predictions, notes)) if notes else predictions

    @_also_as_x_and_y
    def explain_lazily(
        self, texts: Iterable[Any], ids: Iterable[Any] | None = None, *, read_threshold: float | None = None
    ) -> Iterator[Prediction]:
        """Like `explain`, for a stream of any length."""
        cases, again = itertools.tee(iter_cases(texts))
        ids = itertools.count() if ids is None else ids
        predictions = self._ready().predict((text for text, _ in cases), ids, self._cuts(read_threshold))
        return (
            in_notes(prediction, notes) for prediction, (_, notes) in zip(predictions, again, strict=False)
        )

    @_also_as_x_and_y
    def suggest(self, texts: Any, n: int) -> list[int]:
        """The positions of the `n` texts to label next, best first. Before `fit`, a varied sample."""
        if not isinstance(n, numbers.Integral) or n < 0:
            raise UserError(f"n must be a whole number, 0 or more, not {n!r}.")
        texts, seed = as_texts(texts), self._given().get("seed", 0)
        if not (hasattr(self, "pipeline_") and len(texts)):
            return suggest.remember(texts, suggest.varied(texts, n, seed))
        answers = [
            (each["probabilities"], each["confidence"])
            for each in self.pipeline_.answers(texts, self._cuts())
        ]
        probabilities, confidence = map(np.array, zip(*answers, strict=True))
        targets = self.pipeline_.held_out.get("targets", np.zeros((0, len(self.classes_))))
        return suggest.remember(texts, suggest.suggest(texts, probabilities, confidence, targets, n, seed))

    @_also_as_x_and_y
    def evaluate(self, texts: Any, labels: Any) -> dict[str, Any]:
        """Scores the model, with 95% intervals, less any training documents. See `docs/report.md`."""
        examples = examples_from_memory(texts, labels, self.labels)
        examples = self.validation_.unseen(examples)
        return self.score_predictions(self.explain(examples.texts), examples)

    def find_cut(self, texts: Any, labels: Any, *, groups: Any = None) -> "Promise":
        """Finds the cut for the targets on a random sample of fresh documents. `save` stores it."""
        if self.promise is None:
            raise UserError("Give target_accuracy or target_recall to find a cut for.")
        examples = self.validation_.unseen(examples_from_memory(texts, labels, self.labels, groups))
        self.take_in(self.explain(examples.texts), examples, choose=True)
        return self.promise

    def take_in(self, predictions: Sequence[Prediction], examples: Examples, choose: bool) -> str | None:
        """`Validation.take_in`, for predictions that were made already."""
        from skin_tf.validation import trial_outcomes

        return self.validation_.take_in(
            trial_outcomes(predictions, examples), examples.chosen, self._given(), choose
        )

    @property
    def promise(self) -> Any:
        """The `Promise` in force, if there is a target. Its `describe()` puts it in words."""
        check_is_fitted(self)
        return self.validation_.promise(self._given())

    def score_predictions(
        self,
        predictions: Sequence[Prediction],
        examples: Examples,
        columns: dict[str, list[Any]] | None = None,
    ) -> dict[str, Any]:
        """`evaluate`, for predictions that were made already. It also scores by the values of `columns`."""
        from skin_tf.evaluation.metrics import Outcomes, score

        outcomes = Outcomes.from_predictions(predictions, examples.targets, examples.groups)
        if self.model.familiarity is None:  # It can tell only an empty text.
            outcomes = dataclasses.replace(outcomes, unfamiliar=None)
        scores = score(outcomes, intervals=True, columns=columns or None)
        scores["left_out"] = examples.left_out
        scores["truncated"] = sum(prediction.truncated for prediction in predictions)
        if "joint" in self.model.spec.stages:
            scores["share_read"] = float(np.mean([prediction.read for prediction in predictions]))
        return scores

    @_also_as_x_and_y
    def score(self, texts: Any = None, labels: Any = None, sample_weight: Any = None) -> float:
        """The share of texts with every known label right, as scikit-learn's `score` is."""
        if not self.labels.multi_label:  # A label that a training fold never saw is simply missed.
            pairs = zip(self.predict(texts).tolist(), np.ravel(np.asarray(labels, object)), strict=True)
            return float(
                np.average([identity(ours) == identity(true) for ours, true in pairs], weights=sample_weight)
            )
        examples = examples_from_memory(texts, labels, self.labels)
        right = (self._table(examples.texts, "predicted") == examples.targets) | (examples.targets < 0)
        weights = None if sample_weight is None else np.asarray(sample_weight)[examples.ids]
        return float(np.average(right.all(axis=1), weights=weights))

    def about(self, scored: "DataSet | None" = None) -> "About":
        """What a model card says of the model: its version, data, promise and lead over `linear`."""
        return self.validation_.about(self._given(), scored)

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Writes a run folder, as the command line does. Only `overwrite` replaces another model."""
        save_run(self._ready(), self._given(), self.validation_.fresh, path, overwrite)

    @classmethod
    def load(cls, path: AnyPath | StoredModel, **settings: Any) -> Self:
        """Opens a run folder at its last finished stage.

        It takes `read_threshold`, the targets, `dtype` and `num_gpus`.
        """
        cls(**settings)  # Refuses unknown names.
        pipeline, settings, fresh = open_run(path, settings, is_form=False)
        classifier = cls(**settings)._adopt(pipeline, fresh)
        if (promise := classifier.promise) and (promise.cut is None or promise.lacking):
            logger.warning("%s", promise.describe())
        return classifier

    def export(self, export_dir: AnyPath) -> Path:
        """Writes a SavedModel for TF Serving to `export_dir/<next version>`, and returns that path."""
        return export_run(
            self._ready(), self._given(), dataclasses.replace(self._cuts(), runtime=None), export_dir
        )

    def signatures(self) -> dict[str, Callable[..., Any]]:
        """The export's functions, by name, without writing one. They keep this classifier's precision."""
        from skin_tf.storage.export import signatures

        return signatures(self._ready(), self._cuts())

    @property
    def model(self) -> Any:
        return self.pipeline_.model if hasattr(self, "pipeline_") else self._model_name

    @model.setter
    def model(self, name: str) -> None:
        self._model_name = name

    @property
    def labels(self) -> LabelSet:
        check_is_fitted(self)
        return self.pipeline_.labels

    def warn_of_truncation(self, count: int) -> None:
        if count:
            limit, whole = self.pipeline_.featurizer.inputs.max_tokens, "word" in self.model.spec.steps
            remedy = " They were answered by the parts that read all of the text." if whole else ""
            logger.warning(
                "Truncated: %d of the documents, which run past the model's %d tokens.%s",
                count,
                limit,
                remedy,
            )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: self._model_name if name == "model" else getattr(self, name) for name in SETTINGS}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}  # scikit-learn's HTML view needs every setting in the signature.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.classifier_tags.multi_label = True
        return tags

    def __reduce__(self) -> tuple[Any, ...]:
        """Parallel cross-validation and `copy.deepcopy` pickle estimators. To keep a model, use `save`."""
        files, settings = {}, self.get_params()
        if hasattr(self, "pipeline_"):
            settings["label_descriptions"] = self.config_.label_descriptions  # Their file may be gone.
            with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
                self.save(scratch)
                files = {
                    path.relative_to(scratch): path.read_bytes()
                    for path in Path(scratch).rglob("*")
                    if path.is_file()
                }
        kept = {name: value for name, value in vars(self).items() if name in _ALSO_PICKLED}
        return _rebuild, (type(self), settings, files), kept

    def _given(self) -> dict[str, Any]:
        return checked(self.get_params())

    def _adopt(self, pipeline: "Pipeline", fresh: dict[str, FreshAnswers]) -> Self:
        from skin_tf.validation import Validation

        self.pipeline_, self.config_, self.history_ = (
            pipeline,
            pipeline.model.spec.config,
            pipeline.training["history"],
        )
        self.validation_, classes = Validation(pipeline, fresh), pipeline.labels.classes
        if not self.config_.labelled:
            logger.warning(
                "This model has seen no labelled document, so its probabilities are not calibrated yet. "
                "Use them to rank, and check its answers."
            )
        plain_numbers = len({type(label) for label in classes}) == 1 and not isinstance(classes[0], str)
        self.classes_ = np.array(classes, dtype=None if plain_numbers else object)
        return self

    def _ready(self) -> "Pipeline":
        check_is_fitted(self)
        return self.pipeline_

    def _cuts(self, read_threshold: float | None = None) -> "Cuts":
        return self.validation_.cuts(self._given() | checked({"read_threshold": read_threshold}))

    def _table(self, texts: Any, output: str) -> np.ndarray:
        rows, truncated = [], 0
        for answer in self._ready().answers(as_texts(texts), self._cuts()):
            rows.append(answer[output])
            truncated += int(answer["truncated"])
        self.warn_of_truncation(truncated)
        return np.array(rows).reshape(len(rows), len(self.classes_))


def _rebuild(kind: type[Classifier], settings: dict[str, Any], files: dict[Path, bytes]) -> Classifier:
    if not files:
        return kind(**settings)
    with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)
        return kind.load(scratch, **settings)
