"""The layout of an export: a row for each item, and a header in the file's metadata."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf import json_format

from pathwood.errors import FailedPrecondition, InvalidArgument, quote
from pathwood.v1 import managing_pb2 as pb

FORMAT = 1

_HEADER_KEY = b"pathwood"
_TAG = pa.struct([("tag", pa.string()), ("state", pa.string()), ("confidence", pa.float64())])
_CARRIED = ("given", "accepted", "machine")
_FILE_FIELDS = {
    "source": pa.string(),
    "checksum": pa.string(),
    "width": pa.uint32(),
    "height": pa.uint32(),
}
IMAGES: Final = ("preview", "original")
EXPORT_ONLY = ("assignments", *_FILE_FIELDS, "descriptors", *IMAGES)


class Header(NamedTuple):
    settings: pb.ArchiveSettings
    vocabulary: Sequence[pb.ArchivedTag]

    @property
    def dimensions(self) -> int:
        return self.settings.families[0].width if self.settings.families else 0


def schema_of(header: Header) -> Any:
    parts = pb.ExportCollectionResponse(settings=header.settings, vocabulary=header.vocabulary)
    described = json_format.MessageToDict(parts, preserving_proto_field_name=True)
    vector = [("vector", pa.list_(pa.float32(), header.dimensions))] if header.dimensions else []
    fields = [
        ("id", pa.string()),
        *vector,
        ("tags", pa.list_(pa.string())),
        ("metadata", pa.string()),
        ("assignments", pa.list_(_TAG)),
        *_FILE_FIELDS.items(),
        *((name, pa.large_binary()) for name in ("descriptors", *IMAGES)),
    ]
    return pa.schema(fields, {_HEADER_KEY: json.dumps({"format": FORMAT, **described})})


def read_header(schema: Any, subject: str) -> Header | None:
    """None for a file that Pathwood did not write."""
    if (text := (schema.metadata or {}).get(_HEADER_KEY)) is None:
        return None
    try:
        described = json.loads(text)
        if (version := described.pop("format")) > FORMAT:
            raise FailedPrecondition(
                f"{subject} has format {version}, but this Pathwood reads {FORMAT}; upgrade it"
            )
        parts = json_format.ParseDict(described, pb.ExportCollectionResponse())
    except (AttributeError, KeyError, TypeError, ValueError, json_format.ParseError):
        raise InvalidArgument(f"{subject} has a damaged header; export it again") from None
    header = Header(parts.settings, parts.vocabulary)
    expected = schema_of(header)
    if added := [name for name in schema.names if name not in expected.names]:
        raise InvalidArgument(
            f"{subject} is an export to which the column {quote(added[0])} was added; remove it, "
            "and import it afterwards as a plain table with the ids"
        )
    for field in expected:
        if field.name not in schema.names or schema.field(field.name).type != field.type:
            raise InvalidArgument(
                f"{subject} is an export, but has no column {field.name} of {field.type}; "
                "export it again, or drop the file's metadata to import it as a plain table"
            )
    return header


def to_table(items: Sequence[pb.ArchivedItem], schema: Any) -> Any:
    assignments = [
        [(each.tag, each.state, each.confidence) for each in item.assignments] for item in items
    ]
    columns: dict[str, Any] = {
        "id": [item.id for item in items],
        # For other readers. An import goes by `assignments`.
        "tags": [[tag for tag, state, _ in own if state in _CARRIED] for own in assignments],
        "metadata": [item.metadata_json for item in items],
        "assignments": assignments,
    }
    for name in (*_FILE_FIELDS, "descriptors"):
        columns[name] = [getattr(item, name) or None for item in items]
    for name in IMAGES:
        columns[name] = [getattr(item, name).data or None for item in items]
    if "vector" in schema.names:
        values = np.frombuffer(b"".join(item.vector for item in items), "<f4")
        columns["vector"] = pa.FixedSizeListArray.from_arrays(values, len(values) // len(items))
    return pa.table(columns, schema)


def from_batch(batch: Any) -> Iterator[tuple[pb.ArchivedItem, Mapping[str, bytes]]]:
    """Each item, and its images by field, which may be too large for its message."""
    names = ("id", "metadata", "assignments", "descriptors", *_FILE_FIELDS, *IMAGES)
    vectors: Iterable[bytes] = [b""] * len(batch)
    if "vector" in batch.schema.names:
        vectors = (
            row.astype("<f4").tobytes() if row is not None else b""
            for row in batch["vector"].to_numpy(zero_copy_only=False)
        )
    for row, vector in zip(batch.select(names).to_pylist(), vectors, strict=True):
        images = {name: data for name in IMAGES if (data := row.pop(name))}
        yield pb.ArchivedItem(vector=vector, metadata_json=row.pop("metadata"), **row), images
