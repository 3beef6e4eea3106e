"""One module for each architecture. `architecture.FAMILIES` lists them."""
