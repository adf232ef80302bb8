"""The URL, the inputs and the requests in flight agree, whatever the order of events."""

import json
import re
import subprocess

import pytest
from helpers import HVDB, picture
from playwright.sync_api import expect
from web.pages import (
    add_filter,
    column,
    expect_tiles,
    first_of,
    hold,
    names,
    prompts_box,
    save_as,
    search_for,
    tile,
)

FOCUS_IS_IN_VIEW = """() => {
  const { left, top, width } = document.activeElement.getBoundingClientRect();
  return !document.elementFromPoint(left + width / 2, top + 2).closest("header, .pinned");
}"""


@pytest.fixture
def cat(demo_photos):
    return str(demo_photos / "cat-blue.jpg")


def test_the_command_serves_a_search_a_blend_and_their_history(browser, demo, cat):
    demo.create_notion("subject", ["a cat", "a rocket", "coins", "a man", "a cup"], method="adaptive")
    expected = names(demo.search(id=cat, notion="colors", k=24))
    with subprocess.Popen(
        [*HVDB, "serve", "--port", "0", "--no-token", "--json"], stdout=subprocess.PIPE
    ) as server:
        try:
            page = browser.new_page()
            page.goto(json.loads(server.stdout.readline())["url"])
            page.get_by_label("Search with cat-blue.jpg").click()
            page.get_by_role("checkbox", name="colors").check()
            expect_tiles(column(page, "By colors"), expected)
            page.get_by_role("checkbox", name="subject").check()
            page.get_by_label("Weight of colors").fill("0.25")
            blend = column(page, "By colors 20% + subject 80%")
            captions = blend.locator(".tile").first.locator(".wraps")
            expect(captions).to_have_text([re.compile("red|orange|yellow|green|blue|purple"), "a cat"])
            assert captions.evaluate_all("(all) => all.every((each) => each.scrollWidth <= each.clientWidth)")
            page.reload()
            expect(page.get_by_label("Weight of colors")).to_have_value("0.25")
            page.go_back()
            page.go_back()
            expect(page).to_have_title("cat-blue.jpg · By colors · hvdb")
            expect(page.get_by_role("checkbox", name="subject")).not_to_be_checked()
        finally:
            server.terminate()


def test_typed_text_stays_and_a_repeated_search_adds_no_entry(show, demo, demo_photos):
    page = show(demo)
    page.get_by_role("searchbox").fill("a rocket")
    add_filter(page, "name~red")
    expect(page.get_by_role("heading", name="8 assets", exact=True)).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("a rocket")
    for _ in range(3):
        search_for(page, "a rocket")
    expect(page).to_have_title("“a rocket” · name~red · hvdb")
    page.go_back()
    expect(page).to_have_title("Browse · name~red · hvdb")

    uploads = hold(page, "**/api/uploads")
    page.locator("[type=file]").set_input_files(demo_photos / "coins-red.jpg")
    slow = first_of(page, uploads)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("uploads")):
        search_for(page, "a cat")
        slow.continue_()
    expect_tiles(column(page), names(demo.search(text="a cat", where="name~red")))

    page.unroute("**/api/uploads")
    page.locator("[type=file]").set_input_files(demo_photos / "coins-red.jpg")
    expect(column(page).locator(".tile > a").first).to_have_attribute("title", "coins-red.jpg")


def test_show_more_keeps_the_focus_and_back_finds_the_place(show, catalogue):
    page = show(catalogue, {"id": "p0"})
    expected = names(catalogue.search(id="p0", k=144))
    for shown in range(24, 144, 24):
        page.get_by_role("button", name="Show more").focus()
        page.keyboard.press("Enter")
        expect(tile(page, expected[shown]).get_by_role("link")).to_be_focused()
    for _ in range(100):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(FOCUS_IS_IN_VIEW)
    late = tile(page, expected[130])
    late.scroll_into_view_if_needed()
    place = late.bounding_box()
    late.get_by_role("link").click()
    expect(page.get_by_role("heading", name=expected[130], exact=True)).to_be_in_viewport()
    page.go_back()
    expect(late).to_be_in_viewport()
    assert late.bounding_box() == place


def test_endless_scrolling_keeps_few_tiles_and_its_place(show, catalogue):
    page = show(catalogue)
    in_order = names(catalogue.browse(limit=600, newest_first=True)[0])
    expect(page.get_by_role("heading", name="600 assets", exact=True)).to_be_visible()
    last = tile(page, in_order[-1])
    while not last.count():
        page.mouse.wheel(0, 2000)
        page.wait_for_timeout(50)
    shown = page.locator(".tile > a").evaluate_all("(all) => all.map((each) => each.title)")
    assert len(shown) < 120 and shown == in_order[-len(shown) :]
    page.wait_for_timeout(300)  # for the wheel to come to rest
    last.scroll_into_view_if_needed()
    place = last.bounding_box()
    last.get_by_role("link").click()
    expect(column(page)).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(last).to_be_in_viewport()
        assert last.bounding_box() == place


def test_back_closes_the_details(show, album):
    page = show(album)
    details, dialog = page.get_by_label("Details of hat"), page.get_by_role("dialog")
    for close in (page.go_back, lambda: page.keyboard.press("Escape"), page.get_by_text("Close").click):
        details.focus()
        page.keyboard.press("Enter")
        expect(dialog).to_contain_text("seven inches")
        expect(page).to_have_title("Details of hat · Browse · hvdb")
        close()
        expect(dialog).to_be_hidden()
        expect(details).to_be_focused()
    assert page.evaluate("navigation.currentEntry.index") == 0


def test_a_phone_shows_the_filter(show, album):
    page = show(album, {"where": "color=blue"}, viewport={"width": 375, "height": 700})
    expect(page.get_by_label("Remove the filter color=blue")).to_be_in_viewport()
    tile(page, "hat").get_by_role("link").click()
    expect_tiles(column(page), ["boot"])
    expect(page.get_by_label("Remove the filter color=blue")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_page_follows_changes_from_elsewhere(show, catalogue, factors):
    page = show(catalogue, {"id": "p0", "notion": "color", "ignore": "shape"})
    expect(column(page, "By color, ignoring shape")).to_be_visible()
    catalogue.delete_notion("color")
    catalogue.delete_notion("shape")
    factors.create(catalogue, "color", "hue")
    catalogue.remove("p1")
    expect(page.get_by_role("checkbox", name="hue")).to_be_visible()
    expect(page.get_by_role("complementary")).to_contain_text("599 assets")
    page.reload()
    expect(page.get_by_role("main")).to_contain_text("“color” and “shape” no longer exist")
    expect_tiles(column(page), names(catalogue.search(id="p0", k=24)))
    page.get_by_role("button", name="OK").click()
    assert page.url.endswith("?id=p0")


def test_a_replaced_file_shows_its_new_picture(show, quick, tmp_path):
    picture(0, (90, 60)).save(tmp_path / "a.jpg")
    quick.ingest(tmp_path / "a.jpg")
    page = show(quick)
    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 90)
    picture(1, (50, 60)).save(tmp_path / "a.jpg")
    quick.ingest(tmp_path / "a.jpg")
    page.reload()
    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 50)
    picture(2, (70, 60)).save(tmp_path / "a.jpg")
    quick.ingest(tmp_path / "a.jpg")
    page.evaluate("dispatchEvent(new Event('focus'))")  # back from the terminal
    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 70)


def test_nothing_typed_is_lost_around_a_save(show, demo, cat):
    page = show(demo, {"id": cat})
    page.get_by_label("Name of the new notion").fill("subject")
    prompts_box(page).fill("# what it shows\nA Cat\na rocket")
    expect(column(page, "By your prompts")).to_be_visible()
    saves = hold(page, "**/api/notions")
    prompts_box(page).press_sequentially("\nCoins")
    page.get_by_role("button", name="Save").click()
    saving = first_of(page, saves)
    prompts_box(page).press("Control+End")
    prompts_box(page).press_sequentially("\na cup")
    saving.continue_()
    expect(page.get_by_text("Saved “subject”")).to_be_visible()
    assert demo.notion("subject").prompts == ("A Cat", "a rocket", "Coins")
    expect(prompts_box(page)).to_have_value("# what it shows\nA Cat\na rocket\nCoins\na cup")

    page.unroute("**/api/notions")
    save_as(page, "other")
    expect(prompts_box(page)).to_have_value("")
    assert len(demo.notion("other").prompts) == 4
