import asyncio
import base64
import copy
import dataclasses
import io
import json
import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import pathwood
from tests.samples import COLOURS, fill_with_clusters, ids_of, picture
from tests.servers import InlineServer

MARKUP = '<img src=x onerror="alert(1)">&amp;'


class Shown(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.elements, self.texts, self.pictures = set(), [], []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.elements.add(tag)
        if tag == "img":
            data = dict(attrs)["src"].removeprefix("data:image/jpeg;base64,")
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(data))))

    def handle_data(self, data):
        self.texts.append(data)

    def colours(self):
        return [list(COLOURS)[np.mean(each, axis=(0, 1)).argmax()] for each in self.pictures]


@pytest.fixture
def photos(client, name):
    photos = client.create_collection(name, encoder="classic")
    images = [picture(colour, size=(400, 300)) for colour in COLOURS]
    photos.upsert(list(COLOURS), images=images, tags=[[f"so {colour}"] for colour in COLOURS])
    return photos


def test_hits_show_their_thumbnails_ids_scores_and_tags(photos):
    hits = photos.search(image=picture("green"))
    shown = Shown(hits)
    assert shown.colours() == ids_of(hits)
    assert {each.size for each in shown.pictures} == {(128, 96)}
    tiles = [text for hit in hits for text in (hit.id, f"{hit.score:.3f}", f"so {hit.id}")]
    assert shown.texts[-len(tiles) :] == tiles
    assert Shown(hits[1:]).colours() == ids_of(hits)[1:]


def test_pages_rankings_groups_and_items_show_too(photos):
    session = photos.start_session(item="red")
    page, groups = session.page, photos.search_groups("tags", item="red")
    assert Shown(page).colours() == ids_of(page.results + page.to_judge)
    assert Shown(session.ranking()).colours() == ids_of(session.ranking())
    assert Shown(groups).colours() == [group.hits[0].id for group in groups]
    assert groups[0].value in Shown(groups[0]).texts
    assert len(Shown(photos.search_page(item="red")).pictures) == 2
    assert Shown(photos.get(["red", "blue"])).colours() == ["red", "blue"]
    assert Shown(photos.scroll()).colours() == sorted(COLOURS)


def test_users_text_stays_text(client, name):
    shop = client.create_collection(name, dimensions=2)
    shop.upsert([MARKUP], [[1, 0]], tags=[[MARKUP]])
    shown = Shown(shop.search_groups("tags", vector=[1, 0]))
    assert shown.texts.count(MARKUP) == 3
    assert shown.elements == {"div", "b", "span"}


def test_the_size_is_bounded(client, name):
    shop = client.create_collection(name, dimensions=2)
    ids, tags = [f"{n:01000}" for n in range(200)], [f"{n:0200}" for n in range(20)]
    shop.upsert(ids, np.ones((200, 2)), tags=[tags] * 200, metadata=[{"id": each} for each in ids])
    hits, groups = (
        shop.search(item=ids[0], limit=200),
        shop.search_groups("id", item=ids[0], limit=200),
    )
    assert "60 of 199" in Shown(hits).texts
    assert "139 more groups" in Shown(groups).texts
    assert max(len(hits._repr_html_()), len(groups._repr_html_())) < 50_000


def test_a_deleted_item_and_no_hits_are_shown_without_pictures(photos):
    hits = photos.search(item="red")
    photos.delete("blue")
    assert (Shown(hits).colours(), "blue" in Shown(hits).texts) == (["green"], True)
    assert Shown(photos.search(item="red", filter={"tags": "none"})).texts == ["Hits", " ", "0"]


def test_results_of_both_clients_show_after_closing(server, photos):
    async def search():
        async with pathwood.AsyncClient(server.address) as client:
            return await (await client.collection(photos.name)).search(item="red")

    with pathwood.Client(server.address) as client:
        hits = client.collection(photos.name).search(item="red")
    assert Shown(hits).colours() == Shown(asyncio.run(search())).colours() == ids_of(hits)


def test_ids_show_without_the_server_and_the_key_is_never_pickled(tmp_path):
    with InlineServer(tmp_path, api_key="a very secret key indeed") as server:
        page = fill_with_clusters(server.client, "animals").rank(item="cat-0")
        assert "cat" in Shown(page).texts
    texts = Shown(page).texts
    assert page.results[0].id in texts
    assert "cannot reach Pathwood" in texts[-1]
    assert b"secret" not in pickle.dumps(page)


def test_results_are_plain_lists_to_a_program(animals):
    page = animals.search_page(item="cat-0")
    hits, plain = page.hits, list(page.hits)
    assert (hits, hits[2:5], hits[-1], repr(hits)) == (plain, plain[2:5], plain[-1], repr(plain))
    for copied in (pickle.loads(pickle.dumps(hits)), copy.deepcopy(hits)):
        assert (type(copied), copied) == (list, plain)
    as_dict = dataclasses.asdict(page)
    assert json.loads(json.dumps(as_dict))["hits"][0] == {"id": hits[0].id, "score": hits[0].score}
    assert as_dict["hits"]._repr_html_() is copy.deepcopy(page)._repr_html_() is None
