"""Trains, scores, runs and exports long-document classifiers. See --help."""

from skin_tf.cli import run

if __name__ == "__main__":
    run()
