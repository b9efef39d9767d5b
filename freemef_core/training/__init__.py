"""Rendering brackets, and training the bundled model on them."""
