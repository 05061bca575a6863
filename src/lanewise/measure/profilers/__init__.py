"""The files that profilers write, read as people really have them."""
