"""A library is shuffled at random between ingests, and the collection held against a simple model."""

import os
import random
import shutil
from itertools import count, pairwise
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
            else:  # or the catalogue gave another id the only copy of its picture
                assert allowed & {None, *(each.path for each in listed.values())}
        assert_vectors_are_the_files(quick)
        products, before = found, now
        library.shuffle()
    assert quick.check().problems == []


class Shop:
    """A library with two catalogues that go stale, and what its owner has said. No picture is overwritten."""

    def __init__(self, photos, seed):
        self.photos, self.library = photos, Library(seed, ".jpg")
        self.random, self.numbers = self.library.random, self.library.numbers
        contents = list(self.library.contents().values())
        self.loose = set(contents[4:])
        self.products = {f"S{n}": (contents[n % 4], n) for n in range(5)} | {"X": (contents[1], 9)}
        self.removed = {}  # the products that may be named again
        self.rows = {sku: self.path_of(content) for sku, (content, _) in self.products.items()}
        self.write_catalogues()
        for name in ("shop.csv", "other.csv"):
            photos.ingest("lib", metadata=hvdb.Metadata(name, "sku"))

    def path_of(self, content):
        return next(path for path, each in self.library.contents().items() if each == content)

    def write_catalogues(self):
        known = self.removed | self.products
        for name, letter in (("shop.csv", "S"), ("other.csv", "X")):
            rows = [f"{sku},{path},{known[sku][1]}" for sku, path in self.rows.items() if sku[0] == letter]
            Path(name).write_text("\n".join(["sku,image,price", *rows]))

    def free_name(self):
        return next(name for name in iter(self.library.any_name, None) if not os.path.exists(name))

    def any_sku(self):
        return self.random.choice(sorted(self.products.keys() - {"X"}))

    def swap(self):
        self.library.swap()

    def rename(self):
        os.rename(self.library.any_file(), self.free_name())

    def renumber(self):
        names = [self.free_name(), *self.random.sample(list(self.library.contents()), 3)]
        for new, old in pairwise(names):
            os.rename(old, new)

    def edit(self):
        old = self.products[self.any_sku()][0]
        path = Path(self.path_of(old))
        picture(next(self.numbers)).save(path)
        for group in (self.products, self.removed):
            group |= {sku: (path.read_bytes(), price) for sku, (each, price) in group.items() if each == old}

    def add_file(self):
        path = Path(f"lib/a/new{next(self.numbers)}.jpg")
        path.parent.mkdir(exist_ok=True)
        picture(next(self.numbers)).save(path)
        self.loose.add(path.read_bytes())

    def add_row(self):
        content, sku = self.random.choice(sorted(self.loose)), f"S{next(self.numbers) + 10}"
        self.loose.remove(content)
        self.products[sku], self.rows[sku] = (content, 0), self.path_of(content)

    def change_price(self):
        sku = self.any_sku()
        self.products[sku] = self.products[sku][0], next(self.numbers)

    def correct_rows(self):
        self.rows |= {sku: self.path_of(content) for sku, (content, _) in self.products.items()}

    def drop_row(self):
        sku = self.any_sku()
        del self.products[sku], self.rows[sku]

    def remove_product(self):
        sku = self.any_sku()
        self.photos.remove(sku)
        self.removed[sku] = self.products.pop(sku)

    def remove_file(self):
        self.photos.remove(self.path_of(self.take_loose()))

    def exclude_file(self):
        """It gets a name that no other step gives or takes."""
        path = f"lib/private{next(self.numbers)}.jpg"
        os.rename(self.path_of(self.take_loose()), path)
        self.photos.ingest("lib")
        self.photos.ingest("lib", exclude=[os.path.basename(path)])

    def take_loose(self):
        content = self.random.choice(sorted(self.loose))
        self.loose.remove(content)
        return content

    def name_again(self):
        """Only a product whose photo is its own, as a shared one would bring back others."""
        contents = [content for content, _ in (self.products | self.removed).values()]
        for sku in [sku for sku, (content, _) in self.removed.items() if contents.count(content) == 1][:1]:
            self.products[sku] = self.removed.pop(sku)
            self.rows[sku] = self.path_of(self.products[sku][0])
            self.write_catalogues()
            self.photos.ingest(self.rows[sku])

    def possible_steps(self):
        steps = [self.swap, self.rename, self.renumber, self.add_file, self.correct_rows, self.name_again]
        steps += [self.edit, self.change_price]
        if len(self.products) > 4:
            steps += [self.drop_row, self.remove_product]
        if self.loose:
            steps += [self.add_row, self.add_row, self.remove_file, self.exclude_file]
        return steps

    def ingest(self, **options):
        """In any of the ways that should all come to the same."""
        way = self.random.choice(["bare", "folder", "catalogue", "shares"])
        if way == "bare":
            self.photos.refresh(**options)
        elif way == "shares":
            for number in self.random.sample([1, 2], 2):
                self.photos.refresh(shard=(number, 2), **options)
        else:
            self.photos.ingest("lib", metadata="shop.csv" if way == "catalogue" else None, **options)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_shop_stays_as_its_owner_said(quick, seed):
    shop = Shop(quick, seed)
    for _ in range(30):
        step, before = shop.random.choice(shop.possible_steps()), set(everything(quick))
        step()
        shop.write_catalogues()
        foreseen = quick.refresh(prune=True, dry_run=True) if step == shop.drop_row else None
        shop.ingest(prune=True, confirm=lambda doubt: "would go" in doubt)

        stored = everything(quick)
        found = {key: (Path(hit.path).read_bytes(), hit.payload.get("price")) for key, hit in stored.items()}
        loose = {shop.path_of(content): (content, None) for content in shop.loose}
        assert found.keys() == shop.products.keys() | loose.keys(), step.__name__
        assert [key for key, each in (shop.products | loose).items() if found[key] != each] == [], (
            step.__name__
        )
        if foreseen:
            assert [each.path for each in foreseen.planned if each.state == "gone"] == list(
                before - set(stored)
            )
    assert_vectors_are_the_files(quick)
    assert quick.check().problems == []
