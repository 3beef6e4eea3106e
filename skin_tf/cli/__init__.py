"""The command line. Results go to stdout, and progress to stderr."""

from skin_tf.cli.main import run

__all__ = ["run"]
