"""A library is shuffled at random between ingests, and the collection held against a simple model."""

import os
import random
import shutil
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import assert_vectors_are_the_files, everything, picture, swap

import hvdb


class Product(NamedTuple):
    path: str
    content: bytes
    price: int


class Library:
    """Files under lib, and the ways in which people change them."""

    def __init__(self, seed, suffix):
        self.random, self.suffix, self.numbers = random.Random(seed), suffix, count(1000 * seed)
        for _ in range(8):
            self.add()

    def contents(self):
        return {str(path.absolute()): path.read_bytes() for path in sorted(Path("lib").glob("*/*"))}

    def shuffle(self):
        steps = [self.add, self.move, self.swap, self.copy, self.edit, self.delete, self.rename_folder]
        for step in self.random.choices(steps, [2, 3, 3, 2, 2, 1, 1], k=self.random.randint(1, 6)):
            step() if len(self.contents()) > 3 else self.add()

    def any_file(self):
        return self.random.choice(list(self.contents()))

    def any_name(self):
        """There are few, so that it is often taken."""
        folder = Path("lib", self.random.choice("abc"))
        folder.mkdir(parents=True, exist_ok=True)
        return str((folder / f"{self.random.randrange(7)}{self.suffix}").absolute())

    def add(self):
        picture(next(self.numbers)).save(self.any_name())

    def edit(self):
        picture(next(self.numbers)).save(self.any_file())

    def move(self):
        os.replace(self.any_file(), self.any_name())

    def swap(self):
        swap(*self.random.sample(list(self.contents()), 2))

    def copy(self):
        source, target = self.any_file(), self.any_name()
        if source != target:
            shutil.copy(source, target)

    def delete(self):
        os.remove(self.any_file())

    def rename_folder(self):
        old, new = os.path.dirname(self.any_file()), os.path.abspath(f"lib/{self.random.choice('abcde')}")
        if old != new:
            swap(old, new) if os.path.exists(new) else os.rename(old, new)


def allowed_paths(product, products, before, now):
    """Where a product may be after an ingest with no catalogue. None among them means that it may be gone."""
    if now.get(product.path) == product.content:
        return {product.path}
    copies = {path for path in now if now[path] == product.content}
    new_copies = {path for path in copies if before.get(path) != product.content}
    leavers = {path for path in before if before[path] == product.content != now.get(path)}
    if len(new_copies) >= len(leavers):
        return new_copies
    # Its picture is gone, or there are too few new copies to go round.
    is_edited = product.path in now and now[product.path] not in before.values()
    if is_edited:
        return new_copies | {product.path}
    is_overwritten = product.path in now  # which counts as an edit if nothing has moved there
    rivals = {other.path for other in products.values() if other.content == product.content}
    may_be_gone = len(copies) < len(rivals) or not copies
    return copies | ({product.path} if is_overwritten else set()) | ({None} if may_be_gone else set())


@pytest.mark.parametrize(("seed", "suffix"), [(0, ".jpg"), (1, ".bmp"), (2, ".jpg"), (3, ".bmp")])
def test_ids_and_columns_follow_their_pictures(quick, monkeypatch, seed, suffix):
    """BMP files all have one size, so that any may be any other. JPEG files seldom do."""
    if seed >= 2:  # commit after each file, as a large ingest commits long before it has read them all
        monkeypatch.setattr("hvdb.ingest.defer_swaps._BATCH_JOBS", 1)
        monkeypatch.setattr("hvdb.ingest.runners.usable_cores", lambda: 64)
    library, products, before = Library(seed, suffix), {}, {}
    for round in range(20):
        now, listed = library.contents(), {}
        if round % 4 == 0:
            skus = library.random.sample(range(12), min(4, len(now)))
            paths = library.random.sample(list(now), len(skus))
            listed = {f"S{n}": Product(path, now[path], round) for n, path in zip(skus, paths, strict=True)}
        rows = [{"sku": sku, "image": each.path, "price": each.price} for sku, each in listed.items()]
        quick.ingest("lib", metadata=hvdb.Metadata(rows, "sku") if rows else None, prune=True, confirm=True)

        stored = everything(quick)
        found = {
            key: Product(hit.path, now[hit.path], hit.payload["price"])
            for key, hit in stored.items()
            if key != hit.path
        }
        bare = [hit.path for key, hit in stored.items() if key == hit.path and "price" not in hit.payload]
        assert sorted([*bare, *{each.path for each in found.values()}]) == sorted(now)
        assert found.keys() <= products.keys() | listed.keys()
        assert {sku: found[sku] for sku in listed} == listed
        for sku in products.keys() - listed.keys():
            allowed = allowed_paths(products[sku], products, before, now)
            if sku in found:
                assert found[sku].path in allowed
                assert found[sku].price == products[sku].price
            else:  # or the catalogue gave its picture another id
                assert allowed & {None, *(each.path for each in listed.values())}
        assert_vectors_are_the_files(quick)
        products, before = found, now
        library.shuffle()
    assert quick.check().problems == []
