"""Precision and recall of `hvdb dupes` over pairs, and how its time grows."""

import shutil
import time
from itertools import combinations, product

import numpy as np
from common import parser, row, run_parts, store_vectors, synthetic_vectors
from PIL import Image

import hvdb
from hvdb.media import content_hash


def planted(options, name, originals, count):
    """A collection of the originals plus `count` altered copies, and the true pairs."""
    random, folder = np.random.default_rng(0), options.work / f"planted-{name}"
    folder.mkdir(exist_ok=True)
    originals = list({content_hash(path): path for path in originals}.values())
    truth = set()
    for number, chosen in enumerate(random.permutation(len(originals))[:count]):
        image = Image.open(originals[chosen]).convert("RGB")
        scale = random.uniform(0.5, 1.5) if number % 2 else 1
        copy = folder / f"{number}.{('jpg', 'webp', 'png', 'jpg', 'avif')[number % 5]}"
        quality = int(random.integers(40, 90))
        if not copy.exists():
            image.resize([round(scale * side) for side in image.size]).save(copy, quality=quality)
        truth.add(frozenset({str(originals[chosen]), str(copy)}))
    photos = hvdb.open(options.work / "lite", f"planted-{name}", model="lite")
    photos.ingest(*originals, folder)
    return photos, truth


def score(photos, truth, **settings):
    found = {
        frozenset(pair)
        for group in photos.duplicates(**settings)
        for pair in combinations((hit.id for hit in group.members), 2)
    }
    return len(found & truth) / max(len(found), 1), len(found & truth) / len(truth)


def tuning(options):
    """Where the defaults were chosen: other photos than those reported on."""
    originals = (
        sorted((options.data / "captions/images").iterdir())[:200]
        + sorted((options.data / "car-colors/images").iterdir())[:200]
    )
    photos, truth = planted(
        options, "tuning", originals + sorted((options.data / "fashion/images").iterdir())[:300], 150
    )
    row("threshold", "tolerance", "precision", "recall")
    for threshold, tolerance in [*product((0.5, 0.7, 0.8), (1.5, 2.5, 4)), (0.9, 255), (0.97, 255)]:
        row(threshold, tolerance, *score(photos, truth, threshold=threshold, tolerance=tolerance))


def accuracy(options):
    photos, truth = planted(options, "test", sorted((options.data / "cars196/images").iterdir())[:2000], 200)
    row("precision, recall", *score(photos, truth))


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
    run_parts(parser(__doc__), tuning, accuracy, growth)
