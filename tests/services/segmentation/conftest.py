import pytest

from tests.services.segmentation.fields import cells, fluorescence, strokes


@pytest.fixture
def segmenter(client, name):
    return client.create_segmenter(name)


@pytest.fixture
def canvas(segmenter):
    """With nothing painted on it."""
    return segmenter.add_image(fluorescence(cells()), "field")


@pytest.fixture
def taught(segmenter, canvas):
    """The segmenter, once its canvas has strokes of both classes."""
    canvas.scribble(strokes(cells()), predict=False)
    return segmenter
