import grpc
import numpy as np
import pytest
from PIL import Image

from pathwood import Example, FailedPrecondition, InvalidArgument, wire
from pathwood.v1 import index_pb2, index_pb2_grpc, tags_pb2, tags_pb2_grpc, types_pb2
from tests.samples import COLOURS, picture, sideways_jpeg

# A blue frame round a red middle, off centre on green: the frame's box is mostly red.
LABELS = np.ones((600, 1200), np.uint8)
LABELS[100:550, 600:1150] = 2
LABELS[140:510, 640:1110] = 3
SCENE = picture("green", size=(1200, 600))
for label, colour in ((2, "blue"), (3, "red")):
    SCENE.paste(picture(colour, size=SCENE.size), mask=Image.fromarray(np.equal(LABELS, label)))
FILE = sideways_jpeg(SCENE)
FRAME = LABELS == 2
PLAIN = {"$id": {"$ne": "scene"}}

either_source = pytest.mark.parametrize(
    "source", [{"item": "scene"}, {"image": FILE}], ids=["item", "image"]
)


@pytest.fixture
def photos(client, name, request):
    keep = getattr(request, "param", "preview")
    photos = client.create_collection(name, encoder="classic", keep=keep)
    plain = [picture(colour, size=(256, 256)) for colour in COLOURS]
    photos.upsert(["scene", *COLOURS], images=[FILE, *plain])
    return photos


@either_source
@pytest.mark.parametrize("photos", ["preview", "original"], indirect=True)
def test_a_mask_finds_what_its_box_cannot(photos, source):
    def best(**part):
        return photos.search(**source, **part, filter=PLAIN)[0].id

    assert best(box=(600, 100, 1150, 550)) == "red"
    assert best(mask=FRAME) == "blue"
    assert [best(mask=LABELS, mask_class=each) for each in (1, 2, 3)] == ["green", "blue", "red"]


def test_pixels_outside_the_mask_count_for_nothing(photos):
    repainted = SCENE.copy()
    repainted.paste("white", (0, 0, 600, 600))
    repainted.paste("black", (650, 150, 1100, 500))
    assert photos.search(image=repainted, mask=FRAME) == photos.search(image=SCENE, mask=FRAME)


def test_a_full_mask_is_the_full_box(photos):
    whole = photos.search(item="scene", box=(0, 0, 1200, 600))
    assert photos.search(item="scene", mask=np.ones_like(FRAME)) == whole


def test_rankers_and_sessions_take_masks(photos):
    frame = Example(item="scene", mask=LABELS, mask_class=2)
    assert photos.rank(examples=[frame], filter=PLAIN).results[0].id == "blue"
    session = photos.start_session(image=FILE, mask=FRAME, filter=PLAIN)
    assert session.page.results[0].id == "blue"
    middle = Example(item="scene", mask=LABELS == 3)
    assert session.mark(examples=[middle] * 5).results[0].id == "red"
    photos.delete("scene")
    assert session.ranking()[0].id == "red"


def test_a_region_of_an_item_is_classified_and_tagged_by_its_own_pixels(server, photos):
    pairs = [(colour, seed) for colour in COLOURS for seed in range(1, 9)]
    images = [picture(*pair) for pair in pairs]
    photos.upsert(map(str, pairs), images=images, tags=[[colour] for colour, _ in pairs])
    photos.train_classifier("colour", tags=COLOURS).wait()
    assert photos.classify("colour", item="scene", mask=LABELS == 3)[0].label == "red"
    photos.train_tags().wait()
    middle = types_pb2.Example(item="scene", mask=wire.pack_mask(LABELS == 3))
    with grpc.insecure_channel(server.address) as channel:
        request = tags_pb2.SuggestTagsRequest(collection=photos.name, example=middle)
        reply = tags_pb2_grpc.TagsServiceStub(channel).SuggestTags(request)
    assert reply.suggestions[0].tag == "red"
    assert photos.suggest_tags(item="scene")[0].tag == "green"


@either_source
def test_a_mask_has_the_size_of_the_upright_original(photos, source):
    for mask in (FRAME.T, np.ones((256, 512), bool)):
        with pytest.raises(InvalidArgument, match="original is 1200 wide and 600 high"):
            photos.search(**source, mask=mask)


def test_a_mask_needs_one_picture_and_no_box(photos):
    vector = np.ones(photos.dimensions)
    for query, cause in [
        ({"item": "scene", "mask": FRAME, "box": (0, 0, 9, 9)}, "both a box and a mask"),
        ({"text": "blue", "mask": FRAME}, "exactly one item or image"),
        ({"item": ["scene", "red"], "mask": FRAME}, "exactly one item or image"),
        ({"examples": [Example(vector=vector, mask=FRAME)]}, "a mask needs an item or an image"),
        ({"item": "scene", "mask_class": 2}, "give the mask too"),
    ]:
        with pytest.raises(InvalidArgument, match=cause):
            photos.search(**query)
    photos.upsert(["bare"], [vector])
    with pytest.raises(FailedPrecondition, match="stored without an image"):
        photos.search(item="bare", mask=FRAME)


def test_the_server_checks_runs_from_other_clients(server, photos):
    with grpc.insecure_channel(server.address) as channel:
        for runs, cause in [([256 * 256], "mask is empty"), ([5, 2**32 - 1], "runs add up to")]:
            mask = types_pb2.Mask(width=256, height=256, runs=runs)
            examples = [types_pb2.Example(item="red", mask=mask)]
            request = index_pb2.EncodeRequest(collection=photos.name, examples=examples)
            with pytest.raises(grpc.RpcError, match=cause) as refusal:
                index_pb2_grpc.IndexServiceStub(channel).Encode(request)
            assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
