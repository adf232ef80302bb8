"""How quick and how exact notion searches are among 100,000 points, and how long `eval` takes."""

import statistics
import time

import numpy as np
from common import HVDB, clip_texts, measure, parser, row, run_parts, store_vectors, synthetic_vectors

import hvdb
from hvdb.arrays import unit

COUNT = 100_000
QUERIES = range(30)


def built(options):
    """Three indexed notions: of 19 prompts, of 201, and a tree over 120 of those."""
    db, head = options.work / "notions-100000", 10_000
    if not (db / "done").exists():
        vectors, (names, texts) = synthetic_vectors(options, COUNT), clip_texts(options.data, "lvis")
        with hvdb.open(db) as photos:
            store_vectors(photos, vectors[:head], group=np.arange(head) % 10)
            photos.create_notion("few", names[3::64], embeddings=texts[3::64], replace=True)
            photos.create_notion("things", names[::6], embeddings=texts[::6], replace=True)
            leaves = texts[::10][:120]
            tree = hvdb.Tree.of(branches(leaves))
            photos.create_notion("tree", tree, embeddings=leaves, replace=True)
            store_vectors(photos, vectors[head:], first=head, group=np.arange(head, COUNT) % 10)
        (db / "done").touch()
    return db


def branches(leaves):
    """Each leaf hangs under the nearest of 20 of them, and those under the nearest of 5."""
    middles = (leaves @ leaves[:20].T).argmax(axis=1)
    tops = (leaves[:20] @ leaves[:5].T).argmax(axis=1)
    return [f"top {tops[middle]} > middle {middle} > leaf {leaf}" for leaf, middle in enumerate(middles)]


def exact_scores(notion, vectors):
    points = notion.project(vectors)
    return notion.manifold.scores(points[: len(QUERIES)], points)


def recall(photos, scores, **choice):
    """A hit that ties with the tenth, within the store's rounding, counts."""
    right = 0
    for query in QUERIES:
        tenth = np.sort(np.delete(scores[query], query))[-10]
        hits = photos.search(id=str(query), rerank="none", **choice)
        right += sum(scores[query, int(hit.id)] >= tenth - 1e-4 for hit in hits)
    return right / (10 * len(QUERIES))


def timed(call):
    """The median of the wall time and of the processor time, in milliseconds."""
    runs = []
    for query in QUERIES:
        wall, processor = time.perf_counter(), time.process_time()
        call(str(query))
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    return [f"{1000 * statistics.median(each):.0f} ms" for each in zip(*runs, strict=True)]


def searches(options):
    vectors = unit(np.asarray(synthetic_vectors(options, COUNT), np.float32))
    names, texts = clip_texts(options.data, "lvis")
    row("search", "recall@10", "median, re-ranked", "processor time")
    with hvdb.open(built(options)) as photos:
        few, things, tree = (exact_scores(photos.notion(name), vectors) for name in ("few", "things", "tree"))
        loose = photos.fit_notion("loose", names[5::64], embeddings=texts[5::64])
        prompts = photos.notion("few").prompt_embeddings
        basis = np.linalg.svd(prompts - prompts.mean(axis=0))[2][: len(prompts) - 1]
        rest = unit(vectors - vectors @ basis.T @ basis)
        for name, scores, choice in [
            ("indexed", things, {"notion": "things"}),
            ("a tree", tree, {"notion": "tree"}),
            ("a blend", 0.7 * few + 0.3 * things, {"notion": {"few": 0.7, "things": 0.3}}),
            ("unindexed", exact_scores(loose, vectors), {"notion": loose}),
            ("--ignore", rest[: len(QUERIES)] @ rest.T, {"ignore": "few"}),
        ]:
            times = timed(lambda key, choice=choice: photos.search(id=key, **choice))
            row(name, f"{recall(photos, scores, **choice):.3f}", *times)


def on_the_spot(options):
    """Fitting 19 prompts and searching by them, apart from embedding their texts."""
    names, texts = clip_texts(options.data, "lvis")
    with hvdb.open(built(options)) as photos:

        def search(key):
            notion = photos.fit_notion("prompts", names[5::64], embeddings=texts[5::64])
            photos.search(id=key, notion=notion, k=24)

        row("prompts on the spot", *timed(search))


def evaluation(options):
    arguments = ["eval", "--label", "group", "--where", "group<6", "--notion", "things"]
    run = measure(*HVDB, *arguments, "--db", built(options), watch_memory=True)
    print(run.out)
    row("eval of 60,000 points", f"{run.seconds:.0f} s", f"{run.peak_mb:.0f} MB")


if __name__ == "__main__":
    run_parts(parser(__doc__), searches, on_the_spot, evaluation)
