"""The pictures that pass between the stages: frames, brackets, results and their metadata."""
