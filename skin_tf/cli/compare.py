"""`--stage=compare`: several models on one split."""

import dataclasses
import itertools
import json
import logging
import multiprocessing
import os
import re
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from skin_tf.cli.flags import Options, parse_values
from skin_tf.cli.inputs import read_splits
from skin_tf.cli.main import prepare_process
from skin_tf.config import SETTINGS, Runtime, checked, pick
from skin_tf.data import Splits
from skin_tf.encoders import locate
from skin_tf.errors import UserError
from skin_tf.files import check_writable
from skin_tf.registry import MODELS, encoders_for, entry_for, resolve
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.weights import read_arrays, write_arrays

logger = logging.getLogger(__name__)

DEFAULT_TEST_FRACTION = 0.2
_RESULT = "trial.safetensors"


@dataclasses.dataclass(frozen=True)
class Contender:
    """One model with one seed."""

    title: str
    settings: dict[str, Any]
    stage: str | None
    folder: Path

    @property
    def encoders(self) -> list[str]:
        config = resolve(self.settings)
        return list(encoders_for(config, [self.stage] if self.stage else config.stages).values())


def compare(options: Options) -> None:
    check_writable(options.run_folder, "--output_dir", folder=True)
    runtime = Runtime(**pick(Runtime, options.settings))
    runtime.refuse_int8("compare")
    if runtime.distribution_strategy == "multi_worker_mirrored":
        raise UserError(
            "--stage=compare runs on one machine. Set --distribution_strategy to mirrored or off."
        )
    if "model" in options.settings:
        raise UserError("--stage=compare takes --models, not --model.")
    contenders = _contenders(options)
    if (splits := _splits(options)).test is None:
        logger.info(
            "There is no test set, so %.0f%% of train is held out as one.", 100 * DEFAULT_TEST_FRACTION
        )
        options = dataclasses.replace(options, test_fraction=DEFAULT_TEST_FRACTION)
        splits = _splits(options)
    if splits.test is None:
        raise UserError("There are too few documents to hold out a test set. Give --test_file.")
    for name in {name for contender in contenders for name in contender.encoders}:
        locate(name, runtime.checkpoints_path)

    from skin_tf.evaluation.outcomes import Outcomes
    from skin_tf.report.comparison import Trial, write_comparison

    data, trials = [part.fingerprint() for part in splits.named().values()], []
    with RunFolder(options.run_folder).locked():
        for contender in contenders:
            config, path = resolve(contender.settings), contender.folder / _RESULT
            key = json.dumps([config.to_json(), runtime.precision, data])
            if path.exists() and read_arrays(path)[1]["key"] == key:
                logger.info("%s, seed %d: finished already.", contender.title, config.seed)
            else:
                logger.info("%s, seed %d:", contender.title, config.seed)
                _in_new_process(contender, options, key)
            arrays, note = read_arrays(path)
            outcomes = Outcomes(
                splits.test.targets,
                **arrays,
                names=splits.labels.names,
                multi_label=splits.labels.multi_label,
            )
            encoder = " + ".join(Path(name).name for name in contender.encoders) or "none"
            trials.append(Trial(contender.title, config.seed, outcomes, **note["costs"], encoder=encoder))
        print(write_comparison(trials, options.run_folder))
    logger.info("The table and the plot are in %s.", options.run_folder)


def _splits(options: Options) -> Splits:
    """One split for all, whatever their seeds."""
    return read_splits(options, resolve(options.settings))


def _contenders(options: Options) -> list[Contender]:
    try:
        seeds = [int(seed) for seed in (options.seeds or str(options.settings.get("seed", 0))).split(",")]
    except ValueError:
        raise UserError(
            f"--seeds must be whole numbers with commas between them, not {options.seeds!r}."
        ) from None
    titles = (
        [*MODELS, "skimmer"]
        if options.models == "all"
        else [title.strip() for title in options.models.split(",")]
    )
    contenders = []
    for title in dict.fromkeys(titles):
        name, *changes = title.split(":")
        own = parse_values([f"--{change}" for change in changes])
        if name not in (*MODELS, "skimmer") or own.keys() - (
            SETTINGS.keys() - {"model", "seed", "dev_fraction"}
        ):
            raise UserError(
                f"--models has {title!r}. Give {', '.join(MODELS)} or skimmer, with any "
                ":setting=value but those of the split, which all share."
            )
        model = {"model": "skin", "lexical": False} if name == "skimmer" else {"model": name}
        # A --skim_ or --joint_ flag is meant for the models that have that stage.
        stages = entry_for(str(model["model"])).stages
        shared = {
            key: value
            for key, value in options.settings.items()
            if SETTINGS[key].name == key or key.split("_")[0] in stages
        }
        for seed in dict.fromkeys(seeds):
            settings = checked(shared | model | own | {"seed": seed})
            resolve(settings)
            folder = options.run_folder / re.sub(r"[^\w=.-]+", "+", title) / f"seed-{seed}"
            contenders.append(Contender(title, settings, "skim" if name == "skimmer" else None, folder))
    return contenders


def _in_new_process(contender: Contender, options: Options, key: str) -> None:
    """So that peak memory is this model's own, and is given back afterwards."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_start_worker) as pool:
            try:
                pool.submit(_run_trial, contender, options, key).result()
            except SystemExit:  # SIGTERM: pass it on, so that the worker saves a checkpoint.
                for worker in multiprocessing.active_children():
                    worker.terminate()
                raise
    except BrokenProcessPool:
        raise UserError(
            f"Training {contender.title} was killed, perhaps for memory. Run again to resume."
        ) from None


def _start_worker() -> None:
    def stop_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os.kill(os.getpid(), signal.SIGTERM)  # An orphan would keep the folder locked against a rerun.

    prepare_process()
    threading.Thread(target=stop_with_parent, daemon=True).start()


def _run_trial(contender: Contender, options: Options, key: str) -> None:
    from skin_tf.classifier import Classifier
    from skin_tf.evaluation.outcomes import Outcomes

    splits = _splits(options)
    assert splits.test is not None
    classifier, texts = Classifier(**contender.settings), splits.test.texts
    with classifier.fitting(splits, contender.folder, contender.stage, options.overwrite):
        list(classifier.explain_lazily(itertools.islice(texts, 8)))  # Traces the graph.
        started = time.perf_counter()
        predictions = list(classifier.explain_lazily(texts))
        costs = {
            "documents_per_second": len(texts) / (time.perf_counter() - started),
            "training_seconds": classifier.pipeline_.training["seconds"],
            "peak_memory_bytes": classifier.pipeline_.training["peak_memory_bytes"],
        }
        outcomes = Outcomes.from_predictions(predictions, splits.test.targets)
        arrays = {"probabilities": outcomes.probabilities, "predicted": outcomes.predicted}
        write_arrays(contender.folder / _RESULT, arrays, {"key": key, "costs": costs})
