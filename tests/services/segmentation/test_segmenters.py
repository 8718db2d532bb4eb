"""A segmenter's options, its model file, its replicas and its end."""

from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy

from pathwood import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from pathwood_runtime.catalog.segmenters import find_segmenter
from pathwood_services.jobs import sweeper
from pathwood_services.segmentation import model, store
from pathwood_services.segmentation.cache import Cache
from pathwood_services.segmentation.workshop import Workshop
from tests.servers import InlineServer
from tests.services.segmentation.fields import cells, dice, fluorescence, strokes

INSIDE, OTHER_INSIDE = cells(), cells(seed=1)
IMAGE, OTHER = fluorescence(INSIDE), fluorescence(OTHER_INSIDE, seed=1)


def shares(segmenter):
    return segmenter.predict(OTHER, probabilities=True).probabilities


def test_names_are_unique_and_an_image_is_stored_once(client, segmenter, canvas, name):
    assert name in [each.name for each in client.segmenters()]
    with pytest.raises(AlreadyExists):
        client.create_segmenter(name)
    canvas.draw([(1, 1)], 1, predict=False)
    assert segmenter.add_image(IMAGE, "field").strokes == 1
    with pytest.raises(AlreadyExists, match="different image"):
        segmenter.add_image(OTHER, "field")


@pytest.mark.parametrize(
    "options",
    [
        {"trees": 5},
        {"criterion": "information_gain"},
        {"features_per_split": 2**32 - 1},
        {"samples_per_tree": 300},
        {"balance": 1},
        {"features_kept": 3},
        {"weighted_votes": True, "samples_per_tree": 30},
        {"auto_context": True},
        {"clean_neighbourhoods": True, "seed": 2**32 - 1},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_option_changes_the_votes_and_keeps_the_strokes(client, taught, options):
    before, defaults = shares(taught), taught.options
    taught.configure(**options)
    assert client.segmenter(taught.name).options == defaults | options
    after = shares(taught)
    assert not np.array_equal(after, before)
    assert dice(after.argmax(-1) + 1, OTHER_INSIDE) > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trees": 0}, "trees"),
        ({"trees": 1001}, "trees"),
        ({"trees": 1000, "samples_per_tree": 10**6}, "lower trees or samples_per_tree"),
        ({"samples_per_tree": 1}, "samples_per_tree"),
        ({"balance": float("nan")}, "balance"),
        ({"scales": [0, 1]}, "scales"),
        ({"scales": list(range(1, 14))}, "scales"),
        ({"mode": "object", "scales": [1]}, "scales"),
        ({"mode": "object", "auto_context": True}, "auto_context"),
    ],
)
def test_a_bad_option_is_named(client, name, options, cause):
    with pytest.raises(InvalidArgument, match=cause):
        client.create_segmenter(name, **options)


@pytest.mark.parametrize("scales", [[2], [0.05, 150]], ids=str)
def test_any_scales_in_range_serve_a_small_volume(client, name, scales):
    inside = cells(3, (20, 24, 28))
    segmenter = client.create_segmenter(name, scales=scales, auto_context=True, trees=8)
    canvas = segmenter.add_image(fluorescence(inside), axes="ZYX")
    assert dice(canvas.scribble(strokes(inside, 3)).mask, inside) > 0.85


def test_auto_context_refuses_too_many_classes(taught, canvas):
    taught.configure(auto_context=True)
    with pytest.raises(FailedPrecondition, match="switch it off"):
        canvas.scribble(np.broadcast_to(np.arange(192) // 8, canvas.shape)).check()


@pytest.mark.parametrize(
    "options", [{}, {"mode": "object"}, {"auto_context": True, "weighted_votes": True}], ids=str
)
def test_an_imported_model_gives_the_same_masks_and_learns_on(client, name, tmp_path, options):
    original = client.create_segmenter(name, **options)
    original.add_image(IMAGE).scribble(strokes(INSIDE), predict=False)
    original.save(tmp_path / "first")
    copy = client.import_segmenter(f"{name}-copy", tmp_path / "first")
    np.testing.assert_array_equal(shares(copy), shares(original))
    copy.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()
    with pytest.raises(FailedPrecondition, match="no strokes to hold out"):
        copy.evaluate()
    canvas = copy.add_image(OTHER)
    result = canvas.draw([(0, 0), (9, 0)], 3)
    assert result.classes == [1, 2, 3]
    assert dice(result.mask, OTHER_INSIDE) > 0.7
    canvas.delete()
    np.testing.assert_array_equal(shares(copy), shares(original))


def test_a_model_of_single_leaves_can_be_imported(client, segmenter, name, tmp_path):
    flat = np.zeros((8, 8), np.uint8)
    segmenter.add_image(flat).scribble(1 + np.eye(8), predict=False)
    segmenter.save(tmp_path / "model")
    assert (
        client.import_segmenter(f"{name}-copy", tmp_path / "model").predict(flat).mask == 1
    ).all()


def test_a_damaged_foreign_or_newer_model_is_refused(client, taught, name, tmp_path):
    taught.save(path := tmp_path / "model")
    data, stated = path.read_bytes(), b'format\\": %d' % model.FORMAT
    for content, cause in [
        (b"", "not a segmenter's model"),
        (data[: len(data) // 2], "damaged"),
        (data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (data.replace(b"percentile", b"percentage"), "checksum"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "not a segmenter's model"),
        (data.replace(stated, stated[:-1] + b"9"), "upgrade"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InvalidArgument, match=cause):
            client.import_segmenter(f"{name}-copy", path)


@pytest.mark.parametrize("mode", ["texture", "object"])
def test_a_replica_with_a_tiny_cache_gives_the_same_mask(inline, tmp_path, monkeypatch, mode):
    def mask(client):
        return client.segmenter("cells").canvas("field").segment(uncertainty=True).uncertainty

    canvas = inline.client.create_segmenter("cells", mode).add_image(IMAGE, "field")
    canvas.scribble(strokes(INSIDE))
    monkeypatch.setattr("pathwood_services.segmentation.workshop.Cache", lambda _: Cache(50_000))
    with InlineServer(tmp_path / "data", ["segmentation"]) as replica:
        np.testing.assert_array_equal(mask(replica.client), before := mask(inline.client))
        replica.client.segmenter("cells").canvas("field").draw([(9, 9), (90, 90)], 3, predict=False)
        np.testing.assert_array_equal(mask(replica.client), after := mask(inline.client))
    assert not np.array_equal(before, after)


def test_a_call_that_began_before_a_fresh_start_leaves_nothing_stale(inline):
    def stored():
        with inline.runtime.catalog.read() as connection:
            return find_segmenter(connection, "cells")

    segmenter = inline.client.create_segmenter("cells")
    canvas, stale = segmenter.add_image(IMAGE), stored()
    canvas.delete()
    segmenter.add_image(OTHER, spacing=(2, 1)).scribble(strokes(OTHER_INSIDE), predict=False)
    with closing(store.open_store(inline.runtime.settings.data_dir)) as database:
        raced, calm = Workshop(inline.runtime, database), Workshop(inline.runtime, database)
        raced.trained(stale)
        assert raced.trained(stored()).model.to_bytes() == calm.trained(stored()).model.to_bytes()


def test_the_sweeper_spares_what_lives_and_deletion_leaves_nothing(inline, tmp_path, monkeypatch):
    def swept():
        sweeper.sweep(inline.runtime)
        return [key for keys in inline.runtime.blobs.older_than(-1) for key in keys]

    monkeypatch.setattr(sweeper, "GRACE_SECONDS", -1)
    client = inline.client
    segmenter = client.create_segmenter("cells")
    segmenter.add_image(IMAGE).scribble(strokes(INSIDE), predict=False)
    segmenter.add_image(OTHER).delete()
    segmenter.save(tmp_path / "model")
    copy = client.import_segmenter("copy", tmp_path / "model")
    assert len(swept()) == 2
    with InlineServer(tmp_path / "data", ["segmentation"]) as replica:
        for name in ("cells", "copy"):
            np.testing.assert_array_equal(shares(replica.client.segmenter(name)), shares(copy))
    for name in ("cells", "copy"):
        client.delete_segmenter(name)
    assert swept() == []
    database = store.open_store(inline.runtime.settings.data_dir)
    with closing(database), database.read() as connection:
        assert connection.execute(store.dabs.select()).all() == []
    with pytest.raises(NotFound):
        segmenter.canvases()
    with pytest.raises(FailedPrecondition, match="learnt nothing yet"):
        client.create_segmenter("cells").predict(IMAGE)
