"""Camera RAW files: their headers, and their development into linear frames."""
