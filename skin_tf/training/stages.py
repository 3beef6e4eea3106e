"""One training stage: add its parts to the model, fit them, and calibrate the whole."""

import dataclasses
import logging
import time
from collections.abc import Mapping

import numpy as np

from skin_tf.config import Config
from skin_tf.data import Splits
from skin_tf.data.holdout import assign_folds
from skin_tf.encoders import Checkpoint
from skin_tf.ensemble.calibration import HeldOut, calibrate
from skin_tf.ensemble.model import Ensemble, inputs_of
from skin_tf.ensemble.part import GradientPart, Part
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.pipeline import Pipeline
from skin_tf.progress import peak_memory_bytes
from skin_tf.registry import PARTS, parts_for
from skin_tf.storage.weights import assign, named_weights, read_arrays, values_of, write_arrays
from skin_tf.training.corpus import Corpus
from skin_tf.training.fit import cross_validate, fit_part
from skin_tf.training.trainer import Workspace

logger = logging.getLogger(__name__)


def train_stage(
    stage: str,
    config: Config,
    earlier: Pipeline | None,
    splits: Splits,
    checkpoints: Mapping[str, Checkpoint],
    workspace: Workspace,
) -> Pipeline:
    """`earlier` is the result of the stage before, and `checkpoints` are by the setting that names each."""
    started = time.monotonic()
    corpus = Corpus(splits.train.joined(splits.dev))
    everything = np.arange(len(corpus.targets))
    train_rows, dev_rows = everything[: len(splits.train)], everything[-len(splits.dev) :]
    with workspace.devices.strategy.scope():
        pipeline = _grown(stage, config, earlier, splits, corpus, checkpoints, workspace.runtime.dtype)
    model, record = pipeline.model, pipeline.training
    new = {name: model.parts[name] for name in parts_for(config, [stage])}

    if quick := {name: part for name, part in new.items() if not isinstance(part, GradientPart)}:
        pipeline.held_out |= _cross_validated(quick, pipeline, corpus, workspace)
    for part in (part for name, part in new.items() if name not in quick):
        if earlier is None:
            _describe_lengths(pipeline, splits)
        record["seconds"] += time.monotonic() - started
        position = fit_part(
            part,
            corpus,
            train_rows,
            dev=splits.dev,
            stage=stage,
            tokenize=pipeline.featurizer.tokens,
            skimmer=model.skimmer,
            workspace=workspace,
        )
        record["history"] += position.history
        started = time.monotonic() - position.seconds  # Counts the time before a resume too.

    unfolded = [name for name in model.parts if name not in pipeline.held_out]
    answers = list(pipeline.answers(splits.dev.texts, 1.0)) if unfolded else []
    on_dev = {name: np.stack([each[f"{name}_logits"] for each in answers]) for name in unfolded}
    calibrate(
        model,
        HeldOut.of(model.task, corpus.targets, corpus.targets, config),
        pipeline.held_out,
        on_dev,
        dev_rows,
    )
    record["seconds"] += time.monotonic() - started
    record["peak_memory_bytes"] = max(record.get("peak_memory_bytes", 0), peak_memory_bytes())
    return pipeline


def _grown(
    stage: str,
    config: Config,
    earlier: Pipeline | None,
    splits: Splits,
    corpus: Corpus,
    checkpoints: Mapping[str, Checkpoint],
    precision: str,
) -> Pipeline:
    """The model so far, with this stage's parts added but not yet fitted."""
    labels, names = splits.labels, parts_for(config, [stage])
    spec = earlier.model.spec if earlier else ModelSpec(config, len(labels.classes), labels.multi_label)
    starts = {name: setting for name in names if (setting := PARTS[name].encoder)}
    ngrams = {kind: corpus.vocabulary(kind) for kind in sorted(inputs_of(names, config).ngrams)}
    spec = dataclasses.replace(
        spec,
        config=config,
        stages=(*spec.stages, stage),
        parts=(*spec.parts, *names),
        encoders=spec.encoders | {setting: checkpoints[setting].spec for setting in starts.values()},
        ngrams=spec.ngrams | {kind: len(hashes) for kind, hashes in ngrams.items()},
    )
    model = Ensemble(spec, earlier.model.parts if earlier else None, precision)
    for name, setting in starts.items():
        model.parts[name].start_from(checkpoints[setting])
    vocabularies = {setting: checkpoints[setting].vocabulary for setting in starts.values()}
    if earlier is None:
        record = {"layout": splits.layout, "history": [], "seconds": 0.0}
        return Pipeline(model, labels, vocabularies, ngrams, record)
    return dataclasses.replace(
        earlier, model=model, vocabularies=earlier.vocabularies | vocabularies, ngrams=earlier.ngrams | ngrams
    )


def _cross_validated(
    parts: dict[str, Part], pipeline: Pipeline, corpus: Corpus, workspace: Workspace
) -> dict[str, np.ndarray]:
    """Fits the parts and returns their out-of-fold logits. A resumed run finds both in its folder."""
    path, config = workspace.folder and workspace.folder / "parts.safetensors", pipeline.model.spec.config
    weights = {
        key: each for name, part in parts.items() for key, each in named_weights(part, f"{name}/").items()
    }
    if path and path.exists():
        assign(weights, stored := read_arrays(path)[0])
        return {name: stored[name] for name in parts}
    folds = assign_folds(corpus.targets, corpus.examples.groups, config.folds, config.seed)
    logits = cross_validate(parts, corpus, folds, pipeline.featurizer_for(parts))
    if path and workspace.devices.is_chief:
        write_arrays(path, values_of(weights) | logits)
    return logits


def _describe_lengths(pipeline: Pipeline, splits: Splits) -> None:
    lengths = pipeline.featurizer.lengths(splits.train.texts)
    limit = pipeline.featurizer.inputs.max_tokens
    cut = int((lengths > limit).sum())
    logger.log(
        logging.WARNING if cut else logging.INFO,
        "Train lengths in tokens: median %d, longest %d. Truncated: %d (%.1f%%)%s.",
        *(np.median(lengths), lengths.max(), cut, 100 * cut / len(lengths)),
        f", at {limit} tokens" if cut else "",
    )
