"""Labelled embeddings with prompts, on which notions are measured.

Every setting of notions was chosen on the tasks in TUNING. Never tune on the others.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from common import clip_images, read_rows
from more_itertools import chunked
from quality import BODY_TYPES

import hvdb
from hvdb import registry
from hvdb.arrays import unit
from hvdb.geometry.rerank import default_reranker
from hvdb.geometry.scores import score_retrieval
from hvdb.media import decode
from hvdb.notions.completion import find_alternatives
from hvdb.notions.embedding import embed_with
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.ports import Runtime

TUNING = ("car colour", "fashion type")
TUNED_ON = 900  # of the Flickr8k photos
QUERIES = 700


@dataclass(frozen=True)
class Task:
    model: str
    images: np.ndarray
    labels: np.ndarray
    template: str
    prompts: tuple
    word: str | None = None  # where the values are everyday words

    def fit(self, method="balanced", paths=(), lesson=None, complete=True):
        recipe = Recipe(method, center=method != "indirect")  # InDiReCT as published
        prompts, embed, alternatives = hvdb.Prompts.of(self.prompts), embedder(self.model), None
        embeddings = embed(prompts.groups)
        if complete and method == "balanced" and not (paths or lesson):
            alternatives = find_alternatives(prompts, embeddings, self.images, embed)
        return fit_notion(
            "notion", self.prompts, embeddings, self.images, recipe, paths, lesson, alternatives
        )

    def fit_word(self, word):
        prompts, embed = hvdb.Prompts.from_word(word), embedder(self.model)
        embeddings = embed(prompts.groups)
        offered = find_alternatives(prompts, embeddings, self.images, embed)
        kept = offered.present(self.images, embeddings[:0])
        others = offered.without(kept.values)
        return fit_notion(word, kept.values, kept.embeddings, self.images, Recipe(), alternatives=others)

    def naming(self, values, template=None):
        return replace(self, prompts=hvdb.Prompts.from_templates(template or self.template, values).labels)

    def with_a_third(self):
        return replace(self, prompts=self.prompts[::3])

    def of_unnamed_classes(self):
        """The paper's protocol: prompts for every second class, and pictures of the others."""
        classes = sorted(set(self.labels.tolist()))
        kept = np.isin(self.labels, classes[1::2])
        return replace(self.naming(classes[::2]), images=self.images[kept], labels=self.labels[kept])

    def queries(self):
        return np.random.default_rng(0).permutation(len(self.images))[:QUERIES]

    def score(self, notion=None):
        """Re-ranked."""
        points = notion.project(self.images) if notion else self.images
        return score_retrieval(
            points, self.labels, queries=self.queries(), reranker=default_reranker(has_notion=bool(notion))
        )


@cache
def encoder(model, precision):
    return registry.open_encoder(model, Runtime("cpu", precision))


def embedder(model):
    texts = encoder(model, "fp32")
    return partial(embed_with, texts.info.fingerprint, texts.embed_texts)


def embedded_files(options, model, name, files):
    saved = options.work / f"{model}-{name}.npy"
    if not saved.exists():
        towers = encoder(model, "int8")
        pixels = (towers.prepare(decode(file, towers.side).image) for file in files)
        np.save(saved, np.concatenate([towers.embed_images(np.stack(batch)) for batch in chunked(pixels, 8)]))
    return unit(np.load(saved).astype(np.float32))


def labelled_images(options, model, name):
    """Of Cars196, every second image of the test half."""
    rows = read_rows(options.data / name / "labels.csv")
    if name == "cars196":
        rows = [each for each in rows if each["split"] == "test"][::2]
    images = embedded_files(options, model, name, [options.data / name / each["path"] for each in rows])
    return images, {column: np.array([each[column] for each in rows]) for column in rows[0]}


def everyday_photos(options):
    """Every second Flickr8k photo of `pairs`, with its captions."""
    captions = defaultdict(list)
    for each in read_rows(options.data / "pairs/captions.csv"):
        captions[options.data / "pairs" / each["path"]].append(each["caption"].lower())
    files = sorted((options.data / "pairs/flickr8k").iterdir())[::2]
    return embedded_files(options, options.model, "flickr8k", files), [captions[file] for file in files]


def other_products(options):
    """Every second product of `pairs`. Its last caption is like "a black watches"."""
    known = sorted({each["type"].lower() for each in read_rows(options.data / "fashion/labels.csv")}, key=len)
    labels = {}
    for each in read_rows(options.data / "pairs/captions.csv"):
        ends = [kind for kind in known if each["caption"].endswith(f" {kind}")]
        if each["path"].startswith("fashion/") and ends:
            color = each["caption"].removesuffix(ends[-1]).partition(" ")[2].strip()
            labels[options.data / "pairs" / each["path"]] = ends[-1], color
    files = sorted(labels)[::2]
    types, colors = map(np.array, zip(*map(labels.get, files), strict=True))
    return embedded_files(options, options.model, "other-products", files), {"type": types, "color": colors}


def body_type(model):
    return next((kind for kind in BODY_TYPES if kind in model.split()), "")


def task(model, images, labels, template, word=None, file=None):
    """The prompts are the file's, or else the labels in the template."""
    labels = np.asarray(labels)
    known = Task(model, images[labels != ""], labels[labels != ""], template, (), word)
    if file:
        return replace(known, prompts=hvdb.Prompts.from_file(file).labels)
    return known.naming(sorted(set(known.labels.tolist())))


def model_tasks(options, model):
    painted, paint = labelled_images(options, model, "car-colors")
    products, product = labelled_images(options, model, "fashion")
    cars, car = labelled_images(options, model, "cars196")
    make_of = {path[1]: path[0] for path in hvdb.Tree.from_file(options.data / "cars196/tree.txt").paths}
    made, data = partial(task, model), options.data
    return {
        "car colour": made(painted, paint["color"], "a {} car", "colour", data / "car-colors/colors.txt"),
        "fashion type": made(
            products, product["type"], "a photo of {}", "fashion", data / "fashion/types.txt"
        ),
        "fashion colour": made(
            products, product["color"], "a {} product", "colour", data / "fashion/colors.txt"
        ),
        "fashion gender": made(products, product["gender"], "a photo of a product for {}"),
        "car model": made(cars, car["label"], "a photo of a {}"),
        "car make": made(cars, [make_of[each] for each in car["label"]], "a photo of a {} car", "make"),
        "car body type": made(cars, list(map(body_type, car["label"])), "a photo of a {}", "body type"),
    }


def clip_tasks(options):
    def named(name):
        images, classes = clip_images(options.data, name)
        return images, np.load(options.data / f"clip-b32/img_{name}.npz")["class_names"][classes]

    made, (cars, models), (things, names) = (
        partial(task, "clip-openai"),
        named("cars196_val"),
        named("caltech101_test"),
    )
    return {
        "Caltech-101, CLIP": made(
            things, [name.replace("_", " ") for name in names], "a photo of a {}", "things"
        ),
        "body type, CLIP": made(cars, list(map(body_type, models)), "a photo of a {}", "body type"),
    }


def all_tasks(options):
    return model_tasks(options, options.model) | clip_tasks(options)


def title(name):
    return name + " (tuning)" * (name in TUNING)
