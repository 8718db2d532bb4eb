from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.squares import draw, load, save, save_series, taught, truth

SHARP = ("-o", "scales=[0.1]", "-o", "features_per_split=8")


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    """Three images, and black and white truth for two of them."""
    monkeypatch.chdir(tmp_path)
    for seed, stem in enumerate("abc"):
        save(Path(f"images/{stem}.png"), draw(truth(), seed))
    for stem in "ab":
        save(Path(f"truth/{stem}.png"), 255 * (truth() - 1))


@pytest.fixture
def squares(client, name):
    return taught(client, name)[0].name


def test_train_evaluate_and_predict_from_folders(run, ask, name):
    train = ("segment", "train", name, "images", "truth", *SHARP)
    assert "--background" in run(*train, code=4).stderr
    trained = ask(*train, "--background", 1)
    assert trained["classes"] == [1, 255]
    assert [each["name"] for each in trained["canvases"]] == ["a.png", "b.png"]
    assert "another mode" in run(*train, "--mode", "object", code=2).stderr

    evaluate = ("segment", "evaluate", name, "images", "truth", "--background", 1)
    assert ask(*evaluate)["classes"]["255"] == {
        "pixels": 456,
        "sensitivity": 1,
        "dice": 1,
        "iou": 1,
    }
    assert "G-mean" in run("segment", "evaluate", name).stdout
    run("segment", "evaluate", name, "images", code=2)

    predict = ("segment", "predict", name, "images", "--output", "images/out.v2")
    assert ask(*predict, "--write", "labels", "--write", "objects")["counts"] == {"added": 3}
    assert_array_equal(load("images/out.v2/c_labels.png") == 255, truth() == 2)
    Path("images/broken.png").write_text("no picture")
    report = run(*predict, "--write", "labels", "--write", "objects", code=8).stdout
    assert '"broken.png"' in report
    assert "1 failed, 3 unchanged" in report


def test_a_background_that_is_not_the_lowest_class_is_remembered(run, ask, name):
    save(Path("one.png"), truth() - 1)
    run("segment", "train", name, "images/a.png", "one.png", "--background", 2, *SHARP)
    run("segment", "predict", name, "images/a.png", "--output", "a.png", "--write", "cutout")
    assert_array_equal(load("a.png")[..., 3] > 0, truth() == 2)
    assert ask("segment", "evaluate", name, "images/a.png", "one.png")["classes"].keys() == {
        "1",
        "2",
    }


def test_one_image_is_written_to_a_file(run, ask, squares):
    predict = ("segment", "predict", squares)
    table = ask(*predict, "images/a.png", "--output", "a.csv", "--write", "objects", "--class", 1)
    assert len(Path(table["files"][0]).read_text().splitlines()) == 2
    save_series(Path("scan"), draw(truth(3)))
    run(*predict, "scan", "--output", "scan.nii.gz", "--min-size", 100)
    mask = nibabel.load("scan.nii.gz")
    assert (mask.header.get_zooms(), np.sum(mask.get_fdata() == 2)) == ((0.5, 0.5, 2), 3 * 192)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("images/a.png --output images/../images/a.png", "overwrite"),
        ("images --output images", "overwrite"),
        ("images --output a.tif", "a folder as --output"),
        ("images/a.png --output a.tif --write labels --write overlay", "need a folder"),
        ("--collection photos --output a.tif", "need a folder"),
        ("--output out", "either SOURCE"),
        ("images --previews --output out", "either SOURCE"),
        ("images/a.png --output a.jpg", ".png"),
    ],
)
def test_predict_refuses_before_it_writes(run, squares, arguments, cause):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert cause in run("segment", "predict", squares, *arguments.split(), code=2).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_collections_results_are_fetched_later(run, ask, squares):
    run("ingest", squares, "images", "--encoder", "classic", "--keep", "original")
    predict = ("segment", "predict", squares, "--collection", squares, "--output", "out")
    job = ask(*predict, "--no-wait")["id"]
    run("jobs", "wait", job)
    files = ask("segment", "results", job, "--output", "out")["files"]
    assert sorted(files) == [f"out/{stem}_labels.png" for stem in "abc"]
    run("segment", "results", "absent", "--output", "out", code=3)


def test_segmenters_are_created_configured_and_deleted(run, ask, name):
    for option in ("name=other", "leaves=3", "trees=0", "mode=blob"):
        run("segment", "create", name, "-o", option, code=2)
    assert ask("segment", "create", name, "-o", "mode=object")["mode"] == "object"
    run("segment", "create", name, code=4)
    assert ask("segment", "configure", name, "-o", "trees=5")["trees"] == 5
    run("segment", "configure", name, "-o", "normalisation=none", code=2)
    assert name in run("segment", "list").stdout
    run("segment", "predict", name, "images", "--output", "out", code=4)
    run("segment", "delete", name, stdin="n\n", code=1)
    assert ask("segment", "delete", name, "--yes") == {"deleted": name}
    assert name not in [each["name"] for each in ask("segment", "list")]
    run("segment", "configure", name, code=3)


def test_a_model_is_exported_and_imported(run, ask, squares):
    assert ask("segment", "export", squares, "model.bin") == {"files": ["model.bin"]}
    assert ask("segment", "import", f"{squares} copy", "model.bin")["trees"] == 8
    run("segment", "predict", f"{squares} copy", "images/c.png", "--output", "c.png")
    assert_array_equal(load("c.png"), truth())
    assert "not a segmenter" in run("segment", "import", "bad", "images/a.png", code=2).stderr


def test_a_canvas_is_painted_stroke_by_stroke(run, ask, name):
    run("segment", "create", name, *SHARP)
    np.save("stack.npy", draw(truth(3)))
    add = ("canvas", "add", name, "stack.npy")
    assert "axes" in run(*add, code=2).stderr
    added = ask(*add, "--axes", "ZYX", "--spacing", "2,0.5,0.5", "--unit", "um")
    assert (added["shape"], added["spacing"], added["unit"]) == ([3, 40, 56], [2, 0.5, 0.5], "µm")

    canvas = (name, "stack.npy")
    run("canvas", "undo", *canvas, code=4)
    line = ("canvas", "draw", *canvas, "0,22", "55,22", "--label", 1)
    run(*line, code=2)
    assert ask(*line, "--at", "z=1") == {"stroke": 1, "classes": [], "suggestions": []}
    scribble = ("canvas", "scribble", *canvas, "truth/a.png", "--at", "z=0", "--background", 1)
    assert ask(*scribble)["classes"] == [1, 255]
    ask("canvas", "export", *canvas, "mask.npy")
    assert_array_equal(np.load("mask.npy") == 255, truth(3) == 2)
    assert "Took back stroke 2" in run("canvas", "undo", *canvas).stdout
    run("canvas", "export", *canvas, "mask.npy", code=4)
    assert [each["strokes"] for each in ask("canvas", "list", name)] == [1]
    run("segment", "delete", name, "--canvas", "stack.npy", "--yes")
    assert ask("canvas", "list", name) == []
    run("canvas", "undo", *canvas, code=3)


def test_classes_are_named_and_listed(run, squares):
    run("segment", "classes", squares, 2, "Square", "--colour", "#ff0000")

    assert run("segment", "classes", squares).stdout.split()[-3:] == ["2", "Square", "#ff0000"]
    run("segment", "classes", squares, 2, code=2)


def test_a_view_is_written_as_png(run, squares):
    run("canvas", "add", squares, "images/c.png")
    view = ("canvas", "view", squares, "c.png")

    run(*view, "part.png", "--box", "2,4,20,10", "--contrast", "0,255")
    run(*view, "mask.png", "--layer", "mask", "--step", 2)

    assert_array_equal(load("part.png"), load("images/c.png")[4:10, 2:20])
    assert_array_equal(load("mask.png"), truth()[::2, ::2])
    run(*view, "part.tif", code=2)
