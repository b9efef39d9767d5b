"""The two models, the layers that they share, and their files."""
