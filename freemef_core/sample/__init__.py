"""A small rendered bracket to try things on. docs/model.md says how it was made."""

from pathlib import Path

from ..files.listing import pictures_in


def sample_paths() -> list[Path]:
    """Three handheld exposures of a courtyard, with a ball bouncing through."""
    return pictures_in(Path(__file__).parent)
