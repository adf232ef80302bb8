"""How good notions, the re-ranker and the lossy steps are. Figures are MAP@R / P@1 in percent."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from common import (
    CLIP_SETS,
    clip_images,
    clip_texts,
    lite_collection,
    pair,
    parser,
    read_rows,
    row,
    run_parts,
    store_vectors,
)

import hvdb
from hvdb import registry
from hvdb.analysis.evaluation import mean_and_deviation
from hvdb.arrays import batched, unit
from hvdb.geometry.rerank import HyperbolicReranker, neighbour_weights
from hvdb.geometry.scores import score_retrieval
from hvdb.media import decode
from hvdb.ports import Runtime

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


def tasks(options):
    """The first two chose the method's settings. The other three only report."""
    cars, fashion = lite_collection(options, "car-colors"), lite_collection(options, "fashion")
    caltech = clip_images(options.data, "caltech101_test")
    return {
        "car colour": Task(cars, "color", options.data / "car-colors/colors.txt"),
        "Caltech-101": clip_task(options, "caltech", *caltech, *clip_texts(options.data, "lvis")),
        "fashion colour": Task(fashion, "color", options.data / "fashion/colors.txt"),
        "fashion type": Task(fashion, "type", options.data / "fashion/types.txt"),
        "car body type": body_type_task(options),
    }


def notions(options):
    row("task", "plain", "as published", "indirect", "svd", "adaptive", "re-ranked", "gain")
    for name, task in tasks(options).items():
        published = [task.fit(method="indirect", center=False, seed=seed) for seed in range(3)]
        others = [task.fit(method=method) for method in ("indirect", "svd", "adaptive")]
        rows = task.photos.evaluate(task.label, notions=published + others)
        plain, *scores = (each.scores for each in rows if not each.rerank)
        paper = mean_and_deviation(scores[:3])[0]
        gain = scores[-1].map_at_r / paper.map_at_r - 1
        row(name, *map(pair, [plain, paper, *scores[3:], rows[-1].scores]), f"{gain:+.1%}")


def captions(options):
    photos, rows = lite_collection(options, "captions"), read_rows(options.data / "captions/labels.csv")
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
    cars = read_rows(options.data / "car-colors/labels.csv")
    car_vectors = embed(options, "car-colors", cars, "fp32")
    notion = lite_collection(options, "car-colors").fit_notion(
        "c", options.data / "car-colors/colors.txt", method="svd"
    )
    tuning = [
        clip_images(options.data, CLIP_SETS[0]),
        (notion.project(car_vectors), np.array([each["color"] for each in cars])),
    ]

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


def embed(options, folder, rows, precision):
    file = options.work / f"{folder}-{precision}.npy"
    if not file.exists():
        encoder = registry.open_encoder("lite", Runtime("cpu", precision))
        pixels = (
            encoder.prepare(decode(options.data / folder / each["path"], encoder.side).image) for each in rows
        )
        np.save(file, np.concatenate([encoder.embed_images(np.stack(batch)) for batch in batched(pixels, 8)]))
    return np.load(file)


def lossy(options):
    """hvdb's decoding, ONNX and float16 storage, against Pillow, torchvision and PyTorch in float32."""
    import torch
    from PIL import Image, ImageOps
    from torchvision import transforms

    from hvdb_onnx.sources import load_towers

    towers = load_towers("lite")
    resize = [transforms.Resize(112, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(112)]
    transform = transforms.Compose(
        [*resize, transforms.ToTensor(), transforms.Normalize(towers.preprocess.mean, towers.preprocess.std)]
    )

    @torch.no_grad()
    def reference(paths):
        pixels = (transform(ImageOps.exif_transpose(Image.open(path)).convert("RGB")) for path in paths)
        return np.concatenate([towers.image(torch.stack(batch)).numpy() for batch in batched(pixels, 16)])

    cars = read_rows(options.data / "car-colors/labels.csv")
    cameras = [{"path": path.name} for path in sorted((options.data / "camera").glob("*.jpg"))]
    labels = np.array([each["color"] for each in cars])
    expected = {
        folder: reference(options.data / folder / each["path"] for each in rows)
        for folder, rows in (("car-colors", cars), ("camera", cameras))
    }
    notion = lite_collection(options, "car-colors").fit_notion("c", options.data / "car-colors/colors.txt")

    def scores(vectors):
        return [pair(score_retrieval(points, labels)) for points in (vectors, notion.project(vectors))]

    row("pipeline", "cosine, cars", "cosine, camera JPEGs", "plain", "colour notion")
    row("PyTorch", 1, 1, *scores(expected["car-colors"]))
    for precision in ("fp32", "int8"):
        actual = {
            folder: embed(options, folder, rows, precision)
            for folder, rows in (("car-colors", cars), ("camera", cameras))
        }
        actual = {folder: unit(each.astype(np.float16).astype(np.float32)) for folder, each in actual.items()}
        cosines = [f"{(actual[folder] * expected[folder]).sum(axis=1).mean():.4f}" for folder in actual]
        row(precision, *cosines, *scores(actual["car-colors"]))


if __name__ == "__main__":
    run_parts(parser(__doc__), notions, captions, reranking, lossy)
