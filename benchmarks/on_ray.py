"""Ingest on Ray against a plain ingest on the same cores, and the most that one driver can take."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import distinct_jpegs, parser, row, run_parts
from msgspec.structs import replace

import hvdb
from hvdb import progress, registry
from hvdb.arrays import unit
from hvdb.ingest.read_files import Reader, Reading
from hvdb.ports import Runtime
from hvdb.sources.folders import Scan

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


def timed_ingest(photos, folder, **settings):
    """The whole time, the plan's, and the slope of the files done over time, which omits start-up."""
    moments, counts, lengths = [], [], {}

    @contextmanager
    def watch(description, total):
        def advance(done):
            if description == "Embedding":
                moments.append(time.perf_counter())
                counts.append(done)

        began = time.perf_counter()
        yield advance
        lengths[description] = time.perf_counter() - began

    progress.show_with(watch)
    start = time.perf_counter()
    report = photos.ingest(folder, **settings)
    assert report.added == sum(counts)
    slope = np.polyfit(moments, np.cumsum(counts), 1)[0]
    return time.perf_counter() - start, lengths["Looking for changes"], slope


def rate(options):
    folder, rates, vectors = distinct_jpegs(options, options.kind, options.files), {}, {}
    row("Ingest", "Whole, s", "After start-up, files/s")
    for name, ray in (("plain", None), ("Ray", "local")):
        with (
            tempfile.TemporaryDirectory(dir=options.work) as db,
            hvdb.open(db, model=options.model) as photos,
        ):
            seconds, _, rates[name] = timed_ingest(photos, folder, ray=ray)
            photos.export(vectors=Path(db, "vectors.npy"), metadata=Path(db, "rows.csv"))
            vectors[name] = unit(np.load(Path(db, "vectors.npy")).astype(np.float32))
        row(name, seconds, rates[name])
    least = (vectors["plain"] * vectors["Ray"]).sum(axis=1).min()
    print(f"Ray has {rates['Ray'] / rates['plain']:.0%} of the rate. The least cosine is {least:.5f}.")


def driver(options):
    """Real files, a real Ray and a real store, but workers that answer at once with made-up readings."""
    from hvdb_ray import worker

    folder = options.work / f"placeholders-{options.parts_stored}"
    for number in range(options.parts_stored):
        file = folder / str(number // 1000) / f"{number}.jpg"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(b"x" * (1 + number % 4000))
    encoder = registry.open_encoder(options.model, Runtime("cpu"))
    sample = next(iter(Scan([options.data / "camera"])))
    (real,), (vector,) = Reader(encoder, lambda hash: None, hvdb.MAX_PIXELS).read([sample])[sample.path]

    class AtOnce(worker.Worker):
        def _read(self, files):
            random = np.random.default_rng()
            vectors = unit(random.standard_normal((len(files), len(vector)), np.float32))
            parts = (
                replace(real, path=file.path, root=file.root, size=file.size, hash=random.bytes(16).hex())
                for file in files
            )
            return {part.path: Reading((part,), (each,)) for part, each in zip(parts, vectors, strict=True)}

    with (
        tempfile.TemporaryDirectory(dir=options.work) as scratch,
        hvdb.open(options.db or scratch, "driver-benchmark", model=options.model) as photos,
        patch.object(worker, "Worker", AtOnce),
    ):
        before = time.process_time()
        seconds, planning, committed = timed_ingest(photos, folder, ray="local", precision="fp32")
        processor = time.process_time() - before
        photos.delete()
    planned = options.parts_stored / planning
    print(f"The driver took {1000 * processor / options.parts_stored:.2f} ms of processor time a part.")
    row("Parts", "Whole, s", "Planned/s", "Committed/s", "Both, parts/s")
    row(
        options.parts_stored,
        seconds,
        round(planned),
        round(committed),
        round(1 / (1 / planned + 1 / committed)),
    )


def decoding(options):
    """What one core can bring a GPU: all of the read stage but the model."""
    encoder = registry.open_encoder(options.model, Runtime("cpu"))
    row("Files", "Files/s on one core")
    for kind in ("web", "camera"):
        files = list(Scan([distinct_jpegs(options, kind, 120)]))
        with patch.object(encoder, "embed_images", lambda pixels: np.ones((len(pixels), 1))):
            reader = Reader(encoder, lambda hash: None, hvdb.MAX_PIXELS)
            reader.read(files[:6])
            start = time.perf_counter()
            reader.read(files)
        row(kind, len(files) / (time.perf_counter() - start))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    arguments.add_argument("--kind", choices=["web", "camera"], default="web")
    arguments.add_argument("--files", type=int, default=320)
    arguments.add_argument("--parts-stored", type=int, default=20_000)
    arguments.add_argument(
        "--db", help="a Qdrant server for the part `driver`; by default the embedded store"
    )
    run_parts(arguments, rate, driver, decoding)
