"""Text to token ids, and token ids to batches of segments."""
