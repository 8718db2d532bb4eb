"""Changing items, and moving them in and out."""
