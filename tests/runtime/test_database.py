import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pathwood import FailedPrecondition, ResourceExhausted
from pathwood_runtime.catalog import schema
from pathwood_runtime.catalog.collections import create_collection, existing_ids
from pathwood_runtime.database import Database, after_commit
from pathwood_services.segmentation import store as strokes
from pathwood_services.sessions import store as sessions


@pytest.fixture
def catalog(tmp_path):
    database = Database(tmp_path / "catalog.sqlite", schema.MIGRATIONS, schema.replies)
    yield database
    database.close()


@pytest.mark.parametrize(
    "tables", [schema, sessions, strokes], ids=["catalog", "sessions", "strokes"]
)
def test_the_migrations_build_the_schema(tmp_path, tables):
    database = Database(tmp_path / "any.sqlite", tables.MIGRATIONS, tables.replies)
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.schema) == []
    database.close()


def test_data_from_a_newer_release_is_refused(catalog, tmp_path):
    with catalog.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(FailedPrecondition, match="newer Pathwood"):
        Database(tmp_path / "catalog.sqlite", schema.MIGRATIONS, schema.replies)


def test_a_full_disk_is_named_and_the_write_leaves_no_trace(catalog):
    committed = []

    def write_too_much():
        with catalog.write() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 100")
            create_collection(connection, "small", layout={})
            after_commit(connection, lambda: committed.append(True))
            create_collection(connection, "x" * 10**6, layout={})

    with pytest.raises(ResourceExhausted, match="disk is full"):
        write_too_much()
    with catalog.read() as connection:
        assert (existing_ids(connection), committed) == (set(), [])


def test_a_reader_sees_one_moment(catalog):
    with catalog.read() as reader:
        assert not existing_ids(reader)
        with catalog.write() as writer:
            create_collection(writer, "new", layout={})
        assert not existing_ids(reader)


@pytest.mark.parametrize("transaction", [Database.read, Database.write], ids=["read", "write"])
def test_a_half_read_result_does_not_hold_later_transactions_back(catalog, tmp_path, transaction):
    def create(database, *names):
        with database.write() as connection:
            for name in names:
                create_collection(connection, name, layout={})

    create(catalog, "a", "b", "c")
    with transaction(catalog) as connection:
        # As the traceback of an error would, this keeps the cursor alive.
        unfinished = connection.execute(schema.collections.select())
        next(unfinished)
    other = Database(tmp_path / "catalog.sqlite", schema.MIGRATIONS, schema.replies)
    create(other, "d")
    other.close()
    create(catalog, "e")
    with catalog.read() as connection:
        assert len(existing_ids(connection)) == 5
