"""Ranking by harmonic dual learning and by `auto`, and label spreading."""
