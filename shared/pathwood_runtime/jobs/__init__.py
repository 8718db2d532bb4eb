"""Jobs that survive crashes.

A job is a set of chunks, each with its input and its lease in SQL. A Celery message carries only
a chunk's id, so the broker may lose or repeat any message: a repeat finds the chunk taken or
gone, and the reaper sends a chunk again when its deadline passes.
"""
