"""Pretrained encoders, each as a Keras backbone and its vocabulary.

TensorFlow and Keras are imported only when weights are loaded, so a wrong name or path shows at once.
"""

from skin_tf.encoders.checkpoint import Checkpoint
from skin_tf.encoders.lookup import download, load_backbone, locate
from skin_tf.text.vocabulary import Vocabulary

__all__ = ["Checkpoint", "Vocabulary", "download", "load_backbone", "locate"]
