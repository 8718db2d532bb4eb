"""Simulated users and baselines. They reach the services through the client alone."""
