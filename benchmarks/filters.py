"""Filtered searches among 100,000 photos' points on the embedded store, and the time to open them.

Once the collection is made, an earlier hvdb can run this too, with the same --work.
"""

import logging
import statistics
import time

import numpy as np
from common import parser, row

import hvdb

POINTS, DIM, BATCH = 100_000, 32, 2000
FILTERS = [
    None,
    "brand=Brand7",
    "brand!=Brand7",
    "folder=Trip 7",
    "path=/home/ana/Pictures/2007/Trip 7/IMG_000007.jpg",
    "width=3",
    "title=A Blue Shirt number 7",
    "kind=photo",
    "brand!=",
    "name~img_0007",
    "name~img",
    "name~1",
    "title~shirt",
    "name=IMG_7.jpeg",
]


def fill(db):
    """1,000 folders, 200 brands, and a title of its own for each photo."""
    from hvdb import registry
    from hvdb.ports import Points
    from hvdb.schema.asset import Asset, Part
    from hvdb.schema.payload import point_id, to_payloads
    from hvdb.storage.columns import register_columns
    from hvdb.storage.opening import Database
    from hvdb.storage.record import Record

    def asset(n):
        path = f"/home/ana/Pictures/{2000 + n % 20}/Trip {n % 1000}/IMG_{n:06}.jpg"
        part = Part(path=path, hash=f"{n:032x}", camera=f"Canon {n % 7}", width=3, height=4)
        return Asset(path, {"brand": f"Brand{n % 200}", "title": f"A Blue Shirt number {n}"}, (part,))

    store = registry.open_store(db, "images", hvdb.Connection())
    Database(store, "images").create(Record(DIM, None), hvdb.Layout())
    register_columns(store, {"brand": "text", "title": "text"}, {})
    random = np.random.default_rng(0)
    for first in range(0, POINTS, BATCH):
        assets = [asset(n) for n in range(first, first + BATCH)]
        ids, payloads = [point_id(each.key) for each in assets], [to_payloads(each)[0] for each in assets]
        store.upsert(Points(ids, payloads, {"image": random.normal(size=(BATCH, DIM)).astype(np.float32)}))
    store.optimize()
    store.close()


def milliseconds(run, repeats):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times[1:]))


def open_and_close(db):
    with hvdb.open(db, "images") as photos:
        photos.browse(limit=1)


def main():
    db = parser(__doc__).parse_args().work / "db"
    if not db.exists():
        fill(db)
    logging.getLogger("hvdb").setLevel(logging.ERROR)
    row("open", milliseconds(lambda: open_and_close(db), 15))
    query = np.random.default_rng(1).normal(size=DIM)
    with hvdb.open(db, "images") as photos:
        for where in FILTERS:
            try:
                row(where, milliseconds(lambda where=where: photos.search(query, where=where), 5))
            except hvdb.HvdbError:
                row(where, "refused")


if __name__ == "__main__":
    main()
