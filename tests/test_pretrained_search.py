import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from tests.samples import ids_of, picture

pytestmark = [pytest.mark.models, pytest.mark.timeout(1200)]


@pytest.fixture
def folder(tmp_path):
    """Two photographs, each also mirrored and cropped, and a plain picture."""
    for name, pixels in zip(("temple", "flower"), load_sample_images().images, strict=True):
        photo = Image.fromarray(pixels)
        for number, variant in enumerate([photo, ImageOps.mirror(photo), ImageOps.crop(photo, 50)]):
            variant.save(tmp_path / f"{name}-{number}.jpg")
    picture("green").save(tmp_path / "plain.png")
    return tmp_path


def test_the_default_encoder_searches_with_feedback(client, name, folder):
    photos = client.create_collection(name)
    assert (photos.encoder, photos.ingest(folder).wait().counts) == ("dinov2-small", {"added": 7})
    hits = photos.search(image=folder / "flower-0.jpg", limit=3)
    assert sorted(ids_of(hits)) == ["flower-0.jpg", "flower-1.jpg", "flower-2.jpg"]
    session = photos.start_session(item="temple-0.jpg")
    page = session.mark(relevant="temple-1.jpg", irrelevant="flower-0.jpg")
    assert page.results[0].id == "temple-2.jpg"


def test_siglip2_searches_by_words_in_several_languages(client, name, folder):
    photos = client.create_collection(name, encoder="siglip2")
    photos.ingest(folder).wait()
    for words, subject in [("an orange flower", "flower"), ("ein chinesischer Tempel", "temple")]:
        expected = [f"{subject}-{number}.jpg" for number in range(3)]
        assert sorted(ids_of(photos.search(text=words, limit=3))) == expected
        page = photos.start_session(text=words).mark(relevant=expected[0])
        assert sorted(ids_of(page.results[:2])) == expected[1:]


def test_siglip2_suggests_tags_that_no_image_carries(client, name, folder):
    photos = client.create_collection(name, encoder="siglip2")
    photos.ingest(folder).wait()
    photos.tags.add(["Plants|dahlia", "pagoda", "submarine"])
    photos.train_tags().wait()
    assert photos.suggest_tags(item="flower-0.jpg")[0].tag == "Plants|dahlia"
    assert photos.suggest_tags(image=folder / "temple-1.jpg")[0].tag == "pagoda"
