"""Duplicates: copies are found, and nothing else is offered for deletion."""

import os
import shutil
import subprocess
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from helpers import catalogue_of, ingest_array, picture
from media.makers import write_dng, write_video
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import hvdb
from hvdb.duplicates.same_picture import are_same_picture, have_same_shape
from hvdb.media import decode


@pytest.fixture
def folder(db, tmp_path):
    (tmp_path / "a").mkdir()
    return tmp_path / "a"


def names(groups):
    return [[Path(hit.path).name for hit in group.members] for group in groups]


def photo(name="coffee", scale=1):
    """A camera's picture, with the fine detail that tells an original from its copy."""
    image = Image.fromarray(getattr(data, name)())
    return image.resize([round(scale * side) for side in image.size], Image.Resampling.LANCZOS)


def extras(photos):
    return {Path(path).name for group in photos.duplicates() for path in group.extras}


def page(total, size=(620, 877)):
    image, font = Image.new("RGB", size, "white"), ImageFont.load_default(14)
    for top in range(40, 760, 22):
        ImageDraw.Draw(image).text(
            (40, top), f"Line {top} of the invoice, paid by bank transfer", "black", font
        )
    ImageDraw.Draw(image).text((40, 800), f"Total {total}", "black", font)
    return image


def sky(seed):
    pixels = np.full((400, 600, 3), 8, np.uint8)
    random = np.random.default_rng(seed)
    pixels[random.integers(400, size=150), random.integers(600, size=150)] = 90
    return Image.fromarray(pixels)


def ring(stone):
    image = Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(image).ellipse((110, 130, 290, 310), outline="silver", width=12)
    ImageDraw.Draw(image).ellipse((194, 120, 206, 132), stone)
    return image


def marked(level):
    """One picture with a grey square. A level of 6 is within a copy's noise, and 12 is not."""
    image = picture(0, (192, 128))
    image.paste((100 + level,) * 3, (80, 48, 112, 80))
    return image


def test_duplicates(cli, demo, demo_photos, tmp_path):
    (tmp_path / "a").mkdir()
    cat = Image.open(demo_photos / "cat-red.jpg")
    cat.resize((120, 120)).save("a/small.png")
    cat.save("a/rough.webp", quality=30)
    shutil.copy(demo_photos / "coins-blue.jpg", "a/same.jpg")
    demo.ingest("a")
    groups = cli("dupes", "--json", "--sheet", "dupes.png").json["groups"]
    assert [
        (group["exact"], [hit["path"].rpartition("/")[2] for hit in group["members"]]) for group in groups
    ] in (
        [(False, ["cat-red.jpg", "rough.webp", "small.png"]), (True, pair)]
        for pair in (["coins-blue.jpg", "same.jpg"], ["same.jpg", "coins-blue.jpg"])
    )
    assert [group.exact for group in demo.duplicates(threshold=1)] == [True]
    assert len(demo.duplicates(threshold=0.9, tolerance=255)[0].members) > 3
    assert demo.info().points == 51
    sheet = np.asarray(Image.open("dupes.png"), int)
    red, blue = (sheet[60:170, left : left + 110].mean(axis=(0, 1)) for left in (30, 670))  # a group each
    assert (red.argmax(), blue.argmax()) == (0, 2)


def test_duplicates_among_bare_vectors(db, tmp_path, factors):
    with hvdb.open(db) as photos:
        ingest_array(
            photos,
            np.vstack([factors.vectors, factors.vectors[:1] + 0.01, *[factors.vectors[1:2]] * 30]),
            tmp_path,
        )
        groups = photos.duplicates()
    assert [(len(each.members), each.confirmed, each.extras) for each in groups] == [
        (31, False, []),
        (2, False, []),
    ]


def test_the_field_look_alikes_are_no_duplicates(library, shared):
    library.ingest(shared / "field/not-duplicates")
    assert library.duplicates() == []
    assert library.duplicates(tolerance=255)


def test_look_alikes_stay_apart_and_their_copies_are_found(cli, library, folder):
    pictures = {
        "page-15": page(15),
        "page-16": page(16),
        "sky-0": sky(0),
        "sky-1": sky(1),
        "ring-red": ring((200, 40, 40)),
        "ring-green": ring((20, 135, 30)),  # as bright as the red
    }
    for name, image in pictures.items():
        image.save(folder / f"{name}.png")
    page(16).resize((465, 658), Image.Resampling.LANCZOS).save(folder / "page-16.jpg", quality=70)
    pictures["ring-red"].resize((200, 200)).save(folder / "ring-red.webp")
    library.ingest(folder)
    assert names(library.duplicates()) == [["page-16.png", "page-16.jpg"], ["ring-red.png", "ring-red.webp"]]

    look_alikes = library.duplicates(tolerance=255)
    assert any({"sky-0.png", "sky-1.png"} <= set(group) for group in names(look_alikes))
    assert not any(group.confirmed or group.extras for group in look_alikes)
    assert "unconfirmed" in cli("dupes", "--tolerance", 255).out
    assert cli("dupes", "--tolerance", 255, "--extras", status=2).out == ""


@pytest.mark.parametrize("seed", range(12))
def test_a_copy_matches_until_a_spot_is_painted_on_it(seed, demo_photos):
    random = np.random.default_rng(seed)
    original = Image.open(random.choice(sorted(demo_photos.glob("*.jpg"))))
    scale, saved = random.uniform(0.5, 1.5), BytesIO()
    scaled = original.resize([round(scale * side) for side in original.size], Image.Resampling.LANCZOS)
    scaled.save(saved, ("JPEG", "WEBP", "PNG")[seed % 3], quality=int(random.integers(60, 95)))
    copy = Image.open(saved).convert("RGB")
    assert have_same_shape(original.size, copy.size) and are_same_picture(original, copy)
    left, top = (int(random.integers(side - 5)) for side in copy.size)
    is_dark = copy.convert("L").getpixel((left + 2, top + 2)) < 128
    copy.paste("white" if is_dark else "black", (left, top, left + 5, top + 5))
    assert not are_same_picture(original, copy)


def test_a_stretched_picture_is_no_copy(quick, folder):
    picture(0, (192, 128)).save(folder / "wide.png")
    picture(0, (192, 140)).save(folder / "tall.png")
    quick.ingest(folder)
    assert quick.duplicates(tolerance=255) and not quick.duplicates()


def test_a_chain_does_not_join_its_ends(quick, folder):
    for level in (0, 6, 12):
        marked(level).save(folder / f"{level}.bmp")  # all of one size, so the oldest is the best
        os.utime(folder / f"{level}.bmp", (1e9 + level,) * 2)
    quick.ingest(folder)
    assert names(quick.duplicates()) == [["0.bmp", "6.bmp"]]
    (folder / "0.bmp").unlink()
    assert names(quick.duplicates()) == [["6.bmp", "12.bmp"]]


def test_many_identical_files_do_not_hide_a_near_copy(library, folder):
    for number in range(12):
        photo().save(folder / f"{number}.bmp")
        photo().save(folder / f"{number}.jpg", quality=60)
    library.ingest(folder)
    assert [len(group.extras) for group in library.duplicates()] == [23]


def test_other_names_of_one_file_are_no_duplicates(quick, folder):
    picture(0).save(folder / "photo.png")
    (folder / "a-link.png").symlink_to("photo.png")
    os.link(folder / "photo.png", folder / "twin.png")
    quick.ingest(folder, folder / "a-link.png")
    assert quick.duplicates() == quick.duplicates(tolerance=255) == []
    shutil.copy(folder / "photo.png", folder / "copy.png")
    quick.ingest(folder)
    assert names(quick.duplicates()) == [["photo.png", "copy.png"]]


def test_products_that_share_a_photo(cli, quick, folder):
    for seed in range(3):
        picture(seed).save(folder / f"{seed}.png")
    Path("shop.csv").write_text("sku,path\nhat,a/0.png|a/1.png\ncap,a/2.png|a/1.png\n")
    quick.ingest(folder, metadata=hvdb.Metadata("shop.csv", "sku"))
    assert quick.info().points == 2 and quick.duplicates() == []
    shutil.copy(folder / "1.png", folder / "loose.png")
    os.utime(folder / "loose.png", (1e9, 1e9))
    quick.ingest(folder)
    assert cli("dupes", "--extras").out == f"{folder / 'loose.png'}\n"


@pytest.mark.parametrize("mishap", ["deleted", "replaced", "damaged", "now a link"])
def test_the_last_copy_is_never_an_extra(quick, folder, mishap):
    best = folder / "best.bmp"
    picture(0).save(best)
    os.utime(best, (1e9, 1e9))
    shutil.copy(best, folder / "copy.bmp")
    quick.ingest(folder)
    assert quick.duplicates()[0].extras == [str(folder / "copy.bmp")]
    if mishap == "replaced":
        picture(1).save(best)
        os.utime(best, (1e9, 1e9))  # the same size and time
    elif mishap == "damaged":
        best.write_bytes(bytes(best.stat().st_size))
    else:
        best.unlink()
    if mishap == "now a link":
        best.symlink_to("copy.bmp")
    assert quick.duplicates() == []


def test_a_displaced_picture_has_no_file(quick, folder):
    picture(0).save(folder / "hat.png")
    picture(0).save(folder / "hat.jpg")
    Path("shop.csv").write_text("sku,path\nhat,a/hat.png\ncap,a/cap.png\n")
    picture(1).save(folder / "cap.png")
    quick.ingest(folder, metadata=hvdb.Metadata("shop.csv", "sku"))
    (folder / "cap.png").replace(folder / "hat.png")
    quick.ingest(folder)
    assert quick.get("hat").path is None
    assert quick.duplicates() == []


def test_an_unplugged_drive_gives_unconfirmed_groups(cli, library, folder):
    picture(0).save(folder / "0.png")
    picture(0).save(folder / "0.jpg")
    library.ingest(folder)
    folder.rename("elsewhere")
    assert [(len(group.members), group.confirmed) for group in library.duplicates()] == [(2, False)]
    outcome = cli("dupes", "--extras")
    assert outcome.out == "" and "Unconfirmed groups: 1" in outcome.err


def test_vectors_are_confirmed_on_the_files_that_their_rows_name(db, folder, tmp_path):
    for name, seed in {"one": 0, "copy": 0, "other": 1}.items():
        picture(seed).save(folder / f"{name}.png")
    paths = [folder / f"{name}.png" for name in ("one", "copy", "other", "nowhere")]
    with hvdb.open(db) as photos:
        ingest_array(photos, np.ones((4, 8)), tmp_path, path=paths)
        groups = photos.duplicates()
    by_confirmed = {group.confirmed: names([group])[0] for group in groups}
    assert sorted(by_confirmed[True]) == ["copy.png", "one.png"]
    assert sorted(by_confirmed[False]) == sorted([by_confirmed[True][0], "nowhere.png", "other.png"])


@pytest.mark.parametrize("has_files", [True, False])
def test_an_attached_collection_is_confirmed_where_its_files_are_at_hand(folder, has_files):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("shop", models.VectorParams(size=2, distance=models.Distance.COSINE))
    for id, (seed, size) in enumerate([(0, (96, 64)), (0, (192, 128)), (1, (96, 64))]):
        if has_files:
            picture(seed, size).save(folder / f"{id}.png")
        client.upsert("shop", [models.PointStruct(id=id, vector=[1, 0], payload={"file": f"{id}.png"})])
    with hvdb.open(client, "shop") as photos:
        photos.attach(path_field="file", image_root=folder)
        (group,) = photos.duplicates()
    assert [hit.id for hit in group.members] == ([1, 0] if has_files else [0, 1, 2])
    assert group.extras == []  # each is the picture of one of the application's ids
    assert group.withheld == ([str(folder / "0.png")] if has_files else [])


def test_a_video_is_a_duplicate_only_of_the_same_bytes(quick, folder):
    scenes = [picture(seed) for seed in range(4)]
    write_video(folder / "film.mp4", scenes[:3])
    write_video(folder / "other-ending.mp4", [*scenes[:2], scenes[3]])
    decode(folder / "film.mp4", 64, time=0).image.save(folder / "still.png")
    quick.ingest(folder)
    assert quick.info().points == 3 and quick.duplicates() == []
    shutil.copy(folder / "film.mp4", folder / "film-2.mp4")
    quick.ingest(folder)
    (group,) = quick.duplicates()
    assert group.exact and group.extras == [str(folder / "film-2.mp4")]


def test_files_that_hold_more_than_they_show(quick, folder):
    for number in (1, 2):
        picture(0).save(folder / f"pages-{number}.tif", save_all=True, append_images=[picture(number)])
        logo = Image.new("RGBA", (96, 64), "white")
        logo.putalpha(picture(number).convert("L"))
        logo.paste("red", (0, 0, 60, 64))  # mostly white artwork would be shown on grey
        logo.save(folder / f"logo-{number}.png")
        exif = Image.Exif()
        exif[0x0110] = "Acme One"
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:01 10:00:0{number}"
        picture(5).save(folder / f"tripod-{number}.jpg", exif=exif)
    quick.ingest(folder)
    assert len(quick.duplicates(threshold=0.999, tolerance=255)) == 3
    assert quick.duplicates() == []


def test_a_raw_file_and_its_jpeg_do_not_replace_each_other(quick, folder):
    write_dng(folder / "negative.dng", picture(0, (192, 128)))
    picture(0, (192, 128)).save(folder / "print.jpg")
    quick.ingest(folder)
    assert quick.duplicates(tolerance=255) and not quick.duplicates()


def test_the_table_shows_where_and_how_large(cli, library, folder):
    (folder / "small").mkdir()
    picture(0, (300, 200)).save(folder / "big.bmp")
    picture(0, (150, 100)).save(folder / "small/a.bmp")
    library.ingest(folder)
    header, *rows = (line.split() for line in cli("dupes").out.splitlines())
    assert header[4:] == ["dimensions", "size", "folder", "image"]
    assert [row[4:] for row in rows] == [
        ["300×200", "180.1", "kB", "a", "big.bmp"],
        ["150×100", "45.3", "kB", "a/small", "a.bmp"],
    ]


def test_extras_go_through_xargs(cli, quick, folder):
    picture(0).save(folder / "photo.png")
    for name in ("photo.png copy.png", "it's.png", "-rf.png"):
        shutil.copy(folder / "photo.png", folder / name)
    os.utime(folder / "photo.png", (1e9, 1e9))
    quick.ingest(folder)
    assert "Use -0" in cli("dupes", "--extras").err
    assert len(cli("dupes", "--extras", "--json").json["extras"]) == 3
    shutil.copy(folder / "photo.png", folder / "photo.png\n.png")
    quick.ingest(folder)
    refusal = cli("dupes", "--extras", status=1)
    assert refusal.out == ""
    assert "would be read as two" in refusal.err
    subprocess.run(["xargs", "-0", "rm"], input=os.fsencode(cli("dupes", "--extras", "-0").out), check=True)
    assert os.listdir(folder) == ["photo.png"]
    assert cli("dupes", "--extras", "-0").out == ""


def test_a_copy_that_holds_more_than_the_best_is_withheld(cli, library, folder):
    exif = Image.Exif()
    exif[272] = "EOS 20D"
    photo().save(folder / "large.png")
    photo(scale=0.6).save(folder / "with-camera.jpg", exif=exif, quality=90)
    photo(scale=0.5).save(folder / "small.jpg", quality=90)
    for name in "ab":
        picture(1).save(folder / f"{name}.png")
    library.ingest(folder, metadata=catalogue_of(A=str(folder / "a.png"), B=str(folder / "b.png")))
    done = cli("dupes", "--extras")
    assert done.out == f"{folder / 'small.jpg'}\n"
    assert "that the best file lacks: 2" in done.err
    verdicts = {row[-1]: row[2] for row in map(str.split, cli("dupes").out.splitlines())}
    assert [verdicts[name] for name in ("large.png", "with-camera.jpg", "small.jpg")] == [
        "best",
        "withheld",
        "extra",
    ]


@pytest.mark.parametrize(
    ("original", "copy", "scale", "quality"),
    [
        ("jpg", "jpg", 1.5, 95),
        ("jpg", "jpg", 1.1, 85),
        ("jpg", "jpg", 1, 100),
        ("jpg", "png", 1, None),
        ("jpg", "webp", 1, 100),
        ("heic", "jpg", 1, 95),
        ("png", "bmp", 1, None),
    ],
)
def test_an_original_is_never_offered_for_its_larger_copy(library, folder, original, copy, scale, quality):
    for name in ("coffee", "chelsea", "astronaut"):
        first = folder / f"{name}-original.{original}"
        if original == "heic":
            pillow_heif.from_pillow(photo(name)).save(first, quality=60)
        else:
            photo(name).save(first, quality=80)
        image = decode(first, 10_000).image
        image = image.resize([round(scale * side) for side in image.size])
        image.save(folder / f"{name}-copy.{copy}", **({"quality": quality} if quality else {}))
    library.ingest(folder)
    assert [len(group.members) for group in library.duplicates()] == [2, 2, 2]
    assert not any("original" in name for name in extras(library))


def test_most_smaller_copies_are_offered(library, folder):
    for name in ("coffee", "chelsea", "astronaut"):
        photo(name).save(folder / f"{name}.jpg", quality=92)
        original = Image.open(folder / f"{name}.jpg")
        for scale, extension in product((0.3, 0.5, 0.75), ("jpg", "png", "webp")):
            smaller = original.resize([round(scale * side) for side in original.size])
            smaller.save(folder / f"copy-{name}-{scale}.{extension}", quality=80)
    library.ingest(folder)
    offered = extras(library)
    assert all(name.startswith("copy") for name in offered) and len(offered) >= 0.8 * 27


@pytest.mark.parametrize("use", ["nothing", "a product's photo", "a link's target", "a column"])
def test_a_copy_that_something_hangs_on_is_withheld(quick, folder, use):
    best, copy = folder / "best.png", folder / "copy.png"
    picture(0).save(best)
    shutil.copy(best, copy)
    os.utime(best, (1e9, 1e9))
    tables = {
        "a product's photo": hvdb.Metadata("products.csv", "sku"),
        "a column": hvdb.Metadata("notes.csv"),
    }
    Path("products.csv").write_text("sku,path\nhat,a/best.png\ncap,a/copy.png\n")
    Path("notes.csv").write_text("path,note\na/best.png,framed\na/copy.png,sold\n")
    quick.ingest(folder, metadata=tables.get(use))
    if use == "a link's target":
        Path("link.png").symlink_to(copy)
        quick.ingest("link.png")
    assert extras(quick) == ({"copy.png"} if use == "nothing" else set())
