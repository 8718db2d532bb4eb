"""The catalog's tables. A change here needs a revision in `migrations`."""

from pathlib import Path

import sqlalchemy as sa

from pathwood_runtime.database import replies_table

MIGRATIONS = Path(__file__).with_name("migrations")

schema = sa.MetaData()


def _owner(
    table: str, column: str, *, primary_key: bool = False, nullable: bool = False
) -> sa.Column[int]:
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(column, sa.Integer, reference, nullable=nullable, primary_key=primary_key)


collections = sa.Table(
    "collections",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, unique=True),  # null once deleted
    sa.Column("keeps_originals", sa.Boolean, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    # The version at which the vocabulary or the live tag model last changed.
    sa.Column("tags_version", sa.BigInteger, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

collection_aliases = sa.Table(
    "collection_aliases",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id"),
    sa.Column("name", sa.Text, nullable=False, unique=True),  # never that of a collection
    sqlite_autoincrement=True,
)

feature_sets = sa.Table(
    "feature_sets",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id"),
    sa.Column("live", sa.Boolean, nullable=False),
    sa.Column("encoder", sa.Text, nullable=False),  # empty for the caller's own vectors
    sa.Column("encoder_revision", sa.Integer, nullable=False),
    sa.Column("layout", sa.JSON, nullable=False),  # [family, width] pairs, the embedding first
    sa.Index("feature_sets_by_collection", "collection_id"),
    sqlite_autoincrement=True,
)

encoders = sa.Table(
    "encoders",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("dimensions", sa.Integer, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),  # of its files and its recipe
    sa.Column("recipe", sa.Text, nullable=False),  # JSON
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sqlite_autoincrement=True,
)

encoder_files = sa.Table(
    "encoder_files",
    schema,
    _owner("encoders", "encoder_id", primary_key=True),
    sa.Column("path", sa.Text, primary_key=True),
    sa.Column("blob", sa.Text, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
)

items = sa.Table(
    "items",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id"),
    sa.Column("name", sa.Text, nullable=False),  # the id that users see
    sa.Column("version", sa.BigInteger, nullable=False),  # when it was last written
    sa.Column("as_of", sa.BigInteger, nullable=False),  # when that write was asked for
    sa.Column("metadata_json", sa.Text, nullable=False),
    sa.Column("source", sa.Text),
    sa.Column("checksum", sa.Text),
    sa.Column("width", sa.Integer),
    sa.Column("height", sa.Integer),
    sa.Column("blob", sa.Text),  # the name of its preview and its original
    sa.Index("items_by_name", "collection_id", "name", unique=True),
    sa.Index("items_by_version", "collection_id", "version"),
    sa.Index("items_by_blob", "blob", sqlite_where=sa.text("blob IS NOT NULL")),
    sqlite_autoincrement=True,
)

tombstones = sa.Table(
    "tombstones",
    schema,
    _owner("collections", "collection_id", primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("as_of", sa.BigInteger, nullable=False),
    sa.Index("tombstones_by_version", "collection_id", "version"),
)

features = sa.Table(
    "features",
    schema,
    _owner("items", "item_id", primary_key=True),
    sa.Column("feature_set_id", sa.Integer, primary_key=True),
    sa.Column("embedding", sa.LargeBinary, nullable=False),  # little-endian float32, as given
    sa.Column("descriptors", sa.LargeBinary),  # the other families in a row, as float16
)

tags = sa.Table(
    "tags",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id"),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("alias_of", sa.Integer),  # the tag that it stands for; no item carries an alias
    sa.Column("blocked", sa.Boolean, nullable=False, server_default="0"),
    sa.Column("listed", sa.Boolean, nullable=False, server_default="0"),  # even with no carrier
    sa.Index("tags_by_alias", "collection_id", "alias_of"),
    sa.Index("tags_by_key", "collection_id", "key", unique=True),
    sqlite_autoincrement=True,
)

tag_assignments = sa.Table(
    "tag_assignments",
    schema,
    _owner("items", "item_id", primary_key=True),
    _owner("tags", "tag_id", primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("confidence", sa.Float, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),  # keeps given tags in the order given
    sa.Column("origin", sa.Integer),  # a machine tag's job, or 0 if imported; else null
    sa.Index("tag_assignments_by_tag", "tag_id"),
    sa.Index("tag_assignments_by_origin", "origin", sqlite_where=sa.text("origin IS NOT NULL")),
    sa.Index("tag_assignments_to_review", "confidence", sqlite_where=sa.text("origin IS NOT NULL")),
    sqlite_with_rowid=False,
)

segmenters = sa.Table(
    "segmenters",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("features", sa.LargeBinary, nullable=False),  # a FeatureOptions
    sa.Column("learning", sa.LargeBinary, nullable=False),  # a LearningOptions
    sa.Column("recipe", sa.Text),  # JSON; null while it has seen no image
    sa.Column("blob", sa.Text),  # the model that it was imported from
    sa.Column("legend", sa.Text),  # JSON: its classes' names and colours
    sa.Column("created_at", sa.Float, nullable=False),
    sqlite_autoincrement=True,
)

canvases = sa.Table(
    "canvases",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("segmenters", "segmenter_id"),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),  # of its pixels and its geometry
    sa.Column("geometry", sa.Text, nullable=False),  # JSON
    sa.Column("blob", sa.Text, nullable=False, index=True),  # its pixels, as .npy
    sa.Index("canvases_by_name", "segmenter_id", "name", unique=True),
    sqlite_autoincrement=True,
)

# A job belongs to a collection or else to a segmenter.
jobs = sa.Table(
    "jobs",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id", nullable=True),
    _owner("segmenters", "segmenter_id", nullable=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),  # the id that users see
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("state", sa.Integer, nullable=False, index=True),
    sa.Column("open", sa.Boolean, nullable=False),  # more chunks may be added
    sa.Column("done", sa.BigInteger, nullable=False),
    sa.Column("total", sa.BigInteger, nullable=False),
    sa.Column("counts", sa.JSON, nullable=False),
    sa.Column("metrics", sa.JSON, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sa.Column("touched_at", sa.Float, nullable=False),
    sa.Column("ended_at", sa.Float),
    sa.Index("jobs_by_collection", "collection_id"),
    sa.Index("jobs_by_segmenter", "segmenter_id"),
    sqlite_autoincrement=True,
)

# A chunk's row is deleted when it is done.
chunks = sa.Table(
    "chunks",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("jobs", "job_id"),
    sa.Column("as_of", sa.BigInteger, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("deadline", sa.Float, index=True),  # null until it is sent
    sa.Column("lease", sa.Text),  # null unless a worker holds it
    sa.Column("input", sa.LargeBinary, nullable=False),
    sa.Index("chunks_by_job", "job_id", "deadline"),
    sqlite_autoincrement=True,
)

outcomes = sa.Table(
    "outcomes",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("jobs", "job_id"),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("outcome", sa.LargeBinary, nullable=False),
    sa.Index("outcomes_by_job", "job_id"),
    sqlite_autoincrement=True,
)

# The files that a batch made. Jobs that reuse them share their blobs.
results = sa.Table(
    "results",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("jobs", "job_id"),
    sa.Column("image", sa.Text, nullable=False),
    sa.Column("fingerprint", sa.Text, index=True),  # of the image, the model and the options
    sa.Column("output", sa.Integer, nullable=False),
    sa.Column("suffix", sa.Text, nullable=False),
    sa.Column("blob", sa.Text, nullable=False, index=True),
    sa.Index("results_by_job", "job_id"),
    sqlite_autoincrement=True,
)

models = sa.Table(
    "models",
    schema,
    sa.Column("id", sa.Integer, primary_key=True),
    _owner("collections", "collection_id"),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("live", sa.Boolean, nullable=False),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("feature_set_id", sa.Integer, nullable=False),
    sa.Column("blob", sa.Text, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Float, nullable=False),
    sa.Index("models_by_name", "collection_id", "kind", "name", "version", unique=True),
    sqlite_autoincrement=True,
)

replies = replies_table(schema, "replies")
