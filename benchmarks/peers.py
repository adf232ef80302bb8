"""hvdb at its defaults, rclip and fastembed in turn: whole processes, on the same distinct files.

The peers need an environment of their own, as they install the other build of ONNX Runtime:

    python -m venv PEERS && PEERS/bin/pip install rclip fastembed
    python benchmarks/peers.py --data DATA --work W --peers PEERS
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    HVDB,
    distinct_jpegs,
    large_collection,
    measure,
    medians,
    parser,
    random_clip,
    row,
    run_parts,
    synthetic_vectors,
)
from peer_models import clip_for_peers, siglip_for_fastembed

FASTEMBED = """
import sys
from pathlib import Path
from fastembed import ImageEmbedding

if __name__ == "__main__":
    name, model, folder, parallel = sys.argv[1:]
    files = sorted(map(str, Path(folder).iterdir()))
    embedder = ImageEmbedding(name, specific_model_path=model)
    assert sum(1 for _ in embedder.embed(files, parallel=int(parallel) or None)) == len(files)
"""


def rclip(options, folder, *arguments):
    environment = os.environ | {"RCLIP_DATADIR": str(clip_for_peers(options.work)), "HF_HUB_OFFLINE": "1"}
    run = measure(options.peers / "bin/rclip", *arguments, cwd=folder, env=environment)
    assert run.out.count(".jpg") == 10, run.out
    return run.seconds


def rclip_ingest(options, folder):
    """rclip cannot index without searching, so a search's time is taken off."""
    (clip_for_peers(options.work) / "db.sqlite3").unlink(missing_ok=True)
    return rclip(options, folder, "cat") - rclip(options, folder, "-n", "cat")


def fastembed_ingests(options, folder, label, name, home):
    """One for each number of workers. With 0, which is its default, it has none."""
    script = options.work / "fastembed_run.py"
    script.write_text(FASTEMBED)

    def run(parallel):
        return measure(options.peers / "bin/python", script, name, home, folder, parallel).seconds

    return {f"fastembed, {label}, parallel={count}": partial(run, count) for count in options.workers}


def hvdb_ingest(options, folder, *flags, watch_memory=False):
    db = options.work / "peer-db"
    shutil.rmtree(db, ignore_errors=True)
    run = measure(
        *HVDB, "ingest", folder, "--db", db, "--device", "cpu", "--json", *flags, watch_memory=watch_memory
    )
    assert json.loads(run.out)["added"] == len(os.listdir(folder))
    return run


def hvdb_search(options, *query, watch_memory=False):
    db = large_collection(options, 100_000, default_model=True)
    flags = ("--notion", "things", "--db", db, "--device", "cpu")
    return measure(*HVDB, "search", *query, *flags, watch_memory=watch_memory)


def ingest(options):
    """The ratios are of the fastest peer on each model to hvdb at its defaults."""
    siglip, clip = siglip_for_fastembed(options.work), clip_for_peers(options.work)
    flags_by_name = {"hvdb": [], "hvdb, ViT-B-32-256": ["--model", random_clip(options.work)]}
    for flags in flags_by_name.values():  # the one-off export and check
        hvdb_ingest(options, distinct_jpegs(options, "web", 16), *flags)
    for kind in options.kinds:
        folder = distinct_jpegs(options, kind, options.images)
        same_model = fastembed_ingests(options, folder, "SigLIP 2", "google/siglip2-base-patch16-224", siglip)
        small_model = fastembed_ingests(options, folder, "ViT-B-32-256", "Qdrant/clip-ViT-B-32-vision", clip)
        small_model["rclip"] = partial(rclip_ingest, options, folder)
        ours = {
            name: lambda folder=folder, flags=flags: hvdb_ingest(options, folder, *flags).seconds
            for name, flags in flags_by_name.items()
        }
        seconds = medians(same_model | small_model | ours, options.repeats)
        for name, each in seconds.items():
            row(kind, name, f"{each:.1f} s")
        for model, peers in (("SigLIP 2", same_model), ("ViT-B-32-256", small_model)):
            row(kind, f"against {model}", f"{min(map(seconds.get, peers)) / seconds['hvdb']:.2f}×")


def search(options):
    folder = distinct_jpegs(options, "web", 16)
    rclip_ingest(options, folder)
    with closing(sqlite3.connect(clip_for_peers(options.work) / "db.sqlite3")) as index, index:
        rows = (
            (f"{folder}/{n}-x.jpg", each.astype(np.float32).tobytes())
            for n, each in enumerate(synthetic_vectors(options, 100_000))
        )
        index.executemany("INSERT INTO images(filepath, modified_at, size, vector) VALUES (?, 0, 0, ?)", rows)
    image = distinct_jpegs(options, "web", 96) / "50.jpg"  # in neither index, so both must embed it
    for kind, ours, theirs in [("image", [image], image), ("text", ["--text", "a red car"], "a red car")]:
        commands = {
            "rclip": partial(rclip, options, folder, "-n", theirs),
            "hvdb": lambda ours=ours: hvdb_search(options, *ours).seconds,
        }
        seconds = medians(commands, 7)
        row(
            kind,
            *(f"{name} {each:.2f} s" for name, each in seconds.items()),
            f"{seconds['rclip'] / seconds['hvdb']:.2f}×",
        )


def memory(options):
    """The most that is resident, mapped files included. Each runs once."""
    hvdb_ingest(options, distinct_jpegs(options, "web", 16))  # the one-off export and check
    for kind in options.kinds:
        run = hvdb_ingest(options, distinct_jpegs(options, kind, options.images), watch_memory=True)
        row(f"ingest, {kind}", f"{run.peak_mb:.0f} MB")
    row("text search", f"{hvdb_search(options, '--text', 'a red car', watch_memory=True).peak_mb:.0f} MB")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--peers", type=lambda text: Path(text).absolute(), required=True)
    arguments.add_argument("--kinds", type=lambda text: text.split(","), default="camera,web")
    arguments.add_argument("--workers", type=lambda text: text.split(","), default=f"0,{os.cpu_count()}")
    arguments.add_argument("--images", type=int, default=160)
    arguments.add_argument("--repeats", type=int, default=3)
    run_parts(arguments, ingest, search, memory)
