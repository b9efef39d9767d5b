"""The four stages, one to a file."""
