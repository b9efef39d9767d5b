"""Errors, progress and options. Nothing here imports a heavy library."""
