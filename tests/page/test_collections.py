import re
import unicodedata

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.browsing import AWKWARD, MARKUP, audit, button, choose, dialog, drop
from tests.samples import ids_of, picture, write_photos

pytestmark = pytest.mark.page


def tiles(page):
    return page.locator(".tile-face")


def add_filter(page, field, test, value):
    button(page, "Filter").click()
    dialog(page).get_by_label("Field").select_option(field)
    dialog(page).get_by_label("Test").select_option(test)
    dialog(page).get_by_label("Value").fill(value)
    button(page, "Add filter").click()


@pytest.fixture
def untidy(tmp_path, name):
    folder = tmp_path / name
    write_photos(folder, each=10)
    for seed, stem in enumerate(AWKWARD):
        picture("red", seed + 100).save(folder / f"{unicodedata.normalize('NFD', stem)}.PNG")
    for hidden in (".thumb.png", ".cache/a.png", "__MACOSX/b.png"):
        (folder / hidden).parent.mkdir(exist_ok=True)
        picture("blue").save(folder / hidden)
    (folder / "notes.txt").write_text("not an image")
    (folder / "film.mov").write_text("nor this")
    (folder / f"{MARKUP}.jpg").write_text("nor this")
    return folder


def test_a_dropped_folder_becomes_the_collection_that_the_client_makes(page, client, name, untidy):
    page.goto("/")
    expect(button(page, "New collection")).to_be_visible()
    drop(page, untidy)
    expect(page.get_by_label("Name")).to_have_value(name)
    page.get_by_label("By colour, texture and shape").check()
    audit(page)
    button(page, "Create and add 39 files").click()
    expect(page.get_by_text("Done · 36 added · 2 failed · 1 skipped")).to_be_visible()
    expect(page.get_by_text("36 items")).to_be_visible()
    for stem in (MARKUP, "=1+1", '"quoted", it\'s'):
        shown = page.get_by_alt_text(f"{stem}.PNG", exact=True)
        expect(shown).to_have_js_property("naturalWidth", 64)
    audit(page)

    button(page, "See what was left out").click()
    expect(dialog(page).locator("td:first-child")).to_have_text(["film.mov", f"{MARKUP}.jpg"])
    audit(page)

    twin = client.create_collection(f"{name}-twin", encoder="classic")
    twin.ingest(untidy).wait()
    made = [(item.id, item.checksum) for item in client.collection(name).items()]
    assert made == [(item.id, item.checksum) for item in twin.items()]


def test_adding_again_never_replaces_an_image(page, client, name, tmp_path):
    ids = write_photos(tmp_path / "photos")
    photos = client.create_collection(name, encoder="classic")
    page.goto(f"#/collections/{name}")
    expect(page.get_by_text("No images yet")).to_be_visible()
    audit(page)
    choose(page, "Add a folder", tmp_path / "photos")
    expect(page.get_by_text("Done · 6 added")).to_be_visible()
    [before] = photos.get(ids[:1])

    picture("red", 77).save(tmp_path / "photos" / ids[0])
    picture("red", 78).save(tmp_path / "photos/new.png")
    choose(page, "Add a folder", tmp_path / "photos")
    expect(page.get_by_text("Done · 1 added · 1 failed · 5 skipped")).to_be_visible()
    expect(tiles(page)).to_have_count(7)
    assert photos.get(ids[:1])[0].checksum == before.checksum


def test_a_job_is_watched_and_stopped(open_page, inline, tmp_path):
    write_photos(tmp_path / "photos")
    job = inline.client.create_collection("idle", encoder="classic").ingest(tmp_path / "photos")
    page = open_page(inline.url)
    page.goto("#/collections/idle")
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    audit(page)
    button(page, "Stop").click()
    button(page, "Activity").click()
    expect(dialog(page).get_by_text("Stopped")).to_be_visible()
    audit(page)
    assert job.refresh().state == "cancelled"


def test_filters_narrow_the_grid_and_come_back_from_a_link(page, animals):
    animals.upsert(["cat-12"], tags=[["cat", MARKUP]])
    page.goto(f"#/collections/{animals.name}")
    button(page, "cat 15").click()
    add_filter(page, "number", "is at least", "9")
    add_filter(page, "number", "is not", "10")
    add_filter(page, "tags", "is not", MARKUP)
    wanted = [f"cat-{number}" for number in range(14, 30, 2)]
    expect(tiles(page).locator("strong")).to_have_text(wanted)
    page.reload()
    expect(tiles(page).locator("strong")).to_have_text(wanted)
    audit(page)

    button(page, f"Remove not {MARKUP}").click()
    expect(page.get_by_text("9 items")).to_be_visible()
    add_filter(page, "number", "is at most", "3")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.go_back()
    expect(tiles(page)).to_have_count(9)


def test_filters_read_days_and_truth_as_people_type_them(page, client, name):
    taken = {"a": "2023-12-31T23:00:00", "b": "2024-03-31T18:30:00", "c": "2025-01-01"}
    metadata = [{"taken": when, "sold": each == "b"} for each, when in taken.items()]
    client.create_collection(name, dimensions=2).upsert(taken, np.ones((3, 2)), metadata=metadata)
    page.goto(f"#/collections/{name}")
    for *condition, wanted in [
        ("taken", "is", "2024-03-31", "b"),
        ("taken", "is not", "2024-03-31", "ac"),
        ("taken", "is at most", "2024-03-31", "ab"),
        ("taken", "is at least", "2024-01-01", "bc"),
        ("sold", "is", "TRUE", "b"),
    ]:
        add_filter(page, *condition)
        expect(tiles(page).locator("strong")).to_have_text(list(wanted))
        button(page, f"Remove {' '.join(condition)}").click()
    add_filter(page, "taken", "is at least", "31/03/2024")
    expect(dialog(page).get_by_role("alert")).to_contain_text("a date as 2024-03-31")


def test_the_viewer_goes_on_from_an_item_that_has_left_the_filter(page, client, name):
    client.create_collection(name, encoder=None).upsert(list("abc"), tags=[["todo"]] * 3)
    page.goto(f'#/collections/{name}?where=[["tags","is","todo"]]&item=b')
    expect(tiles(page)).to_have_count(3)
    button(dialog(page), "Remove todo").click()
    expect(tiles(page)).to_have_count(2)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog", name="c", exact=True)).to_be_visible()


def test_a_double_click_creates_one_collection(page, client, name):
    page.goto("#/collections")
    button(page, "New collection").click()
    page.get_by_label("Name").fill(name)
    page.get_by_role("radio", name="By colour").check()
    # A second request would be refused, with an error in the console.
    button(page, "Create").dblclick()
    expect(page.get_by_text("No images yet")).to_be_visible()
    assert client.collection(name).count() == 0


def test_an_item_is_opened_tagged_and_deleted_by_keyboard(page, client, name):
    shop = client.create_collection(name, dimensions=2)
    shop.upsert(AWKWARD, np.ones((6, 2)), metadata=[{MARKUP: {"size": MARKUP}}] * 6)
    first, second, third, *_ = ids_of(shop.items())
    page.goto(f"#/collections/{name}")
    expect(tiles(page)).to_have_count(6)
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name=second)).to_be_visible()
    expect(dialog(page).get_by_role("term")).to_have_text(f"{MARKUP}.size")
    page.keyboard.press("ArrowLeft")
    expect(dialog(page).locator(".viewer-stage strong")).to_have_text(first)

    for tag in (MARKUP, "__proto__"):
        page.get_by_label("Add a tag").fill(tag)
        page.keyboard.press("Enter")
        expect(button(page, f"Remove {tag}")).to_be_visible()
    audit(page)
    button(page, "Remove __proto__").click()
    expect(button(page, "Remove __proto__")).to_be_hidden()
    assert shop.get([first])[0].tags == [MARKUP]

    button(page, "Delete item").click()
    button(page, "Delete").click()
    expect(tiles(page)).to_have_count(5)
    assert ids_of(shop.items())[:2] == [second, third]


def test_a_long_grid_fetches_and_draws_only_what_is_in_view(phone, client, name):
    # At three to a row, this is taller than the grid lets its box be.
    count = 210_000
    client.create_collection(name, encoder=None).upsert([f"{n:06}" for n in range(count)])
    lists = []
    phone.on("request", lambda sent: "/items?" in sent.url and lists.append(sent.url))
    phone.goto(f"#/collections/{name}")
    expect(button(phone, "000000")).to_be_in_viewport()
    phone.locator(".item-grid").evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(button(phone, f"{count - 1}")).to_be_in_viewport(ratio=1)
    assert tiles(phone).count() < 40
    assert len(lists) <= 3
    client.delete_collection(name)


def test_deleting_a_collection_asks_first(page, client, animals):
    page.goto("#/collections")
    page.get_by_role("link", name=re.compile(f"{animals.name} 120 items")).click()
    for answer in ("Cancel", "Delete collection"):
        assert animals.count() == 120
        button(page, "Delete collection").click()
        expect(dialog(page)).to_contain_text("removes 120 items")
        button(dialog(page), answer).click()
    expect(page.get_by_text(f"Deleted “{animals.name}”")).to_be_visible()
    audit(page)
    assert animals.name not in [each.name for each in client.collections()]
