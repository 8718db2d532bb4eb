"""Holding collections in memory, and keeping them up with the catalog."""
