"""Thumbnails, originals and archives."""

import io
import zipfile
from pathlib import PurePosixPath

import numpy as np
import pytest
from PIL import Image

from tests import squares
from tests.samples import file_bytes, picture
from tests.services.gateway.world import FILES, PHOTO


def image_of(http, photos, headers=None, **params):
    path = f"/v1/collections/{photos.name}/image"
    return http.get(path, params={"id": "a", **params}, headers=headers)


def opened(data):
    return Image.open(io.BytesIO(data))


def test_a_thumbnail_fits_its_size_and_is_never_enlarged(http, photos):
    photos.upsert(["a"], images=[file_bytes(picture("red", size=(800, 400)))])
    sizes = [opened(image_of(http, photos, size=size).content).size for size in (1, 100, 0, 9999)]
    assert sizes == [(1, 1), (100, 50), (512, 256), (512, 256)]
    assert image_of(http, photos, size=100, original=True).status_code == 400


def test_a_thumbnail_is_cached_until_its_image_is_replaced(http, photos):
    photos.upsert(["a"], images=[PHOTO])
    first = image_of(http, photos, size=32)
    assert first.headers["content-type"] == "image/jpeg"
    assert first.headers["cache-control"] == "private, no-cache"
    known = {"If-None-Match": f'"other", W/{first.headers["etag"]}'}

    photos.upsert(["a"], tags=[["red"]])
    again = image_of(http, photos, known, size=32)
    assert (again.status_code, again.headers["etag"]) == (304, first.headers["etag"])
    assert image_of(http, photos, known, size=16).status_code == 200

    photos.upsert(["a"], images=[file_bytes(picture("blue"))])
    replaced = opened(image_of(http, photos, known, size=32).content)
    assert np.asarray(replaced).mean(axis=(0, 1)).argmax() == 2
    photos.delete(["a"])
    assert image_of(http, photos, known, size=32).status_code == 404


@pytest.mark.parametrize(
    ("kind", "media_type"),
    [
        ("PNG", "image/png"),
        ("WEBP", "image/webp"),
        ("TIFF", "application/octet-stream"),
        ("PPM", "application/octet-stream"),
    ],
)
def test_an_original_with_markup_in_it_is_never_active(http, photos, kind, media_type):
    original = file_bytes(picture("red"), kind) + b"<html><script>document.title = 1</script>"
    photos.upsert(["page.html"], images=[original])
    served = image_of(http, photos, {"Accept": "text/html"}, id="page.html", original=True)
    assert (served.content, served.headers["content-type"]) == (original, media_type)
    assert served.headers["x-content-type-options"] == "nosniff"
    assert served.headers["content-security-policy"] == "sandbox; default-src 'none'"
    saved = served.headers.get("content-disposition", "").startswith("attachment")
    assert saved == (media_type == "application/octet-stream")


def test_a_file_of_many_pieces_goes_up_and_comes_down_whole(http, photos):
    original = PHOTO + np.random.default_rng(0).bytes(10 << 20)
    collection = f"/v1/collections/{photos.name}"
    upload = http.post(f"{collection}/uploads", content=original).json()
    http.post(f"{collection}/items", json={"items": [{"id": "a", "image": {"upload": upload}}]})
    assert image_of(http, photos, original=True).content == original


def test_an_export_is_an_archive_or_its_only_file(http, client, name):
    squares.taught(client, name)
    wanted = [{"suffix": ".png"}, {"output": "OUTPUT_OBJECTS", "suffix": ".csv"}]

    def export(files, accept):
        body = {"subject": {"canvas": "first"}, "results": {"files": files}}
        return http.post(f"/v1/segmenters/{name}/export", json=body, headers={"Accept": accept})

    archive = zipfile.ZipFile(io.BytesIO(export(wanted, "*/*").content))
    assert archive.namelist() == ["labels.png", "objects.csv"]
    alone = export(wanted[:1], "application/octet-stream").content
    assert export(wanted, "application/octet-stream").status_code == 409
    assert alone == archive.read("labels.png")
    assert (np.asarray(opened(alone)) == squares.truth()).all()


def test_a_batchs_archive_unpacks_inside_its_folder_whatever_the_ids(http, client, name):
    squares.taught(client, name)
    ids = ["plate/a.png", "../../up", "/root", "C:\\b", "a?", "a*", "A?"]
    job = http.post(f"/v1/segmenters/{name}/batches").json()["id"]
    images = [{"id": each, **FILES} for each in ids]
    http.post(f"/v1/jobs/{job}/images", json={"images": images, "last": True})
    client.job(job).wait()
    archive = zipfile.ZipFile(io.BytesIO(http.get(f"/v1/jobs/{job}/results").content))
    assert len({entry.lower() for entry in archive.namelist()}) == len(ids)
    for entry in archive.namelist():
        assert not {"/", ".."} & set(PurePosixPath(entry).parts)
        assert not set("\\:?*") & set(entry)
        assert (np.asarray(opened(archive.read(entry))) == squares.truth()).all()
