"""A process's place in a cluster, known before TensorFlow is imported."""

import json
import os

from skin_tf.config import Runtime
from skin_tf.errors import UserError


def is_chief(runtime: Runtime) -> bool:
    """Whether this process writes the results. The only process does."""
    if runtime.distribution_strategy != "multi_worker_mirrored":
        return True
    try:
        described = json.loads(os.environ["TF_CONFIG"])
        task, leader = described["task"], "chief" if "chief" in described["cluster"] else "worker"
        return task["type"] == leader and int(task["index"]) == 0
    except (KeyError, ValueError, TypeError):
        raise UserError(
            "--distribution_strategy=multi_worker_mirrored needs the environment variable TF_CONFIG, such as "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from None
