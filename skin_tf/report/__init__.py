"""Pages and charts for people to read."""
