import pytest

from pathwood import InvalidArgument
from pathwood.segmentation.series import find_images, labelled_images
from tests.squares import draw, save_series, truth


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names_in(found, folder):
    return {
        image: [path.relative_to(folder).as_posix() for path in paths]
        for image, paths in found.files.items()
    }


@pytest.mark.parametrize("names", ["{}.dcm", "IM{}", "1.2.840.{}"])
def test_a_dicom_series_is_one_image(tmp_path, names):
    save_series(tmp_path / "one", draw(truth(3)), names=names)
    save_series(tmp_path / "two", draw(truth(2)), "1.3", "a{}.dcm")
    save_series(tmp_path / "two", draw(truth(4)), "1.4", "b{}.dcm")
    touch(tmp_path, "DICOMDIR")
    found = find_images(tmp_path)
    sizes = {image: len(paths) for image, paths in found.files.items()}
    assert (sizes, found.failures) == ({"one": 3, "two/a1.dcm": 2, "two/b1.dcm": 4}, {})


@pytest.mark.parametrize(
    ("channels", "files", "image"),
    [
        (["_gfp", "_dapi"], ["a_gfp.tif", "a_dapi.tif"], "a.tif"),
        (["_ch1", "_ch10"], ["a_ch1.tif", "a_ch10.tif"], "a.tif"),
        (["dapi", "gfp"], ["dapi/a.tif", "gfp/a.tif"], "a.tif"),
        (["dapi", "gfp"], ["a/dapi.tif", "a/gfp.tif"], "a.tif"),
        (["dapi", "gfp"], ["dapi.tif", "gfp.tif"], "image.tif"),
        (["_dapi", "_gfp"], ["run_dapi/a_dapi.tif", "run_dapi/a_gfp.tif"], "run_dapi/a.tif"),
    ],
)
def test_channel_files_are_joined_in_the_order_given(tmp_path, channels, files, image):
    touch(tmp_path, *files)
    assert names_in(find_images(tmp_path, channels), tmp_path) == {image: files}


def test_files_that_make_no_whole_image_are_failures(tmp_path):
    touch(tmp_path, "a_dapi.tif", "merged.tif")
    save_series(tmp_path / "scan_gfp", draw(truth(2)))
    found = find_images(tmp_path, ["_dapi", "_gfp"])
    assert found.files == {}
    assert "no file for the channel _gfp" in found.failures["a.tif"]
    assert "none of _dapi, _gfp" in found.failures["merged.tif"]
    assert "DICOM series" in found.failures["scan_gfp"]


def test_label_files_are_matched_by_name(tmp_path):
    touch(tmp_path, "a.nii.gz", "b.ome.tif", "unlabelled.png", "truth/a.nii", "truth/b_mask.png")
    pairs = labelled_images(tmp_path, tmp_path / "truth")
    assert {image: labels.name for image, (_, labels) in pairs.items()} == {
        "a.nii.gz": "a.nii",
        "b.ome.tif": "b_mask.png",
    }
    touch(tmp_path, "truth/c.png", "other.czi")
    with pytest.raises(InvalidArgument, match=r'"c\.png" has no image.*name each label file'):
        labelled_images(tmp_path, tmp_path / "truth")


def test_label_files_may_lie_beside_their_images(tmp_path, monkeypatch):
    touch(tmp_path, "a.png", "a_labels.png", "b.png")
    monkeypatch.chdir(tmp_path.parent)
    pairs = labelled_images(tmp_path, tmp_path.relative_to(tmp_path.parent))
    assert [(image, labels.name) for image, (_, labels) in pairs.items()] == [
        ("a.png", "a_labels.png")
    ]
