"""The labelling app of `--stage=review`. Only its worker process imports TensorFlow."""
