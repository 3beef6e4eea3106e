"""One training stage: add its parts to the model, fit them, and calibrate the whole."""

import dataclasses
import datetime
import functools
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skin_tf.config import Config
from skin_tf.data import Splits
from skin_tf.data.copies import Fingerprints
from skin_tf.data.cues import read_cues
from skin_tf.data.holdout import assign_folds
from skin_tf.encoders import Checkpoint
from skin_tf.ensemble.blending import HeldOut
from skin_tf.ensemble.calibration import Calibration
from skin_tf.ensemble.cascade import plan_steps
from skin_tf.ensemble.evidence import leads_of
from skin_tf.ensemble.model import Ensemble, inputs_of
from skin_tf.ensemble.prior_blend import FIRST_THRESHOLD, fit_parts
from skin_tf.ensemble.rivals import extremes_of
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.parts.base import GradientPart, Part
from skin_tf.parts.corpus import Corpus, Within
from skin_tf.parts.encoding import Encoding
from skin_tf.parts.spec import ModelSpec
from skin_tf.parts.weights import assign, named_weights, values_of
from skin_tf.pipeline import Cuts, Pipeline
from skin_tf.progress import peak_memory_bytes
from skin_tf.registry import INFORMED, LINEAR_PARTS, PARTS, parts_for
from skin_tf.storage.weights import read_arrays, write_arrays
from skin_tf.text.batching import as_tensor, chunks
from skin_tf.training.fit import cross_validate
from skin_tf.training.trainer import Trainer, Workspace

logger = logging.getLogger(__name__)


@dataclass
class Stage:
    """Train and dev together are the corpus. Gradient parts hold out dev, and the others each fold in turn.

    It leaves in `Pipeline.held_out`, with a row for each document: `targets`, `groups`, `chosen`,
    `unfamiliar`, `linear_predicted`, and the results of `Rivals.fit` and `Calibration.fit`. Until the last
    stage, each part's logits, the `leads` and the `extremes` stay too. A stage that adds no part still
    calibrates: the last one drops parts.
    """

    name: str
    config: Config
    splits: Splits
    checkpoints: Mapping[str, Checkpoint]  # By the setting that names each.
    workspace: Workspace
    within: Within | None = None  # For a field of a form: see `Corpus`.

    def run(self, earlier: Pipeline | None) -> Pipeline:
        """`earlier` is the result of the stage before."""
        self._started = time.monotonic()
        spec = earlier.model.spec if earlier else self._first_spec()
        self._gather(spec)
        with self.workspace.devices.strategy.scope():
            self.pipeline = pipeline = self._grown(spec, earlier)
        model, record = pipeline.model, pipeline.training
        self.held_out = HeldOut.of(
            model.task, self.corpus.targets, self.corpus.targets, self.config, self.corpus.examples.weights
        )
        if self.corpus.examples.highlights:
            favoured = (name for name, part in model.parts.items() if part.favoured_by_highlights)
            self.held_out = dataclasses.replace(self.held_out, favoured=next(favoured, None))
        if earlier is None and len(self.rows):
            if self.corpus.examples.groups:
                pipeline.held_out["groups"] = self.corpus.groups
            if chosen := self.corpus.examples.chosen:
                pipeline.held_out["chosen"] = np.array(chosen)
            if model.familiarity is not None:
                pipeline.fingerprints = vars(Fingerprints.of(self.corpus.examples.texts, self.corpus.groups))
                pipeline.held_out["unfamiliar"] = model.familiarity.fit(
                    self.corpus, self.folds, self.config.seed
                )

        new = {name: part for name, part in model.parts.items() if name not in spec.parts}
        if folded := {name: part for name, part in new.items() if not isinstance(part, GradientPart)}:
            pipeline.held_out |= self._cross_validated(folded)
        for part in (part for part in new.values() if isinstance(part, GradientPart)):
            if part.gated and folded and self._would_add_little(part.name):
                logger.info("No reader is trained, as neither the skimmer nor the frozen reader adds enough.")
                self._keep_only(tuple(name for name in model.parts if name != part.name))
            else:
                self._descend(part)
        if len(self.rows):
            self._calibrate()
        elif model.spec.multi_label:
            model.thresholds.assign(np.full(model.spec.num_classes, FIRST_THRESHOLD))
        record["seconds"] += time.monotonic() - self._started
        record["peak_memory_bytes"] = max(record.get("peak_memory_bytes", 0), peak_memory_bytes())
        record["date"] = datetime.date.today().isoformat()
        return self.pipeline

    def _first_spec(self) -> ModelSpec:
        config, labels = self.config, self.splits.labels
        shows_sentences, has_scopes = config.recipe != "paper", config.lexical or config.label_descriptions
        return ModelSpec(
            config,
            len(labels.classes),
            labels.multi_label,
            patients=self.splits.patients,
            shows_sentences=shows_sentences,
            cues=read_cues(config.cues) if has_scopes else None,
            shows_rivals=bool(shows_sentences and has_scopes),
            hint_size=self.within[0].hints.shape[1] if self.within and config.labelled else 0,
            judges_familiarity=self.within is None,
        )

    def _gather(self, spec: ModelSpec) -> None:
        splits, config = self.splits, self.config
        dev = splits.dev
        if (
            not splits.labels.multi_label and not dev.targets.any(axis=1).all()
        ):  # Of classes that train lacks.
            dev = dev.subset(np.flatnonzero(dev.targets.any(axis=1)))
        self.corpus = Corpus(splits.train.joined(dev), spec.rules, self.within)
        self.rows = np.arange(len(self.corpus.targets))
        groups = self.corpus.examples.groups if self.corpus.groups.any() else None  # One group has no folds.
        self.folds = assign_folds(self.corpus.targets, groups, config.folds, config.seed)
        train, dev_rows = self.rows[: len(splits.train)], self.rows[len(self.rows) - len(dev) :]
        # A dev set that was given may share patients or copies with train. Those rows are not held out.
        apart = dev_rows[~np.isin(self.corpus.groups[dev_rows], self.corpus.groups[train])]
        self.dev_is_apart = bool(len(apart))
        self.train_rows, self.dev_rows = (
            (np.setdiff1d(self.rows, apart), apart) if len(apart) else (train, dev_rows)
        )

    def _sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        """At most `most` of the rows, unless that is 0. A few of each class come first."""
        if not 0 < most < len(rows):
            return rows
        rows = np.random.default_rng(self.config.seed).permutation(rows)
        positive = self.corpus.targets[rows] == 1
        first_few = (positive & (positive.cumsum(axis=0) <= self.config.folds)).any(axis=1)
        return np.sort(rows[np.argsort(~first_few, kind="stable")[:most]])

    def _readers_rows(self) -> tuple[np.ndarray, np.ndarray]:
        most = self.config.read_documents
        return self._sample(self.train_rows, most), self._sample(self.dev_rows, -(-most // 5))

    def _grown(self, spec: ModelSpec, earlier: Pipeline | None) -> Pipeline:
        """The model so far, with this stage's parts added but not yet fitted."""
        config, splits, names = self.config, self.splits, parts_for(self.config, [self.name])
        names += (INFORMED,) if spec.hint_size and not earlier else ()
        labels, precision = splits.labels, self.workspace.runtime.precision
        starts = {setting: self.checkpoints[setting] for name in names for setting in PARTS[name].encoders}
        spec = dataclasses.replace(spec, config=config)
        kinds = inputs_of(names, spec).ngrams | (set() if earlier or self.within else {Familiarity.kind})
        for name in names:
            spec = PARTS[name].load().extend_spec(spec, splits, starts)
        ngrams = {kind: self.corpus.counts(kind).hashes for kind in sorted(kinds - spec.ngrams.keys())}
        spec = dataclasses.replace(
            spec,
            stages=(*spec.stages, self.name),
            parts=(*spec.parts, *names),
            steps=plan_steps(spec, (*spec.parts, *names)),
            encoders=spec.encoders | {setting: each.spec for setting, each in starts.items()},
            prefixes=spec.prefixes | {setting: each.prefix for setting, each in starts.items()},
            ngrams=spec.ngrams | {kind: len(hashes) for kind, hashes in ngrams.items()},
        )
        model = Ensemble(spec, earlier.model if earlier else None, precision)
        for name in names:
            model.parts[name].start_from(starts)
        vocabularies = {setting: each.vocabulary for setting, each in starts.items()}
        if earlier is None:
            record = {"layout": splits.layout, "documents": len(self.rows), "history": [], "seconds": 0.0}
            return Pipeline(model, labels, vocabularies, ngrams, record)
        return dataclasses.replace(
            earlier,
            model=model,
            vocabularies=earlier.vocabularies | vocabularies,
            ngrams=earlier.ngrams | ngrams,
        )

    def _cross_validated(self, parts: dict[str, Part]) -> dict[str, np.ndarray]:
        """Fits the parts, and returns what they add to `held_out`. A resumed run finds both in its folder."""
        space, pipeline, corpus = self.workspace, self.pipeline, self.corpus
        path = space.folder and space.folder / "parts.safetensors"
        pretrained = {id(weight) for part in parts.values() for weight in part.pretrained_weights}
        weights = {
            key: weight
            for name, part in parts.items()
            for key, weight in named_weights(part, f"{name}/").items()
            if id(weight) not in pretrained
        }
        stored = read_arrays(path)[0] if path and path.exists() else {}
        # A release with other parts or vocabularies may have begun the run.
        if stored and all(np.shape(stored.get(key, ())) == weight.shape for key, weight in weights.items()):
            assign(weights, stored)
            return {name: value for name, value in stored.items() if name not in weights}

        gated = any(part.gated for part in parts.values())
        rows = np.union1d(*self._readers_rows()) if gated else self.rows
        if len(rows) < len(self.rows):
            logger.info(
                "The readers learn from %d of the %d documents: see --read_documents.",
                len(rows),
                len(self.rows),
            )
        corpus.leads = pipeline.held_out.get("leads", corpus.leads)
        cache = space.folder / "sentences.sqlite" if space.folder and space.devices.is_chief else None
        for setting in (setting for name in parts for setting in PARTS[name].encoders):
            if setting not in corpus.encodings:
                corpus.encodings[setting] = Encoding(
                    self.checkpoints[setting], space.runtime.precision, cache
                )
        found, contributions = cross_validate(parts, corpus, rows, self.folds, not gated)
        if contributions:
            blend = fit_parts(pipeline.model.spec, self.held_out, found).weights
            total = sum(np.float32(blend[name]) * each for name, each in contributions.items())
            total, multi_label = np.asarray(total, "float32"), pipeline.labels.multi_label
            found["leads"] = np.asarray(leads_of(total[None], multi_label))[0]
            found["extremes"] = extremes_of(total, corpus.first_sentences, multi_label)
        if path and space.devices.is_chief:
            write_arrays(path, values_of(weights) | found)
        return found

    def _descend(self, part: GradientPart) -> None:
        pipeline, (train_rows, dev_rows) = self.pipeline, self._readers_rows()
        if not part.gated:
            self._describe_lengths()
        pipeline.training["seconds"] += time.monotonic() - self._started
        position = Trainer(
            part,
            self.corpus.examples.subset(train_rows if part.gated else self.train_rows),
            dev=self.corpus.examples.subset(dev_rows),
            stage=self.name,
            tokenize=pipeline.featurizer.tokens,
            skimmer=pipeline.model.skimmer,
            workspace=self.workspace,
        ).run()
        pipeline.training["history"] += position.history
        self._started = time.monotonic() - position.seconds  # Counts the time before a resume too.

    def _would_add_little(self, reader: str) -> bool:
        """Whether both cheaper trials have failed: an encoder that trains, and the reader's own, frozen."""
        if self.config.read_threshold is not None or self.config.fusion == "concat":
            return False
        parts = self.pipeline.model.parts
        others = tuple(name for name in parts if name != reader)
        spec = dataclasses.replace(self.pipeline.spec, parts=others)
        kept = Calibration(spec, self.held_out, self._held_out_logits(others)).useful_parts(())
        has_helped = any(name in PARTS[reader].needs or parts[name].gated for name in kept)
        return not self.workspace.devices.from_chief(float(has_helped))

    def _keep_only(self, parts: tuple[str, ...]) -> None:
        with self.workspace.devices.strategy.scope():
            self.pipeline = self.pipeline.with_only(parts)

    def _calibrate(self) -> None:
        pipeline, config = self.pipeline, self.config
        model, stored = pipeline.model, pipeline.held_out
        logits = self._held_out_logits(model.spec.parts)
        calibration = Calibration(model.spec, self.held_out, logits)
        if config.model != "linear" and all(name in logits for name in LINEAR_PARTS):
            stored["linear_predicted"] = calibration.decisions_of(LINEAR_PARTS)

        # A later stage may need any part, and an explicit threshold asks for a reader.
        is_last = self.name == list(config.stages)[-1]
        readers = [
            name for name, part in model.parts.items() if part.gated and config.read_threshold is not None
        ]
        kept = calibration.useful_parts(readers[-1:] if is_last else [*model.parts])
        if kept != model.spec.parts:
            logger.info(
                "Left out, as they add too little: %s.",
                ", ".join(name for name in model.parts if name not in kept),
            )
            self._keep_only(kept)
            pipeline = self.pipeline
        features = {"size": self.corpus.sizes, "truncated": self._truncated()}
        stored |= calibration.fit(pipeline.model.cascade, features)
        if not self.dev_is_apart and any(
            isinstance(part, GradientPart) for part in pipeline.model.parts.values()
        ):
            stored["served"][:] = False
        stored["targets"] = self.corpus.targets
        if pipeline.model.rivals is not None and "extremes" in stored:
            predicted = np.asarray(model.task.decide(stored["probabilities"], pipeline.model.thresholds))
            answer = {"predicted": predicted, "probabilities": stored["probabilities"]}
            stored |= pipeline.model.rivals.fit(stored["extremes"], answer, self.corpus.targets)
        for name in [*model.parts, "leads", "extremes"] if is_last else ():
            stored.pop(name, None)

    def _held_out_logits(self, parts: tuple[str, ...]) -> dict[str, np.ndarray]:
        """The parts that were not cross-validated answer dev."""
        stored = self.pipeline.held_out
        logits = {name: stored[name] for name in parts if name in stored}
        if names := tuple(name for name in parts if name not in stored):
            logits |= {name: np.full(self.corpus.targets.shape, np.nan, "float32") for name in names}
            rows = self._readers_rows()[1]
            with self.workspace.devices.strategy.scope():
                alone = self.pipeline.with_only(names)
            answers = alone.answers(self.corpus.texts(rows), Cuts(read_threshold=1.0))
            for row, answer in zip(rows, answers, strict=True):
                for name in names:
                    logits[name][row] = answer[f"{name}_logits"]
        return logits

    def _truncated(self) -> np.ndarray:
        """Whether each document has more tokens than the model's encoder is given."""
        limit = self.pipeline.featurizer.inputs.max_tokens
        return self._lengths > limit if limit else np.zeros(len(self.rows), bool)

    @functools.cached_property
    def _lengths(self) -> np.ndarray:
        tokens_of, texts = self.pipeline.featurizer.tokens, self.corpus.examples.texts
        return np.concatenate([tokens_of(as_tensor(some))["tokens"] for some in chunks(texts, str)])

    def _describe_lengths(self) -> None:
        lengths, cut = self._lengths, int(self._truncated().sum())
        logger.log(
            logging.WARNING if cut else logging.INFO,
            "Lengths in tokens: median %d, longest %d. Truncated: %d (%.1f%%)%s.",
            *(np.median(lengths), lengths.max(), cut, 100 * cut / len(lengths)),
            f", at {self.pipeline.featurizer.inputs.max_tokens} tokens" if cut else "",
        )
