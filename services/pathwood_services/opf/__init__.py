"""Ranking and classification by Optimum-Path Forest."""
