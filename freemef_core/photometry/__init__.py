"""From codes to light: camera curve, stops and the choice of reference."""
