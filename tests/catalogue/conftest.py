import os
from dataclasses import dataclass

import pytest
from helpers import PIXELS

import hvdb
from hvdb.catalogue.catalogue import Catalogue, Metadata

FILES = ("mug.jpg", "mug2.jpg", "cap.jpg", "bag.jpg")


@dataclass
class Matched:
    catalogue: Catalogue
    listings: list
    problems: list  # their reasons
    without_picture: list  # the places of those rows

    @property
    def files(self):
        return [(each.id, *map(os.path.basename, each.paths)) for each in self.listings]

    def column(self, name):
        return [each.columns[name] for each in self.listings]


@pytest.fixture
def client(db):
    from qdrant_client import QdrantClient

    return QdrantClient(":memory:")


@pytest.fixture
def photos(client):
    """A new collection that spends no time on indexes."""
    with hvdb.open(client, model=PIXELS) as collection:
        yield collection


@pytest.fixture
def save(tmp_path):
    def write(data, name="c.csv"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return write


@pytest.fixture
def match(tmp_path, save):
    """Match a table, given as text, as a file or as rows, to files in the folder `img` beside it."""

    def run(table, id_column=None, *, name="c.csv", files=FILES, kinds=None, forms=None, **options):
        source = save(table, name) if isinstance(table, str | bytes) else table
        metadata = Metadata(source, id_column, **options)
        catalogue = Catalogue(metadata, kinds or {}, needs_paths=True, stored_forms=forms)
        problems = []
        listings = list(catalogue.match([str(tmp_path / "img" / file) for file in files], problems))
        return Matched(
            catalogue,
            [each for each in listings if each.paths],
            [each.reason for each in problems],
            [each.place for each in listings if not each.paths],
        )

    return run
