"""The SavedModel export, and a server that gives the same answers."""
