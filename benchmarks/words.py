"""How well tags stay blank, how right an overview is, and how quick a word and an overview are."""

import re
import shutil
from collections import Counter, defaultdict

import numpy as np
from common import HVDB, measure, medians, parser, row, run_parts, store_vectors
from tasks import TUNED_ON, embedder, everyday_photos, labelled_images, other_products

import hvdb
from hvdb.arrays import unit
from hvdb.notions.naming import name_pictures

TOPS = ("Tshirts", "Shirts", "Tops", "Kurtas", "Kurtis", "Sweatshirts", "Sweaters", "Jackets", "Tunics")
SLEEVELESS_THINGS = re.compile("Shoes|Heels|Flats|Sandals|Flip Flops|[Bb]ag|Backpacks|Clutches|Watches")


def collection(options, name, vectors):
    photos = hvdb.open(options.work / "words", name, model=options.model)
    store_vectors(photos, vectors)
    return photos


def tags_of(photos, notion):
    tags = sorted(photos.tags(notion), key=lambda tag: int(tag.id))
    return np.array([(tag.tag or "").lower() for tag in tags])


def blanks(options):
    products, product = labelled_images(options, options.model, "fashion")
    is_top = np.isin(product["type"], TOPS)
    has_no_sleeves = np.array([bool(SLEEVELESS_THINGS.search(each)) for each in product["type"]])
    sleeves = ["a sleeveless top", "a shirt with short sleeves", "a shirt with long sleeves"]
    row("notion", f"blank of {has_no_sleeves.sum()} shoes, bags and watches", f"of {is_top.sum()} tops")
    with collection(options, "fashion", products) as photos:
        for name, notion in (("one word", "sleeve length"), ("prompts", photos.fit_notion("x", sleeves))):
            is_blank = tags_of(photos, notion) == ""
            row(name, 100 * is_blank[has_no_sleeves].mean(), 100 * is_blank[is_top].mean())
    row("task", "right with --no-complete", "right by default")
    for name, column, template in (
        ("car-colors", "color", "a {} car"),
        ("fashion", "type", "a photo of {}"),
        ("fashion", "color", "a {} product"),
        ("cars196", "label", "a photo of a {}"),
    ):
        images, columns = labelled_images(options, options.model, name)
        labels = np.char.lower(columns[column])
        prompts = hvdb.Prompts.from_templates(template, sorted(set(columns[column].tolist()) - {""}))
        with collection(options, name, images) as photos:
            notions = [photos.fit_notion("x", prompts, complete=each) for each in (False, True)]
            row(f"{name}, {column}", *(100 * np.mean(tags_of(photos, each) == labels) for each in notions))


def overview(options):
    images, captions = (each[TUNED_ON:] for each in everyday_photos(options))
    has_dog = np.array(
        [sum(bool(re.search(r"\b(dog|pupp)", each)) for each in five) >= 3 for five in captions]
    )
    is_dog = np.array(
        [path[:2] == ("animal", "dog") for path in name_pictures(images, embedder(options.model)).paths]
    )
    row("photos", "dogs by the captions", "by the overview", "by both")
    row(len(images), has_dog.sum(), is_dog.sum(), (has_dog & is_dog).sum())
    products, product = other_products(options)
    types = defaultdict(Counter)
    for path, kind in zip(
        name_pictures(products, embedder(options.model)).paths, product["type"], strict=True
    ):
        types[path][kind] += 1
    purity = 100 * sum(max(each.values()) for each in types.values()) / len(products)
    row("products", len(products), "groups", len(types), "purity", purity)


def large(options):
    """100,000 real embeddings with noise added, each with a product's row, and a stored notion of colour."""
    db = options.work / "titled-100000"
    if not (db / "done").exists():
        sets = [
            labelled_images(options, options.model, name)[0] for name in ("car-colors", "fashion", "cars196")
        ]
        real, random = np.concatenate([*sets, everyday_photos(options)[0]]), np.random.default_rng(0)
        noise = 0.012 * random.standard_normal((100_000, real.shape[1]), np.float32)
        vectors = unit(real[random.integers(len(real), size=100_000)] + noise)
        product, rows = labelled_images(options, options.model, "fashion")[1], np.arange(100_000)
        columns = {name: np.resize(product[name], 100_000) for name in ("gender", "color")}
        columns["title"] = [f"{product['name'][each % 2000]} {each // 2000}" for each in rows]
        columns["stock"] = rows % 7
        with hvdb.open(db, model=options.model) as photos:
            store_vectors(photos, vectors[:5000], **{name: each[:5000] for name, each in columns.items()})
            photos.create_notion("stored", hvdb.Prompts.from_word("colour"), replace=True)
            store_vectors(
                photos, vectors[5000:], 5000, **{name: each[5000:] for name, each in columns.items()}
            )
        (db / "done").touch()
    return db


def speed(options):
    db, picture = large(options), options.data / "car-colors/images/0000.jpg"

    def search(notion, is_first=False):
        if is_first:
            shutil.rmtree(hvdb.cache_root() / "thumbnails", ignore_errors=True)
        return measure(*HVDB, "search", picture, "--notion", notion, "--db", db).seconds

    commands = {  # not "colour", for which the stored notion would answer
        "a stored notion": lambda: search("stored"),
        "a word, the first time": lambda: search("material", is_first=True),
        "a word, after that": lambda: search("material"),
        "an overview": lambda: measure(*HVDB, "overview", "--db", db).seconds,
    }
    for name, seconds in medians(commands, 5).items():
        row(name, seconds)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    run_parts(arguments, blanks, overview, speed)
