"""The run folder: finished models, and the work of an unfinished run."""
