"""The bundled model, which weighs aligned frames in linear light and merges them at full size."""
