"""Made `photos.tar.xz` and `expected.json`, with release 0.1.0. They must never be made again.

It needs to create the folder /photos, which it removes afterwards.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

import hvdb

HERE = Path(__file__).parent
PHOTOS = Path("/photos")
NAMES = ["shop/0.png", "shop/1.png", "shop/2.png", "trips/rome/3.png", "trips/rome/4.png", "trips/été/5.png"]
CATALOGUE = """path,sku,color,stock,price,sale,added
shop/0.png,007,red,3,19.5,true,2024-01-31
shop/1.png,B-small,blue,0,7.25,false,2023-06-01
shop/1.png,B-large,blue,12,8.75,false,2024-03-02
shop/2.png,C,grün,,120,true,
"""


def write_photos():
    for seed, name in enumerate(NAMES):
        file = PHOTOS / name
        file.parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        if "rome" in name:
            exif[0x0110] = "Pinhole"
            exif.get_ifd(0x8769)[0x9003] = f"2019:05:0{seed} 10:30:00"
        pixels = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
        Image.fromarray(pixels).save(file, exif=exif)
        os.utime(file, (1_700_000_000, 1_700_000_000))
    (PHOTOS / "catalog.csv").write_text(CATALOGUE, encoding="utf-8")


def write_collection(db):
    """Returns what the release reads back from it."""
    with hvdb.open(db, model="released-strict:2") as photos:
        photos.ingest(PHOTOS, metadata=hvdb.Metadata(PHOTOS / "catalog.csv", "sku"))
        photos.create_notion("look", ["plain", "ornate", "rustic", "modern"])
        searches = {
            name: {hit.id: hit.score for hit in photos.search(id="C", notion=notion, rerank="none")}
            for name, notion in {"plain": None, "look": "look"}.items()
        }
        return {
            "fields": photos.info().fields,
            "notion": photos.notion("look").summary(),
            "points": [asdict(hit) for hit in photos.browse()[0]],
            "searches": searches,
        }


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    if hvdb.__version__ != "0.1.0" or (HERE / "photos.tar.xz").exists():
        sys.exit("The fixture is made once, by 0.1.0.")
    sys.path.append(str(HERE.parent / "site"))
    PHOTOS.mkdir()  # fails on a folder that is someone's own
    try:
        write_photos()
        with tempfile.TemporaryDirectory() as db:
            expected = write_collection(db)
            with tarfile.open(HERE / "photos.tar.xz", "w:xz") as archive:
                archive.add(Path(db, "collections"), "db/collections", filter=without_owner)
                archive.add(PHOTOS, "photos", filter=without_owner)
    finally:
        shutil.rmtree(PHOTOS)
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
