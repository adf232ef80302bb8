"""A small embedded collection with every kind of file, and the answers that it must give."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from hvdb import Connection, Layout, registry
from hvdb.arrays import unit
from hvdb.filters import Between, HasVector, OneOf
from hvdb.ports import Points, VectorSpec
from hvdb.schema.payload import point_id
from hvdb_qdrant.edge.manifest import Manifest

SPECS = {"image": VectorSpec(2048, "cosine"), "ball": VectorSpec(4, "euclid")}
DOCUMENTS = {"record": b'{"format": 1}', "notion.colors": b"red, green and blue"}
INDEXED, TOTAL, DELETED = 260, 280, {3, 270}  # 260 such vectors are just enough for Edge to build a graph
KEPT = [n for n in range(TOTAL) if n not in DELETED]
IDS = [point_id(str(n)) for n in range(TOTAL)]
PAYLOADS = [{"n": n, "color": ["red", "green", "blue"][n % 3]} for n in range(TOTAL)]
VECTORS = {
    name: unit(np.random.default_rng(0).normal(size=(TOTAL, spec.dim))).astype(np.float32)
    for name, spec in SPECS.items()
}
QUERIES = [0, 100, 275]
READ_ONLY = "mount --bind sound $MOUNT; mount -o remount,bind,ro $MOUNT"  # for the fixture `on_mount`


def opened(db):
    return closing(registry.open_store(db, "default", Connection()))


def folder_of(db):
    return Path(db, "collections/default")


def points(numbers):
    numbers = list(numbers)
    vectors = {name: rows[numbers] for name, rows in VECTORS.items()}
    return Points([IDS[n] for n in numbers], [PAYLOADS[n] for n in numbers], vectors)


def build(db):
    """One segment that an index build has frozen, and one that takes new points."""
    with opened(db) as store:
        store.create({"image": SPECS["image"]}, Layout(quantization="scalar"), DOCUMENTS)
        store.index_field(("color",), "text")
        store.index_field(("n",), "integer")
        store.add_vector("ball", SPECS["ball"])
        store.upsert(points(range(INDEXED)))
        store.optimize(even_if_small=True)
        store.upsert(points(range(INDEXED - 5, TOTAL)))
        store.delete([IDS[n] for n in DELETED])
    return db


def assert_right_answers(store, numbers=KEPT):
    """Every kind of read agrees with the points that were written."""
    assert {name: store.read_document(name) for name in store.documents()} == DOCUMENTS
    assert (store.vectors(), store.count()) == (SPECS, len(numbers))
    assert sorted(stored_numbers(store, SPECS)) == numbers
    assert store.count([HasVector("ball")]) == len(numbers)
    assert store.count([OneOf(("color",), ["red"])]) == sum(n % 3 == 0 for n in numbers)
    assert store.count([Between(("n",), gte=200)]) == sum(n >= 200 for n in numbers)
    for name, rows in VECTORS.items():
        found = store.search(name, rows[QUERIES], 1, with_vector=False)
        nearest = np.argmax(rows[QUERIES] @ rows[numbers].T, axis=1)
        assert [each.ids for each in found] == [[IDS[numbers[row]]] for row in nearest]


def stored_numbers(store, vectors=()):
    """The points that have these vectors. Each must be as it was written."""
    numbers = []
    for batch in store.scroll(vectors=list(vectors)):
        expected = points(map(IDS.index, batch.ids))
        assert batch.payloads == expected.payloads
        for name in vectors if batch.ids else ():
            assert np.allclose(batch.vectors[name], expected.vectors[name], rtol=0, atol=1e-3)
        numbers += [payload["n"] for payload in batch.payloads]
    return numbers


def copy(source, target):
    subprocess.run(["cp", "-r", "--sparse=always", source, target], check=True)
    return target


def unseal(db):
    """Make it a database that has no manifest."""
    (folder_of(db) / "seal.json").unlink()
    shutil.rmtree(folder_of(db) / "spares")
    return db


def mark(db, marker):
    """Leave the marker of a writer that was killed before it changed anything."""
    (folder_of(db) / marker).touch()
    return db


def delete(file):
    file.unlink()


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def empty(file):
    os.truncate(file, 0)


def zero(file):
    size = file.stat().st_size
    os.truncate(file, 0)
    os.truncate(file, size)


def rot(db, file):
    """Change a byte as a failing disk does, which leaves the file's stamp as the manifest has it."""
    with opened(db) as store:
        store.count()
    manifest = Manifest(folder_of(db))
    stamps = manifest.stamps()
    with file.open("r+b") as content:
        byte = os.pread(content.fileno(), 1, 9)
        os.pwrite(content.fileno(), bytes([byte[0] ^ 1]), 9)
    path, entries = file.relative_to(folder_of(db)).as_posix(), manifest.entries()
    assert entries[path].stamp == stamps[path]
    manifest._write(entries | {path: entries[path]._replace(stamp=manifest.stamps()[path])})


def python(code, *arguments):
    """The command that runs `code` in a new process, with this module's names."""
    tests = str(Path(__file__).parent.parent)
    prelude = f"import sys; sys.path.insert(0, {tests!r}); from stores.sample import *\n"
    return [sys.executable, "-c", prelude + code, *map(str, arguments)]
