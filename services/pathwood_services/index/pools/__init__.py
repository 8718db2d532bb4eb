"""Gathering what a ranker learns on."""
