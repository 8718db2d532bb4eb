"""What makes an id, a tag, a vector or metadata valid.

The server enforces these. The client applies them too, so that a write of several batches is
refused before the first one is sent.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, LimitExceeded, quote
from pathwood.v1 import index_pb2

MAX_ID_BYTES = 1024
MAX_TAG_CHARACTERS = 256

_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def check_id(item_id: str) -> None:
    if not item_id:
        raise InvalidArgument('item "": an id cannot be empty')
    if _NOT_TEXT.search(item_id):
        raise InvalidArgument(
            f"item {quote(item_id)}: the id holds a control character or is not valid Unicode; "
            "rename it"
        )
    if len(item_id.encode()) > MAX_ID_BYTES:
        raise LimitExceeded(
            f"item {quote(item_id)}: the id is longer than {MAX_ID_BYTES} bytes; shorten it"
        )


def tag_key(tag: str) -> str:
    """Tags with the same key are one tag: case, runs of spaces and Unicode form do not count."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", tag).casefold())
    return " ".join(folded.split())


def clean_tag(tag: object, subject: str) -> str:
    """A tag as it is stored: trimmed, with single spaces, in NFC."""
    if not isinstance(tag, str):
        raise InvalidArgument(f"{subject}: tag {tag!r} must be text, not {type(tag).__name__}")
    cleaned = " ".join(unicodedata.normalize("NFC", tag).split())
    if not cleaned:
        raise InvalidArgument(f"{subject}: a tag cannot be blank; leave it out")
    if _NOT_TEXT.search(cleaned):
        raise InvalidArgument(f"{subject}: tag {quote(tag)} holds a control character; remove it")
    if len(cleaned) > MAX_TAG_CHARACTERS:
        raise LimitExceeded(
            f"{subject}: tag {quote(tag)} is longer than {MAX_TAG_CHARACTERS} characters; "
            "shorten it"
        )
    return cleaned


def clean_tags(tags: Iterable[str], subject: str, limits: index_pb2.ItemLimits) -> list[str]:
    """One item's tags, each in its first spelling."""
    if isinstance(tags, str) or not isinstance(tags, Iterable):
        raise InvalidArgument(f"{subject}: tags must be a list, such as [{quote(tags)}]")
    by_key: dict[str, str] = {}
    for tag in tags:
        cleaned = clean_tag(tag, subject)
        by_key.setdefault(tag_key(cleaned), cleaned)
        if len(by_key) > limits.max_tags:
            raise LimitExceeded(
                f"{subject} has more than {limits.max_tags} tags; "
                "remove some or raise PATHWOOD_MAX_TAGS"
            )
    return list(by_key.values())


def metadata_json(metadata: Mapping[str, Any], subject: str, limits: index_pb2.ItemLimits) -> str:
    """Metadata as it is stored: equal values give equal text."""
    try:
        text = _JSON.encode(metadata)
    except ValueError:
        raise InvalidArgument(f"{subject}: metadata holds NaN or infinity; use null") from None
    if (size := len(text.encode())) > limits.max_metadata_bytes:
        raise LimitExceeded(
            f"{subject} has {size} bytes of metadata, over the limit of "
            f"{limits.max_metadata_bytes}; trim it or raise PATHWOOD_MAX_METADATA_BYTES"
        )
    return text


def check_vector(
    vector: NDArray[np.float32], subject: str, collection: str, dimensions: int
) -> None:
    if not dimensions:
        raise InvalidArgument(
            f"{subject}: collection {quote(collection)} holds tags alone; "
            "create one with dimensions or an encoder to use vectors"
        )
    if vector.shape != (dimensions,):
        size = f"{len(vector)} dimensions" if vector.ndim == 1 else f"the shape {vector.shape}"
        raise InvalidArgument(
            f"{subject}: vector has {size}, but collection {quote(collection)} has {dimensions}; "
            "use vectors from one model throughout"
        )
    if np.count_nonzero(np.isfinite(vector)) < dimensions:
        raise InvalidArgument(
            f"{subject}: vector holds NaN or infinity; every value must be a finite 32-bit float"
        )
    if not np.count_nonzero(vector):
        raise InvalidArgument(
            f"{subject}: vector is all zeros and so has no direction; give it a real one"
        )


def check_image_size(size: int, subject: str, limits: index_pb2.ItemLimits) -> None:
    if size > limits.max_image_bytes:
        raise LimitExceeded(
            f"{subject} is larger than {limits.max_image_bytes} bytes; "
            "shrink it or raise PATHWOOD_MAX_IMAGE_BYTES"
        )
