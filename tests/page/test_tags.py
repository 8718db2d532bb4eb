import pytest
from playwright.sync_api import expect

from tests.page.browsing import AWKWARD, MARKUP, audit, button, dialog, download_sheet
from tests.samples import fill_with_topics
from tests.servers import wait_until

pytestmark = pytest.mark.page


@pytest.fixture
def topics(client, name):
    return fill_with_topics(client, name)


def verdicts(collection):
    rows = collection.tags.rows(details=True)
    return {
        (row["id"], row["tag"]): row["state"]
        for row in rows
        if row["state"] in ("accepted", "rejected")
    }


def row_of(page, tag):
    return page.get_by_role("row").filter(has=page.get_by_label(tag, exact=True))


def test_tags_are_learned_suggested_and_reviewed_by_keyboard(page, topics):
    topics.upsert(AWKWARD, tags=[["hive"]] * len(AWKWARD))
    page.goto(f"#/tags/{topics.name}")
    expect(button(page, "Learn the tags")).to_be_visible()
    audit(page)
    button(page, "Learn the tags").click()
    button(page, "Suggest missing tags").click()
    page.get_by_role("radio", name="Many").check()
    audit(page)
    button(page, "Suggest").click()
    expect(page.get_by_text("Does this tag fit?")).to_be_visible()
    queue = [(each.id, each.tag) for each in topics.tags.review_queue()]
    expect(page.get_by_text(f"{len(queue)} left")).to_be_visible()

    for key in "ynsyun":
        page.keyboard.press(key)
    expect(page.locator(".question h2")).to_have_text(queue[4][1])
    audit(page)
    wanted = {queue[0]: "accepted", queue[1]: "rejected", queue[3]: "rejected"}
    wait_until(lambda: verdicts(topics) == wanted)
    for key in "uuu":
        page.keyboard.press(key)
    wait_until(lambda: [(each.id, each.tag) for each in topics.tags.review_queue()] == queue[1:])

    button(page, "Activity").click()
    button(page, "Take back").click()
    expect(page.get_by_text(f"Took back {len(queue) - 1} tags")).to_be_visible()
    expect(page.get_by_text("No suggestions are waiting")).to_be_attached()
    assert verdicts(topics) == {queue[0]: "accepted"}


def test_a_queue_longer_than_a_page_is_worked_to_its_end(page, topics):
    topics.train_tags("ease").wait()
    topics.tags.complete(threshold=0, limit=1).wait()
    page.goto(f"#/tags/{topics.name}")
    for left in range(160, 0, -20):
        expect(page.get_by_text(f"{left} left")).to_be_visible()
        expect(page.locator(".question")).to_be_visible()
        page.keyboard.type("y" * 20)
    expect(page.get_by_text("160 accepted, 0 rejected")).to_be_visible()
    wait_until(lambda: len(verdicts(topics)) == 160)


def test_a_phone_reviews_one_tag(phone, topics):
    topics.tags.rename("purr", MARKUP)
    topics.train_tags("ease").wait()
    topics.tags.complete(threshold=0, limit=1).wait()
    first, second, *_ = topics.tags.review_queue(MARKUP)
    phone.goto(f"#/tags/{topics.name}")
    phone.get_by_label("Tag to review").select_option(MARKUP)
    expect(phone.get_by_text("10 left")).to_be_visible()
    expect(phone.locator(".question h2")).to_have_text(MARKUP)
    for answer in ("Yes", "No"):
        expect(button(phone, answer)).to_be_in_viewport(ratio=1)
        button(phone, answer).tap()
    audit(phone)
    wanted = {(first.id, MARKUP): "accepted", (second.id, MARKUP): "rejected"}
    wait_until(lambda: verdicts(topics) == wanted)


def test_a_wrong_tag_is_found_and_removed_and_an_older_model_is_used(page, topics):
    topics.upsert(["cat-0"], tags=[["purr", "milk", "sofa", "leash"]])
    for _ in range(2):
        topics.train_tags("ease").wait()
    page.goto(f"#/tags/{topics.name}/doubts")
    button(page, "Look for wrong tags").click()
    expect(page.locator(".question h2")).to_have_text("leash")
    page.keyboard.press("n")
    wait_until(lambda: "leash" not in topics.get("cat-0")[0].tags)
    page.keyboard.press("u")
    wait_until(lambda: "leash" in topics.get("cat-0")[0].tags)

    page.get_by_role("link", name="Models").click()
    button(page, "Use this one").click()
    expect(page.get_by_role("row").last).to_contain_text("In use")
    audit(page)
    assert [model.live for model in topics.tags.models()] == [False, True]


def test_the_vocabulary_is_kept(page, client, name, expected_errors):
    expected_errors.append("status of 409")
    archive = client.create_collection(name, encoder=None)
    archive.upsert(list("abc"), tags=[["car", "old"], ["auto", MARKUP], ["car", "IMG"]])
    page.goto(f"#/tags/{name}/vocabulary")

    button(row_of(page, MARKUP), "Rename").click()
    page.get_by_label("New name").fill("car")
    page.keyboard.press("Enter")
    expect(dialog(page).get_by_role("alert")).to_contain_text("already exists")
    audit(page)
    page.get_by_label("New name").fill("=1+1")
    page.keyboard.press("Enter")

    for tag in ("auto", "car"):
        page.get_by_label(tag, exact=True).check()
    button(page, "Merge").click()
    expect(page.get_by_label("Into", exact=True)).to_have_value("car")
    button(dialog(page), "Merge").click()
    button(row_of(page, "IMG"), "Never suggest").click()
    button(dialog(page), "Block").click()
    button(row_of(page, "old"), "Delete").click()
    button(dialog(page), "Delete").click()
    button(page, "New tag").click()
    page.get_by_label("Name", exact=True).fill("zeppelin")
    page.keyboard.press("Enter")
    expect(row_of(page, "zeppelin")).to_be_visible()
    audit(page)
    assert [(t.name, t.count, list(t.aliases), t.blocked) for t in archive.tags.vocabulary()] == [
        ("=1+1", 1, [], False),
        ("car", 3, ["auto"], False),
        ("IMG", 1, [], True),
        ("zeppelin", 0, [], False),
    ]

    for chip in ("Remove auto", "Remove blocked"):
        button(page, chip).click()
        expect(button(page, chip)).to_be_hidden()
    assert not any(tag.aliases or tag.blocked for tag in archive.tags.vocabulary())

    rows = sorted(map(":".join, download_sheet(page, button(page, "Export"))))
    assert rows == ["a:car", "b:=1+1", "b:car", "c:IMG", "c:car", "id:tag"]


def test_a_long_export_keeps_text_as_text(page, client, name):
    ids, tags = (
        [f"{n:05}" for n in range(500)],
        ["007", "1-2", "1E5", "#N/A", "constructor", *AWKWARD],
    )
    client.create_collection(name, encoder=None).upsert(ids, tags=[tags] * len(ids))
    page.goto(f"#/tags/{name}/vocabulary")
    _, *rows = download_sheet(page, button(page, "Export"))
    assert sorted(rows) == sorted((each, tag) for each in ids for tag in tags)


def test_a_review_goes_on_past_a_deleted_item(page, topics, expected_errors):
    expected_errors.append("status of 404")
    topics.train_tags("ease").wait()
    topics.tags.complete(threshold=0, limit=1).wait()
    gone, second, *_ = topics.tags.review_queue()
    page.goto(f"#/tags/{topics.name}")
    expect(page.locator(".question")).to_be_visible()
    topics.delete([gone.id])
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text(gone.id)
    page.keyboard.press("n")
    wait_until(lambda: verdicts(topics) == {(second.id, second.tag): "rejected"})


def test_a_held_key_or_a_double_click_answers_once(page, topics):
    topics.train_tags("ease").wait()
    topics.tags.complete(threshold=0, limit=1).wait()
    queue = [(each.id, each.tag) for each in topics.tags.review_queue()]
    page.goto(f"#/tags/{topics.name}")
    button(page, "No N").dblclick()
    for _ in range(5):
        page.keyboard.down("y")
    expect(page.get_by_text(f"{len(queue) - 2} left")).to_be_visible()
    wait_until(lambda: verdicts(topics) == {queue[0]: "rejected", queue[1]: "accepted"})
