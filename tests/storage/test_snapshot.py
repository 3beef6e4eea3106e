import shutil

import pytest
import safetensors.numpy

from skin_tf.parts.weights import named_weights, values_of
from skin_tf.storage.run_folder import DamagedRun, RunFolder
from skin_tf.storage.snapshot import read_weights


def test_no_weight_is_stored_twice_and_all_come_back(trained, run_folder):
    files = list(run_folder.glob("model-*/weights.safetensors"))
    arrays = [each for file in files for each in safetensors.numpy.load_file(file).values() if each.size > 99]
    assert len(files) == 2 and len({(each.dtype, each.shape, each.tobytes()) for each in arrays}) == len(
        arrays
    )
    folder = RunFolder(run_folder)
    stored = read_weights(folder, folder.latest())
    assert all((stored[name] == each).all() for name, each in values_of(named_weights(trained.model)).items())


def test_a_lost_earlier_stage_is_named(trained, run_folder, tmp_path):
    folder = RunFolder(
        shutil.copytree(run_folder, tmp_path / "run", ignore=shutil.ignore_patterns("model-skim-*"))
    )
    with pytest.raises(DamagedRun, match="model-skim-"):
        read_weights(folder, folder.latest())
