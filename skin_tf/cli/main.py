"""Starts the stage that was asked for, and turns every expected failure into one message."""

import importlib
import io
import logging
import os
import signal
import sys
from typing import Any, NoReturn

from skin_tf.cli.flags import Options, parse
from skin_tf.data.values import printable
from skin_tf.errors import UserError
from skin_tf.startup import start_lean

# Imported only when chosen, so that a mistake in the flags is answered at once.
_COMMANDS = {
    "skim": "train.train",
    "joint": "train.train",
    "train": "train.train",
    "eval": "score.evaluate",
    "cv": "cv.cross_validate",
    "predict": "predict.predict",
    "export": "export.export",
    "serve": "serve.serve",
    "review": "review.review",
    "compare": "compare.compare",
    "download": "download.download_encoders",
}


def run() -> NoReturn:
    start_lean()
    prepare_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    sys.exit(main(sys.argv[1:]))


def main(arguments: list[str]) -> int:
    """Returns the exit status."""
    try:
        if options := parse(arguments):
            module, function = _command_for(options).split(".")
            getattr(importlib.import_module(f"skin_tf.cli.{module}"), function)(options)
            sys.stdout.flush()
    except UserError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        return 1
    except BrokenPipeError:  # As in `| head`. Python would complain again while closing stdout.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = printable(f" ({error.filename})") if error.filename else ""
        print(
            f"Error: {error.strerror or error}{where}. Check the disk's free space and permissions, then run "
            "the same command again. It goes on from what was last saved.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _command_for(options: Options) -> str:
    if not options.form_fields:
        return _COMMANDS[options.stage]
    function = _COMMANDS[options.stage].split(".")[1]
    return (
        f"form.{function}"
        if function in ("train", "evaluate", "cross_validate")
        else _COMMANDS[options.stage]
    )


def prepare_process() -> None:
    """Shows this package's log, and none of the libraries' start-up noise."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.getLogger("absl").setLevel(logging.ERROR)
    logger = logging.getLogger("skin_tf")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger.handlers = [handler]


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())


def _terminate(number: int, frame: Any) -> NoReturn:
    sys.exit(128 + number)  # Unwinds, so that partial files are cleared away.
