import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.page.browsing import AWKWARD, MARKUP, audit, button, choose, dialog, download_sheet
from tests.samples import COLOURS, ids_of, picture, sideways_jpeg

pytestmark = pytest.mark.page


def halves():
    image = picture("red", 500, (192, 96))
    image.paste(picture("blue", 501, (96, 96)), (96, 0))
    return image


@pytest.fixture
def photos(client, name):
    """Ids start with their colour, but for the awkward ones, which are red."""
    colours = {f"{colour}-{n}": colour for colour in COLOURS for n in range(10)}
    colours |= dict.fromkeys(AWKWARD, "red")
    photos = client.create_collection(name, encoder="classic")
    photos.upsert(
        colours,
        images=[picture(colour, seed) for seed, colour in enumerate(colours.values())],
        tags=[[colour, MARKUP] if colour == "red" else [colour] for colour in colours.values()],
    )
    return photos


def shown(page, region):
    tiles = page.get_by_role("region", name=region).locator(".tile")
    expect(tiles.first).to_be_visible()
    return tiles.evaluate_all("tiles => tiles.map(tile => tile.dataset.id)")


def session_of(client, page):
    return client.session(page.url.partition("?")[0].rpartition("/")[2])


def draw_box(page, left, right):
    image = page.locator(".box-editor").bounding_box()
    page.mouse.move(image["x"] + right * image["width"], image["y"] + 0.9 * image["height"])
    page.mouse.down()
    page.mouse.move(image["x"] + left * image["width"], image["y"] + 0.1 * image["height"])
    page.mouse.up()


def test_rounds_are_played_by_keyboard_undone_and_resumed(page, client, photos):
    page.goto(f"#/search/{photos.name}")
    expect(page.get_by_text("Words work here only as tags")).to_be_visible()
    audit(page)
    button(page, "=1+1").click()
    asked, first_results = shown(page, "Questions"), shown(page, "Best matches")
    session = session_of(client, page)
    assert first_results == ids_of(session.page.results)

    for key in ("y", "ArrowRight", "v", "n", "y"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name=asked[4])).to_be_visible()
    page.keyboard.press("Escape")
    expect(dialog(page)).to_have_count(0)
    page.keyboard.press("u")
    button(page, f"Yes to {MARKUP}").click()
    audit(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("After 1 round")).to_be_visible()
    assert [(mark.target, mark.grade) for mark in session.marks] == [
        (asked[0], 1),
        (asked[2], -1),
        (MARKUP, 1),
    ]
    assert shown(page, "Best matches") == ids_of(session.refresh().page.results) != first_results

    page.reload()
    button(page, f"Take back the mark on {asked[2]}").click()
    button(page, "Update results Enter").click()
    expect(page.get_by_text("After 2 rounds")).to_be_visible()
    assert asked[2] in shown(page, "Best matches")

    for left in ("After 1 round", "No marks yet"):
        page.keyboard.press("Control+z")
        expect(page.get_by_text(left)).to_be_visible()
    assert (shown(page, "Best matches"), session.marks) == (first_results, [])

    page.get_by_role("link", name="New search").click()
    button(page, "Earlier").click()
    expect(dialog(page).locator("img")).to_have_count(5)
    audit(page)
    dialog(page).get_by_role("link").click()
    assert shown(page, "Best matches") == first_results


def test_a_search_becomes_a_file_and_a_tag_that_can_be_taken_back(page, photos):
    session = photos.start_session(item="red-0")
    session.mark(relevant=AWKWARD, irrelevant=["blue-0", "green-0"])
    page.goto(f"#/search/{photos.name}/{session.id}")
    page.get_by_role("region", name="Best matches").locator(".tile-face").first.click()
    button(page, "Export").click()
    page.get_by_label("How many").fill("12")
    assert session.refresh().round == 2
    _, *saved = download_sheet(page, button(page, "Save"))
    assert [row[:2] for row in saved] == list(enumerate(ids_of(session.ranking(12)), 1))

    reds = ids_of(photos.items({"tags": "red"}))
    button(page, "Save as a tag").click()
    dialog(page).get_by_role("combobox").fill("=warm")
    expect(button(page, f"Tag {len(reds)} items")).to_be_enabled()
    assert photos.count({"tags": "=warm"}) == 0
    audit(page)
    button(page, f"Tag {len(reds)} items").click()
    expect(page.get_by_text(f"Tagged {len(reds)} items “=warm”")).to_be_visible()
    assert ids_of(photos.items({"tags": "=warm"})) == reds
    button(page.locator(".toast"), "Undo").click()
    expect(page.get_by_text(f"Took back {len(reds)} tags")).to_be_visible()
    assert photos.count({"tags": "=warm"}) == 0


def test_a_box_is_drawn_on_the_upright_upload(page, photos, tmp_path):
    (tmp_path / "query.jpg").write_bytes(sideways_jpeg(halves()))
    page.goto(f"#/search/{photos.name}")
    choose(page, "Upload an image", tmp_path / "query.jpg")
    draw_box(page, 0.55, 0.95)
    audit(page)
    button(page, "Search with this part").click()
    assert {each[:4] for each in shown(page, "Best matches")[:5]} == {"blue"}


def test_a_box_on_a_preview_is_sent_in_the_originals_pixels(page, photos):
    photos.upsert(["large"], images=[halves().resize((2000, 1000), Image.Resampling.NEAREST)])
    page.goto(f"#/collections/{photos.name}?item=large")
    button(page, "By a part").click()
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowUp"):
        page.locator(".box-editor").press(key)
    with page.expect_request("**/sessions") as sent:
        button(page, "Search with this part").click()
    box = sent.value.post_data_json["query"]["examples"][0]["box"]
    assert box == pytest.approx({"left": 550, "top": 250, "right": 1550, "bottom": 725}, abs=1)
    assert shown(page, "Best matches")


def test_a_bad_upload_or_an_unknown_word_is_explained(page, photos, tmp_path, expected_errors):
    expected_errors += ["status of 400", "status of 409"]
    (tmp_path / "broken.jpg").write_text("not an image")
    page.goto(f"#/search/{photos.name}")
    page.get_by_label("Words").fill("zeppelin")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("zeppelin")
    choose(page, "Upload an image", tmp_path / "broken.jpg")
    expect(page.get_by_text("This browser cannot show the file")).to_be_visible()
    button(page, "Search with the whole image").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("image")
    audit(page)


def test_marks_outlast_a_round_played_elsewhere(page, animals, expected_errors):
    expected_errors.append("status of 409")
    session = animals.start_session(item="cat-1")
    page.goto(f"#/search/{animals.name}/{session.id}")
    asked = shown(page, "Questions")
    session.mark(irrelevant_tags=["dog"])
    page.keyboard.press("y")
    with page.expect_response(f"**/sessions/{session.id}"):
        page.keyboard.press("Enter")
    expect(page.get_by_text("You said no · 1")).to_be_visible()
    button(page, "Update results Enter").click()
    expect(page.get_by_text("After 2 rounds")).to_be_visible()
    assert [mark.target for mark in session.marks] == ["dog", asked[0]]


def test_marks_that_wait_outlast_a_reload_and_another_screen(page, animals):
    session = animals.start_session(item="cat-1")
    page.goto(f"#/search/{animals.name}/{session.id}")
    asked = shown(page, "Questions")
    page.keyboard.type("yny")
    page.reload()
    page.get_by_role("link", name="Collections").click()
    page.go_back()
    expect(page.locator(".round-bar")).to_contain_text("2 yes 1 no")
    for key in ("u", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("After 1 round")).to_be_visible()
    assert [(mark.target, mark.grade) for mark in session.marks] == [(asked[0], 1), (asked[1], -1)]
    page.reload()
    expect(page.get_by_text("After 1 round")).to_be_visible()


def test_a_double_click_counts_once(page, photos):
    page.goto(f"#/search/{photos.name}")
    button(page, "blue-3").click()
    first = page.locator(".questions .tile-face").first
    first.hover()
    # The second half of that click lands on the page that its first half opened.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_text("No marks yet")).to_be_visible()
    first.dblclick()
    expect(page.locator(".round-bar")).to_contain_text("1 yes 0 no")


def test_a_phone_searches_by_words_within_a_filter(phone, client, photos):
    phone.goto(f'#/search/{photos.name}?where=[["tags","is not","red"]]')
    phone.get_by_label("Words").fill("green")
    audit(phone)
    button(phone, "Search").tap()
    results = shown(phone, "Best matches")
    assert (len(results), results[0][:5]) == (20, "green")
    questions = phone.get_by_role("region", name="Questions")
    button(questions, "Yes").first.tap()
    button(questions, "No to the rest").tap()
    audit(phone)
    button(phone, "Update results").tap()
    button(phone, "Marks").tap()
    expect(phone.get_by_text("You said no · 7")).to_be_visible()
    expect(phone.get_by_text("not red")).to_be_visible()
    audit(phone)
    assert [mark.grade for mark in session_of(client, phone).marks] == [1] + [-1] * 7
