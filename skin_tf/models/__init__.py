"""The Keras models. Nothing here imports TensorFlow, so they run on any Keras backend."""
