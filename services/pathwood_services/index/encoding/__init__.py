"""Turning images into features, and managing the encoders that do it."""
