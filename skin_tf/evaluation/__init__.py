"""Scores, their intervals and tests. Nothing here imports TensorFlow."""
