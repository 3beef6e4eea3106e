"""The Python interface: a scikit-learn estimator over any of the models."""

import itertools
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skin_tf.config import SETTINGS, Config, Runtime, checked, pick
from skin_tf.data import Examples, LabelSet, Splits, as_texts, examples_from_memory, splits_from_memory
from skin_tf.data.labels import identity
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.registry import departures, resolve
from skin_tf.results.records import Prediction
from skin_tf.startup import import_tensorflow
from skin_tf.storage.run_folder import RunFolder
from skin_tf.training.run import train

if TYPE_CHECKING:
    from skin_tf.pipeline import Pipeline

logger = logging.getLogger(__name__)

AnyPath = str | PathLike[str]


class Classifier(ClassifierMixin, BaseEstimator):
    """Classifies long documents, and shows the passage behind each answer.

    Args:
        model: `skin`, or a baseline such as `linear`.
        recipe: `tuned` or `paper`: a named set of defaults.
        **settings: Any training flag of the command line, such as `read_encoder="base"` or
            `skim_num_train_epochs=4`. `None` leaves a setting to the recipe.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        model: Once fitted, the `keras.Model`. Before that, its name.
        config_: Once fitted, every setting as it was used.
        history_: Once fitted, a row for each epoch.
    """

    def __init__(self, model: str = "skin", recipe: str = "tuned", **settings: Any) -> None:
        if unknown := sorted(settings.keys() - SETTINGS.keys()):
            raise TypeError(f"Classifier has no setting {unknown[0]!r}. docs/settings.md lists them.")
        for name, value in (dict.fromkeys(SETTINGS) | settings | {"model": model, "recipe": recipe}).items():
            setattr(self, name, value)

    def fit(
        self,
        texts: Any,
        labels: Any,
        *,
        groups: Any = None,
        dev: tuple[Any, Any] | None = None,
        output_dir: AnyPath | None = None,
        stage: str | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains the model.

        Args:
            texts: A list, an array or a pandas column.
            labels: One for each text. For multi-label, a list of labels for each, or a table of 0 and 1.
            groups: Texts of one group, such as a patient, stay on one side of the dev split.
            dev: `(texts, labels)` to choose the epoch and calibrate on. Default: a part of `texts`.
            output_dir: A run folder to keep checkpoints and the model in. The same call resumes there.
            stage: Only this stage, `skim` or `joint`. `joint` needs the `output_dir` of `skim`.
            overwrite: Whether to replace a model in `output_dir`.
        """

        def read(config: Config) -> Splits:
            return splits_from_memory(
                texts, labels, groups=groups, dev=dev, dev_fraction=config.dev_fraction, seed=config.seed
            )

        with self.fitting(read, output_dir, stage, overwrite):
            return self

    @contextmanager
    def fitting(
        self, read: Callable[[Config], Splits], output_dir: AnyPath | None, stage: str | None, overwrite: bool
    ) -> Iterator[None]:
        """`fit`, on the splits that `read` gives. The run counts as unfinished until the block ends."""
        folder = None if output_dir is None else RunFolder(Path(output_dir))
        with train(read, folder, self._given(), None if stage == "train" else stage, overwrite) as pipeline:
            self._adopt(pipeline)
            yield

    def predict(self, texts: Any) -> np.ndarray:
        """Each text's label. A multi-label model gives a table of 0 and 1, with `classes_` as its columns."""
        predicted = self._table(texts, "predicted")
        return predicted.astype(int) if self.labels.multi_label else self.classes_[predicted.argmax(axis=1)]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """Probabilities, `[texts, classes]`."""
        return self._table(texts, "probabilities")

    def explain(
        self, texts: Any, ids: Iterable[Any] | None = None, *, read_threshold: float | None = None
    ) -> list[Prediction]:
        """Each text's label, probabilities and evidence. Ids default to positions.

        `read_threshold` overrules the setting, for this call alone.
        """
        texts = as_texts(texts)
        ids = range(len(texts)) if ids is None else list(ids)
        if len(ids) != len(texts):
            raise UserError(f"There are {len(texts)} texts but {len(ids)} ids.")
        predictions = list(self.explain_lazily(texts, ids, read_threshold=read_threshold))
        self.warn_of_truncation(sum(prediction.truncated for prediction in predictions))
        return predictions

    def explain_lazily(
        self, texts: Iterable[str], ids: Iterable[Any] | None = None, *, read_threshold: float | None = None
    ) -> Iterator[Prediction]:
        """Like `explain`, for a stream of strings of any length."""
        return self._ready().predict(
            texts, itertools.count() if ids is None else ids, self._threshold(read_threshold)
        )

    def evaluate(self, texts: Any, labels: Any) -> dict[str, Any]:
        """Scores the model, with 95% intervals. `docs/report.md` defines the scores."""
        examples = examples_from_memory(texts, labels, self.labels)
        return self.score_predictions(self.explain(examples.texts), examples)

    def score_predictions(self, predictions: Sequence[Prediction], examples: Examples) -> dict[str, Any]:
        """`evaluate`, for predictions that were made already."""
        from skin_tf.evaluation.metrics import Outcomes, score

        scores = score(Outcomes.from_predictions(predictions, examples.targets), intervals=True)
        scores["truncated"] = sum(prediction.truncated for prediction in predictions)
        if self.model.read_threshold is not None:
            scores["share_read"] = float(np.mean([prediction.read for prediction in predictions]))
        return scores

    def score(self, texts: Any, labels: Any, sample_weight: Any = None) -> float:
        """The share of texts with every known label right, as scikit-learn's `score` is."""
        if not self.labels.multi_label:  # A label that a training fold never saw is simply missed.
            pairs = zip(self.predict(texts).tolist(), np.ravel(np.asarray(labels, object)), strict=True)
            return float(
                np.average([identity(ours) == identity(true) for ours, true in pairs], weights=sample_weight)
            )
        examples = examples_from_memory(texts, labels, self.labels)
        right = (self._table(examples.texts, "predicted") == examples.targets) | (examples.targets < 0)
        return float(np.average(right.all(axis=1), weights=sample_weight))

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Writes a run folder, as the command line does. Only `overwrite` replaces another model."""
        pipeline, folder = self._ready(), RunFolder(Path(path))
        from skin_tf.storage.snapshot import save_model

        check_writable(folder.path, "path", folder=True)
        with folder.locked():
            save_model(pipeline, folder, overwrite)

    @classmethod
    def load(cls, path: AnyPath, **settings: Any) -> Self:
        """Opens a run folder at its last finished stage. Takes `read_threshold`, `dtype` and `num_gpus`."""
        cls(**settings)  # Refuses unknown names.
        folder, given = RunFolder(Path(path)), checked(settings)
        snapshot, runtime = folder.latest(), Runtime(**pick(Runtime, given))
        if runtime.dtype == "int8" and not find_spec("ai_edge_litert"):
            raise UserError("--dtype=int8 needs LiteRT: pip install ai-edge-litert")
        import_tensorflow()
        from skin_tf.storage.snapshot import load_snapshot
        from skin_tf.training.devices import limit_gpus

        limit_gpus(runtime.num_gpus)
        pipeline = load_snapshot(folder, snapshot, runtime.dtype)
        config = pipeline.model.spec.config
        heeded = pick(Runtime, given)
        if pipeline.model.read_threshold is not None and "read_threshold" in given:
            heeded["read_threshold"] = given["read_threshold"]
        for name in given.keys() - heeded.keys():
            if resolve({name: given[name]}, base=config) != config:
                logger.warning("--%s is ignored: it does not apply to this model once it is trained.", name)
        return cls(**departures(config) | heeded)._adopt(pipeline)

    @classmethod
    def around(cls, pipeline: "Pipeline") -> Self:
        """The classifier of a model that `skin_tf.training.run.train` gave."""
        return cls(**departures(pipeline.model.spec.config))._adopt(pipeline)

    def export(self, export_dir: AnyPath) -> Path:
        """Writes a SavedModel for TF Serving to `export_dir/<next version>`, and returns that path."""
        pipeline, target = self._ready(), Path(export_dir).expanduser()
        if any(
            getattr(getattr(part, "encoder", None), "int8_layers", None) for part in self.model.parts.values()
        ):
            Runtime(dtype="int8").refuse_int8("export")  # TF Serving cannot call LiteRT.
        from skin_tf.serving.export import export

        check_writable(target, "--export_dir", folder=True)
        return export(pipeline, target, self._threshold())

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
            limit = self.model.wanted_inputs.max_tokens
            logger.warning(
                "Truncated: %d of the documents, which run past the model's %d tokens.", count, limit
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
        files = {}
        if hasattr(self, "pipeline_"):
            with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
                self.save(scratch)
                files = {
                    path.relative_to(scratch): path.read_bytes()
                    for path in Path(scratch).rglob("*")
                    if path.is_file()
                }
        return _rebuild, (type(self), self.get_params(), files)

    def _given(self) -> dict[str, Any]:
        return checked(self.get_params())

    def _adopt(self, pipeline: "Pipeline") -> Self:
        self.pipeline_, self.config_, self.history_ = (
            pipeline,
            pipeline.model.spec.config,
            pipeline.training["history"],
        )
        classes = pipeline.labels.classes
        plain_numbers = len({type(label) for label in classes}) == 1 and not isinstance(classes[0], str)
        self.classes_ = np.array(classes, dtype=None if plain_numbers else object)
        return self

    def _ready(self) -> "Pipeline":
        check_is_fitted(self)
        return self.pipeline_

    def _threshold(self, read_threshold: float | None = None) -> float | None:
        given = self._given() | checked({"read_threshold": read_threshold})
        return given.get("read_threshold")

    def _table(self, texts: Any, output: str) -> np.ndarray:
        rows, truncated = [], 0
        for answer in self._ready().answers(as_texts(texts), self._threshold()):
            rows.append(answer[output])
            truncated += int(answer["truncated"])
        self.warn_of_truncation(truncated)
        return np.array(rows).reshape(len(rows), len(self.classes_))

    @contextmanager
    def reading_up_to(self, threshold: float) -> Iterator[None]:
        """Predicts with another `read_threshold` for a while."""
        usual = self.get_params()["read_threshold"]
        self.set_params(read_threshold=threshold)
        try:
            yield
        finally:
            self.set_params(read_threshold=usual)


def _rebuild(kind: type[Classifier], settings: dict[str, Any], files: dict[Path, bytes]) -> Classifier:
    if not files:
        return kind(**settings)
    with tempfile.TemporaryDirectory(prefix="skin-tf-") as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)
        return kind.load(scratch, **settings)
