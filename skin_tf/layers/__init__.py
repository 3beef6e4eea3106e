"""Keras layers for any backend. Importing them imports nothing but Keras."""

from skin_tf.layers.blend import Blend
from skin_tf.layers.key_segment_selector import KeySegmentSelector
from skin_tf.layers.self_adaptive_attention import SelfAdaptiveAttention
from skin_tf.layers.token_attention import TokenAttention

__all__ = ["Blend", "KeySegmentSelector", "SelfAdaptiveAttention", "TokenAttention"]
