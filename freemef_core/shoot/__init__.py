"""A whole shoot: find its brackets, fuse them, and report."""
