"""What was removed or excluded stays out until it is named."""

import os
import shutil

import pytest
from helpers import counts, everything, picture, save_pictures

import hvdb

PUBLIC = ["lib/0.jpg", "lib/1.jpg", "lib/2.jpg"]
PRIVATE = ["lib/private/deep/3.jpg", "lib/private/deep/4.jpg"]


def files(photos):
    return sorted(os.path.relpath(hit.path) for hit in everything(photos).values())


@pytest.fixture
def photos(quick, tmp_path):
    save_pictures(tmp_path / "lib", 3)
    save_pictures(tmp_path / "lib/private/deep", 2, start=3)
    quick.ingest("lib")
    return quick


def test_a_removed_folder_stays_out_until_it_is_named(photos):
    photos.ingest("lib/private/deep")
    photos.remove("lib/private")
    picture(9).save("lib/private/9.jpg")
    os.symlink("lib/private/deep", "link")
    assert photos.refresh().skipped == {"removed earlier": 1}
    photos.ingest("lib")
    photos.ingest(".")
    with hvdb.open("backup") as backup:
        photos.copy_to(backup)
        assert counts(backup.refresh()) == {"unchanged": 3}
    assert files(photos) == PUBLIC
    assert photos.ingest("lib/private").added == 3
    assert counts(photos.refresh()) == {"unchanged": 6}


@pytest.mark.parametrize("is_seen_between", [False, True])
def test_a_removed_folder_stays_out_under_another_name(photos, is_seen_between):
    photos.remove("lib/private")
    os.rename("lib/private", "lib/ours")
    if is_seen_between:
        assert photos.refresh().skipped == {"removed earlier": 2}
        assert photos.refresh(dry_run=True).planned == []
    assert files(photos) == PUBLIC
    assert photos.ingest("lib/ours").added == 2


def test_a_removed_folder_stays_out_of_a_library_that_moves(photos):
    photos.remove("lib/private")
    os.rename("lib", "new")
    photos.ingest("new")
    photos.remove("lib")
    photos.refresh()
    assert files(photos) == ["new/0.jpg", "new/1.jpg", "new/2.jpg"]
    assert photos.ingest("new/private").added == 2


def test_a_removed_file_stays_out_when_it_is_edited_or_renumbered(photos):
    photos.remove("lib/1.jpg")
    assert photos.refresh(dry_run=True).planned == []
    for n in reversed(range(3)):
        os.rename(f"lib/{n}.jpg", f"lib/{n + 1}.jpg")
    assert counts(photos.refresh(prune=True)) == {"moved": 2, "unchanged": 2}
    assert photos.refresh(dry_run=True).planned == []
    picture(9).save("lib/2.jpg")
    assert photos.refresh().skipped == {"removed earlier": 1}
    assert files(photos) == ["lib/1.jpg", "lib/3.jpg", *PRIVATE]
    assert photos.ingest("lib/2.jpg").added == 1


def test_removing_a_copy_or_a_deleted_file_keeps_nothing_else_out(photos):
    shutil.copy("lib/0.jpg", "lib/copy.jpg")
    photos.refresh()
    os.remove("lib/1.jpg")
    photos.remove("lib/copy.jpg", "lib/1.jpg")
    shutil.copy("lib/0.jpg", "lib/another.jpg")
    picture(9).save("lib/1.jpg")
    photos.refresh()
    assert files(photos) == [*PUBLIC, "lib/another.jpg", *PRIVATE]


@pytest.mark.parametrize("pattern", ["private", "private/*"])
def test_a_prune_removes_what_is_excluded(photos, pattern):
    photos.ingest("lib/private")
    plan = photos.ingest("lib", exclude=[pattern], prune=True, dry_run=True)
    assert [os.path.relpath(each.path) for each in plan.planned] == PRIVATE
    assert counts(photos.ingest("lib", exclude=[pattern], prune=True)) == {"unchanged": 3, "removed": 2}
    photos.refresh()
    assert files(photos) == PUBLIC
    photos.ingest("lib/private")
    assert counts(photos.refresh(prune=True)) == {"unchanged": 5}


def test_excludes_add_up_and_hold_from_above_until_they_are_cleared(cli, photos):
    photos.ingest("lib", exclude=["private"])
    photos.ingest("lib", exclude=["2.jpg"])
    photos.ingest("lib", prune=True, confirm=True)
    photos.ingest(".")
    assert files(photos) == PUBLIC[:2]
    assert cli("ingest", "lib", "--exclude", "", "--json").json["added"] == 3


@pytest.fixture
def discreet(quick, tmp_path):
    """A library whose private pictures were never stored."""
    save_pictures(tmp_path / "lib", 3)
    save_pictures(tmp_path / "lib/private/deep", 2, start=3)
    quick.ingest("lib", exclude=["private"])
    return quick


@pytest.mark.parametrize("bring", [os.renames, shutil.copytree])
@pytest.mark.parametrize("named", ["disk/new", "disk", "."])
def test_excludes_follow_a_library(discreet, caplog, bring, named):
    caplog.set_level("INFO", "hvdb")
    bring("lib", "disk/new")
    picture(9).save("disk/new/0.jpg")
    assert not any("private" in each.path for each in discreet.ingest(named, dry_run=True).planned)
    caplog.clear()
    assert discreet.ingest(named).added == 3
    discreet.remove("lib")
    discreet.refresh()
    assert files(discreet) == [f"disk/new/{n}.jpg" for n in range(3)]
    assert caplog.text.count("takes over its excludes: private") == 1


def test_excludes_follow_a_folder_that_is_renamed_within_a_known_one(discreet):
    discreet.ingest(".")
    os.rename("lib", "new")
    discreet.refresh()
    assert not any("private" in path for path in files(discreet))


def test_excludes_follow_in_a_share_that_another_has_overtaken(discreet):
    discreet.ingest(".")
    shutil.copytree("lib", "new")

    def rows_read_once_the_ingest_has_begun():
        discreet.ingest("new")
        yield {"image": "lib/0.jpg", "price": 1}

    discreet.ingest(".", metadata=rows_read_once_the_ingest_has_begun())
    assert not any("private" in path for path in files(discreet))


@pytest.mark.parametrize("pattern", ["lib/private", "{}/lib/private", "*/lib/private/*"])
def test_a_pattern_with_the_folders_old_name_holds_through_two_moves(quick, tmp_path, pattern):
    save_pictures(tmp_path / "lib/2020", 3)
    save_pictures(tmp_path / "lib/private", 2, start=3)
    quick.ingest("lib", exclude=[pattern.format(tmp_path)])
    for old, new in [("lib", "second"), ("second", "third")]:
        os.rename(old, new)
        assert quick.ingest(new).added == 3
        quick.remove(old)


@pytest.mark.parametrize("is_taken_over_first", [False, True])
def test_excludes_that_would_follow_can_be_cleared(discreet, is_taken_over_first):
    shutil.copytree("lib", "new")
    if is_taken_over_first:
        assert discreet.ingest("new", exclude=["2.jpg"]).added == 2
    discreet.ingest("new", exclude=[""])
    assert counts(discreet.refresh(prune=True)) == {"unchanged": 8}


def test_an_unrelated_folder_takes_over_no_excludes(discreet, tmp_path):
    shutil.copytree("lib", "other")
    for path in (tmp_path / "other/1.jpg", tmp_path / "other/2.jpg"):  # other pictures of the same size
        picture(9).save(path, quality=5)
        os.truncate(path, os.path.getsize(f"lib/{path.name}"))
    assert discreet.ingest("other").added == 5


def test_a_known_library_takes_over_no_excludes_with_the_pictures_that_it_gains(discreet, tmp_path):
    save_pictures(tmp_path / "other/private", 1, start=9)
    discreet.ingest("other")
    for path in PUBLIC:
        shutil.copy(path, "other")
    assert counts(discreet.ingest("other", prune=True)) == {"added": 3, "unchanged": 1}


def test_a_copy_in_an_excluded_folder_stays_out(discreet):
    discreet.ingest(".", exclude=["backup/*"])
    shutil.copytree("lib", "backup")
    for _ in range(2):
        assert counts(discreet.refresh()) == {"unchanged": 3}
