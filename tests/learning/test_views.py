import numpy as np
import pytest
from scipy import sparse

from pathwood_learning import views as views_module
from pathwood_learning.arrays import unit
from pathwood_learning.views import fit_views

pytestmark = pytest.mark.filterwarnings("error")

COUNT = 600
KINDS = np.arange(COUNT) % 6
COLOURS = np.arange(COUNT) // 6 % 4


def scattered(groups, width, noise, seed=0):
    random = np.random.default_rng(seed)
    centres = unit(random.normal(size=(groups.max() + 1, width)))
    return unit(centres[groups] + noise * unit(random.normal(size=(len(groups), width))))


def photos():
    return {"embedding": scattered(KINDS, 150, 1.5), "colour": scattered(COLOURS, 32, 0.3)}


def no_tags(count):
    return sparse.csr_array((count, 0), dtype=np.float32)


def as_tags(groups):
    return sparse.csr_array(np.eye(groups.max() + 1, dtype=np.float32)[groups])


def precision(queries, query_groups, rows, groups, depth=20):
    best = np.argsort(-queries @ rows.T)[:, :depth]
    return (groups[best] == query_groups[:, None]).mean()


def assert_unit_rows(views, count):
    for rows in views.values():
        assert rows.dtype == np.float32
        np.testing.assert_allclose(np.linalg.norm(rows, axis=1), np.ones(count), atol=1e-5)


def test_meaning_follows_the_embedding_and_look_adds_colour():
    _, views = fit_views(photos(), no_tags(COUNT))
    meaning, look = views["meaning"], views["look"]
    assert_unit_rows(views, COUNT)
    assert precision(meaning, KINDS, meaning, KINDS) > 0.95
    assert precision(meaning, COLOURS, meaning, COLOURS) < 0.4
    assert precision(look, COLOURS, look, COLOURS) > 0.95


def test_smoothing_ranks_noisy_classes_better_than_the_embedding():
    embedding = scattered(KINDS, 64, 2.0)
    _, views = fit_views({"embedding": embedding}, no_tags(COUNT))
    assert list(views) == ["meaning"]
    plain = precision(embedding, KINDS, embedding, KINDS, depth=100)
    assert precision(views["meaning"], KINDS, views["meaning"], KINDS, depth=100) > plain + 0.1


def test_tags_shape_the_look_view_and_leave_meaning_alone():
    families = {"embedding": photos()["embedding"]}
    _, views = fit_views(families, as_tags(COLOURS))
    assert precision(views["look"], COLOURS, views["look"], COLOURS) > 0.95
    untagged = fit_views(families, no_tags(COUNT))[1]
    np.testing.assert_array_equal(views["meaning"], untagged["meaning"])


def test_a_second_fit_gives_the_same_bytes():
    first, second = (fit_views(photos(), as_tags(KINDS))[1] for _ in range(2))
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


def test_a_basis_fitted_on_a_sample_serves_every_row(monkeypatch):
    monkeypatch.setattr(views_module, "_SAMPLE_ROWS", 200)
    monkeypatch.setattr(views_module, "_CHUNK_ROWS", 250)
    _, views = fit_views(photos(), as_tags(KINDS))
    both = 4 * KINDS + COLOURS
    assert_unit_rows(views, COUNT)
    assert precision(views["look"], both, views["look"], both) > 0.95


@pytest.mark.parametrize("count", [3, 8, 15])
def test_a_tiny_collection_keeps_the_cosine_order(count):
    angles = 1.2 * np.linspace(0, 1, count) ** 1.5
    embedding = unit(np.pad(np.c_[np.cos(angles), np.sin(angles)], ((0, 0), (0, 382))))
    meaning = fit_views({"embedding": embedding}, no_tags(count))[1]["meaning"]
    assert np.argsort(-meaning @ meaning[0]).tolist() == list(range(count))


def test_a_basis_fitted_on_one_item_tells_later_items_apart():
    embedding = scattered(KINDS, 384, 0.7)
    basis, views = fit_views({"embedding": embedding[:1]}, no_tags(1))
    placed = basis.place({"embedding": embedding}, no_tags(COUNT), views)["meaning"]
    assert precision(placed, KINDS, placed, KINDS) > 0.95


@pytest.mark.parametrize(
    ("count", "width"), [(1, 1), (2, 1), (2, 4096), (50, 1), (300, 2), (90, 600)]
)
@pytest.mark.parametrize("noise", [0, 1], ids=["copies", "spread"])
@pytest.mark.parametrize("tagging", ["on everything", "on half", "one each"])
def test_odd_collections_have_unit_views(count, width, noise, tagging):
    rows = np.arange(count)
    families = {
        "embedding": unit(1 + 2 * noise * np.random.default_rng(0).normal(size=(count, width)))
    }
    tags = as_tags({"on everything": 0 * rows, "on half": rows % 2, "one each": rows}[tagging])
    basis, views = fit_views(families, tags)
    assert_unit_rows(views, count)
    assert_unit_rows(basis.place(families, tags, views), count)


def test_many_copies_do_not_hide_the_other_classes():
    embedding = scattered(KINDS, 64, 0.7)
    flooded = np.vstack([embedding, np.tile(embedding[0], (1000, 1))])
    meaning = fit_views({"embedding": flooded}, no_tags(len(flooded)))[1]["meaning"][:COUNT]
    assert precision(meaning, KINDS, meaning, KINDS) > 0.95


def test_fifty_thousand_tags():
    tags = sparse.random_array((COUNT, 50_000), density=1e-3, format="csr", dtype=np.float32, rng=0)
    assert_unit_rows(fit_views(photos(), tags)[1], COUNT)


def test_items_that_lack_a_family_still_join_their_kind():
    families = photos()
    families["colour"][::5] = 0
    families["early"] = np.zeros((COUNT, 8), np.float32)
    look = fit_views(families, no_tags(COUNT))[1]["look"]
    assert precision(look[::5], KINDS[::5], look, KINDS) > 0.9


@pytest.mark.parametrize("given", [("embedding", "colour"), ("embedding",)])
@pytest.mark.parametrize("tag_columns", [0, 6, 9])
def test_new_rows_land_among_their_kind(given, tag_columns):
    families, tags = photos(), as_tags(KINDS)
    basis, views = fit_views({name: rows[:500] for name, rows in families.items()}, tags[:500])
    new_tags = sparse.hstack([tags, as_tags(COLOURS)], format="csr")[500:, :tag_columns]
    placed = basis.place({name: families[name][500:] for name in given}, new_tags, views)
    assert_unit_rows(placed, 100)
    for name, rows in placed.items():
        assert precision(rows, KINDS[500:], views[name], KINDS) > 0.9
