import datetime
import decimal
import json
import uuid

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from pathwood import Conflict, FailedPrecondition, InvalidArgument, NotFound, Upserted
from pathwood.parquet.archive import EXPORT_ONLY
from tests.samples import file_bytes, ids_of, picture


@pytest.fixture
def file(tmp_path):
    return tmp_path / "items.parquet"


def assert_same(original, copy):
    ours, theirs = (list(each.items(vectors=True)) for each in (original, copy))
    assert ours == theirs
    assert [np.asarray(item.vector).tolist() for item in ours] == [
        np.asarray(item.vector).tolist() for item in theirs
    ]
    assert list(original.tags.rows(details=True)) == list(copy.tags.rows(details=True))
    assert original.tags.vocabulary() == copy.tags.vocabulary()


def rewrite(file, **columns):
    table = parquet.read_table(file)
    for name, values in columns.items():
        at = table.schema.get_field_index(name)
        table = table.set_column(at, name, pa.array(values, table.schema.field(at).type))
    parquet.write_table(table, file)


def test_a_copy_holds_searches_and_ranks_the_same(client, animals, file):
    animals.start_session(item="cat-0").apply("feline").wait()
    animals.tags.review(accept=[("dog-1", "dog")], reject=[("dog-3", "cat")])
    animals.tags.alias("kitten", "cat")
    animals.tags.block("rude")
    animals.tags.add("unseen")
    assert animals.export(file) == 120
    assert client.import_collection(f"{animals.name}-copy", file) == Upserted(added=120)
    copy = client.collection(f"{animals.name}-copy")
    assert_same(animals, copy)
    assert set(copy.tags.review_queue()) == set(animals.tags.review_queue()) != set()
    query = {"item": "dog-0", "filter": {"tags": "kitten"}}
    assert copy.search(**query) == animals.search(**query) != []
    rankings = []
    for each in (animals, copy):
        each.wait_indexed()
        rankings.append(each.rank(item="cat-0", relevant=["cat-1"], irrelevant=["dog-0"]).results)
    assert ids_of(rankings[0]) == ids_of(rankings[1])

    copy.delete(filter={"number": {"$gte": 20}})
    copy.update("cat-0", add_tags="stray")
    assert client.import_collection(copy.name, file) == Upserted(40, 1, 79)
    assert_same(animals, copy)


@pytest.mark.parametrize("keep", ["preview", "original"])
def test_images_and_descriptors_come_along(client, name, file, keep):
    photos = client.create_collection(name, encoder="classic", keep=keep)
    large = file_bytes(picture("blue").resize((1500, 1200), Image.Resampling.NEAREST), "BMP")
    photos.upsert(["red", "large", "green"], images=[picture("red"), large, picture("green")])
    photos.upsert(["bare"], [photos.get("red")[0].vector])
    photos.export(file)
    client.import_collection(f"{name}-copy", file)
    copy = client.collection(f"{name}-copy")
    assert (copy.encoder, copy.keep) == ("classic", keep)
    assert copy.image("large", original=keep == "original") == (
        large if keep == "original" else photos.image("large")
    )
    copy.export(again := file.with_name("again.parquet"))
    assert parquet.read_table(again).equals(parquet.read_table(file), check_metadata=True)
    rewrite(file, preview=[None, b"junk", None, None])
    with pytest.raises(InvalidArgument, match='item "green": its preview'):
        client.import_collection(copy.name, file)


@pytest.mark.parametrize("count", [0, 1100])
def test_tags_alone_are_copied_over_any_number_of_pages(client, name, file, count):
    words = client.create_collection(name, encoder=None)
    words.upsert(range(count), tags=[[f"tag {number}"] for number in range(count)])
    assert words.export(file) == client.import_collection(f"{name}-copy", file).added == count
    assert_same(words, client.collection(f"{name}-copy"))


def test_an_export_that_does_not_fit_is_refused(client, name, file):
    shop = client.create_collection(name, dimensions=2)
    shop.upsert(["a"], [[1, 0]])
    shop.export(file)
    client.create_collection(f"{name}-wider", dimensions=3)
    with pytest.raises(FailedPrecondition, match=r"embedding of 2, but .* embedding of 3"):
        client.import_collection(f"{name}-wider", file)
    rewrite(file, assignments=[[("x", "guessed", 1)]])
    with pytest.raises(InvalidArgument, match=r'item "a".*state "guessed"'):
        client.import_collection(name, file)
    table = parquet.read_table(file)
    parquet.write_table(table.drop_columns("vector"), file)
    with pytest.raises(InvalidArgument, match="no column vector"):
        client.import_collection(name, file)
    parquet.write_table(
        table.replace_schema_metadata({"pathwood": json.dumps({"format": 2})}), file
    )
    with pytest.raises(FailedPrecondition, match="format 2"):
        client.import_collection(name, file)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InvalidArgument, match=r"items\.parquet.*cannot be read as Parquet"):
        client.import_collection(name, file)


def test_a_plain_table_becomes_items(client, name, file):
    columns = {
        "sku": [7, 8],
        "clip": [[0.5, 1.0], [1.0, 0.0]],
        "tags": [["red"], None],
        "price": [decimal.Decimal("1.50"), None],
        "weight": [float("nan"), 2.0],
        "seen": pa.array([datetime.datetime.fromisoformat("2020-01-02"), None], pa.timestamp("ns")),
        "shop": pa.array(["north", "south"]).dictionary_encode(),
        "size": [{"sides": [1, 2]}, None],
        "photo": [b"\0", b"\1"],
    }
    parquet.write_table(pa.table(columns), file, row_group_size=1)
    options = {"id_column": "sku", "ignore": "photo"}
    assert client.import_collection(name, file, **options) == Upserted(added=2)
    first, second = client.collection(name).get([7, 8])
    assert (list(first.vector), first.tags, second.tags) == ([0.5, 1], ["red"], [])
    assert first.metadata == {
        "price": 1.5,
        "seen": "2020-01-02T00:00:00",
        "shop": "north",
        "size": {"sides": [1, 2]},
    }
    assert second.metadata == {"weight": 2, "shop": "south"}
    assert client.import_collection(name, file, **options) == Upserted(unchanged=2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"key": ["a"]}, 'no column "id" for ids; name one of "key"'),
        ({"id": [1.5]}, "text or whole numbers"),
        ({"id": ["a", None]}, "has a null"),
        ({"id": ["a", "b", "a"]}, '"a" appears 2 times'),
        ({"id": ["a"], "x": [[1.0]], "y": [[1.0]]}, "name the vector column"),
        ({"id": ["a"], "vector": ["[1, 2]"]}, "lists of numbers"),
        ({"id": ["a"], "tags": ["red"]}, "lists of text"),
        ({"id": ["a"], "photo": [b"\0"]}, 'column "photo" holds binary'),
        ({"id": ["a"], "0": [0.5], "1": [0.5]}, "no column of vectors or of tags"),
    ],
)
def test_a_bad_table_is_refused_before_a_collection_is_made(client, name, file, columns, message):
    parquet.write_table(pa.table(columns), file, row_group_size=1)
    with pytest.raises(InvalidArgument, match=message):
        client.import_collection(name, file)
    with pytest.raises(NotFound):
        client.collection(name)


@pytest.mark.parametrize("vector", [[1.0], [1.0, None], [0.0, 0.0], None])
def test_a_bad_row_is_named_or_skipped(client, name, file, vector):
    parquet.write_table(pa.table({"id": ["good", "bad"], "vector": [[1.0, 0.0], vector]}), file)
    with pytest.raises(InvalidArgument, match='item "bad"'):
        client.import_collection(name, file)
    done = client.import_collection(name, file, on_error="skip")
    assert (done.added, ids_of(done.failures)) == (1, ["bad"])


KEY = uuid.UUID(int=7)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([19.99], pa.float32()), 19.99),
        (pa.array([decimal.Decimal("19.99")]), 19.99),
        (pa.array([{"a": [19.99], "b": float("nan")}]), {"a": [19.99]}),
        (pa.array([[("a", 19.99)]], pa.map_(pa.string(), pa.float32())), {"a": 19.99}),
        (pa.array(['{"a": 1}'], pa.json_()), {"a": 1}),
        (pa.array([KEY.bytes], pa.uuid()), str(KEY)),
        (pa.array([3720 * 10**9], pa.time64("ns")), "01:02:00"),
    ],
)
def test_a_value_is_stored_as_its_writer_would_print_it(client, name, file, column, expected):
    parquet.write_table(pa.table({"id": ["a"], "tags": [None], "value": column}), file)
    client.import_collection(name, file)
    assert client.collection(name).get("a")[0].metadata == {"value": expected}


def test_usual_columns_are_found_in_any_case_and_type(client, name, file):
    columns = {
        "ID": pa.array([KEY.bytes], pa.uuid()),
        "Embeddings": pa.array([[3, 4]], pa.list_(pa.int8())),
        "Tags ": [["red"]],
        "Metadata": ['{"price": 1, "size": 2}'],
        "price": [5],
    }
    parquet.write_table(pa.table(columns), file)
    client.import_collection(name, file)
    (item,) = client.collection(name).get(str(KEY))
    assert (list(item.vector), item.tags) == ([3, 4], ["red"])
    assert item.metadata == {"price": 5, "size": 2}


def test_ids_may_be_a_range_that_pandas_keeps_in_the_header(client, name, file):
    index = {"kind": "range", "name": "id", "start": 10, "stop": 16, "step": 2}
    header = {"pandas": json.dumps({"index_columns": [index]})}
    table = pa.table({"tags": [["a"], ["b"], ["c"]]}, metadata=header)
    parquet.write_table(table, file, row_group_size=2)
    client.import_collection(name, file)
    tags = {item.id: item.tags for item in client.collection(name).items()}
    assert tags == {"10": ["a"], "12": ["b"], "14": ["c"]}


def test_a_date_out_of_range_names_its_column(client, name, file):
    never = pa.array([2**63 - 1], pa.timestamp("us"))
    parquet.write_table(pa.table({"id": ["a"], "tags": [None], "until": never}), file)
    with pytest.raises(InvalidArgument, match='column "until"'):
        client.import_collection(name, file)


def test_an_export_that_another_program_saved_is_not_misread(client, animals, file):
    animals.export(file)
    table, copy = parquet.read_table(file), f"{animals.name}-copy"
    parquet.write_table(table.append_column("price", [range(120)]), file)
    with pytest.raises(InvalidArgument, match='"price" was added'):
        client.import_collection(copy, file)
    parquet.write_table(table.replace_schema_metadata(), file)
    with pytest.raises(InvalidArgument, match=f"dropped its header.*{', '.join(EXPORT_ONLY)}"):
        client.import_collection(copy, file)
    client.import_collection(copy, file, ignore=EXPORT_ONLY)
    assert_same(animals, client.collection(copy))


def test_a_large_image_may_go_or_change_during_an_export(client, name, file, monkeypatch):
    photos = client.create_collection(name, encoder="classic", keep="original")
    large = file_bytes(picture("blue").resize((800, 600)), "BMP")
    fetch = photos.image

    def export_despite(write):
        photos.upsert(["large", "small"], images=[large, picture("red")])
        monkeypatch.setattr(photos, "image", lambda *ids, **how: write() and fetch(*ids, **how))
        return photos.export(file)

    assert export_despite(lambda: photos.delete("large")) == 1
    with pytest.raises(Conflict, match="another image"):
        export_despite(lambda: photos.upsert("large", images=[picture("green")]))
