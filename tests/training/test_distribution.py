import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from skin_tf.cli.main import main
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.snapshot import read_weights
from tests import toy
from tests.training.test_resuming import DOOMED

pytestmark = pytest.mark.slow

TWO_DEVICES = """
import tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
from skin_tf import cli
from skin_tf.training.learner import Learner
train_step = Learner.train_step
def counted(self, data):
    assert tf.distribute.get_replica_context().num_replicas_in_sync == 2
    return train_step(self, data)
Learner.train_step = counted
cli.run()
"""


@pytest.fixture(scope="module")
def arguments(quick, tmp_path_factory):
    """41 documents in batches of 5: replicas get 3 and 2, and in the last batch one gets none."""
    folder = tmp_path_factory.mktemp("data")
    toy.write_csv(folder / "train.csv", *toy.notes(41))
    toy.write_csv(folder / "dev.csv", *toy.notes(9, seed=1))
    steady = {"read_threshold": 1, "dropout": 0, "lexical": False, "l2": 1e-3, "learning_rate": 1e-3}
    return toy.flags(quick | steady | {"data_dir": folder, "num_train_epochs": 1, "train_batch_size": 5})


@pytest.fixture(scope="module")
def one_device(arguments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    assert main([*arguments, f"--output_dir={folder}"]) == 0
    return folder


def assert_same_weights(*folders):
    ours, theirs = (read_weights(RunFolder(each), RunFolder(each).latest()) for each in folders)
    assert any(name.startswith("reader/") for name in ours)
    for name in ours:
        # No output depends on a key's bias, so its gradient is rounding noise, which Adam scales up.
        if name.startswith(("skimmer/", "reader/")) and not name.endswith("key/bias"):
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4, err_msg=name)


def test_two_replicas_with_accumulation_match_one_device(arguments, one_device, tmp_path):
    spread = ["--distribution_strategy=mirrored", "--num_gpus=0", "--gradient_accumulation_steps=2"]
    toy.run_python(TWO_DEVICES, *arguments, *spread, f"--output_dir={tmp_path}")
    assert_same_weights(one_device, tmp_path)


def test_two_workers_match_one_device_after_one_is_killed(arguments, one_device, tmp_path):
    def start(*fates):
        with (
            socket.create_server(("127.0.0.1", 0)) as first,
            socket.create_server(("127.0.0.1", 0)) as second,
        ):
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
        spread = [
            "--distribution_strategy=multi_worker_mirrored",
            "--save_checkpoints_steps=2",
            f"--output_dir={tmp_path}",
        ]
        return [
            subprocess.Popen(
                [sys.executable, "-c", DOOMED, fate, *arguments, *spread],
                env=os.environ
                | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
                stderr=subprocess.PIPE,
                text=True,
                cwd=toy.ROOT,
            )
            for index, fate in enumerate(fates)
        ]

    def finish(workers):
        try:
            return [worker.communicate(timeout=240)[1] for worker in workers]
        finally:
            for worker in workers:
                worker.kill()

    chief, worker = start("never,0,after", "skim,5,after")
    logs = finish([worker, chief])
    assert (chief.returncode, worker.returncode) == (1, -signal.SIGKILL), logs
    assert "Start all workers again" in logs[1]

    workers = start("never,0,after", "never,0,after")
    logs = finish(workers)
    assert [worker.returncode for worker in workers] == [0, 0], logs
    assert all("resuming from the checkpoint at step 4" in log for log in logs)
    assert "The model is in" not in logs[1]
    assert_same_weights(one_device, tmp_path)
