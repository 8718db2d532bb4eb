"""Adding ONNX models as encoders, and giving a collection another encoder."""

import datetime
import json
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pathwood import model_files, wire
from pathwood.connection import Connection, pages
from pathwood.errors import InvalidArgument, quote
from pathwood.inputs import ImageLike, PathLike, as_id, as_list, as_number
from pathwood.job import Job
from pathwood.model_sources import Folder, HubModel
from pathwood.queries import QueryWriter, set_options
from pathwood.segmentation.files import LocalFile
from pathwood.v1 import encoders_pb2 as pb
from pathwood.v1 import jobs_pb2

OPTIONS_FILE = "pathwood-encoder.json"
_IMAGE_GRAPHS = ("vision_model.onnx", "image_model.onnx", "model.onnx")
_TEXT_GRAPH = "text_model.onnx"


@dataclass(frozen=True)
class Encoder:
    """An ONNX model that was added to the server."""

    name: str
    dimensions: int
    reads_text: bool
    checksum: str
    """Of its files and of how they are run."""
    origin: str
    """The folder that it came from, or its repository and commit."""
    created: datetime.datetime

    @classmethod
    def read(cls, message: pb.Encoder) -> Self:
        created = message.create_time.ToDatetime(datetime.UTC)
        described = message.name, message.dimensions, message.reads_text
        return cls(*described, message.checksum, message.origin, created)


class Encoders:
    def __init__(self, connection: Connection) -> None:
        self._index = connection.index

    def __iter__(self) -> Iterator[Encoder]:
        """Those that were added, oldest first."""
        replies = pages(self._index.ListEncoders, pb.ListEncodersRequest())
        return (Encoder.read(each) for reply in replies for each in reply.encoders)

    def add(
        self,
        /,
        name: str,
        folder: PathLike | None = None,
        *,
        hub: str | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> Encoder:
        """Upload an ONNX model from a folder or a hub repository, for collections to name.

        `options` are the fields of EncoderOptions. They override the model's own files.
        """
        source: Folder | HubModel
        if folder is not None and hub is None and revision is None:
            source = Folder(folder)
        elif folder is None and hub is not None:
            source = HubModel(hub, revision)
        else:
            raise InvalidArgument("give either a folder, or hub= with an optional revision=")
        chosen = _choose_options(source, options)
        found = _gather_files(source, chosen)
        files = {path: self._upload(name, file) for path, file in found.items()}
        request = pb.AddEncoderRequest(
            encoder=name, files=files, options=chosen, origin=source.origin
        )
        return Encoder.read(self._index.AddEncoder(request))

    def delete(self, name: str) -> None:
        """Delete an encoder that no collection uses."""
        self._index.DeleteEncoder(pb.DeleteEncoderRequest(encoder=name))

    def _upload(self, name: str, file: LocalFile) -> str:
        requests = (pb.UploadEncoderFileRequest(encoder=name, data=data) for data in file.pieces())
        return self._index.UploadEncoderFile(requests).upload


class EncoderChange(Job):
    """Brings the collection's handle up to date on seeing the switch."""

    def __init__(
        self, connection: Connection, message: jobs_pb2.Job, switched: Callable[[], object]
    ) -> None:
        self._switched = switched
        super().__init__(connection, message)

    def _take(self, message: jobs_pb2.Job) -> Self:
        if message.state == jobs_pb2.JOB_STATE_SUCCEEDED:
            self._switched()
        return super()._take(message)


def naming_request(
    writer: QueryWriter,
    collection: str,
    encoder: str,
    samples: "Mapping[str, ImageLike]",
    min_cosine: float | None,
) -> pb.NameEncoderRequest:
    if not isinstance(samples, Mapping):
        raise InvalidArgument("samples must be a dict of item id and image")
    return pb.NameEncoderRequest(
        collection=collection,
        encoder=encoder,
        samples={
            as_id(item): writer.image(image, wire.MESSAGE_BYTES // len(samples))
            for item, image in samples.items()
        },
        min_cosine=None if min_cosine is None else as_number(min_cosine, "min_cosine"),
    )


def _choose_options(source: Folder | HubModel, given: Mapping[str, Any]) -> pb.EncoderOptions:
    if OPTIONS_FILE in source.names:
        try:
            given = {**json.loads(source.path(OPTIONS_FILE).read_bytes()), **given}
        except (OSError, TypeError, ValueError) as error:
            raise InvalidArgument(f"{OPTIONS_FILE} must hold a JSON object ({error})") from None
    listed = {name: as_list(given[name]) for name in ("size", "mean", "std") if name in given}
    options = set_options(pb.EncoderOptions(), {**given, **listed})
    options.image_model = options.image_model or _image_graph(source.names)
    beside = str(PurePosixPath(options.image_model).parent / _TEXT_GRAPH)
    if "text_model" not in given and beside in source.names:
        options.text_model = beside
    return options


def _image_graph(names: Set[str]) -> str:
    visible = (name for name in names if "/." not in f"/{name}")
    graphs = sorted(name for name in visible if name.endswith(".onnx"))
    if not graphs:
        raise InvalidArgument("the model has no .onnx file; export it to ONNX first")
    named = ([name for name in graphs if Path(name).name == usual] for usual in _IMAGE_GRAPHS)
    if len(likely := next(filter(None, named), graphs)) > 1:
        raise InvalidArgument(
            f"the model has several graphs ({', '.join(likely)}); choose one with image_model"
        )
    return likely[0]


def _gather_files(source: Folder | HubModel, options: pb.EncoderOptions) -> dict[str, LocalFile]:
    def fetch(name: str) -> LocalFile:
        if model_files.check_inside(name, "the file") not in source.names:
            raise InvalidArgument(
                f"{quote(source.origin)} has no file {quote(name)}; add it, or check the options"
            )
        return LocalFile.at(source.path(name))

    graphs = {name: fetch(name) for name in (options.image_model, options.text_model) if name}
    usual = {model_files.PREPROCESSOR, model_files.TOKENIZER, model_files.TOKENIZER_CONFIG}
    others = (usual & source.names).union(
        *(model_files.external_files(source.path(name), name) for name in graphs)
    )
    return graphs | {name: fetch(name) for name in sorted(others)}
