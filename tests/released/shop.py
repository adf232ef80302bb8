"""A small shop: 24 products with a picture and a column of each kind, and one copy that no row names."""

import shutil

from helpers import picture

import hvdb

MODEL = "released-strict:4"
PROMPTS = ["plain", "ornate", "rustic", "modern"]
PRODUCTS = range(24)


def sku(number):
    return f"S{number:02}"


def columns(number):
    return {
        "style": ("hat", "shoe")[number % 2],
        "stock": number,
        "price": number + 0.25,
        "sale": number < 3,
        "added": f"2024-01-{number + 1:02}",
    }


def photo(root, number):
    return root / "photos" / ("hats", "shoes")[number % 2] / f"{number}.png"


def write_shop(root):
    lines = [",".join(["path", "sku", *columns(0)])]
    for number in PRODUCTS:
        file = photo(root, number)
        file.parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(file)
        cells = [file.relative_to(root).as_posix(), sku(number), *columns(number).values()]
        lines.append(",".join(map(str, cells)))
    (root / "catalog.csv").write_text("\n".join(lines))
    shutil.copy(photo(root, 23), root / "photos/copy.png")
    return root


def catalogue(root):
    return hvdb.Metadata(root / "catalog.csv", id_column="sku")


def fill(db, root):
    """The shop's collection, open, with the indexed notion `look`."""
    photos = hvdb.open(db, model=MODEL)
    photos.ingest(root / "photos", metadata=catalogue(root))
    photos.create_notion("look", PROMPTS, method="adaptive")
    return photos


def stored(photos, where=None):
    hits, _ = photos.browse(where=where, limit=1000)
    return {hit.id: hit for hit in hits}


def ids(hits):
    return [hit.id for hit in hits]
