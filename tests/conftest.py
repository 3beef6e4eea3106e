import gc
import logging
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import pytest

from tests import toy

gc.set_threshold(50_000, 20, 100)  # Tracing graphs makes millions of objects, and few are garbage.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Gives a file, and all that share a trained model, to one process: each would train its own."""
    sharing = {item.path for item in items if "trained" in item.fixturenames}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("trained" if item.path in sharing else item.path.stem))


@pytest.fixture(autouse=True)
def forget_suggestions():
    """A text that one test had suggested would count as chosen by a model in the next."""
    yield
    if suggest := sys.modules.get("skin_tf.training.suggest"):
        suggest._suggested.clear()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return str(toy.write_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="session")
def quick(encoder):
    """Settings under which SkIn learns the toy task in seconds."""
    return toy.QUICK | {"skim_encoder": encoder, "read_encoder": encoder}


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trained") / "run"


@pytest.fixture(scope="session")
def trained(quick, run_folder):
    """The default SkIn, reading every document, trained into `run_folder`."""
    from skin_tf import Classifier

    return Classifier(**quick, read_threshold=1.0).fit(*toy.notes(120), output_dir=run_folder)


@pytest.fixture(autouse=True)
def usual_logging():
    """The command line gives the package's logger a handler of its own, which would hide it from `caplog`."""
    yield
    logger = logging.getLogger("skin_tf")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)
