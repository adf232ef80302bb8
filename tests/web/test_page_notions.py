"""Notions in the page: trying, ignoring, managing, and trees."""

import math
import re

import pytest
from playwright.sync_api import expect
from web.pages import column, expect_tiles, names, prompts_box, save_as, tile

import hvdb

TREE = """Beings > a cat
Beings > an astronaut
Things > a rocket
Things > Small > coins
Things > Small > coffee"""


@pytest.fixture
def cat(demo_photos):
    return str(demo_photos / "cat-blue.jpg")


def test_two_prompts_rank_as_they_will_once_saved_and_can_be_edited_and_deleted(show, demo, cat):
    page = show(demo, {"id": cat, "notion": "colors"})
    prompts_box(page).fill("a red picture\na blue picture")
    preview = column(page, "By your prompts")
    expect(preview.locator(".tile")).to_have_count(24)
    tried = preview.locator(".line:first-of-type > :first-child").all_inner_texts()
    assert len(set(preview.locator(".line > span + span").all_inner_texts())) > 5
    save_as(page, "warmth")
    expect_tiles(column(page, "By warmth"), tried)
    assert names(demo.search(id=cat, notion="warmth", k=24)) == tried

    page.get_by_label("Edit or delete warmth").click()
    page.get_by_role("button", name="Edit", exact=True).click()
    expect(prompts_box(page)).to_have_value("a red picture\na blue picture")
    prompts_box(page).fill("a red picture\na green picture")
    page.get_by_role("button", name="Replace", exact=True).click()
    expect(prompts_box(page)).to_have_value("")
    assert demo.notion("warmth").prompts == ("a red picture", "a green picture")
    page.get_by_label("Edit or delete warmth").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    assert "warmth" in demo.info().notions
    page.get_by_role("button", name="Yes, delete").click()
    expect(page.get_by_role("checkbox", name="warmth")).to_have_count(0)
    assert demo.info().notions == ["colors"]


def test_an_edit_keeps_the_recipe_through_a_reload(show, demo):
    prompts = hvdb.Prompts.from_templates(["a {} picture", "{} paint"], ["red", "blue"])
    before = demo.create_notion("mine", prompts, method="svd", dim=5)
    page = show(demo)
    page.get_by_label("Edit or delete mine").click()
    page.get_by_role("button", name="Edit", exact=True).click()
    page.reload()
    expect(page.get_by_text("templates, labels and settings of “mine”")).to_be_visible()
    page.get_by_role("button", name="Replace", exact=True).click()
    expect(prompts_box(page)).to_have_value("")
    assert demo.notion("mine").to_bytes() == before.to_bytes()


def test_ignoring_gives_the_commands_order_and_the_details_agree_with_the_tile(show, demo, cat):
    subjects = [
        f"{color} {thing}" for color, thing in [("red", "cat"), ("blue", "rocket"), ("green", "coins")]
    ]
    demo.create_notion("subject", [*subjects, "a man", "a cup", "a wall"], method="adaptive")
    page = show(demo, {"id": cat})
    page.get_by_label("Ignore").select_option("colors")
    expect_tiles(column(page, "Ignoring colors"), names(demo.search(id=cat, ignore="colors", k=24)))
    page.get_by_role("checkbox", name="subject").check()
    hits = demo.search(id=cat, notion="subject", ignore="colors", k=24)
    steered = column(page, "By subject, ignoring colors")
    expect_tiles(steered, names(hits))
    # One for which ignoring changes the nearest prompt, or this could not fail.
    hit = next(
        each
        for each in hits
        if demo.nearest_prompts(hvdb.Id(each.id), "subject")["subject"][0][0] != each.prompt
    )
    tile(steered, names([hit])[0]).get_by_label("Details of").click()
    expect(page.get_by_role("dialog").locator("dd").first).to_have_text(hit.prompt)
    page.get_by_role("button", name="Where the notion looks").click()
    expect(page.get_by_alt_text("Saliency map")).to_be_visible()


def test_a_hyperbolic_notion_is_offered_only_what_works(show, catalogue):
    catalogue.train_notion("taught", "color", settings=hvdb.HeadSettings(dim=8, steps=20))
    expected = names(catalogue.search(id="p0", notion="taught", k=24))
    page = show(catalogue, {"id": "p0", "notion": "color", "ignore": "shape"})
    page.get_by_role("checkbox", name="taught").check()
    expect_tiles(column(page, "By taught"), expected)
    expect(page.get_by_role("checkbox", name="color", exact=True)).not_to_be_checked()
    expect(page.get_by_label("Ignore")).to_be_disabled()
    expect(page.get_by_label(re.compile("^(More like|Weight of)"))).to_have_count(0)
    page.get_by_role("checkbox", name="shape", exact=True).check()
    expect(column(page, "By shape")).to_be_visible()
    expect(page.get_by_label("Ignore").locator("option")).to_have_text(["nothing", "color", "shape"])

    page.goto(page.url + "&notion=taught&ignore=color")
    expect_tiles(column(page, "By taught"), expected)
    expect(page.get_by_text("Set aside")).to_contain_text("“shape” and ignoring “color”")


def test_a_tree_is_made_and_clicked_into(show, demo):
    page = show(demo)
    page.get_by_label("Kind of notion").select_option(label="A tree of categories")
    prompts_box(page).fill(TREE)
    expect(page.get_by_text("A tree of 5 leaves.")).to_be_visible()
    save_as(page, "world")
    page.get_by_label("Disk of world").click()
    disk = page.get_by_role("group", name="Poincaré disk")
    for name in ("Beings", "a cat"):
        disk.get_by_role("link", name=name).locator("text").click()
        page.wait_for_function(
            "() => Math.abs(document.querySelector('.chosen circle').cx.baseVal.value) < 0.01"
        )
    expect(page.get_by_role("heading", level=1)).to_have_text("world › Beings › a cat")
    shown = page.locator(".tile > a").evaluate_all("(all) => all.map((each) => each.title)")
    hits = demo.search(text="anything", notion="world", k=48)
    surely_cats = names(hit for hit in hits if hit.prompt == "Beings > a cat")
    assert sorted(shown) == sorted(surely_cats) and "cat-red.jpg" in shown
    page.go_back()
    expect(page).to_have_title(re.compile("^world › Beings · "))


def test_the_disks_motion_keeps_distances(show, album):
    points = [[0.3, -0.8], [-0.9, 0.1], [0.0, 0.2]]
    moved, halfway = show(album).evaluate(
        """async (points) => {
          const { recentred, geodesic } = await import("./views/poincare.js");
          const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
          path.setAttribute("d", geodesic(points[0], points[1], 500));
          const { x, y } = path.getPointAtLength(path.getTotalLength() / 2);
          return [points.map((each) => recentred(each, points[0])), [x / 500, y / 500]];
        }""",
        points,
    )

    def distance(one, other):
        nearness_to_rim = (1 - math.hypot(*one) ** 2) * (1 - math.hypot(*other) ** 2)
        return math.acosh(1 + 2 * math.dist(one, other) ** 2 / nearness_to_rim)

    assert moved[0] == [0, 0]
    assert distance(*moved[1:]) == pytest.approx(distance(*points[1:]))
    detour = distance(points[0], halfway) + distance(halfway, points[1])
    assert detour == pytest.approx(distance(*points[:2]), rel=1e-4)


def test_a_typed_word_searches_as_the_library_does_and_outlasts_a_reload(show, demo, cat):
    page = show(demo, {"id": cat})
    page.get_by_label("Alike in a word").fill("moood")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'mood'")
    page.get_by_label("Alike in a word").fill("colour")
    page.keyboard.press("Enter")
    expect(page.get_by_text("By colors, the pictures are:")).to_be_visible()
    page.reload()
    expect_tiles(column(page, "By colour"), names(demo.search(id=cat, notion="colour", k=24)))
    assert demo.info().notions == ["colors"]


def test_the_overview_is_a_tree_to_go_into(show, demo):
    demo.overview()  # embeds the vocabulary, which takes longer than the page is waited for
    page = show(demo, {})
    page.get_by_role("link", name="Overview").click()
    branch = page.get_by_role("region", name="The branch")
    branch.get_by_role("link", name=re.compile("^animal")).click()
    expect(branch.locator('.tile > a[title^="cat-"]')).to_have_count(6)
