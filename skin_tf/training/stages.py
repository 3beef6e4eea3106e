"""A job's stages, one after another: build, descend, calibrate, store."""

import dataclasses
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.config import Runtime
from skin_tf.data import Splits
from skin_tf.encoders import Checkpoint
from skin_tf.ensemble.calibration import Judge, fit_blend, fit_read_threshold
from skin_tf.errors import UserError
from skin_tf.models.base import DocumentModel
from skin_tf.models.spec import EncoderSpec, ModelSpec
from skin_tf.pipeline import Pipeline, build_model
from skin_tf.progress import peak_memory_bytes
from skin_tf.registry import entry_for
from skin_tf.storage.job import Job
from skin_tf.storage.snapshot import load_snapshot, save_snapshot
from skin_tf.storage.weights import assign, named_weights, read_arrays, values_of, write_arrays
from skin_tf.text.batching import Batcher
from skin_tf.text.features import Featurizer
from skin_tf.text.ngrams import join_vocabularies, split_vocabularies
from skin_tf.training.devices import Devices
from skin_tf.training.history import write_history
from skin_tf.training.lexical import fit_lexical
from skin_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class Training:
    """Runs what is left of `job`. Every worker of a cluster runs the same, and only the chief writes."""

    job: Job
    splits: Splits
    checkpoints: dict[str, Checkpoint]  # By the setting that names each.
    devices: Devices
    runtime: Runtime

    def run(self) -> Pipeline:
        job = self.job
        for setting, checkpoint in self.checkpoints.items():  # Not only once an earlier stage has run.
            entry_for(job.config.model).load().check_encoder(job.config, setting, checkpoint.architecture)
        pipeline = (
            load_snapshot(job.folder, list(job.done.values())[-1], self.runtime.dtype) if job.done else None
        )
        try:
            for name in list(job.todo):
                with tempfile.TemporaryDirectory(prefix="skin-tf-") as private:
                    scratch = job.folder.work / name if self.devices.is_chief else Path(private)
                    pipeline = self._stage(name, pipeline, scratch)
                self.devices.from_chief()
                if self.devices.is_chief:
                    job.finish_stage(name, save_snapshot(pipeline, job.folder))
        except tf.errors.ResourceExhaustedError:
            raise UserError(
                "Training ran out of memory or disk. Free some, or raise --gradient_accumulation_steps, "
                "which needs less memory for the same batch."
            ) from None
        except tf.errors.OpError as error:
            if not self.devices.many_workers:
                raise
            raise UserError(
                f"Lost another worker ({type(error).__name__}). Start all workers again to resume."
            ) from None
        assert pipeline is not None
        if job.replacing and self.devices.is_chief:
            write_history(job.folder.path, pipeline.training["history"])
        return pipeline

    def _stage(self, name: str, earlier: Pipeline | None, scratch: Path) -> Pipeline:
        started = time.monotonic()
        pipeline = self._build(name, earlier, scratch)
        if stage := pipeline.model.stage(name):
            seconds = time.monotonic() - started
            position = Trainer(
                name, stage, pipeline, self.splits, self.job, scratch, self.devices, self.runtime
            ).run()
            pipeline.training["history"] += position.history
            started = time.monotonic() - seconds - position.seconds  # Counts the time before a resume too.
        self._calibrate(pipeline)
        pipeline.training["seconds"] += time.monotonic() - started
        pipeline.training["peak_memory_bytes"] = max(
            pipeline.training.get("peak_memory_bytes", 0), peak_memory_bytes()
        )
        return pipeline

    def _build(self, name: str, earlier: Pipeline | None, scratch: Path) -> Pipeline:
        """The model so far, with this stage's parts added."""
        config, labels = self.job.config, self.splits.labels
        spec = (
            earlier.model.spec
            if earlier
            else ModelSpec(config, len(labels.classes), labels.multi_label, (), {})
        )
        encoders, vocabularies = dict(spec.encoders), dict(earlier.vocabularies) if earlier else {}
        if setting := entry_for(config.model).stages[name]:
            checkpoint = self.checkpoints[setting]
            vocabularies[setting] = vocabulary = checkpoint.vocabulary
            encoders[setting] = EncoderSpec(checkpoint.architecture, vocabulary.cls_id, vocabulary.sep_id)
        one_vocabulary = len(set(vocabularies.values())) <= 1
        model = self._new_model(
            spec, config=config, stages=(*spec.stages, name), encoders=encoders, one_vocabulary=one_vocabulary
        )

        if earlier:
            pipeline = Pipeline(model, labels, vocabularies, earlier.ngrams, earlier.training)
            # The blend gains a classifier, and is fitted again.
            learned = {
                key: each
                for key, each in named_weights(earlier.model).items()
                if not key.startswith("blend/")
            }
            assign(
                {key: each for key, each in named_weights(model).items() if key in learned},
                values_of(learned),
            )
        else:
            record = {"data": self.job.data, "layout": self.splits.layout, "history": [], "seconds": 0.0}
            pipeline = Pipeline(model, labels, vocabularies, {}, record)
            self._describe_lengths(pipeline.featurizer)
            if config.lexical:
                pipeline = self._with_lexical(pipeline, scratch)
        if setting:
            pipeline.model.start_from(setting, self.checkpoints[setting])
        return pipeline

    def _new_model(self, spec: ModelSpec, **changes: Any) -> DocumentModel:
        with self.devices.strategy.scope():
            return build_model(dataclasses.replace(spec, **changes), self.runtime.dtype)

    def _with_lexical(self, pipeline: Pipeline, scratch: Path) -> Pipeline:
        """The branch's size is known only once it is fitted, so the model is built again around it."""
        path, config = scratch / "lexical.safetensors", self.job.config
        if not path.exists():
            judge = Judge.for_dev(pipeline.model.task, self.splits, config)
            lexical = fit_lexical(self.splits.train, self.splits.dev, judge, pipeline.featurizer, config)
            kinds, hashes = split_vocabularies(lexical.ngrams)
            write_arrays(path, lexical.weights | hashes, (kinds, lexical.dev_luck))
        values, (kinds, pipeline.training["dev_luck"]) = read_arrays(path)
        model = self._new_model(
            pipeline.model.spec,
            num_ngrams=len(values["ngram_hashes"]),
            num_quantities=len(values.get("quantity_hashes", ())),
        )
        assign({name: each for name, each in named_weights(model).items() if name in values}, values)
        return dataclasses.replace(pipeline, model=model, ngrams=join_vocabularies(kinds, values))

    def _describe_lengths(self, featurizer: Featurizer) -> None:
        count = Batcher(featurizer.tokens, lambda features: {"tokens": features["tokens"]})
        lengths = np.array([each["tokens"] for each in count(self.splits.train.texts)])
        inputs = featurizer.inputs
        cut = int((lengths > inputs.max_tokens).sum()) if inputs.encoder else 0
        logger.log(
            logging.WARNING if cut else logging.INFO,
            "Train lengths in %s: median %d, longest %d. Truncated: %d (%.1f%%)%s.",
            "tokens" if inputs.encoder else "words",
            np.median(lengths),
            lengths.max(),
            cut,
            100 * cut / len(lengths),
            f", at {inputs.max_tokens} tokens" if cut else "",
        )

    def _calibrate(self, pipeline: Pipeline) -> None:
        model, config = pipeline.model, self.job.config
        judge = Judge.for_dev(model.task, self.splits, config)
        opinions = np.stack([each["opinions"] for each in pipeline.answers(self.splits.dev.texts)])

        def blended(blend: Any, heard: np.ndarray) -> np.ndarray:
            if config.calibrate:
                scale, bias = fit_blend(judge, heard, pipeline.training.get("dev_luck", 1.0))
                assign(named_weights(blend), {"scale": scale, "bias": bias})
            return np.einsum("e,nec->nc", blend.scale.numpy(), heard) + blend.bias.numpy()

        logits = blended(model.blend, opinions)
        thresholds = model.task.fit_thresholds(judge.probabilities(logits), judge.targets)
        model.thresholds.assign(thresholds)
        logger.info(
            "Dev: %s %.3f, loss %.3f.",
            model.task.main_metric,
            judge.score(logits, thresholds),
            judge.loss(logits),
        )
        if model.read_threshold is not None:
            skimmed, threshold = blended(model.skim_blend, opinions[:, :-1]), config.read_threshold
            if threshold is None:
                threshold = fit_read_threshold(judge, skimmed, logits, thresholds)
            model.read_threshold.assign(threshold)
            confidence = model.task.confidence(judge.probabilities(skimmed), thresholds)
            share = np.mean(np.asarray(confidence) <= threshold)
            logger.info("--read_threshold is %.3f, which reads %.0f%% of dev.", threshold, 100 * share)
