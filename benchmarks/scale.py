"""How time, memory and recall grow with the collection."""

import json
import os
import shutil
import statistics
import sys
import time
from collections import Counter
from functools import partial

import numpy as np
from common import (
    HVDB,
    clip_texts,
    large_collection,
    measure,
    medians,
    parser,
    row,
    run_parts,
    store_vectors,
    synthetic_vectors,
)
from PIL import Image

import hvdb
from hvdb.arrays import unit
from hvdb.geometry import ball

QUERIES = 100


def seconds_of(*command):
    return measure(*command).seconds


def start_up(options):
    commands = {"import typer": [sys.executable, "-c", "import typer"], "hvdb --help": [*HVDB, "--help"]}
    for name, seconds in medians(
        {name: partial(seconds_of, *each) for name, each in commands.items()}, 21
    ).items():
        row(name, f"{1000 * seconds:.0f} ms")


def command(options):
    for query in (["--id", "5"], ["--text", "a red car"]):
        commands = {
            count: partial(
                seconds_of,
                *HVDB,
                "search",
                *query,
                "--notion",
                "things",
                "--db",
                large_collection(options, count),
            )
            for count in (20_000, 200_000)
        }
        row(query[0], *(f"{count:,}: {seconds:.2f} s" for count, seconds in medians(commands, 7).items()))


def graph(options):
    """Building the two search graphs, of the default model's vector and of a notion. It runs once."""
    seconds = (large_collection(options, 100_000, default_model=True) / "done").read_text()
    row("100,000", f"{seconds} processor seconds")


def median_ms(work, items):
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def recall(photos, score, queries=QUERIES, **search):
    """Recall@10 against `score(query)`, which scores every point exactly."""
    right = 0
    for query in range(queries):
        scores = score(query)
        scores[query] = -np.inf
        hits = photos.search(id=query, rerank="none", **search)
        right += len({int(hit.id) for hit in hits} & set(np.argpartition(-scores, 10)[:10].tolist()))
    return right / (10 * queries)


def projected(notion, vectors):
    return np.concatenate(
        [
            notion.project(unit(vectors[start : start + 50_000].astype(np.float32)))
            for start in range(0, len(vectors), 50_000)
        ]
    )


def query(options):
    row("points", "hvdb, re-ranked", "NumPy on projected vectors", "NumPy on embeddings", "recall@10")
    for count in (100_000, 1_000_000):
        with hvdb.open(large_collection(options, count)) as photos:
            vectors = np.asarray(synthetic_vectors(options, count), np.float32)
            points = projected(photos.notion("things"), vectors)
            found = recall(photos, lambda query, points=points: points @ points[query], notion="things")
            times = [median_ms(lambda key: photos.search(id=key, notion="things"), range(100, 400))]
            times += [
                median_ms(lambda n, each=each: np.argpartition(-(each @ each[n]), 200), range(20))
                for each in (points, vectors)
            ]
            row(f"{count:,}", *(f"{each:.1f} ms" for each in times), found)


def hyperbolic(options):
    """A model's ball under HNSW. Depths vary, from near the origin to the clipping radius."""
    from hvdb.media import Preprocess
    from hvdb_onnx import Manifest

    random, model = np.random.default_rng(0), options.work / "ball-model"
    directions = synthetic_vectors(options, 100_000).astype(np.float32)
    directions = unit((directions - directions.mean(axis=0)) @ random.standard_normal((512, 128), np.float32))
    points = ball.exp0(ball.clip(directions * random.uniform(0.5, 3, (100_000, 1)), 2.3), 0.1).astype(
        np.float32
    )
    model.mkdir(exist_ok=True)
    Manifest("ball", "", "ball", 128, 0.1, Preprocess(1, 1, (0,) * 3, (1,) * 3), None).write(
        model
    )  # never run
    with hvdb.open(options.work / "ball", model=model) as photos:
        store_vectors(photos, points)
        row(
            "recall@10",
            recall(photos, lambda query: -ball.pairwise_distance(points[query : query + 1], points, 0.1)[0]),
        )


# hvdb's command line with no HNSW graph, whose cost is Qdrant's and is reported apart.
WITHOUT_GRAPH = [
    sys.executable,
    "-c",
    "import hvdb_qdrant.edge.store as e, hvdb_cli.main as m; e.HNSW_FROM_POINTS = 1e9; m.main()",
]


def copy(options):
    """A plain copy takes the files. A layout flag makes it write every point, as a server would."""
    source, db = large_collection(options, 100_000), options.work / "scratch"
    row("copy", "rate", "memory", "same results")
    for name, command in (
        ("plain", [*HVDB, "copy"]),
        ("point by point", [*WITHOUT_GRAPH, "copy", "--on-disk"]),
    ):
        shutil.rmtree(db, ignore_errors=True)
        run = measure(*command, "--db", source, "--to", db, watch_memory=True)
        with hvdb.open(source) as first, hvdb.open(db) as second:
            same = sum(
                first.search(id=key, notion="things") == second.search(id=key, notion="things")
                for key in range(100)
            )
        row(name, f"{100_000 / run.seconds:,.0f}/s", f"{run.unmapped_mb:.0f} MB", f"{same}/100")


def notion_create(options):
    prompts, db = options.work / "twenty.txt", options.work / "scratch"
    prompts.write_text("\n".join(clip_texts(options.data, "lvis")[0][:20]))
    for count in (10_000, 100_000, 200_000):
        shutil.rmtree(db, ignore_errors=True)
        measure("cp", "-r", "--sparse=always", large_collection(options, count), db)
        run = measure(*WITHOUT_GRAPH, "notion", "create", "--prompts", prompts, "--db", db, watch_memory=True)
        row(f"{count:,}", f"{run.seconds:.1f} s", f"{run.unmapped_mb:.0f} MB")


def rescan(options):
    """An ingest that finds nothing new. The files are links to 100 pictures, to spare embedding them."""
    row("files", "time", "memory", "loads a model")
    for count in (10_000, 100_000):
        folder, db = options.work / f"files-{count}", options.work / f"rescan-{count}"
        if not folder.exists():
            for number in range(count):
                file = folder / str(number // 500) / f"IMG_{number}.jpg"
                file.parent.mkdir(parents=True, exist_ok=True)
                if number < 100:
                    Image.new("RGB", (32, 32), (2 * number, 0, 0)).save(file, comment=str(number))
                else:
                    os.link(folder / "0" / f"IMG_{number % 100}.jpg", file)
            measure(*WITHOUT_GRAPH, "ingest", folder, "--db", db, "--model", "lite")
        spy = (
            "import atexit, sys; atexit.register(lambda: print('onnxruntime' in sys.modules)); "
            + WITHOUT_GRAPH[2]
        )
        run = measure(sys.executable, "-c", spy, "ingest", folder, "--db", db, "--json", watch_memory=True)
        report, loads_model = run.out.splitlines()
        assert json.loads(report)["unchanged"] == count
        row(f"{count:,}", f"{run.seconds:.1f} s", f"{run.unmapped_mb:.0f} MB", loads_model)


def ingest_memory(options):
    """Whether it grows with the number of images. Each size runs once."""
    cars, db = options.data / "car-colors", options.work / "scratch"
    measure(*HVDB, "model", "export", "lite")
    for exclude in (["--exclude", "*[1-9].jpg"], []):
        shutil.rmtree(db, ignore_errors=True)
        flags = ("--db", db, "--model", "lite", "--precision", "fp32", "--json")
        run = measure(*HVDB, "ingest", cars, *exclude, *flags, watch_memory=True)
        row(f"{json.loads(run.out)['added']:,} images", f"{run.peak_mb:.0f} MB", f"{run.seconds:.1f} s")


def analysis(options):
    db = large_collection(options, 100_000)
    run = measure(*HVDB, "delta", "--db", db, watch_memory=True)
    row("delta", f"{run.seconds:.0f} s", f"{run.peak_mb:.0f} MB")


def disk(options):
    """Bytes a point: of vectors with their graphs, and of the files of `rescan`, which runs first."""
    for db, count in (
        (large_collection(options, 200_000), 200_000),
        (options.work / "rescan-100000", 100_000),
    ):
        segments, parts = db / "collections/default/shard/segments", Counter()
        for file in segments.rglob("*"):
            if file.is_file():
                part = file.relative_to(segments).parts[1].partition("hvdb_notion")[0]
                parts[part] += file.stat().st_blocks * 512 / count
        row(db.name, *(f"{part} {size:.0f}" for part, size in sorted(parts.items()) if size > 1))


if __name__ == "__main__":
    run_parts(
        parser(__doc__),
        start_up,
        command,
        graph,
        query,
        hyperbolic,
        copy,
        notion_create,
        rescan,
        ingest_memory,
        analysis,
        disk,
    )
