"""From radiance to a finished picture."""
