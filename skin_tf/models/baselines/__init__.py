"""The baselines of both papers."""
