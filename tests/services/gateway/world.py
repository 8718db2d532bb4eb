"""One of everything that a server can hold, and a sound request for each route."""

import base64
import json
from functools import cache, reduce
from urllib.parse import quote

import httpx
import jsonschema_rs
from PIL import Image

from pathwood_services.gateway.openapi import document
from pathwood_services.gateway.replies import JSON, NDJSON
from pathwood_services.gateway.routes import all_routes
from tests import squares
from tests.onnx_models import expected_vector, write_image_model
from tests.samples import COLOURS, DIMENSIONS, file_bytes, fill_with_topics, picture

DOCUMENT = document()
ROUTES = {f"{route.service}.{route.method.name}": route for route in all_routes()}
PHOTO = file_bytes(picture("red", seed=99))
IMAGE = {"data": base64.b64encode(PHOTO).decode()}
SQUARES = file_bytes(Image.fromarray(squares.draw(squares.truth())))
FILES = {"files": [{"name": "a.png", "data": base64.b64encode(SQUARES).decode()}]}
CANVAS = "plate 1/a:ő%.tif"

_PHOTOS, _TOPICS = {"collection": "photos"}, {"collection": "topics"}
_QUERY = {"query": _PHOTOS | {"examples": [{"item": "red/0"}]}}
_MARKS = {"marks": [{"item": "red/1", "grade": 1}, {"item": "blue/0", "grade": -1}]}
_LABELS = {"labels": {"items": {"red/0": "warm", "blue/0": "cold"}}}
_CELLS = {"segmenter": "cells"}
_CANVAS = _CELLS | {"canvas": CANVAS}
_LINE = {"polyline": {"points": [{"x": 9, "y": 9}, {"x": 20, "y": 9}], "radius": 1, "label": 2}}
_SOME = {"selection": {"filter": {"tags": "wax"}}}


def connect(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)


def as_request(route, fields):
    """Arguments for httpx, from the fields of the route's message."""
    fields, path = dict(fields), route.path
    for name, steps in route.variables.items():
        value = reduce(lambda within, step: within[step], steps, fields)
        path = path.replace(f"{{{name}}}", quote(value, safe=""))
        fields.pop(".".join(steps), None)
    request = {"method": route.verb, "url": path}
    if route.takes_message:
        return request | {"json": fields}
    if route.upload_limit:
        request["content"] = base64.b64decode(fields.pop("data"))
    params = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in fields.items()}
    return request | {"params": params}


def ask(http, name, fields):
    """The response, and its messages if it succeeded, which must all fit the route's schema."""
    route = ROUTES[name]
    media_type = NDJSON if route.method.server_streaming else JSON
    response = http.request(**as_request(route, fields), headers={"Accept": media_type})
    if response.is_error:
        return response, []
    assert response.headers["content-type"] == media_type
    replies = [json.loads(line) for line in response.content.splitlines()]
    for reply in replies:
        _validator(name, media_type).validate(reply)
    return response, replies


@cache
def _validator(name, media_type):
    operation = DOCUMENT["paths"][ROUTES[name].path][ROUTES[name].verb.lower()]
    schema = operation["responses"]["200"]["content"][media_type]["schema"]
    return jsonschema_rs.validator_for(schema | {"components": DOCUMENT["components"]})


def build(server, folder):
    """Fill an InlineServer. Returns the fields of a request that succeeds, by the call's name.

    Those that delete or end something have a thing of their own for it, so any order works.
    """
    with connect(server.url) as http:

        def call(name, fields):
            return http.request(**as_request(ROUTES[name], fields)).raise_for_status().json()

        _fill(server.client, folder)
        for name in ("sorter", "spare"):
            call("opf.TrainClassifier", _PHOTOS | _LABELS | {"name": name})
        ended = call("harmonic.SpreadLabels", _PHOTOS | _LABELS)["id"]
        batch = call("segmentation.StartBatch", _CELLS)["id"]
        images = [{"id": "a", **FILES}]
        call("segmentation.AddToBatch", {"job": batch, "images": images, "last": True})
        server.run_jobs()
        session, spare = (call("sessions.StartSession", _QUERY)["id"] for _ in range(2))
        call("sessions.AddMarks", {"session": session} | _MARKS)
        return (
            _index_requests(call, folder, ended)
            | _ranking_requests(session, spare)
            | _job_requests(ended, call("index.StartIngest", _PHOTOS)["id"])
            | _tag_requests()
            | _segmentation_requests(batch, call("segmentation.StartBatch", _CELLS)["id"])
        )


def _fill(client, folder):
    for name in ("tiny", "spare"):
        client.encoders.add(name, write_image_model(folder))
    for name, each in (("photos", 4), ("moving", 1)):
        ids = [f"{colour}/{number}" for colour in COLOURS for number in range(each)]
        colours = [own.partition("/")[0] for own in ids]
        client.create_collection(name, encoder="classic", keep="original").upsert(
            ids,
            images=[file_bytes(picture(colour, seed)) for seed, colour in enumerate(colours)],
            tags=[[colour] for colour in colours],
            metadata=[{"price": price} for price in range(len(ids))],
        )
    vectors = [expected_vector(picture("red", seed=99))]
    client.create_collection("own", dimensions=6).upsert(["red"], vectors)
    for name in ("spare", "empty"):
        client.create_collection(name, dimensions=DIMENSIONS)
    fill_with_topics(client, "topics", with_vectors=True, each=10).train_tags(model="ease")
    for alias in ("live", "old"):
        client.create_alias(alias, "photos")
    client.create_segmenter("spare")
    cells, _ = squares.taught(client, "cells")
    cells.add_image(SQUARES, CANVAS).scribble(squares.truth(), predict=False)
    cells.add_image(SQUARES, "spare")


def _index_requests(call, folder, ended):
    files = {}
    for path in folder.iterdir():
        piece = {"encoder": "new", "data": base64.b64encode(path.read_bytes())}
        files[path.name] = call("index.UploadEncoderFile", piece)["upload"]
    exported = call("index.ExportCollection", _TOPICS | {"page_size": 2})
    del exported["next_page_token"]
    upload = {"upload": call("index.Upload", _PHOTOS | IMAGE)}
    ingest = call("index.StartIngest", _PHOTOS)["id"]
    examples = {"examples": [{"image": IMAGE}]}
    return _of("index")(
        CreateCollection={"collection": "new", "encoder": "classic"},
        GetCollection=_PHOTOS,
        ListCollections={},
        DeleteCollection={"collection": "spare"},
        UploadEncoderFile={"encoder": "new"} | IMAGE,
        AddEncoder={"encoder": "new", "files": files, "options": {"image_model": "model.onnx"}},
        ListEncoders={},
        DeleteEncoder={"encoder": "spare"},
        NameEncoder={"collection": "own", "encoder": "tiny", "samples": {"red": IMAGE}},
        ChangeEncoder={"collection": "moving", "encoder": "tiny"},
        DiscardEncoderChange={"collection": "moving"},
        UpsertItems=_PHOTOS | {"items": [{"id": "new", "image": upload}]},
        GetItems=_PHOTOS | {"ids": ["red/0"], "with_vectors": True},
        ListItems=_PHOTOS | {"filter": {"price": {"$lt": 5}}, "page_size": 2},
        CountItems=_PHOTOS,
        DeleteItems=_PHOTOS | {"ids": ["green/3"]},
        DeleteMatchingItems=_TOPICS | _SOME,
        UpdateItems=_TOPICS | _SOME | {"set_metadata": {"seen": True}},
        CreateAlias=_PHOTOS | {"alias": "other"},
        RepointAlias=_TOPICS | {"alias": "live"},
        ListAliases={},
        DeleteAlias={"alias": "old"},
        ExportCollection=_PHOTOS,
        ImportItems={"collection": "empty"} | exported,
        GetImage=_PHOTOS | {"id": "red/0"},
        RevertTags={"job": ended},
        Upload=_PHOTOS | IMAGE,
        StartIngest=_PHOTOS,
        AddFiles={"job": ingest, "files": [{"id": "later", **upload}]},
        Search=_QUERY | {"with_details": True},
        SearchBatch={"search": _QUERY} | examples,
        CountValues=_PHOTOS | {"field": "tags"},
        FindCopies=_PHOTOS | {"cosine": 0.5},
        Encode=_PHOTOS | examples,
        GetPool=_QUERY | _MARKS | {"candidates": 5, "features": ["views"]},
        WaitIndexed=_PHOTOS,
    )


def _ranking_requests(session, spare):
    own, sorter = {"session": session}, _PHOTOS | {"name": "sorter"}
    return (
        _of("opf")(
            Rank=_QUERY | _MARKS,
            TrainClassifier=sorter | _LABELS,
            Classify=sorter | {"examples": [{"item": "red/1"}]},
            ListClassifiers=_PHOTOS,
            DeleteClassifier=_PHOTOS | {"name": "spare"},
        )
        | _of("harmonic")(Rank=_QUERY | _MARKS, SpreadLabels=_PHOTOS | _LABELS)
        | _of("sessions")(
            StartSession=_QUERY,
            GetSession=own,
            ListSessions=_PHOTOS,
            AddMarks=own | _MARKS,
            UndoRound=own,
            GetRanking=own,
            ExportSession=own,
            ApplySession=own | {"tag": "warm"},
            DeleteSession={"session": spare},
        )
    )


def _job_requests(ended, waiting):
    own = {"job": ended}
    return _of("jobs")(
        GetJob=own, ListJobs={}, WatchJob=own, CancelJob={"job": waiting}, ListOutcomes=own
    )


def _tag_requests():
    return _of("tags")(
        TrainTags=_TOPICS,
        ListTagModels=_TOPICS,
        ActivateTagModel=_TOPICS | {"version": 1},
        SuggestTags=_TOPICS | {"tags": ["purr"]},
        ScoreTags=_TOPICS | {"ids": ["cat-1"]},
        CompleteTags=_TOPICS,
        FindDoubtfulTags=_TOPICS,
        ListReviewQueue=_PHOTOS,
        ReviewTags=_TOPICS | {"verdicts": [{"id": "cat-1", "tag": "purr", "accepted": True}]},
        ListTags=_TOPICS,
        EditVocabulary=_TOPICS | {"edit": "VOCABULARY_EDIT_BLOCK", "tags": ["soil"]},
        ImportTags=_TOPICS | {"items": [{"id": "dog-1", "tags": ["bone"]}]},
        ExportTags=_TOPICS,
    )


def _segmentation_requests(ended, waiting):
    subject = _CELLS | {"subject": {"canvas": CANVAS}}
    return _of("segmentation")(
        CreateSegmenter={"segmenter": "new"},
        GetSegmenter=_CELLS,
        ListSegmenters={},
        UpdateSegmenter=_CELLS | {"learning": {"trees": 4}},
        DeleteSegmenter={"segmenter": "spare"},
        UploadFile=_CELLS | IMAGE,
        AddImage=_CELLS | {"image": FILES},
        GetCanvas=_CANVAS,
        GetTile=_CANVAS,
        ListCanvases=_CELLS,
        DeleteCanvas=_CELLS | {"canvas": "spare"},
        AddStroke=_CANVAS | {"stroke": _LINE, "mask": {}},
        UndoStroke=_CANVAS,
        GetLabels=_CANVAS,
        Segment=subject,
        ExportResults=subject,
        ExportModel=_CELLS,
        EvaluateSegmenter=_CELLS,
        StartBatch=_CELLS,
        AddToBatch={"job": waiting, "images": [{"id": "a", **FILES}]},
        GetBatchResults={"job": ended},
    )


def _of(service):
    return lambda **requests: {f"{service}.{name}": each for name, each in requests.items()}
