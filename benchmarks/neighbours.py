"""How long `hvdb neighbours` takes, against a loop over `search_many`."""

import time

from common import (
    HVDB,
    clip_texts,
    measure,
    only_notion_graphs,
    parser,
    row,
    run_parts,
    store_vectors,
    synthetic_vectors,
)

import hvdb

LOOP_SAMPLE = 2000


def database(options):
    """Synthetic vectors of 512 dimensions, with a notion of 200 prompts."""
    db, head = options.work / f"neighbours-{options.points}", min(5000, options.points // 2)
    if not (db / "done").exists():
        vectors, (names, texts) = synthetic_vectors(options, options.points), clip_texts(options.data, "lvis")
        with only_notion_graphs(), hvdb.open(db) as photos:
            store_vectors(photos, vectors[:head])
            photos.create_notion("things", names[::6], embeddings=texts[::6], replace=True)
            store_vectors(photos, vectors[head:], first=head)
        (db / "done").touch()
    return db


def whole_command(options, *flags):
    command = [*HVDB, "neighbours", "--notion", "things", "--db", database(options), *flags]
    return measure(*command, "--out", options.work / "neighbours.csv", watch_memory=True)


def prepare(options):
    database(options)


def reranked(options):
    run = whole_command(options)
    row("re-ranked", f"{run.seconds:.0f} s", f"{run.unmapped_mb:.0f} MB")


def against_a_loop(options):
    """The loop is timed on a sample, scaled up, and writes no file."""
    run = whole_command(options, "--rerank", "none")
    with hvdb.open(database(options)) as photos:
        queries = [hvdb.Id(str(number)) for number in range(min(LOOP_SAMPLE, options.points))]
        photos.search_many(queries[:64], notion="things", rerank="none")
        start = time.perf_counter()
        photos.search_many(queries, notion="things", rerank="none")
        loop = (time.perf_counter() - start) * options.points / len(queries)
    row(
        "not re-ranked",
        f"{run.seconds:.1f} s",
        f"{run.unmapped_mb:.0f} MB",
        f"loop {loop:.0f} s",
        loop / run.seconds,
    )


def many_rows(options):
    run = whole_command(options, "--rerank", "none", "-k", 100)
    row("k = 100, not re-ranked", f"{run.seconds:.1f} s", f"{run.unmapped_mb:.0f} MB")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--points", type=int, default=50_000)
    run_parts(arguments, prepare, reranked, against_a_loop, many_rows)
