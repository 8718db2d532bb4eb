"""What makes an id, a tag, a vector, metadata or a stroke valid.

The server enforces these. The client applies them too, so that a write of several batches is
refused before the first one is sent.
"""

import functools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pathwood.errors import InvalidArgument, LimitExceeded, blaming, quote
from pathwood.v1 import index_pb2

MAX_CLASS = 255
MAX_ID_BYTES = 1024
MAX_TAG_CHARACTERS = 256
LEVELS = "|"
"""What stands between the levels of a hierarchical tag."""

_REMEMBERED_TAGS = 1 << 15
NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
JSON = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False
)
"""Writes what `wire.plain_object` returns, which holds no cycles."""


def check_id(item_id: str) -> None:
    if not item_id:
        raise InvalidArgument('item "": an id cannot be empty')
    if NOT_TEXT.search(item_id):
        raise InvalidArgument(
            f"item {quote(item_id)}: the id holds a control character or is not valid Unicode; "
            "rename it"
        )
    if len(item_id.encode()) > MAX_ID_BYTES:
        raise LimitExceeded(
            f"item {quote(item_id)}: the id is longer than {MAX_ID_BYTES} bytes; shorten it"
        )


def are_plain_ids(ids: Sequence[str]) -> bool:
    """Whether all are sure to pass `check_id`, at a fraction of its cost."""
    longest = max(map(len, ids), default=0)
    return all(ids) and 4 * longest <= MAX_ID_BYTES and "".join(ids).isprintable()


def check_distinct(ids: Iterable[str]) -> None:
    for item_id, count in Counter(ids).most_common(1):
        if count > 1:
            raise InvalidArgument(f"item {quote(item_id)} appears {count} times; give it once")


@functools.lru_cache(_REMEMBERED_TAGS)
def tag_key(tag: str) -> str:
    """Tags with the same key are one tag: case, runs of spaces and Unicode form do not count."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", tag).casefold())
    return LEVELS.join(" ".join(level.split()) for level in folded.split(LEVELS))


def ancestors(tag: str) -> list[str]:
    """The levels above a tag, outermost first: "A" and "A|B" for "A|B|C"."""
    above = (tag[:at].strip() for at, character in enumerate(tag) if character == LEVELS)
    return [each for each in above if each.rpartition(LEVELS)[2].strip()]


def clean_tag(tag: object, subject: str) -> str:
    """A tag as it is stored: trimmed, with single spaces, in NFC."""
    if not isinstance(tag, str):
        raise InvalidArgument(f"{subject}: tag {tag!r} must be text, not {type(tag).__name__}")
    with blaming(subject):
        return _keyed(tag)[1]


@functools.lru_cache(_REMEMBERED_TAGS)
def _keyed(tag: str) -> tuple[str, str]:
    """A tag's key, and the tag as it is stored."""
    cleaned = " ".join(unicodedata.normalize("NFC", tag).split())
    if not cleaned:
        raise InvalidArgument("a tag cannot be blank; leave it out")
    if NOT_TEXT.search(cleaned):
        raise InvalidArgument(f"tag {quote(tag)} holds a control character; remove it")
    if len(cleaned) > MAX_TAG_CHARACTERS:
        raise LimitExceeded(
            f"tag {quote(tag)} is longer than {MAX_TAG_CHARACTERS} characters; shorten it"
        )
    return tag_key(cleaned), cleaned


def clean_tags(tags: Iterable[str], subject: str, limits: index_pb2.ItemLimits) -> list[str]:
    """One item's tags, each in its first spelling."""
    if type(tags) is not list and (isinstance(tags, str) or not isinstance(tags, Iterable)):
        raise InvalidArgument(f"{subject}: tags must be a list, such as [{quote(tags)}]")
    by_key: dict[str, str] = {}
    most = limits.max_tags
    for tag in tags:
        try:
            key, cleaned = _keyed(tag)
        except (InvalidArgument, TypeError):
            # The slower way, which says what is wrong and where.
            key, cleaned = _keyed(clean_tag(tag, subject))
        by_key.setdefault(key, cleaned)
        if len(by_key) > most:
            check_tag_count(len(by_key), subject, limits)
    return list(by_key.values())


def check_tag_count(count: int, subject: str, limits: index_pb2.ItemLimits) -> None:
    if count > limits.max_tags:
        raise LimitExceeded(
            f"{subject} has more than {limits.max_tags} tags; "
            "remove some or raise PATHWOOD_MAX_TAGS"
        )


def clean_weighted_tags(
    tags: Iterable[tuple[str, float]], subject: str, limits: index_pb2.ItemLimits
) -> dict[str, float]:
    """Like `clean_tags`, keeping each tag's highest confidence."""
    given, best = list(tags), dict[str, float]()
    for tag, confidence in given:
        if not 0 <= confidence <= 1:
            raise InvalidArgument(
                f"{subject}: tag {quote(tag)} has the confidence {confidence:g}; use 0 to 1"
            )
        key = tag_key(tag)
        best[key] = max(confidence, best.get(key, 0))
    return {
        tag: best[tag_key(tag)] for tag in clean_tags([tag for tag, _ in given], subject, limits)
    }


def metadata_json(metadata: Mapping[str, Any], subject: str, limits: index_pb2.ItemLimits) -> str:
    """Metadata as it is stored: equal values give equal text."""
    try:
        text = JSON.encode(metadata)
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidArgument(f"{subject}: metadata holds text that is not valid Unicode") from None
    except ValueError:
        raise InvalidArgument(f"{subject}: metadata holds NaN or infinity; use null") from None
    if size > limits.max_metadata_bytes:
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


def are_plain_vectors(matrix: NDArray[np.float32], dimensions: int) -> bool:
    """Whether all rows are sure to pass `check_vector`, at a fraction of its cost."""
    if not dimensions or matrix.shape[1:] != (dimensions,):
        return False
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", matrix, matrix)
    return bool(((squares > 0) & (squares < np.inf)).all())


def check_image_size(size: int, subject: str, limits: index_pb2.ItemLimits) -> None:
    if size > limits.max_image_bytes:
        raise LimitExceeded(
            f"{subject} is larger than {limits.max_image_bytes} bytes; "
            "shrink it or raise PATHWOOD_MAX_IMAGE_BYTES"
        )


def check_class(label: int) -> int:
    if not 1 <= label <= MAX_CLASS:
        raise InvalidArgument(f"a class is a whole number from 1 to {MAX_CLASS}, not {label}")
    return label


def free_axes(
    axes: str, shape: Sequence[int], at: Mapping[str, int]
) -> tuple[str, tuple[int, ...]]:
    """The axes and the shape that a mask has left on the slice `at`."""
    lengths = dict(zip(axes, shape, strict=True))
    for axis, index in at.items():
        # Any image is one slice and one time point of itself.
        length = lengths.pop(axis.upper(), int(axis.upper() in ("T", "Z")))
        if not length:
            raise InvalidArgument(f"at has {quote(axis)}, but the image's axes are {axes}")
        if not 0 <= index < length:
            raise InvalidArgument(f"at has {axis} = {index}; give from 0 to {length - 1}")
    return "".join(lengths), tuple(lengths.values())
