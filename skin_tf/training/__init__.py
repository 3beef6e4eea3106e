"""Stages, resumable checkpoints and tf.distribute. Nothing here knows a model by name."""
