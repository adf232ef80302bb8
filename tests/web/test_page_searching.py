"""What refines a search, where its true hits end, and what a new list does to the page."""

import re

import numpy as np
from helpers import save_pictures
from PIL import Image
from playwright.sync_api import expect
from skimage import data
from web.making import client_of
from web.pages import add_filter, column, expect_tiles, first_of, hold, names, search_for, tile

import hvdb


def test_but_and_the_switches_search_as_the_library_does(show, demo, demo_photos):
    cat = str(demo_photos / "cat-blue.jpg")
    plain, unranked, varied, red = (
        names(demo.search(id=cat, k=24, **options))
        for options in (
            {},
            {"rerank": "none"},
            {"rerank": "none", "diverse": True},
            {"like": [hvdb.Text("red")]},
        )
    )
    assert plain != unranked != varied and red != plain
    page = show(demo, {"id": cat})
    page.get_by_role("textbox", name="but…").fill("red")
    page.keyboard.press("Enter")
    expect_tiles(column(page), red)
    expect(page.get_by_label("Hyperbolic re-ranking")).to_have_count(0)
    page.get_by_label("Remove: but red").click()
    expect_tiles(column(page), plain)
    page.get_by_label("Hyperbolic re-ranking").uncheck()
    expect_tiles(column(page), unranked)
    page.get_by_label("Varied results").check()
    expect_tiles(column(page), varied)


def test_the_true_hits_are_counted_and_their_end_is_marked(show, demo):
    def as_the_default_model_would(route):
        """`lite` cannot tell where its hits end."""
        asked = route.request.post_data_json
        answer = route.fetch(post_data=asked | {"all": False}).json()
        true = {"a cat": {0, 1, 3}}.get(asked["text"], ())
        hits = [hit | {"match": rank in true} for rank, hit in enumerate(answer["hits"])]
        hits = [hit for hit in hits if hit["match"] or not asked.get("all")]
        route.fulfill(json=answer | {"hits": hits, "matches": len(true)})

    page = show(demo, {"text": "a rocket"}, viewport={"width": 375, "height": 700})
    expect(column(page)).not_to_contain_text("match")
    page.route("**/api/search", as_the_default_model_would)
    page.get_by_text("Notions and filters").click()
    search_for(page, "a cat")
    expect(column(page).get_by_role("status")).to_have_text("3 matches")
    expect(column(page).locator(".tile").first).to_be_in_viewport()
    expect(page.locator(".grid > :nth-child(5)")).to_have_text("The matches end here")
    expect(page.locator(".grid > :nth-child(3)")).to_contain_text("No sure match")
    page.get_by_label("Only the matches").check()
    expect(column(page).locator(".tile")).to_have_count(3)
    search_for(page, "a wolf")
    expect(column(page).get_by_role("status")).to_contain_text("Nothing matches")


def test_a_new_collection_opens_on_its_overview_without_waiting_for_it(show, demo, demo_photos):
    demo.delete_notion("colors")
    word = demo.overview().notions[0]
    page = show(demo, {"view": "browse"})
    trees = hold(page, "**/api/groups/tree")
    page.goto(page.url.partition("?")[0])
    slow = first_of(page, trees)
    expect(page).to_have_title("Overview · hvdb")
    expect(tile(page, "cat-blue.jpg")).to_be_visible()
    slow.continue_()
    page.get_by_role("checkbox", name=word, exact=True).check()
    page.get_by_role("link", name="Browse").click()
    page.reload()
    expect(page.get_by_role("heading", name="48 assets", exact=True)).to_be_visible()
    tile(page, "cat-blue.jpg").get_by_role("link").click()
    expected = demo.search(id=str(demo_photos / "cat-blue.jpg"), notion=word, k=24)
    expect_tiles(column(page, f"By {word}"), names(expected))


def test_a_new_list_starts_at_its_top_and_with_no_range(show, catalogue):
    page = show(catalogue, {"id": "p0", "k": 60})
    page.set_viewport_size({"width": 900, "height": 500})
    first = column(page).locator(".tile").first
    for change in (page.get_by_label("More like").last.click, lambda: add_filter(page, "year>2000")):
        expect(column(page).locator(".tile")).to_have_count(60)
        page.locator(".tile").last.scroll_into_view_if_needed()
        with page.expect_response("**/api/search"):
            change()
        expect(first).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".tile").last).to_be_in_viewport()

    column(page).get_by_role("checkbox").nth(3).check()
    with page.expect_response("**/api/search"):
        first.get_by_role("link").click()
    column(page).locator(".tile:not(.selected)").nth(15).get_by_role("checkbox").click(modifiers=["Shift"])
    expect(column(page).locator(".selected")).to_have_count(2)

    prepared = []
    page.on("request", lambda request: request.url.endswith("/downloads") and prepared.append(request))
    with page.expect_download():
        page.get_by_role("button", name="Download table").dblclick(delay=100)
    assert len(prepared) == 1


def test_picked_filters_know_the_typed_ones(show, quick, tmp_path):
    rows = [
        {"image": str(file), "town": ["Rome", "Paris", "Oslo"][number % 3], "price": number}
        for number, file in enumerate(save_pictures(tmp_path / "photos", 15))
    ]
    quick.ingest(tmp_path / "photos", metadata=hvdb.Metadata(rows))
    page = show(quick)
    chips = page.get_by_role("group", name="Filters").get_by_role("button")
    page.locator("summary", has_text="price").click()
    for least, most in (("2", "5"), ("3", "")):
        page.get_by_label("Least price").fill(least)
        page.get_by_label("Most price").fill(most)
        with page.expect_response("**/api/facet*"):
            page.keyboard.press("Enter")
    expect(chips).to_have_text(["price>=3 ✕"])
    add_filter(page, "Town == Rome")
    page.locator("summary", has_text="town").click()
    towns = page.get_by_role("group", name="town")
    expect(towns.get_by_label("Rome")).to_be_checked()
    towns.get_by_label("Paris").check()
    expect(chips).to_have_text(["price>=3 ✕", "town=Rome, Paris ✕"])
    expect(page.get_by_role("heading", name="8 assets", exact=True)).to_be_visible()


def test_a_small_box_on_a_large_upload_has_all_its_pixels(show, quick, tmp_path):
    save_pictures(tmp_path / "photos", 24)
    quick.ingest(tmp_path / "photos")
    noise = np.random.default_rng(0).integers(0, 256, (100, 5000, 3), np.uint8)
    Image.fromarray(noise).save(large := tmp_path / "large.png")
    box = (0.5, 0.5, 0.001, 0.04)
    page = show(quick)
    page.locator("[type=file]").set_input_files(large)
    expect(column(page)).to_be_visible()
    page.goto(f"{page.url}&crop={','.join(map(str, box))}")
    hits = quick.search(large, crop=box, k=24)
    expect_tiles(column(page), names(hits))
    expect(page.locator(".line > span + span")).to_have_text([f"{hit.score:.2f}" for hit in hits])


def test_look_alikes_include_the_copies(show, quick, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    coffee = Image.fromarray(data.coffee())
    coffee.save(folder / "best.jpg", quality=95)
    coffee.resize((300, 200)).save(folder / "copy.jpg", quality=95)
    coffee.crop((20, 0, 600, 400)).save(folder / "burst.jpg")
    quick.ingest(folder)
    with client_of(quick) as http:
        strict = {"threshold": 1, "tolerance": 255}
        assert http.get("/api/dupes", params=strict).json()["groups"] == []
        (group,) = http.get("/api/dupes", params=strict | {"copies": True}).json()["groups"]
    assert group["confirmed"] and len(group["members"]) == 2
    page = show(quick, {"view": "dupes"})
    with page.expect_request(re.compile("copies=true")):
        page.get_by_label("What counts as a duplicate").select_option("bursts")
    expect(page.get_by_role("main").get_by_role("heading", level=2)).to_have_text("3 look-alikes")
    expect_tiles(page, ["best.jpg", "burst.jpg", "copy.jpg"])


def test_details_from_a_disk_are_about_its_tree_and_step_on_after_a_map(show, demo):
    demo.create_notion("world", hvdb.Tree.of(["Beings > a cat", "Things > a rocket", "Things > coins"]))
    page = show(demo, {"view": "tree", "of": "world"})
    page.get_by_label("Details of").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading", name="Nearest in")).to_have_text(["Nearest in world"])
    hold(page, "**/api/explain")
    dialog.get_by_role("button", name="Where the notion looks").click()
    for place in (1, 2):
        page.keyboard.press("ArrowRight")
        name = page.locator(".tile > a").nth(place).get_attribute("title")
        expect(dialog.get_by_role("heading", level=2)).to_have_text(name)
