"""Logs go to standard error, a line for each event."""

import logging

_CHATTY_LIBRARIES = (
    "alembic",
    "celery",
    "faiss",
    "filelock",
    "httpx",
    "httpx2",
    "kombu",
    "numba",
    "PIL",
    "uvicorn",
)


def configure_logs(level: str) -> None:
    logging.basicConfig(
        level=level.upper(), format="%(asctime)s %(levelname)-7s [%(process)d] %(message)s"
    )
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(logging.WARNING)
