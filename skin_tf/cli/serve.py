"""`--stage=serve`."""

import os
import re

from skin_tf.cli.flags import Options
from skin_tf.errors import UserError
from skin_tf.serving import web
from skin_tf.serving.server import create_app
from skin_tf.serving.signatures import load_signatures
from skin_tf.serving.versions import Versions
from skin_tf.storage.run_folder import RunFolder

DEFAULT_PORT = 8501
TOKEN_VARIABLE = "SKIN_TF_TOKEN"  # Not a flag, which every user of the machine could read in `ps`.


def serve(options: Options) -> None:
    host, name, token = options.host, options.model_name, os.environ.get(TOKEN_VARIABLE) or None
    if token is None and not web.is_loopback(host):
        raise UserError(
            f"--host={host} lets other machines call the model, so it needs a token. Put a long random one "
            f"in the environment variable {TOKEN_VARIABLE}; clients send it as `Authorization: Bearer TOKEN`."
        )
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise UserError(f"{TOKEN_VARIABLE} must be ASCII with no spaces, to go in an HTTP header.")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"--model_name={name} goes in a URL. Use only letters, digits, '_', '-' and '.'.")
    folder = RunFolder(options.run_folder)
    folder.latest()  # A wrong folder is reported before the slow imports.

    with web.listen(host, DEFAULT_PORT if options.port is None else options.port) as listener:
        versions = Versions(folder.state, lambda: load_signatures(folder.path, options.settings))
        address = web.address_of(listener)
        print(f"Serving {address}/v1/models/{name}, with docs at {address}/docs", flush=True)
        web.run(create_app(versions, name, token), listener)
