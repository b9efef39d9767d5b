"""Global and dense alignment of frames to the reference."""
