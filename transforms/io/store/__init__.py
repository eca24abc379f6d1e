"""The output directory: published tables, and the state that lets the next run do only the new work."""
