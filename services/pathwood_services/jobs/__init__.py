"""Watching and cancelling jobs, and the upkeep that lets them survive crashes."""
