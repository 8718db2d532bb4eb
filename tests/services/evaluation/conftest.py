"""A collection with a planted answer."""

import uuid
from typing import NamedTuple

import numpy as np
import pytest

import pathwood
from pathwood_services.evaluation.truth import Truth


class Planted(NamedTuple):
    collection: pathwood.Collection
    labels: dict
    truth: Truth


@pytest.fixture(scope="session")
def planted(client):
    """Four overlapping classes of 30, one of 5, and a tag for each that names it exactly."""
    random = np.random.default_rng(0)
    classes = np.repeat(np.arange(5), [30, 30, 30, 30, 5])
    vectors = random.normal(size=(5, 24))[classes] + 2 * random.normal(size=(len(classes), 24))
    labels = {f"{row:03}.jpg": f"class {label}" for row, label in enumerate(classes)}
    collection = client.create_collection(f"planted-{uuid.uuid4().hex[:8]}", dimensions=24)
    tags = [[label, "any"] if row % 3 == 0 else [] for row, label in enumerate(labels.values())]
    collection.upsert(list(labels), vectors, tags=tags)
    yield Planted(collection, labels, Truth.read(collection, labels))
    client.delete_collection(collection.name)
