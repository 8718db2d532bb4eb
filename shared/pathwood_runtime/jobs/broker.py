"""The Celery application, and the SQLite broker that it uses when no other is set."""

import hashlib
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from celery import Celery
from filelock import FileLock
from kombu.transport.sqlalchemy import Channel, Transport

from pathwood_runtime.settings import Settings

TASK = "pathwood.run_chunk"
QUEUES = ("ingest", "training")


class SqliteChannel(Channel):  # type: ignore[misc]
    def _open(self) -> Any:
        # Processes that start together would race to create the tables and the queues.
        with FileLock(self._path.with_suffix(".lock")):
            return super()._open()

    def _get_or_create(self, queue: str) -> Any:
        known = self.session.query(self.queue_cls).filter_by(name=queue).first()
        if known is not None:
            return known
        with FileLock(self._path.with_suffix(".lock")):
            return super()._get_or_create(queue)

    def _engine_from_config(self) -> sa.Engine:
        url = sa.URL.create("sqlite", database=str(self._path))
        engine = sa.create_engine(url, connect_args={"timeout": 60}, max_overflow=-1)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _record: object) -> None:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")

        return engine

    def _put(self, queue: str, payload: object, **options: object) -> None:
        # kombu never deletes what it has delivered.
        self.session.query(self.message_cls).filter_by(visible=False).delete()
        self.session.commit()
        super()._put(queue, payload, **options)

    @property
    def _path(self) -> Path:
        return Path(self.connection.client.transport_options["path"])


class SqliteTransport(Transport):  # type: ignore[misc]
    Channel = SqliteChannel
    polling_interval = 0.1


def make_celery(settings: Settings) -> Celery:
    app = Celery("pathwood", set_as_current=False, fixups=[])
    app.conf.update(
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # The reaper is the retry.
        task_publish_retry=False,
    )
    if settings.broker_url:
        url = settings.broker_url.get_secret_value()
        app.conf.update(
            broker_transport_options={"global_keyprefix": "pathwood:"}, worker_prefetch_multiplier=1
        )
    else:
        path = settings.data_dir.resolve() / "broker.sqlite"
        # Not a real host: kombu only uses it to tell its engines apart.
        url = hashlib.sha256(bytes(path)).hexdigest()
        app.conf.update(
            broker_transport=f"{__name__}:SqliteTransport",
            broker_transport_options={"path": str(path)},
            # On a polled broker, a full prefetch window stalls the worker for two seconds.
            worker_prefetch_multiplier=0,
        )
    # Unlike `broker_url`, these do not give way to another application's CELERY_BROKER_URL.
    app.conf.update(broker_read_url=url, broker_write_url=url)
    return app
