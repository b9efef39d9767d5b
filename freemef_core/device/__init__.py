"""Choosing a device, and working on it in pieces that fit its memory."""
