"""The Segment screen's whole task, from an empty page to a folder of masks."""

import csv
import io
import zipfile
from urllib.parse import quote

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

from tests.page.browsing import MARKUP, audit, button, choose, download, drop
from tests.page.easel import Easel
from tests.services.segmentation.fields import cells, dice, fluorescence, photo, strokes

BLUE = "#56b4e9"

pytestmark = pytest.mark.page


def saved(page, control):
    """The name and the bytes of what a click downloads."""
    with page.expect_download() as started:
        control.click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def visit(page, segmenter):
    page.goto(f"#/segment/{quote(segmenter.name)}")


def unzip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: io.BytesIO(archive.read(name)) for name in archive.namelist()}


def discs(seed=0):
    """Six cells. The row 80 is clear of them, and the row 40 runs through three."""
    centres = np.zeros((160, 192), bool)
    centres[40::80, 30::60] = True
    inside = ndimage.distance_transform_edt(~centres) <= 14
    return inside, fluorescence(inside, seed=seed)


def test_painting_from_nothing_to_an_export(page, client, name, tmp_path):
    inside, image = discs()
    tifffile.imwrite(tmp_path / "well 1.tif", image)
    page.goto("#/segment")
    button(page, "New segmenter").click()
    page.get_by_label("Name").fill(name)
    audit(page)
    button(page, "Create").click()
    choose(page, "Add images", tmp_path / "well 1.tif")
    easel = Easel(page, inside.shape)

    expect(page.get_by_text("paint a few examples of Background")).to_be_visible()
    easel.drag((5, 80), (185, 80))
    easel.drag((47, 20), (47, 60))
    expect(page.get_by_text("Now choose Object")).to_be_visible()
    button(page, "Export").click()
    expect(page.get_by_text("Paint two classes first")).to_be_visible()
    page.keyboard.press("Escape")

    button(page, "Rename Object").click()
    page.keyboard.type(f"{MARKUP}\n")
    button(page, MARKUP).click()
    easel.drag((18, 40), (42, 40))
    easel.drag((90, 108), (90, 132))
    overlay = easel.tinted(BLUE)
    assert dice(overlay + 1, inside) > 0.9
    audit(page)

    button(page, "Export").click()
    file_name, data = saved(page, button(page, "Download"))
    assert file_name == "well 1_labels.tif"
    assert np.array_equal(tifffile.imread(io.BytesIO(data)) == 2, overlay)

    button(page, "Export").click()
    page.get_by_role("checkbox", name="Measurements").check()
    page.get_by_text("Clean up the objects").click()
    page.get_by_label("Remove specks").fill("20")
    audit(page)
    _, model = saved(page, button(page, "Save the model"))
    files = unzip(download(page, button(page, "Download")))
    table = files["objects.csv"].read().decode("utf-8-sig")
    assert [row["class_name"] for row in csv.DictReader(table.splitlines())] == [MARKUP] * 6

    (tmp_path / f"{name} copy.safetensors").write_bytes(model)
    page.goto("#/segment")
    choose(page, "Import a model", tmp_path / f"{name} copy.safetensors")
    button(page, "Import").click()
    expect(page.get_by_text("Add an image to paint on")).to_be_visible()
    assert dice(client.segmenter(f"{name} copy").predict(discs(1)[1]).mask, inside) > 0.9


@pytest.fixture
def segmenter(client, name):
    segmenter = client.create_segmenter(name)
    segmenter.name_class(1, "Background")
    segmenter.name_class(2, "Cell")
    return segmenter


@pytest.fixture
def show(page, segmenter):
    def add_and_show(image, shape=None, **layout):
        canvas = segmenter.add_image(image, MARKUP, **layout)
        visit(page, segmenter)
        return canvas, Easel(page, shape or canvas.shape[-2:])

    return add_and_show


def test_erasing_undoing_and_redoing(page, show):
    canvas, easel = show(discs()[1])
    page.keyboard.press("2")
    page.keyboard.type("]]")
    easel.drag((20, 80), (120, 80))
    easel.settle()
    painted = canvas.labels
    assert np.flatnonzero(painted[:, 70]).tolist() == [78, 79, 80, 81, 82]

    page.keyboard.press("e")
    easel.drag((70, 60), (70, 100))
    easel.settle()
    erased = canvas.labels
    assert np.flatnonzero((painted != erased).any(axis=0)).tolist() == [68, 69, 70, 71, 72]

    for key, expected in (("Control+z", painted), ("Control+Shift+z", erased)):
        page.keyboard.press(key)
        easel.settle()
        assert np.array_equal(canvas.labels, expected)
    page.reload()
    assert np.array_equal(easel.tinted(BLUE, "strokes"), erased == 2)
    for _ in range(4):
        page.keyboard.press("Control+z")
    expect(button(page, "Undo")).to_be_disabled()
    assert not easel.seen("strokes").any()
    assert not canvas.labels.any()


def test_classes_are_added_coloured_and_hidden(page, show, client, segmenter):
    inside, image = discs()
    canvas, easel = show(image)
    button(page, "Add a class").click()
    page.get_by_label("Name of the class").fill("Nucleus")
    page.keyboard.press("Enter")
    page.get_by_label("Colour of Nucleus").fill("#ff0000")
    easel.drag((18, 40), (42, 40))
    button(page, "Background").click()
    easel.drag((5, 80), (185, 80))
    assert easel.tinted("#ff0000")[ndimage.binary_erosion(inside, iterations=3)].all()

    button(page, "Show Background in the mask").click()
    button(page, "Hide Nucleus in the mask").click()
    assert np.array_equal(easel.seen("overlay")[..., 3] > 0, canvas.segment().mask == 1)
    page.keyboard.press("u")
    assert np.array_equal(easel.seen("overlay")[..., 3], canvas.view("uncertainty"))
    button(page, "Remove Cell").click()
    button(page, "Export").click()
    expect(page.get_by_role("dialog").get_by_label("Nucleus")).to_be_checked()
    assert client.segmenter(segmenter.name).classes == {
        1: ("Background", "#e69f00"),
        3: ("Nucleus", "#ff0000"),
    }


def test_a_large_image_is_painted_at_the_right_pixel_and_never_sent_whole(page, show):
    image = np.full((3000, 9000, 3), 90, np.uint8)
    image[2050:2170, 6950:7070] = (0, 0, 255)
    image[2111, 7003] = (255, 0, 0)
    sent = []
    page.on("response", lambda reply: reply.url.endswith("/tile") and sent.append(reply))
    canvas, easel = show(image)

    page.mouse.move(*easel.find((0, 0, 255)))
    for _ in range(16):
        page.mouse.wheel(0, -100)
    before = easel.find((255, 0, 0))
    # A pause ends the wheel's turn, and a trackpad's small steps then move the image.
    page.wait_for_timeout(300)
    page.mouse.wheel(10, 20)
    assert np.subtract(before, easel.find((255, 0, 0))) == pytest.approx((10, 20), abs=1)
    page.keyboard.down("Space")
    page.mouse.down()
    page.mouse.move(*np.add(easel.on_page((7010, 2110)), (-120, -60)).tolist())
    page.mouse.up()
    page.keyboard.up("Space")
    page.get_by_role("slider", name="Size").fill("0")
    page.mouse.click(*easel.find((255, 0, 0)))
    easel.settle()

    assert np.argwhere(canvas.labels).tolist() == [[2111, 7003]]
    assert sum(int(reply.headers["content-length"]) for reply in sent) < image.nbytes / 3


def test_a_stack_asks_for_its_axes_and_is_painted_by_slice(
    page, expected_errors, segmenter, tmp_path
):
    stack = np.zeros((2, 5, 40, 60), np.uint16)
    stack += 100 * np.arange(10, dtype=np.uint16).reshape(2, 5, 1, 1)
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    expected_errors.append("status of 400")
    visit(page, segmenter)
    choose(page, "Add images", tmp_path / "stack.tif")
    page.get_by_role("radio", name="2 time points × 5 slices × 40 rows × 60 columns").check()
    audit(page)
    button(page, "Add the image").click()
    easel = Easel(page, (40, 60))
    for end, level in (("black", "0"), ("white", "1020")):
        page.get_by_label(f"Exact {end} level").fill(level)
        page.keyboard.press("Enter")
    assert easel.seen("image")[0, 0, 0] == 200 / 4

    easel.stage.focus()
    page.keyboard.type(".>")
    assert easel.seen("image")[0, 0, 0] == 800 / 4
    easel.drag((7, 9))
    page.get_by_role("slider", name="Slice").fill("1")
    assert not easel.seen("strokes").any()
    page.get_by_role("radio", name="YZ").check()
    Easel(page, (5, 40)).drag((11, 1))
    audit(page)

    painted = np.argwhere(segmenter.canvas("stack.tif").labels).tolist()
    assert painted == [[1, 1, 11, 30], [1, 3, 9, 7]]


def test_a_nifti_volume_keeps_its_axes_and_the_shape_of_its_voxels(page, show, tmp_path):
    inside = cells(12, (60, 40, 9), radius=7)
    volume = nibabel.Nifti1Image(fluorescence(inside), np.diag([1, 2, 1, 1]))
    nibabel.save(volume, tmp_path / "scan.nii.gz")
    canvas, easel = show(tmp_path / "scan.nii.gz", (40, 60))
    mask = canvas.scribble(strokes(inside, 4)).mask
    page.reload()

    assert easel.scale[1] / easel.scale[0] == pytest.approx(2, 0.01)
    assert np.array_equal(easel.tinted(BLUE), mask[:, :, 4].T == 2)


def test_channels_are_chosen(page, show):
    picture, _ = photo()
    _, easel = show(picture)
    assert np.array_equal(easel.seen("image")[..., :3], picture)

    for channel in ("Red", "Blue"):
        page.get_by_role("checkbox", name=channel).uncheck()
    assert np.array_equal(easel.seen("image")[..., 0], picture[..., 1])


def test_strokes_keep_their_order_while_the_server_is_slow(page, show):
    canvas, easel = show(discs()[1])
    held = []
    page.route("**/strokes", lambda route: held.append(route))
    for column in range(10, 18):
        page.keyboard.press(str(1 + column % 2))
        easel.drag((column, 80), (100, 80))
    page.keyboard.press("Control+z")
    assert len(held) == 1
    assert canvas.refresh().strokes == 0

    page.unroute("**/strokes")
    easel.settle()
    assert canvas.labels[80, 9:19].tolist() == [0, 1, 2, 1, 2, 1, 2, 1, 1, 1]


def test_a_failed_stroke_is_shown_and_stored_once(page, expected_errors, segmenter):
    canvas = segmenter.add_image(discs()[1])
    expected_errors.append("net::ERR_FAILED")
    visit(page, segmenter)
    easel = Easel(page, canvas.shape)

    def lose_the_receipt(route):
        route.fetch()
        route.abort()

    page.route("**/strokes", lose_the_receipt)
    easel.drag((10, 10))
    easel.drag((20, 20))
    warning = page.get_by_role("alert").filter(has_text="2 changes are not saved yet")
    expect(warning).to_be_visible()
    audit(page)
    page.unroute("**/strokes")
    expect(page.get_by_text("All strokes are saved")).to_be_visible()
    easel.settle()

    assert canvas.refresh().strokes == 2
    assert np.argwhere(canvas.labels).tolist() == [[10, 10], [20, 20]]


def test_a_finger_and_a_pen_paint_and_two_fingers_zoom(page, show):
    canvas, easel = show(discs()[1])
    touchscreen = page.context.new_cdp_session(page)

    def touch(*steps):
        for kind, points in zip(("touchStart", "touchMove", "touchEnd"), (*steps, ()), strict=True):
            places = [dict(zip("xy", easel.on_page(each), strict=True)) for each in points]
            touchscreen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": places})

    touch([(20, 30)], [(60, 30)])
    x, y = easel.on_page((61, 30))
    for kind in ("mousePressed", "mouseReleased"):
        pen = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"}
        touchscreen.send("Input.dispatchMouseEvent", pen)
    # Once there is a pen, a finger is a resting hand.
    touch([(20, 50)], [(21, 50)])
    touch([(80, 80), (112, 80)], [(64, 80), (128, 80)])
    easel.settle()

    assert np.argwhere(canvas.labels).tolist() == [[30, column] for column in range(20, 62)]
    zoom = int(page.get_by_title("Zoom to 100%").inner_text().removesuffix("%"))
    assert zoom == pytest.approx(200 * easel.scale[0], 0.02)


def test_a_dropped_folder_is_added_and_painted_by_keyboard(
    page, expected_errors, segmenter, tmp_path
):
    (tmp_path / "plate/day #2").mkdir(parents=True)
    Image.fromarray(discs()[1][:159, :191]).save(tmp_path / "plate/day #2/100%.png")
    (tmp_path / "plate/broken.tif").write_text("no picture")
    expected_errors.append("status of 400")
    visit(page, segmenter)
    button(page, "Add images").wait_for()

    drop(page, tmp_path / "plate")
    expect(page.get_by_role("dialog")).to_contain_text("broken.tif")
    page.keyboard.press("Escape")
    easel = Easel(page, (159, 191))
    for key in ("2", "Enter", "ArrowRight", "Enter"):
        easel.stage.press(key)
    easel.settle()

    painted = np.argwhere(segmenter.canvas("day #2/100%.png").labels == 2).tolist()
    assert painted == [[79, 95], [79, int(95.5 + 48 / easel.scale[0])]]


def test_a_folder_is_segmented_and_downloaded(page, show, segmenter, tmp_path):
    inside, image = discs()
    canvas, _ = show(image)
    canvas.scribble(strokes(inside), predict=False)
    truths = {"a": cells(seed=1, radius=14), "day 2/b": cells(seed=2, radius=14)}
    (tmp_path / "plate/day 2").mkdir(parents=True)
    for stem, truth in truths.items():
        Image.fromarray(fluorescence(truth)).save(tmp_path / f"plate/{stem}.png")
    (tmp_path / "plate/broken.tif").write_text("no picture")
    (tmp_path / "plate/notes.txt").write_text("passed over")

    button(page, "Run on a folder").click()
    button(page, "Choose a folder").wait_for()
    drop(page, tmp_path / "plate")
    button(page, "Segment 3 images").click()
    expect(page.get_by_text("1 failed")).to_be_visible(timeout=60_000)
    audit(page)
    masks = unzip(download(page, page.get_by_role("link", name="Download")))

    assert len(segmenter.canvases()) == 1
    assert masks.keys() == {f"{stem}_labels.png" for stem in truths}
    for stem, truth in truths.items():
        assert dice(np.array(Image.open(masks[f"{stem}_labels.png"])), truth) > 0.9


def test_a_run_is_stopped(page, show, tmp_path):
    inside, image = discs()
    show(image)[0].scribble(strokes(inside), predict=False)
    Image.fromarray(image).save(tmp_path / "a.png")
    page.route("**/segmenter-uploads*", lambda _: None)

    button(page, "Run on a folder").click()
    choose(page, "Choose a folder", tmp_path)
    button(page, "Segment 1 image").click()
    button(page, "Stop").click()

    expect(page.get_by_text("Stopped")).to_be_visible()


def test_images_and_segmenters_are_deleted(page, show, client, segmenter):
    show(discs()[1])
    button(page, "Remove this image").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    button(page, "Remove").click()
    expect(page.get_by_text("Add an image to paint on")).to_be_visible()

    button(page, "Delete this segmenter").click()
    button(page, "Delete").click()
    expect(button(page, "New segmenter")).to_be_visible()
    assert segmenter.name not in [each.name for each in client.segmenters()]
