import pytest
from playwright.sync_api import expect

from tests.page.browsing import MARKUP, PHONE, audit, button, dialog
from tests.samples import picture
from tests.servers import InlineServer

pytestmark = pytest.mark.page

KEY = "a key of some length"


def test_an_empty_server_says_where_to_start(open_page, inline):
    phone = open_page(inline.url, PHONE)
    phone.goto("/")
    for screen in ("Search", "Tags"):
        phone.get_by_role("link", name=screen).tap()
        expect(phone.get_by_text("There are no collections yet")).to_be_visible()
    phone.get_by_role("link", name="Go to Collections").tap()
    expect(phone.get_by_text("Start with a folder of images")).to_be_visible()
    audit(phone)


def test_the_theme_is_kept_and_the_help_lists_the_screens_keys(page, animals):
    page.goto(f"#/collections/{animals.name}")
    button(page, "Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    expect(page.get_by_title("ant-0")).to_be_visible()
    page.keyboard.press("?")
    expect(dialog(page)).to_contain_text("Find similar items")
    audit(page)


def test_links_to_what_is_gone_say_so(page, animals, expected_errors):
    expected_errors.append("status of 404")
    for address, message in [
        (f"#/tags/{MARKUP}%", f"There is no collection “{MARKUP}%”"),
        (f"#/search/{animals.name}/0123", "does not exist"),
        (f"#/collections/{animals.name}?item=gone&where=[[", "No such item"),
    ]:
        page.goto(address)
        expect(page.get_by_text(message)).to_be_visible()
    audit(page)


def test_a_key_opens_the_page_and_its_images(open_page, tmp_path, expected_errors):
    expected_errors.append("status of 401")
    with InlineServer(tmp_path, api_key=KEY) as server:
        photos = server.client.create_collection("photos", encoder="classic")
        photos.upsert(["a"], images=[picture("red")])
        page = open_page(server.url)
        page.goto("#/collections/photos")
        page.get_by_label("API key").fill("a wrong key")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server's key")
        audit(page)
        page.get_by_label("API key").fill(f" {KEY} ")
        page.keyboard.press("Enter")
        expect(page.get_by_alt_text("a", exact=True)).to_have_js_property("naturalWidth", 64)
        assert KEY not in str(page.context.storage_state())
        button(page, "Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()


def test_a_picture_comes_back_with_the_server(page, client, name, expected_errors):
    expected_errors.append("net::ERR_")
    client.create_collection(name, encoder="classic").upsert(["a"], images=[picture("red")])
    page.route("**/image?*", lambda route: route.abort())
    page.goto(f"#/collections/{name}")
    expect(page.locator(".tile .no-image")).to_be_visible()
    page.route("**/v1/**", lambda route: route.abort())
    button(page, "Activity").click()
    expect(page.get_by_text("Trying again")).to_be_visible()
    page.unroute_all()
    expect(page.get_by_alt_text("a", exact=True)).to_have_js_property("naturalWidth", 64)


def test_the_page_waits_for_a_stopped_server(open_page, tmp_path, expected_errors):
    expected_errors.append("net::ERR_")
    with InlineServer(tmp_path) as server:
        server.client.create_collection("labels", encoder=None).upsert(["a"], tags=[["kept"]])
        page = open_page(url := server.url)
        page.goto("#/collections/labels")
        expect(page.get_by_title("a", exact=True)).to_be_visible()
    page.goto("#/tags/labels/vocabulary")
    expect(page.get_by_text("Trying again")).to_be_visible()
    expect(button(page, "Try again")).to_be_visible()
    audit(page)
    with InlineServer(tmp_path, http_port=url.rpartition(":")[2]) as server:
        assert server.url == url
        expect(page.get_by_label("kept")).to_be_visible()
        expect(page.get_by_text("Trying again")).to_be_hidden()
