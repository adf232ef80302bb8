"""Each view can tell that the collection, or its files, have changed."""

import shutil

from helpers import PIXELS, picture, save_pictures
from media.makers import write_video
from playwright.sync_api import expect
from web.pages import column, come_back, expect_tiles, names, tile

import hvdb


def test_the_revision_moves_with_a_rename_and_not_with_a_search(anywhere, tmp_path):
    first, _ = save_pictures(tmp_path / "photos", 2)
    with hvdb.open(*anywhere, model=PIXELS) as photos:
        photos.ingest(tmp_path / "photos")
        before = photos.revision()
        photos.search(first)
        assert photos.revision() == before
        first.rename(first.with_name("renamed.jpg"))
        photos.ingest(tmp_path / "photos")
        assert photos.revision() != before


def test_browse_follows_a_rename_and_duplicates_go_stale(show, quick, tmp_path):
    kept, other = save_pictures(tmp_path / "photos", 2)
    quick.ingest(tmp_path / "photos")
    page = show(quick)
    expect(tile(page, other.name)).to_be_visible()
    other.rename(other.with_name("renamed.jpg"))
    quick.ingest(tmp_path / "photos")
    expect(tile(page, "renamed.jpg")).to_be_visible()
    expect(tile(page, other.name)).to_have_count(0)

    shutil.copy(kept, tmp_path / "photos/its copy.jpg")
    quick.ingest(tmp_path / "photos")
    come_back(page)
    expect(page.get_by_role("complementary")).to_contain_text("3 assets")
    page.get_by_role("link", name="Duplicates").click()
    expect(page.get_by_text("Extra copy", exact=True)).to_be_visible()
    kept.unlink()
    quick.ingest(tmp_path / "photos", prune=True)
    come_back(page)
    expect(page.get_by_text("The collection has changed")).to_be_visible()
    expect(page.get_by_text("Extra copy", exact=True)).to_have_count(0)
    page.get_by_role("button", name="Look again").click()
    expect(page.get_by_text("No duplicates were found")).to_be_visible()


def test_a_query_stays_the_same_photo_when_its_product_loses_another(show, quick, tmp_path):
    files = save_pictures(tmp_path / "photos", 12)

    def give_the_boot(*photos):
        rows = [{"sku": "boot", "image": str(file)} for file in photos]
        quick.ingest(tmp_path / "photos", metadata=hvdb.Metadata(rows, "sku"), prune=True)

    give_the_boot(*files[:3])
    page = show(quick)
    page.get_by_label("3 photos of boot").click()
    page.get_by_label("Photo 2").click()
    page.get_by_role("link", name="Search with this").click()
    expect(column(page)).to_be_visible()
    for file in (files[0], files[11]):
        file.unlink()
    give_the_boot(*files[1:3])
    come_back(page)
    same, other = (names(quick.search(file, k=24)) for file in files[1:3])
    assert same != other
    expect_tiles(column(page), same)
    files[1].unlink()
    give_the_boot(files[2])
    come_back(page)
    expect(page.get_by_role("alert")).to_have_text("That picture is no longer one of “boot”.")


def test_videos_among_duplicates_and_on_a_drive_that_comes_back(show, quick, tmp_path):
    drive = tmp_path / "drive"
    drive.mkdir()
    write_video(drive / "clip.webm", [picture(seed) for seed in (20, 21, 22)], seconds=3, codec="libvpx")
    shutil.copy(drive / "clip.webm", drive / "clip copy.webm")
    quick.ingest(drive, videos=True)
    drive.rename(tmp_path / "unplugged")
    page = show(quick, {"view": "dupes"})
    expect(page.locator(".badge")).to_contain_text(["▶ 0:0"] * 2)
    expect(page.locator(".tile > a")).to_have_text(["File missing or unreadable"] * 2)
    page.get_by_label("Play clip.webm").click()
    expect(page.get_by_role("dialog").locator(".stage")).to_have_text("File missing or unreadable")
    expect(page.get_by_role("dialog")).not_to_contain_text("This browser")
    (tmp_path / "unplugged").rename(drive)
    come_back(page)
    page.wait_for_function("() => document.querySelector('video')?.played.length")
    expect(page.locator(".tile img")).to_have_count(2)
