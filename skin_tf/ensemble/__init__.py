"""Parts, and how their logits become one answer."""
