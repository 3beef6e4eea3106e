"""`python -m skin_tf.data.demo FOLDER` writes the demo corpus as CSV files."""

import argparse
from pathlib import Path

from skin_tf.data.demo import write_demo
from skin_tf.errors import UserError

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m skin_tf.data.demo", description="Writes a synthetic corpus as CSV files."
    )
    parser.add_argument("folder", type=Path)
    try:
        write_demo(parser.parse_args().folder)
    except UserError as error:
        parser.exit(1, f"{error}\n")
