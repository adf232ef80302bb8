"""Browsing, filters, videos, products, steering, downloads and duplicates, and how they look."""

import csv
import shutil
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from helpers import picture, save_pictures
from PIL import Image
from playwright.sync_api import expect
from skimage import data
from web.making import FORMULA
from web.pages import add_filter, column, drop, expect_tiles, names, tile

import hvdb


def values_of(page, title):
    page.locator("summary", has_text=title).click()
    return page.get_by_role("group", name=title)


def test_browsing_by_date_and_picking_filters(show, album):
    page = show(album)
    expect(page.get_by_role("heading", name="16 assets", exact=True)).to_be_visible()
    expect(page.locator(".month")).to_have_text("At December 2023")
    titles = page.locator(".tile > a").evaluate_all("(all) => all.map((each) => each.title)")
    assert titles[:12] == [f"{number}.jpg" for number in (11, 8, 5, 2, 10, 7, 4, 1, 9, 6, 3, 0)]
    expect(tile(page, "hat").locator("img")).to_have_css("object-fit", "contain")

    years = values_of(page, "Year taken")
    expect(years.locator("label")).to_have_text(["2023 4", "2022 4", "2021 4"])
    places = values_of(page, "Place")
    places.get_by_label("Italy 4").check()
    expect(years.locator("label")).to_have_text(["2023 1", "2022 1", "2021 2"])
    places.get_by_label("Norway 2").check()
    values_of(page, "Rating").get_by_label("5 ★★★★★ 2").check()
    years.get_by_label("2022 1").check()
    expect_tiles(page, ["4.jpg"])

    page.goto(page.url.partition("?")[0])
    colors = values_of(page, "color")
    expect(colors.locator("label")).to_have_text(["Blue 2", 'red, "warm" 1'])
    colors.get_by_label("warm").check()
    page.reload()
    expect(colors.get_by_label("warm")).to_be_checked()
    expect_tiles(page, ["scarf"])


def test_a_video_plays_from_its_frame(show, album, tmp_path):
    page = show(album)
    picture(21).save(tmp_path / "second scene.png")
    page.locator("[type=file]").set_input_files(tmp_path / "second scene.png")
    (best,) = album.search(tmp_path / "second scene.png", k=1)
    assert best.time == 3
    column(page).get_by_label("Play clip.webm from 0:03").click()
    video = page.locator("video")
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    assert video.evaluate("(video) => video.played.start(0)") == pytest.approx(best.time, abs=0.11)

    page.route("**/api/video*", lambda route: route.fulfill(body=b"a format that it does not know"))
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("This browser cannot play the video")
    expect(page.get_by_alt_text("clip.webm")).to_have_js_property("naturalWidth", 96)


def test_a_product_shows_all_its_photos_and_long_names_leave_room(show, album, album_folder):
    page = show(album)
    page.get_by_label("3 photos of boot").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("group").locator("img")).to_have_count(3)
    dialog.get_by_label("Photo 3").click()
    expect(dialog).to_contain_text("boot-3.jpg")
    dialog.get_by_role("link", name="Search with this").click()
    expect_tiles(column(page), names(album.search(album_folder / "boot-3.jpg", k=24)))

    page.get_by_label("Details of hat").click()
    assert dialog.get_by_text("seven inches").bounding_box()["width"] > 150


def test_a_box_and_examples_steer_the_search(show, album, album_folder):
    query = str(album_folder / "0.jpg")
    page = show(album, {"id": query})
    expect(page.locator(".cropper img")).to_have_js_property("naturalWidth", 96)
    frame = page.locator(".cropper").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2)
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] + 30, frame["y"] + frame["height"] + 30)
    page.mouse.up()
    plain, cropped = (names(album.search(id=query, crop=crop, k=24)) for crop in (None, (0.5, 0.5, 0.5, 0.5)))
    assert plain != cropped
    expect_tiles(column(page), cropped)
    page.get_by_role("application").press("ArrowLeft")
    expect_tiles(column(page), names(album.search(id=query, crop=(0.45, 0.5, 0.5, 0.5), k=24)))
    page.get_by_role("button", name="Use the whole picture").click()

    page.get_by_role("button", name="More like hat", exact=True).click()
    page.get_by_role("button", name="Less like scarf", exact=True).click()
    steered = album.search(id=query, like=[hvdb.Id("hat")], unlike=[hvdb.Id("scarf")], k=24)
    expect_tiles(column(page), names(steered))
    page.get_by_label("Remove: More like hat").click()
    page.get_by_label("Remove: Less like scarf").click()
    expect_tiles(column(page), plain)


def test_selected_hits_are_downloaded(show, album, album_folder):
    def download(button):
        with page.expect_download() as started:
            page.get_by_role("button", name=button).click()
        return started.value.path()

    page = show(album)
    page.get_by_label("Select boot").check()
    tile(page, "hat").get_by_role("link").click()
    column(page).get_by_label("Select scarf").check()
    page.reload()
    with zipfile.ZipFile(download("Download files")) as archive:
        assert archive.namelist() == ["boot-1.jpg", "boot-2.jpg", "boot-3.jpg", "scarf.jpg"]
        assert all(archive.read(name) == (album_folder / name).read_bytes() for name in archive.namelist())
    rows = list(csv.DictReader(download("Download table").read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row["price"], row["note"]) for row in rows] == [
        ("boot", "80", ""),
        ("scarf", "15", f"'{FORMULA}"),
    ]


def test_duplicates_say_where_how_large_and_which_to_keep(show, quick, tmp_path):
    markup = "<img src=x onerror=boom()>"
    for folder in ("originals", markup):
        (tmp_path / folder).mkdir()
    Image.fromarray(data.coffee()).save(tmp_path / "originals/a.jpg", quality=95)
    Image.open(tmp_path / "originals/a.jpg").resize((300, 200)).save(tmp_path / markup / "a.jpg", quality=95)
    shutil.copy(tmp_path / markup / "a.jpg", tmp_path / markup / "deleted.jpg")
    quick.ingest(tmp_path / "originals", tmp_path / markup)
    page = show(quick, {"view": "dupes"})
    expect(page.locator(".tile")).to_have_count(3)
    (tmp_path / markup / "deleted.jpg").unlink()
    page.get_by_role("button", name="Look again").click()
    captions = page.locator("figcaption")
    expect(captions).to_contain_text(
        [f"Keepa.jpg{tmp_path}/originals600 × 400, ", f"Extra copya.jpg{tmp_path}/{markup}300 × 200, "]
    )
    expect(captions).to_have_count(2)
    expect(page.get_by_role("main")).to_contain_text("gone or out of reach were left out: 1")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(show, demo, album, demo_photos, tmp_path, scheme):
    found = []

    def check(page):
        violations = Axe().run(page).response["violations"]
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        found.extend((page.url, each["id"], each["nodes"][0]["html"]) for each in serious)

    demo.create_notion("world", hvdb.Tree.of(["Beings > a cat", "Things > a rocket", "Things > coins"]))
    shutil.copy(save_pictures(tmp_path / "new", 1)[0], tmp_path / "new/copy.jpg")
    demo.ingest(tmp_path / "new")
    cat = str(demo_photos / "cat-blue.jpg")
    page = show(
        demo, {"id": cat, "notion": "colors", "preset": "scenes", "ignore": "gone"}, color_scheme=scheme
    )
    page.get_by_label("Edit or delete colors").click()
    page.locator(".steered").get_by_label("Less like").first.click()
    page.locator(".steered[aria-busy=false]").get_by_label("Select ").first.check()
    drop(page, "a.pdf", b"%PDF")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    check(page)
    for link, landmark in (("Disk of world", ".disk"), ("Duplicates", ".keep")):
        page.get_by_role("link", name=link).click()
        expect(page.locator(landmark)).to_be_visible()
        check(page)

    page = show(
        album, {"where": "color=blue"}, color_scheme=scheme, token="x", viewport={"width": 375, "height": 900}
    )
    check(page)
    page.get_by_label("Token").fill("x")
    page.keyboard.press("Enter")
    page.get_by_text("Notions and filters").click()
    add_filter(page, "red")
    expect(page.get_by_role("button", name="name~red")).to_be_visible()
    check(page)
    page.get_by_label("3 photos of boot").click()
    expect(page.get_by_label("Photo 3")).to_be_visible()
    check(page)
    assert found == []


def test_stepping_through_details_and_selecting_a_range(show, album):
    page = show(album)
    page.get_by_label("Details of 11.jpg").click()
    for key, name in (("ArrowRight", "8.jpg"), ("ArrowRight", "5.jpg"), ("ArrowLeft", "8.jpg")):
        page.keyboard.press(key)
        expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text(name)
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.get_by_label("Select 8.jpg").click()
    page.get_by_label("Select 10.jpg").click(modifiers=["Shift"])
    page.get_by_role("button", name="4 selected").click()
    page.get_by_label("Unselect 5.jpg").click()
    expect(page.locator(".selection .chip")).to_have_text(["8.jpg ✕", "2.jpg ✕", "10.jpg ✕"])
