"""Scores, calibration, the HTML report and model comparison. Nothing here imports TensorFlow."""
