"""Writing a collection to one file, a row group at a time."""

import hashlib
import itertools
from collections.abc import Callable, Iterator

import pyarrow as pa
from pyarrow import parquet

from pathwood.connection import Connection, pages
from pathwood.errors import Conflict, NotFound, quote
from pathwood.exports import replacing
from pathwood.inputs import PathLike
from pathwood.parquet.archive import IMAGES, Header, schema_of, to_table
from pathwood.v1 import managing_pb2 as pb

_GROUP_BYTES = 32 << 20


def export_collection(
    connection: Connection, name: str, path: PathLike, fetch_image: Callable[..., bytes]
) -> int:
    replies = pages(connection.index.ExportCollection, pb.ExportCollectionRequest(collection=name))
    vocabulary: list[pb.ArchivedTag] = []
    for first in replies:
        vocabulary += first.vocabulary
        if first.items:
            break
    schema, count = schema_of(Header(first.settings, vocabulary)), 0
    # Vectors and images neither repeat nor shrink, and trying takes most of the time.
    texts = [name for name in schema.names if name not in ("vector", "descriptors", *IMAGES)]
    leaves = [*texts, "tags.list.element", "assignments.list.element.tag"]
    options = {
        "compression": dict.fromkeys(leaves, "zstd"),
        "use_dictionary": [*leaves, "assignments.list.element.state"],
        "write_statistics": ["id"],
        "write_page_checksum": True,
    }
    with replacing(path) as partial, parquet.ParquetWriter(partial, schema, **options) as writer:
        tables: list[pa.Table] = []
        size = 0

        def flush() -> None:
            writer.write_table(pa.concat_tables(tables))
            tables.clear()

        for reply in itertools.chain([first], replies):
            if reply.settings != first.settings:
                raise Conflict(
                    f"the encoder of collection {quote(name)} changed during the export; "
                    "export it again"
                )
            for items in _with_images(reply, fetch_image):
                tables.append(to_table(items, schema))
                count, size = count + len(items), size + tables[-1].nbytes
                if size >= _GROUP_BYTES:
                    flush()
                    size = 0
        if tables:
            flush()
    return count


def _with_images(
    page: pb.ExportCollectionResponse, fetch_image: Callable[..., bytes]
) -> Iterator[list[pb.ArchivedItem]]:
    """A page's items in runs, fetching the images that were too large for it one item at a time."""
    run: list[pb.ArchivedItem] = []
    for item in page.items:
        absent = [name for name in IMAGES if item.HasField(name) and not getattr(item, name).data]
        if not absent:
            run.append(item)
            continue
        # A copy, since the page would keep every image until its last item was written.
        whole = pb.ArchivedItem.FromString(item.SerializeToString())
        try:
            for name in absent:
                getattr(whole, name).data = fetch_image(item.id, original=name == "original")
        except NotFound:  # It was deleted after its page was read.
            continue
        if (
            "original" in absent
            and hashlib.sha256(whole.original.data).hexdigest() != item.checksum
        ):
            raise Conflict(
                f"item {quote(item.id)} got another image during the export; export again"
            )
        yield [*run, whole]
        run = []
    if run:
        yield run
