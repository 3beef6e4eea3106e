"""A form at prediction: several fields that share one pass over the text."""
