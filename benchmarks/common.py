"""What the benchmarks share. Each takes --data (the public data) and --work (scratch space, reused)."""

import argparse
import csv
import json
import math
import os
import statistics
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

import hvdb
from hvdb import registry
from hvdb.arrays import unit

HVDB = [sys.executable, "-m", "hvdb_cli"]
CLIP_SETS = ("caltech101_test", "pets_test", "flowers102_test", "dtd_test", "cars196_val")


def parser(description):
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument("--data", type=lambda text: Path(text).resolve(), help="see docs/benchmarks.md")
    arguments.add_argument("--work", type=_folder, required=True)
    return arguments


def run_parts(arguments, *parts):
    """Run the parts named on the command line, or all."""
    by_name = {part.__name__: part for part in parts}
    arguments.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    options = arguments.parse_args()
    for name in options.parts or by_name:
        print(f"\n## {name}", flush=True)
        by_name[name](options)


def _folder(text):
    Path(text).mkdir(parents=True, exist_ok=True)
    return Path(text).resolve()


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def pair(scores):
    return f"{100 * scores.map_at_r:.1f} / {100 * scores.precision_at_1:.1f}"


@dataclass
class Run:
    seconds: float
    peak_mb: float  # resident
    unmapped_mb: float  # resident, apart from mapped files
    out: str


def measure(*command, watch_memory=False, **options):
    """Time a whole process. Memory is sampled, on Linux."""
    import psutil

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak, unmapped = time.perf_counter(), 0, 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
        while watch_memory and process.poll() is None:
            memory = process.memory_info()
            peak, unmapped = max(peak, memory.rss), max(unmapped, memory.rss - memory.shared)
            time.sleep(0.02)
        process.communicate()
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{err.read()}")
        return Run(seconds, peak / 1e6, unmapped / 1e6, out.read())


def medians(commands, repeats):
    """Run the commands in turn, so that a slow moment of the machine falls on all alike."""
    rounds = [{name: run() for name, run in commands.items()} for _ in range(repeats)]
    return {name: statistics.median(each[name] for each in rounds) for name in commands}


def read_rows(file):
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def clip_images(data, name):
    stored = np.load(data / f"clip-b32/img_{name}.npz")
    return unit(stored["emb"].astype(np.float32)), stored["labels"]


def clip_texts(data, name):
    stored = np.load(data / f"clip-b32/text_{name}.npz")
    return [str(each) for each in stored["names"]], unit(stored["emb"].astype(np.float32))


def store_vectors(photos, vectors, first=0, **columns):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows(
                [["id", *columns], *zip(range(first, first + len(vectors)), *columns.values(), strict=True)]
            )
        photos.ingest_vectors(vectors, hvdb.Metadata(file, "id"))


def labelled_collection(options, name, model, precision):
    """One of the labelled folders, ingested once."""
    photos = hvdb.open(options.work / model, f"{name}-{precision}", model=model)
    photos.ingest(options.data / name, metadata=options.data / name / "labels.csv", precision=precision)
    return photos


def synthetic_vectors(options, count):
    """Real CLIP embeddings plus noise, at cosine 0.92 to their source. Smaller counts are prefixes."""
    file = options.work / f"vectors-{count}.npy"
    if not file.exists():
        real = np.concatenate([clip_images(options.data, name)[0] for name in CLIP_SETS])
        vectors = np.lib.format.open_memmap(file.with_suffix(".partial"), "w+", np.float16, (count, 512))
        for start in range(0, count, 10_000):
            random = np.random.default_rng(start)
            block = real[random.integers(len(real), size=10_000)] + 0.019 * random.standard_normal(
                (10_000, 512), np.float32
            )
            vectors[start : start + 10_000] = unit(block)[: count - start]
        file.with_suffix(".partial").rename(file)
    return np.load(file, mmap_mode="r")


def random_clip(work):
    """ViT-B-32-256 with seeded random weights: speed does not depend on their values."""
    folder = work / "ViT-B-32-256"
    if not (folder / "open_clip_config.json").exists():
        import open_clip
        import torch
        from safetensors.torch import save_file

        torch.manual_seed(0)
        config = open_clip.get_model_config("ViT-B-32-256")
        folder.mkdir(exist_ok=True)
        save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
        (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def only_notion_graphs():
    """The graph of the model's own vector takes most of a build, and a notion's search never reads it."""
    import qdrant_edge as edge

    original, no_graph = edge.EdgeVectorParams, edge.HnswIndexConfig(0, 100, 1000)
    return patch.object(
        edge,
        "EdgeVectorParams",
        lambda *given, **named: original(*given, **named | {"hnsw_config": no_graph}),
    )


def large_collection(options, count, default_model=False):
    """`count` synthetic points with a 128-dimensional notion, "things", and hvdb's usual index.

    For the default model, a rotation takes the vectors into its 768 dimensions and keeps their cosines.
    The file "done" gets the processor seconds that building the search graphs took.
    """
    db = options.work / (f"points-{count}" + ("-siglip2" if default_model else ""))
    if (db / "done").exists():
        return db
    vectors, (names, texts) = synthetic_vectors(options, count), clip_texts(options.data, "lvis")
    if default_model:
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((768, 512), np.float32)).Q.T
        vectors, texts = vectors @ rotation, texts @ rotation
    head, model = min(10_000, count // 2), "siglip2" if default_model else random_clip(options.work)
    with only_notion_graphs() if count >= 1_000_000 else nullcontext():
        with patch("hvdb_qdrant.edge.store.HNSW_FROM_POINTS", math.inf), hvdb.open(db, model=model) as photos:
            store_vectors(photos, vectors[:head], group=np.arange(head) % 10)
            photos.create_notion("things", names[::6], embeddings=texts[::6], replace=True)
            store_vectors(photos, vectors[head:], first=head, group=np.arange(head, count) % 10)
        with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
            start = time.process_time()
            store.optimize()
            (db / "done").write_text(f"{time.process_time() - start:.0f}")
    return db


def distinct_jpegs(options, kind, count):
    """Camera files made distinct by trailing bytes, or crops of them at 1024 × 768."""
    from PIL import Image

    folder, originals = options.work / f"{kind}-{count}", sorted((options.data / "camera").glob("*.jpg"))
    if not folder.exists() or len(os.listdir(folder)) < count:
        folder.mkdir(exist_ok=True)
        sources = (
            [Image.open(each).resize((1400, 1050), reducing_gap=2) for each in originals]
            if kind == "web"
            else []
        )
        for number in range(count):
            file = folder / f"{number}.jpg"
            if sources:
                left, top = number % 376, number % 281
                sources[number % len(sources)].crop((left, top, left + 1024, top + 768)).save(
                    file, quality=88
                )
            else:
                file.write_bytes(originals[number % len(originals)].read_bytes() + str(number).encode())
    return folder
