"""Precision and recall of `hvdb dupes` over pairs, what it makes of look-alikes, and how its time grows."""

import shutil
import time
from itertools import combinations, product

import numpy as np
from common import parser, row, run_parts, store_vectors, synthetic_vectors
from PIL import Image, ImageOps
from scipy.spatial import KDTree

import hvdb
from hvdb.duplicates.same_picture import are_same_picture, differences
from hvdb.media import content_hash
from hvdb.media.sketch import SKETCH_VALUES, sketch, sketch_values


def pictures(options, folder, count=None):
    return sorted((options.data / folder).iterdir())[:count]


def collection(options, name, *paths):
    photos = hvdb.open(options.work / options.model, name, model=options.model)
    photos.ingest(*paths)
    return photos


def planted(options, name, originals, count):
    """A collection of the originals plus `count` altered copies, and the true pairs."""
    random, folder = np.random.default_rng(0), options.work / f"planted-{name}"
    folder.mkdir(exist_ok=True)
    originals = list({content_hash(path): path for path in originals}.values())
    truth = set()
    for number, chosen in enumerate(random.permutation(len(originals))[:count]):
        image = rgb(originals[chosen])
        scale = random.uniform(0.5, 1.5) if number % 2 else 1
        copy = folder / f"{number}.{('jpg', 'webp', 'png', 'jpg', 'avif')[number % 5]}"
        quality = int(random.integers(40, 90))
        if not copy.exists():
            image.resize([round(scale * side) for side in image.size]).save(copy, quality=quality)
        truth.add(frozenset({str(originals[chosen]), str(copy)}))
    return collection(options, f"planted-{name}", *originals, folder), truth


def score(photos, truth, **settings):
    found = {
        frozenset(pair)
        for group in photos.duplicates(**settings)
        for pair in combinations((hit.path for hit in group.members), 2)
    }
    return len(found & truth) / max(len(found), 1), len(found & truth) / len(truth)


def rgb(path):
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def alike_in_sketch(paths):
    """Every pair of different files with sketches within 4, which takes in what any model would offer."""
    sketches = [sketch_values(sketch(rgb(path))) for path in paths]
    close = KDTree(sketches).query_pairs(4 * SKETCH_VALUES**0.5)
    return [(paths[a], paths[b]) for a, b in close if content_hash(paths[a]) != content_hash(paths[b])]


def tuning(options):
    """Where the defaults were chosen: other photos than those reported on."""
    originals = [
        *pictures(options, "captions/images", 200),
        *pictures(options, "car-colors/images", 200),
        *pictures(options, "pairs/fashion", 300),
    ]
    photos, truth = planted(options, "tuning", originals, 300)
    row("threshold", "tolerance", "precision", "recall")
    for threshold, tolerance in [*product((0.3, 0.5, 0.7, 0.8), (1.5, 2.5, 4)), (0.9, 255), (0.97, 255)]:
        row(threshold, tolerance, *score(photos, truth, threshold=threshold, tolerance=tolerance))
    other_products = alike_in_sketch(pictures(options, "pairs/fashion"))
    for name, pairs, worst in (
        ("copies, at most", truth, np.max),
        ("products, at least", other_products, np.min),
    ):
        detail, area, _ = worst([differences(*map(rgb, pair)) for pair in pairs], axis=0)
        row(f"{len(pairs)} pairs of {name}", f"detail {detail:.1f}", f"area {area:.1f}")


def accuracy(options):
    photos, truth = planted(options, "test", pictures(options, "cars196/images", 2000), 200)
    row("precision, recall", *score(photos, truth))


def offered(options):
    """Which file of a pair is an extra: 60 photos, each with one copy."""
    originals = [*pictures(options, "camera"), *pictures(options, "cars196/images", 54)]
    changes = {  # the scale, the format and the quality
        "enlarged": (1.5, "jpg", 95),
        "saved at a higher quality": (1, "jpg", 98),
        "converted to PNG": (1, "png", None),
        "half the size": (0.5, "jpg", 85),
        "three quarters of the size": (0.75, "jpg", 85),
        "saved at a lower quality": (1, "jpg", 50),
    }
    row("copy", "pairs found", "originals offered", "copies offered")
    for name, (scale, extension, quality) in changes.items():
        (folder := options.work / name).mkdir(exist_ok=True)
        for path in originals:
            shutil.copy(path, folder)
            image = rgb(path)
            copy = image.resize([round(scale * side) for side in image.size])
            copy.save(folder / f"{path.stem}-copy.{extension}", quality=quality, compress_level=1)
        groups = collection(options, name.replace(" ", "-"), folder).duplicates()
        are_copies = ["-copy." in path for group in groups for path in group.extras]
        row(name, len(groups), are_copies.count(False), are_copies.count(True))


def look_alikes(options):
    """Folders with nothing planted. Each near group goes on a sheet, to be looked at."""
    for name, folder in {"not-duplicates": "field/not-duplicates", "fashion": "fashion/images"}.items():
        groups = collection(options, name, options.data / folder).duplicates()
        near = [group for group in groups if not group.exact]
        row(name, f"{len(groups) - len(near)} exact groups", f"{len(near)} near groups")
        if near:
            tiles = [(str(number), list(map(hvdb.Tile.of, each.members))) for number, each in enumerate(near)]
            hvdb.contact_sheet(tiles, packed=True).save(options.work / f"{name}-{options.model}.png")
    pairs = alike_in_sketch(pictures(options, "fashion/images"))
    passed = [(a.name, b.name) for a, b in pairs if are_same_picture(rgb(a), rgb(b))]
    row("fashion, with any model", f"{len(pairs)} pairs alike in their sketches", f"confirmed: {passed}")


def full_size(options):
    """What confirming costs on camera files."""
    photos, truth = planted(options, "camera", pictures(options, "camera"), 6)
    photos.duplicates(tolerance=255)  # builds the index
    start = time.process_time()
    scores = score(photos, truth)
    row("precision, recall", *scores, f"{(time.process_time() - start) / len(truth):.2f} s of CPU a pair")


def growth(options):
    for count in (3000, 30_000):
        shutil.rmtree(db := options.work / "scratch", ignore_errors=True)
        with hvdb.open(db) as photos:
            store_vectors(photos, synthetic_vectors(options, count))
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                photos.duplicates()
                seconds.append(time.perf_counter() - start)
        row(f"{count:,}", f"{seconds[0]:.1f} s with building the index", f"{seconds[1]:.1f} s after")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="lite")
    run_parts(arguments, tuning, accuracy, offered, look_alikes, full_size, growth)
