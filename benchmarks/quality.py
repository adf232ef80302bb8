"""How good notions, the re-ranker and the lossy steps are. Figures are MAP@R / P@1 in percent."""

import csv
from contextlib import closing
from dataclasses import dataclass
from itertools import product

import numpy as np
from common import (
    CLIP_SETS,
    clip_images,
    clip_texts,
    labelled_collection,
    pair,
    parser,
    read_rows,
    row,
    run_parts,
    store_vectors,
)
from PIL import Image, ImageOps

import hvdb
from hvdb import registry
from hvdb.analysis.evaluation import mean_and_deviation
from hvdb.arrays import unit
from hvdb.geometry.rerank import HyperbolicReranker, neighbour_weights
from hvdb.geometry.scores import score_retrieval
from hvdb.media import decode
from hvdb.ports import Runtime
from hvdb.schema.payload import OWN

BODY_TYPES = ("Sedan", "SUV", "Coupe", "Convertible", "Cab", "Hatchback", "Van", "Minivan", "Wagon")
BODY_PROMPTS = {
    "lvis": "car_(automobile),convertible_(automobile),jeep,limousine,minivan,"
    "pickup_truck,race_car,wagon,wagon_wheel",
    "oid": "Limousine,Van",
    "o365": "SUV,Van,Pickup Truck,Sports Car",
}


@dataclass
class Task:
    photos: hvdb.Collection
    label: str
    prompts: object
    embeddings: object = None

    def fit(self, **recipe):
        return self.photos.fit_notion("notion", self.prompts, embeddings=self.embeddings, **recipe)


def clip_task(options, name, vectors, labels, prompts, embeddings):
    photos = hvdb.open(options.work / "clip", name)
    store_vectors(photos, vectors, label=labels)
    return Task(photos, "label", prompts, embeddings)


def body_type_task(options):
    vectors, classes = clip_images(options.data, "cars196_val")
    class_names = np.load(options.data / "clip-b32/img_cars196_val.npz")["class_names"]
    labels = np.array(
        [next((kind for kind in BODY_TYPES if kind in class_names[each].split()), "") for each in classes]
    )
    prompts, embeddings = [], []
    for vocabulary, wanted in BODY_PROMPTS.items():
        names, texts = clip_texts(options.data, vocabulary)
        prompts += wanted.split(",")
        embeddings += [texts[names.index(name)] for name in wanted.split(",")]
    return clip_task(
        options, "body-type", vectors[labels != ""], labels[labels != ""], prompts, np.array(embeddings)
    )


def tasks(options, model, precision):
    """The first two chose the settings of `adaptive`, with `lite`. The other three decided one question."""
    cars, fashion = (
        labelled_collection(options, name, model, precision) for name in ("car-colors", "fashion")
    )
    caltech = clip_images(options.data, "caltech101_test")
    return {
        "car colour": Task(cars, "color", options.data / "car-colors/colors.txt"),
        "Caltech-101": clip_task(options, "caltech", *caltech, *clip_texts(options.data, "lvis")),
        "fashion colour": Task(fashion, "color", options.data / "fashion/colors.txt"),
        "fashion type": Task(fashion, "type", options.data / "fashion/types.txt"),
        "car body type": body_type_task(options),
    }


def car_make_task(options):
    """No choice was made on this task, and it must stay so: never tune on it.

    It has every second image of the test half of Cars196, and a prompt for each make of the whole set.
    """
    folder, labels = options.data / "cars196", options.work / "car-makes.csv"
    branches = (line.split(" > ") for line in (folder / "tree.txt").read_text().splitlines())
    make_of = {model: make for make, model in branches}
    chosen = [each for each in read_rows(folder / "labels.csv") if each["split"] == "test"][::2]
    makes = {folder / each["path"]: make_of[each["label"]] for each in chosen}
    with labels.open("w", newline="") as stream:
        csv.writer(stream).writerows([("path", "make"), *makes.items()])
    photos = hvdb.open(options.work / options.model, f"car-makes-{options.precision}", model=options.model)
    photos.ingest(*makes, metadata=labels, precision=options.precision)
    prompts = [f"a photo of a car produced by {make}" for make in sorted(set(make_of.values()))]
    return Task(photos, "make", prompts)


def notions(options):
    row("task", "plain", "as published", "indirect", "svd", "adaptive", "re-ranked", "gain")
    chosen = {"car make": car_make_task(options), **tasks(options, options.model, options.precision)}
    for name, task in chosen.items():
        published = [task.fit(method="indirect", center=False, seed=seed) for seed in range(3)]
        others = [task.fit(method=method) for method in ("indirect", "svd", "adaptive")]
        rows = task.photos.evaluate(task.label, notions=published + others)
        plain, *scores = (each.scores for each in rows if not each.rerank)
        paper = mean_and_deviation(scores[:3])[0]
        gain = scores[-1].map_at_r / paper.map_at_r - 1
        row(name, *map(pair, [plain, paper, *scores[3:], rows[-1].scores]), f"{gain:+.1%}")


def captions(options):
    photos = labelled_collection(options, "captions", options.model, options.precision)
    rows = read_rows(options.data / "captions/labels.csv")
    found = photos.search_many(hvdb.Text(each["caption"]) for each in rows)
    for k in (1, 10):
        right = [
            any(hit.path.endswith(each["path"]) for hit in hits[:k])
            for each, hits in zip(rows, found, strict=True)
        ]
        row(f"text to image R@{k}", 100 * float(np.mean(right)))


@dataclass
class SphericalControl:
    """The same neighbours and shares, averaged on the sphere and ordered by cosine."""

    neighbours: int = 8
    own_share: float = 0.3
    shortlist: int = 200

    def __call__(self, query, candidates):
        directions = unit(np.vstack([query, candidates]).astype(np.float64))
        means = unit(neighbour_weights(directions, self.neighbours, 0.5) @ directions)
        return (1 - self.own_share) * means[1:] @ means[0] + self.own_share * directions[1:] @ directions[0]


def capped(vectors, labels, reranker, queries=1000):
    chosen = np.random.default_rng(0).permutation(len(vectors))[:queries]
    return score_retrieval(vectors, labels, reranker=reranker, queries=chosen, max_r=100)


def reranking(options):
    """MAP@min(R,100). Both geometries get one grid, on Caltech-101 and car colour, by MAP + P@1."""
    cars = labelled_collection(options, "car-colors", "lite", "fp32")
    car_vectors, colours = stored(cars, "car-colors-fp32", "color")
    notion = cars.fit_notion("c", options.data / "car-colors/colors.txt", method="svd")
    tuning = [clip_images(options.data, CLIP_SETS[0]), (notion.project(car_vectors), colours)]

    def merit(reranker):
        return sum(s.map_at_r + s.precision_at_1 for s in (capped(*each, reranker, 300) for each in tuning))

    rerankers = {
        "none": None,
        "100 candidates": HyperbolicReranker(shortlist=100),
        "default": HyperbolicReranker(),
    }
    for kind in (HyperbolicReranker, SphericalControl):
        best = max(
            (kind(neighbours=n, own_share=share) for n, share in product((8, 12), (0.15, 0.3, 0.5))),
            key=merit,
        )
        rerankers[f"tuned {best}"] = best
    table = [
        [capped(*clip_images(options.data, name), each) for each in rerankers.values()] for name in CLIP_SETS
    ]
    row("set", *rerankers)
    for name, scores in zip(CLIP_SETS, table, strict=True):
        row(name, *map(pair, scores))
    row("mean", *(pair(mean_and_deviation(column)[0]) for column in zip(*table, strict=True)))


def stored(photos, name, column):
    """A collection's vectors, in the order of their keys, and a label for each."""
    with closing(registry.open_store(photos.location, name, hvdb.Connection())) as store:
        batches = list(store.scroll(vectors=["image"]))
    payloads = [payload for batch in batches for payload in batch.payloads]
    order = np.argsort([payload[OWN]["key"] for payload in payloads])
    vectors = np.concatenate([batch.vectors["image"] for batch in batches])
    return unit(vectors[order]), np.array([payload[column] for payload in payloads])[order]


def lossy(options):
    """int8 against fp32, as stored, on every second car."""
    folder = options.data / "car-colors"
    files = sorted(folder / each["path"] for each in read_rows(folder / "labels.csv"))
    with hvdb.open(options.work / options.model, "half-of-the-cars", model=options.model) as photos:
        photos.ingest(*files[::2], metadata=folder / "labels.csv", precision="fp32")
        exact, colours = stored(photos, "half-of-the-cars", "color")
        notion = photos.fit_notion("c", folder / "colors.txt", method="adaptive")
    cars = labelled_collection(options, "car-colors", options.model, "int8")
    row("precision", "mean cosine", "least", "plain", "with one colour notion")
    for precision, vectors in (("fp32", exact), ("int8", stored(cars, "car-colors-int8", "color")[0][::2])):
        scores = (pair(score_retrieval(points, colours)) for points in (vectors, notion.project(vectors)))
        cosines = (vectors * exact).sum(axis=1)
        row(precision, f"{cosines.mean():.4f}", f"{cosines.min():.4f}", *scores)


def decoding(options):
    """Camera JPEGs as hvdb decodes them, at a reduced scale, against Pillow's full decoding and fp32."""
    files = sorted((options.data / "camera").glob("*.jpg"))
    exact, reduced = (registry.open_encoder(options.model, Runtime("cpu", each)) for each in ("fp32", "int8"))
    whole = np.stack(
        [exact.prepare(ImageOps.exif_transpose(Image.open(file)).convert("RGB")) for file in files]
    )
    quick = np.stack([exact.prepare(decode(file, exact.side).image) for file in files])
    expected = exact.embed_images(whole)
    for precision, encoder in (("fp32", exact), ("int8", reduced)):
        row(precision, f"{(encoder.embed_images(quick) * expected).sum(axis=1).mean():.4f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2", choices=["siglip2", "lite", "clip"])
    arguments.add_argument("--precision", default="int8", help="for notions and captions")
    run_parts(arguments, notions, captions, reranking, lossy, decoding)
