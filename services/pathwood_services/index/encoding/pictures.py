"""From an image in a request to its features, and to the blobs that are kept of it."""

import hashlib
import uuid
from collections.abc import Iterator
from typing import TypeAlias

from PIL import Image

from pathwood import rules, wire
from pathwood.errors import InvalidArgument, NotFound, blaming, quote
from pathwood.v1 import index_pb2, managing_pb2, types_pb2
from pathwood_learning.arrays import Vector
from pathwood_runtime import images
from pathwood_runtime.blobs import BlobKind, blob_key, upload_key
from pathwood_runtime.catalog.collections import Collection
from pathwood_runtime.catalog.features import PackedFeatures, pack_features
from pathwood_runtime.catalog.items import StoredItem, kept_image
from pathwood_runtime.catalog.writes import StoredImage
from pathwood_runtime.runtime import Runtime

Part: TypeAlias = types_pb2.Box | types_pb2.Mask


class Pictures:
    """Handles the images of one request or chunk. `subject` starts each error message."""

    def __init__(self, runtime: Runtime, collection: Collection) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self._collection = collection
        self._folder = uuid.uuid4().hex
        self._prepared = 0
        self._unsaved: dict[str, bytes] = {}

    def prepare(self, image: types_pb2.Image, subject: str) -> tuple[PackedFeatures, StoredImage]:
        """Encode an image that is to be stored. Call `save` before committing the result."""
        encoder = self._runtime.encoder_of(self._collection)
        data = self._read(image, subject)
        with blaming(subject):
            picture = self._decode(data, encoder.shortest_side)
        name = self._keep(images.preview(picture, self._settings.preview_side), data)
        stored = StoredImage(hashlib.sha256(data).hexdigest(), *images.upright_size(data), name)
        return pack_features(self._collection.layout, encoder.encode(picture)), stored

    def restore(self, item: managing_pb2.ArchivedItem, subject: str) -> StoredImage:
        """Take an exported item's images as they are. Call `save` before committing the result."""
        preview, original = self._read(item.preview, subject), self._read(item.original, subject)
        with blaming(f"{subject}: its preview"):
            self._decode(preview, 1)
        keeps = self._collection.keeps_originals
        if not item.checksum or (keeps and hashlib.sha256(original).hexdigest() != item.checksum):
            raise InvalidArgument(f"{subject}: its checksum is missing or wrong; export it again")
        return StoredImage(item.checksum, item.width, item.height, self._keep(preview, original))

    def save(self) -> None:
        self._runtime.blobs.put(self._unsaved)
        self._unsaved = {}

    def encode(self, image: types_pb2.Image, part: Part | None, subject: str) -> dict[str, Vector]:
        """The features of a query's image, or of a part of it."""
        encoder = self._runtime.encoder_of(self._collection)
        data = self._read(image, subject)
        with blaming(subject):
            if part is None:
                return encoder.encode(self._decode(data, encoder.shortest_side))
            picture = self._decode(data)
            return encoder.encode(_cut(picture, part, picture.size))

    def encode_part(self, item: StoredItem, part: Part) -> dict[str, Vector]:
        """The features of a part, in the original's pixels, within whatever was kept of an item."""
        encoder = self._runtime.encoder_of(self._collection)
        picture = self._decode(self.kept(item, original=self._collection.keeps_originals))
        frame = (item.width or picture.width, item.height or picture.height)
        with blaming(f"item {quote(item.name)}"):
            return encoder.encode(_cut(picture, part, frame))

    def encode_kept(self, item: StoredItem) -> PackedFeatures:
        """The features of an item's original, or of its preview if no originals are kept."""
        subject = f"item {quote(item.name)}"
        data = self.kept(item, original=self._collection.keeps_originals)
        encoder = self._runtime.encoder_of(self._collection)
        with blaming(subject):
            families = encoder.encode(self._decode(data, encoder.shortest_side))
        return pack_features(self._collection.layout, families)

    def kept(self, item: StoredItem, *, original: bool) -> bytes:
        try:
            return self._runtime.blobs.get(kept_image(self._collection, item, original=original))
        except FileNotFoundError:
            raise NotFound(
                f"item {quote(item.name)}: its image is gone; delete it and add it again"
            ) from None

    def serve(
        self, item: StoredItem, request: index_pb2.GetImageRequest
    ) -> Iterator[index_pb2.FilePiece]:
        if request.original and request.size:
            raise InvalidArgument("an original is sent as it is; leave out `size` or `original`")
        # A blob never changes and its key is never reused, so the tag needs no look at the bytes.
        key = kept_image(self._collection, item, original=request.original)
        etag = hashlib.sha256(f"{key} {request.size}".encode()).hexdigest()[:32]
        if etag in request.if_none_match:
            yield index_pb2.FilePiece(etag=etag)
            return
        data = self.kept(item, original=request.original)
        if request.size:
            data = images.thumbnail(data, request.size)
        for piece in wire.slices(data, wire.MESSAGE_BYTES):
            yield index_pb2.FilePiece(data=bytes(piece), etag=etag)

    def _keep(self, preview: bytes, original: bytes) -> str:
        self._prepared += 1
        name = f"{self._folder}/{self._prepared}"
        self._unsaved[self._key(BlobKind.PREVIEW, name)] = preview
        if self._collection.keeps_originals:
            self._unsaved[self._key(BlobKind.ORIGINAL, name)] = original
        return name

    def _read(self, image: types_pb2.Image, subject: str) -> bytes:
        part = image.upload
        rules.check_image_size(part.size or len(image.data), subject, self._settings.item_limits)
        if not image.HasField("upload"):
            return image.data
        try:
            data = self._runtime.blobs.get_range(
                upload_key(self._collection.id, part.upload), part.offset, part.size
            )
        except FileNotFoundError:
            raise NotFound(f"{subject}: its upload is gone; send the file again") from None
        if len(data) != part.size:
            raise InvalidArgument(
                f"{subject}: its offset and size reach past the end of the upload"
            )
        return data

    def _decode(self, data: bytes, shortest_side: int | None = None) -> Image.Image:
        max_pixels = self._settings.max_image_pixels
        return images.decode(data, max_pixels=max_pixels, shortest_side=shortest_side)

    def _key(self, kind: BlobKind, name: str) -> str:
        return blob_key(self._collection.id, kind, name)


def _cut(picture: Image.Image, part: Part, frame: tuple[int, int]) -> Image.Image:
    """`frame` is the size of the original, in whose pixels the part is given."""
    if isinstance(part, types_pb2.Box):
        return images.crop(picture, (part.left, part.top, part.right, part.bottom), frame)
    if (part.width, part.height) != frame:
        raise InvalidArgument(
            f"the mask is {part.width} wide and {part.height} high, but the upright original is "
            f"{frame[0]} wide and {frame[1]} high; give a mask of that size"
        )
    return images.cut_out(picture, wire.unpack_mask(part))
