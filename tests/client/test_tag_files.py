import csv
import json

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import pathwood

AWKWARD = ["=1+1", "'=2", "-5", "@home", "007", "NA", 'say "hi", now', "ünï", "1e5"]


@pytest.fixture
def empty(client, name):
    return client.create_collection(name, encoder=None)


@pytest.fixture
def write(tmp_path):
    def write(text, name="tags.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def tags_by_id(collection):
    return {item.id: item.tags for item in collection.items()}


def test_every_form_gives_the_same_tags(client, name, write, tmp_path):
    parquet.write_table(
        pa.table({"id": [1, 2], "tags": [["sky", "sea"], ["sky"]]}), tmp_path / "wide.parquet"
    )
    parquet.write_table(
        pa.table({"id": ["1", "1", "2"], "tag": ["sky", "sea", "sky"]}), tmp_path / "long.parquet"
    )
    lines = [{"id": 1, "tags": ["sky", "sea"]}, {"id": "2", "tag": "sky"}]
    forms = [
        (write("id,tag\n1,sky\n2,sky\n1,sea\n1,SKY\n", "long.csv"), {}),
        (write("id,tags\n1,sky; sea\n2,sky\n", "wide.csv"), {"tag_separator": ";"}),
        (write("1,sky sea\n2,sky\n", "bare.csv"), {"tag_separator": " ", "header": False}),
        (write("\n".join(map(json.dumps, lines)) + "\n\n", "tags.jsonl"), {}),
        (write("id,Tag 1,Tag 2\n1,sky,sea\n2,sky,\n", "columns.csv"), {}),
        (tmp_path / "wide.parquet", {}),
        (tmp_path / "long.parquet", {}),
    ]
    for number, (path, options) in enumerate(forms):
        collection = client.create_collection(f"{name}-{number}", encoder=None)
        assert collection.tags.import_file(path, **options).added == 2
        assert tags_by_id(collection) == {"1": ["sky", "sea"], "2": ["sky"]}
        assert collection.tags.import_file(path, **options).unchanged == 2


def test_open_images_labels_keep_their_confidences_and_get_their_names(empty, write):
    labels = write(
        "ImageID,Source,LabelName,Confidence\n"
        "0a,verification,/m/1,1\n0a,machine,/m/2,0.7\n0a,machine,/m/3,0.9\n0a,verification,/m/3,0\n"
    )
    empty.tags.import_file(
        labels, names=write('/m/1,Tree\n/m/2,"Cat, tabby"\n/m/3,Dog\n', "names.csv")
    )
    assert [tuple(row.values()) for row in empty.tags.rows(details=True)] == [
        ("0a", "Tree", 1, "given"),
        ("0a", "Cat, tabby", 0.7, "given"),
        ("0a", "Dog", 0, "rejected"),
    ]
    assert tags_by_id(empty) == {"0a": ["Tree", "Cat, tabby"]}
    empty.tags.import_file(write("id,tag\n0a,Dog\n"))
    assert tags_by_id(empty) == {"0a": ["Dog"]}


def test_rows_that_match_no_item_are_counted_and_listed(client, name, write):
    collection = client.create_collection(name, dimensions=1)
    collection.upsert(["a.jpg", "b.jpg", "b.png"], [[1]] * 3)
    done = collection.tags.import_file(write("id,tag\na,x\nghost,x\nghost,y\nb.png,y\n"))
    assert (done.updated, done.unmatched, done.unmatched_rows) == (2, ["ghost"], 2)
    with pytest.raises(pathwood.InvalidArgument, match=r'both "b.jpg" and "b.png"'):
        collection.tags.import_file(write("id,tag\na,z\nb,z\n"))
    assert tags_by_id(collection) == {"a.jpg": ["x"], "b.jpg": [], "b.png": ["y"]}


def test_only_an_empty_collection_gains_items_unasked(empty, write):
    empty.upsert(["a"], tags=[[]])
    table = write("id,tag\na,x\nb,x\n")
    assert empty.tags.import_file(table).unmatched == ["b"]
    assert empty.tags.import_file(table, create_items=True).added == 1


def test_importing_again_leaves_verdicts_standing(empty, write):
    empty.tags.import_file(write("id,tag\na,old\na,wrong\n"))
    empty.tags.review(accept=[("a", "found")], reject=[("a", "wrong")])
    empty.tags.import_file(write("id,tag\na,new\na,wrong\na,found\n"))
    empty.tags.import_file(write("id,tag\na,new\na,wrong\n"))
    assert tags_by_id(empty) == {"a": ["new", "found"]}
    empty.upsert(["a"], tags=[["wrong"]])
    assert tags_by_id(empty) == {"a": ["wrong", "found"]}


@pytest.mark.parametrize(
    ("name_", "text", "cause"),
    [
        ("t.csv", "id,tag,confidence\na,x,1\nb,y,87\n", 'line 3: the confidence "87"'),
        ("t.csv", f"id,tag\na,x\nb,{'y' * 300}\n", "longer than"),
        ("t.jsonl", '{"id": "a", "tag": "x"}\n{"id": "b", "tags": [{}]}', "neither a tag nor"),
    ],
)
def test_a_bad_item_is_reported_and_the_rest_go_on(empty, write, name_, text, cause):
    (failure,) = empty.tags.import_file(write(text, name_)).failures
    assert failure.id == "b"
    assert cause in failure.message
    assert tags_by_id(empty) == {"a": ["x"]}


def test_an_upsert_keeps_what_an_import_found_absent(empty, write):
    empty.tags.import_file(write("id,tag,confidence\na,x,0\na,y,0\n"))
    empty.upsert(["a"], tags=[["y"]])
    assert {row["tag"]: row["confidence"] for row in empty.tags.rows(details=True)} == {
        "x": 0,
        "y": 1,
    }


def test_machine_tags_in_a_detailed_export_do_not_become_given(animals, tmp_path):
    job = animals.spread_labels({"ant-1": "small", "dog-1": "large"}).wait()
    animals.tags.export_file(tmp_path / "out.csv", details=True)
    assert animals.tags.import_file(tmp_path / "out.csv").updated == 0
    assert job.revert_tags() == 120


@pytest.mark.parametrize(
    ("name_", "text", "cause"),
    [
        ("t.csv", "photo,keyword\n1.jpg,cat\n2.jpg,path\n3.jpg,tree\n", "no header row"),
        ("t.csv", "id,keywords,labels\na,x,y\n", 'no "tag" column'),
        ("t.jsonl", '{"id": "a", "tag": "x"}\n{oops\n', "line 2: it is not JSON"),
        ("t.parquet", "id,tag\n", "not a sound Parquet file"),
    ],
)
def test_a_bad_file_names_its_fault_and_changes_nothing(empty, write, name_, text, cause):
    with pytest.raises(pathwood.InvalidArgument, match=cause):
        empty.tags.import_file(write(text, name_))
    assert empty.count() == 0


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_an_export_imports_as_the_same_tags(client, empty, tmp_path, suffix):
    empty.upsert(["=id"], tags=[AWKWARD])
    empty.tags.export_file(tmp_path / f"out{suffix}", details=True)
    copy = client.create_collection(f"{empty.name}-copy", encoder=None)
    copy.tags.import_file(tmp_path / f"out{suffix}")
    assert tags_by_id(copy) == {"=id": AWKWARD}


def test_tags_stay_text_in_a_spreadsheet(empty, tmp_path):
    empty.upsert(["a"], tags=[AWKWARD])
    for suffix in (".xlsx", ".csv"):
        empty.tags.export_file(tmp_path / f"out{suffix}")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(tag, "s") for tag in AWKWARD]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [row for row in csv.DictReader(file) if row["tag"][0] in "=+-@"]
