"""Answering searches, filters and lists from a snapshot."""
