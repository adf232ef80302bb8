"""How well a search does what was asked: steering, negation, marks, the end of the hits, words and variety.

The settings were chosen with --tuning, which takes other products and other photos. Figures are in percent.
"""

import json
import re
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
from common import HVDB, parser, read_rows, row, run_parts, store_vectors
from PIL import Image, ImageEnhance
from tasks import (
    TUNED_ON,
    embedded_files,
    embedder,
    everyday_photos,
    labelled_images,
    model_tasks,
    other_products,
)
from words import large

import hvdb
from hvdb.geometry.manifolds import SPHERE
from hvdb.notions.space import Space
from hvdb.search.steering import Steering, Term, text_term

THINGS = {
    "a dog": "dog|pupp",
    "a bicycle": "bik(e|ing)|bicycl|cyclist",
    "a beach": "beach",
    "snow": "snow",
    "a ball": r"balls?\b",
    "a swimming pool": "pool",
    "a skateboard": "skateboard",
    "a horse": "horse",
    "a boat": "boat|kayak|canoe",
    "a car": r"cars?\b",
    "grass": "grass",
    "a swing": "swing",
    "a baby": "baby|infant",
    "a mountain": "mountain",
    "water": "water|lake|river|ocean|pool",
    "a guitar": "guitar",
}
PEOPLE = r"man\b|men\b|wom[ae]n|boy|girl|people|person|child|kid"
ABSENT = ("a giraffe", "a zebra", "a submarine", "a pineapple", "a microscope", "a volcano", "a kangaroo")
ABSENT += ("a chess board", "a satellite", "a wolf")
TWINS = 0.9  # the cosine from which two pictures count as near twins


def products(options):
    images, columns = (
        other_products(options) if options.tuning else labelled_images(options, options.model, "fashion")
    )
    return images, {name: np.char.lower(columns[name]) for name in ("type", "color")}


def photos_with_captions(options):
    part = slice(TUNED_ON) if options.tuning else slice(TUNED_ON, None)
    images, captions = (each[part] for each in everyday_photos(options))

    def mentions(pattern):
        """In how many of its five captions."""
        return np.array([sum(bool(re.search(rf"\b({pattern})", each)) for each in five) for five in captions])

    return images, mentions


def collection(options, name, images, /, **columns):
    photos = hvdb.open(options.work / "searching", name + "-tuning" * options.tuning, model=options.model)
    store_vectors(photos, images, **columns)
    return photos


def rows_of(hits):
    return [int(hit.id) for hit in hits]


def text_embedding(options, text):
    return embedder(options.model)([(text,)])[0]


def average_precision(scores, is_right):
    ranks = np.flatnonzero(is_right[np.argsort(-scores)]) + 1
    return 100 * (np.arange(1, len(ranks) + 1) / ranks).mean()


def another_colour(options):
    """A product, and a colour in which at least three others of its type come."""
    images, product = products(options)
    steering, random = Steering(Space((), SPHERE), images), np.random.default_rng(0)
    counts, results = Counter(zip(product["type"], product["color"], strict=True)), []
    terms = {
        color: text_term(color, text_embedding(options, color), 1, embedder(options.model))
        for color in set(product["color"].tolist()) - {""}
    }
    bare = {color: text_embedding(options, color) for color in terms}
    for query in random.permutation(len(images))[:1000]:
        kind = product["type"][query]
        if others := [
            each for each in sorted(terms) if counts[kind, each] >= 3 and each != product["color"][query]
        ]:
            term = terms[color := random.choice(others)]
            is_right = np.delete((product["type"] == kind) & (product["color"] == color), query)
            directions = (
                images[query] + bare[color],
                steering.direction(Term(images[query], False, 1), [term]),
            )
            results.append(
                [average_precision(np.delete(images @ each, query), is_right) for each in directions]
            )
    row("cases", "mean AP of a plain sum", "of --like")
    row(len(results), *np.mean(results, axis=0))


def without(options):
    """Pairs of things where a quarter of the first's photos have the second, and at least ten lack it."""
    images, mentions = photos_with_captions(options)
    counts = {thing: mentions(pattern) for thing, pattern in (THINGS | {"people": PEOPLE}).items()}
    results = []
    with collection(options, "photos", images) as photos:
        for wanted, unwanted in ((one, other) for one in THINGS for other in counts if one != other):
            has, lacks = counts[wanted] >= 2, counts[unwanted] == 0
            if (has & lacks).sum() >= 10 and (has & (counts[unwanted] >= 2)).sum() >= has.sum() / 4:
                text, is_right = f"{wanted} without {unwanted}", (counts[wanted] > 0) & lacks
                whole = np.argsort(-images @ text_embedding(options, text))[:10]
                results.append([is_right[whole].mean(), is_right[rows_of(photos.search(text=text))].mean()])
    row("pairs", "right among ten, as one text", "split")
    row(len(results), *(100 * np.mean(results, axis=0)))


def marks(options):
    """The best eight unmarked hits are marked, three times over. Marked ones keep their true places."""

    def mean_ap(images, queries, rule):
        results = []
        for query, is_right, own in queries:
            scores, marked = images @ query.embedding, []
            for _ in range(3):
                scores[[*own, *marked]] = -np.inf
                marked += np.argsort(-scores)[:8].tolist()
                scores = images @ rule(query, images[marked], is_right[marked])
            scores[marked] += np.where(is_right[marked], 1000, -1000)
            results.append(average_precision(np.delete(scores, own), np.delete(is_right, own)))
        return np.mean(results)

    def summed(query, pictures, are_right):
        wrong = pictures[~are_right]
        return (
            query.embedding + pictures[are_right].sum(axis=0) - 0.5 * wrong.sum(axis=0) / max(len(wrong), 1)
        )

    images, mentions = photos_with_captions(options)
    texts = [
        (Term(text_embedding(options, text), True, 1), mentions(each) >= 2, [])
        for text, each in THINGS.items()
    ]
    cases = {"things, by text": (images, [each for each in texts if each[1].sum() >= 10])}
    for name, task in model_tasks(options, options.model).items():
        rows = [each for each in task.queries() if (task.labels == task.labels[each]).sum() > 10][:60]
        queries = [
            (Term(task.images[each], False, 1), task.labels == task.labels[each], [each]) for each in rows
        ]
        cases |= (
            {name: (task.images, queries)}
            if (name in ("car colour", "fashion type")) == options.tuning
            else {}
        )
    row("task", "no marks", "a plain sum", "hvdb")
    table = []
    for name, (images, queries) in cases.items():
        steering = Steering(Space((), SPHERE), images)

        def learned(query, pictures, are_right, steering=steering):
            terms = [
                Term(each, False, 1 if right else -1) for each, right in zip(pictures, are_right, strict=True)
            ]
            return steering.direction(query, terms)

        table.append(
            [mean_ap(images, queries, rule) for rule in (lambda query, *_: query.embedding, summed, learned)]
        )
        row(name, *table[-1])
    row("mean", *np.mean(table, axis=0))


def f1(rows, is_right):
    return 200 * is_right[rows].sum() / (len(rows) + is_right.sum())


def ends(options):
    everyday, mentions = photos_with_captions(options)
    images, product = products(options)
    types = [kind for kind, count in Counter(product["type"].tolist()).items() if count >= 10]
    row("set", "texts", "F1 of the first ten", "of --all", "of the best cut", "hits for an absent thing")
    for name, vectors, truths in (
        ("photos", everyday, {text: mentions(pattern) >= 2 for text, pattern in THINGS.items()}),
        ("the first 100", everyday[:100], {text: mentions(each)[:100] >= 2 for text, each in THINGS.items()}),
        ("products", images, {kind: product["type"] == kind for kind in types}),
    ):
        results = []
        with collection(options, name.replace(" ", "-"), vectors) as photos:
            for text, is_right in ((text, each) for text, each in truths.items() if each.sum() >= 5):
                order = np.argsort(-vectors @ text_embedding(options, text))
                best = (
                    200 * np.cumsum(is_right[order]) / (np.arange(1, len(order) + 1) + is_right.sum())
                ).max()
                results.append(
                    [
                        f1(order[:10], is_right),
                        f1(rows_of(photos.search(text=text, all=True)), is_right),
                        best,
                    ]
                )
            absent = np.mean([photos.search(text=text).matches for text in ABSENT])
        row(name, len(results), *np.mean(results, axis=0), absent)


def stored_words(options):
    images, product = labelled_images(options, options.model, "fashion")
    rows = range(int(options.tuning), len(images), 14)
    with collection(options, "named", images, name=product["name"], color=product["color"]) as photos:
        firsts = firsts_of(options, photos, images, product["name"][rows].tolist())
    row("names", "first by the picture alone", "with the stored words")
    row(len(rows), *(100 * np.mean(product["name"][each] == product["name"][rows]) for each in firsts))

    captioned = read_rows(options.data / "captions/labels.csv")
    files = [options.data / "captions" / each["path"] for each in captioned]
    images, captions = (
        embedded_files(options, options.model, "captions", files),
        [each["caption"] for each in captioned],
    )
    misleading = [f"{caption.replace(' ', '_')}.jpg" for caption in np.roll(captions, 1)]
    with collection(options, "captions", images, file=misleading) as photos:
        firsts = firsts_of(options, photos, images, captions, reranks=(None, "hyperbolic"))
    row("captions", "first by the picture alone", "with another's caption as the file's name", "re-ranked")
    row(len(images), *(100 * np.mean(np.arange(len(images)) == each) for each in firsts))


def some_words_stored(options):
    """Only a part of the text is stored: a product's brand, or a keyword on every second photo."""
    images, product = labelled_images(options, options.model, "fashion")
    brands = [name.split()[0] for name in product["name"]]
    wishes = np.char.lower(list(map(" ".join, zip(brands, product["color"], product["type"], strict=True))))
    asked = np.unique(wishes)[int(options.tuning) :: 4]
    with collection(options, "brands", images, brand=brands) as photos:
        firsts = firsts_of(options, photos, images, asked.tolist())
    row("texts", "a right hit first by the picture alone", "with the stored words")
    row(len(asked), *(100 * np.mean(wishes[each] == asked) for each in firsts))

    images, mentions = photos_with_captions(options)
    keywords = np.full(len(images), "", object)
    for thing, pattern in THINGS.items():
        keywords[mentions(pattern) >= 2] = thing.removeprefix("a ")
    keywords[::2] = ""
    asked = [five[0] for five in everyday_photos(options)[1][0 if options.tuning else TUNED_ON :][:500]]
    with collection(options, "keywords", images, keyword=keywords) as photos:
        firsts = firsts_of(options, photos, images, asked)
    row(len(asked), *(100 * np.mean(each == np.arange(len(asked))) for each in firsts))


def firsts_of(options, photos, images, texts, reranks=(None,)):
    """Each text's first hit by the picture alone, and by a search with each re-ranking."""
    alone = (images @ embedder(options.model)([(each,) for each in texts]).T).argmax(axis=0)
    searches = (photos.search_many(list(map(hvdb.Text, texts)), k=1, rerank=each) for each in reranks)
    return alone, *(np.array([int(hits[0].id) for hits in pages]) for pages in searches)


def variety(options):
    images, product = products(options)
    queries = np.random.default_rng(0).permutation(len(images))[:300].tolist()
    row("", "pairs of near twins among ten", "hits of the query's type")
    with collection(options, "products", images) as photos:
        for diverse in (False, True):
            pages = [rows_of(hits) for hits in photos.search_many(map(hvdb.Id, queries), diverse=diverse)]
            twins = np.mean([np.triu(images[rows] @ images[rows].T > TWINS, 1).sum() for rows in pages])
            right = np.mean(
                [
                    product["type"][rows] == product["type"][each]
                    for each, rows in zip(queries, pages, strict=True)
                ]
            )
            row("--diverse" if diverse else "default", twins, 100 * right)


def edited_copies(options):
    """Each is cropped by a tenth and brightened."""
    rows, (images, _) = (
        read_rows(options.data / "fashion/labels.csv"),
        labelled_images(options, options.model, "fashion"),
    )
    chosen, copies = range(0, len(rows), 25), []
    for picture in (
        Image.open(options.data / "fashion" / rows[each]["path"]).convert("RGB") for each in chosen
    ):
        box = np.array([0.05, 0.05, 0.95, 0.95]) * (2 * picture.size)
        copies.append(ImageEnhance.Brightness(picture.crop(tuple(box))).enhance(1.15))
    with collection(options, "fashion", images) as photos:
        for rerank in ("none", None):
            firsts = [int(hits[0].id) for hits in photos.search_many(copies, k=1, rerank=rerank)]
            row(
                f"originals first, of {len(copies)}",
                rerank or "re-ranked",
                np.sum(np.array(firsts) == chosen),
            )


def speed(options):
    """Milliseconds in a running program, among 100,000. The texts are embedded beforehand."""
    marked = {"like": ["1", "2", "3", "4"], "unlike": ["5", "6", "7", "8"]}
    searches = {
        "a picture, not re-ranked": {"id": "0", "rerank": "none"},
        "a picture": {"id": "0"},
        "--like red": {"id": "0", "like": ["red"]},
        "eight marks": {"id": "0", **marked},
        "--diverse": {"id": "0", "diverse": True},
        "a text, with its words and its count": {"text": "puma black running shoes"},
        "a text that many match": {"text": "a dog"},
        "without": {"text": "a beach without people"},
        "--all": {"text": "a skateboard", "all": True},
        "--all, of many": {"text": "a dog", "all": True},
    }
    with hvdb.open(large(options)) as photos:
        for name, search in searches.items():
            times = []
            for _ in range(6):
                start, hits = time.perf_counter(), photos.search(**search)
                times.append(1000 * (time.perf_counter() - start))
            row(name, round(statistics.median(times[1:])), len(hits), hits.matches)


def related(options):
    """Eight clients ask a read-only server for related products, on the server's own cores."""
    command = [*HVDB, "serve", "--db", large(options), "--read-only", "--fields", "title,gender,color,stock"]
    server = psutil.Popen([*command, "--port", "0", "--no-token", "--json"], stdout=subprocess.PIPE)
    url = json.loads(server.stdout.readline())["url"]
    asked = {
        "notions": {"stored": 1},
        "same": ["gender"],
        "different": ["color"],
        "where": ["stock>0"],
        "k": 8,
    }

    def client(seed, seconds):
        random, end, answered = np.random.default_rng(seed), time.monotonic() + seconds, 0
        with httpx.Client(base_url=url, timeout=60) as http:
            while time.monotonic() < end:
                http.post("api/search", json=asked | {"id": str(random.integers(100_000))}).raise_for_status()
                answered += 1
        return answered

    try:
        client(0, 2)
        row("searches a second", "MB apart from mapped files")
        with ThreadPoolExecutor(8) as pool:
            for turn in range(3):
                answered = sum(pool.map(client, range(8 * turn + 1, 8 * turn + 9), [8] * 8))
                row(answered / 8, (server.memory_info().rss - server.memory_info().shared) / 1e6)
    finally:
        server.terminate()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    arguments.add_argument("--tuning", action="store_true")
    run_parts(
        arguments,
        another_colour,
        without,
        marks,
        ends,
        stored_words,
        some_words_stored,
        variety,
        edited_copies,
        speed,
        related,
    )
