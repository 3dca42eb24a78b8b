"""Encoders: images to vectors (section 5.1)."""
