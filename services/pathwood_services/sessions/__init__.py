"""Searches that remember their marks."""
