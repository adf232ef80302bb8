"""How good the default notion, its warning, labels, trees and trained notions are: MAP@R / P@1, in percent.

Every setting of `balanced` was chosen on the tasks in TUNING. Never tune on the others.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from common import CLIP_SETS, clip_images, clip_texts, pair, parser, read_rows, row, run_parts, store_vectors
from more_itertools import chunked
from quality import BODY_PROMPTS, BODY_TYPES

import hvdb
from hvdb import registry
from hvdb.analysis.evaluation import labels_by_level
from hvdb.arrays import unit
from hvdb.geometry import lorentz
from hvdb.geometry.rerank import HyperbolicReranker
from hvdb.geometry.scores import score_queries, score_retrieval
from hvdb.geometry.tree import LOOK_SHARE, children_of, place_leaves, spread_directions
from hvdb.media import decode
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.notions.review import review_sample
from hvdb.notions.teaching import make_lesson
from hvdb.ports import Runtime

TUNING = ("car colour", "fashion type")
QUERIES = 700


@dataclass(frozen=True)
class Task:
    images: np.ndarray
    labels: np.ndarray
    prompts: tuple
    embeddings: np.ndarray

    def fit(self, method, paths=(), lesson=None):
        recipe = Recipe(method, center=method != "indirect")  # InDiReCT as published
        return fit_notion("notion", self.prompts, self.embeddings, self.images, recipe, paths, lesson)

    def with_a_third(self):
        return replace(self, prompts=self.prompts[::3], embeddings=self.embeddings[::3])

    def queries(self):
        return np.random.default_rng(0).permutation(len(self.images))[:QUERIES]

    def score(self, notion=None, reranker=None):
        points = notion.project(self.images) if notion else self.images
        geometry = {"geometry": notion.manifold} if notion else {}
        return score_retrieval(points, self.labels, queries=self.queries(), reranker=reranker, **geometry)


@cache
def encoder(model, precision):
    return registry.open_encoder(model, Runtime("cpu", precision))


def labelled_images(options, model, name):
    """Of Cars196, every second image of the test half."""
    rows = read_rows(options.data / name / "labels.csv")
    if name == "cars196":
        rows = [each for each in rows if each["split"] == "test"][::2]
    file = options.work / f"{model}-{name}.npy"
    if not file.exists():
        towers = encoder(model, "int8")
        pixels = (
            towers.prepare(decode(options.data / name / each["path"], towers.side).image) for each in rows
        )
        np.save(file, np.concatenate([towers.embed_images(np.stack(batch)) for batch in chunked(pixels, 8)]))
    columns = {column: np.array([each[column] for each in rows]) for column in rows[0]}
    return unit(np.load(file).astype(np.float32)), columns


def embedded(options, model, texts):
    file = options.work / f"{model}-prompts.npz"
    known = dict(zip(*np.load(file).values(), strict=True)) if file.exists() else {}
    if new := [text for text in texts if text not in known]:
        known |= dict(zip(new, encoder(model, "fp32").embed_texts(new), strict=True))
        np.savez(file, list(known), list(known.values()))
    return np.array([known[text] for text in texts])


def body_type(model):
    return next((kind for kind in BODY_TYPES if kind in model.split()), "")


def model_tasks(options, model):
    def task(images, labels, wording):
        is_file = wording.endswith(".txt")
        prompts = (
            hvdb.Prompts.from_file(options.data / wording)
            if is_file
            else hvdb.Prompts.from_templates(wording, sorted(set(labels.tolist()) - {""}))
        ).labels
        return Task(images[labels != ""], labels[labels != ""], prompts, embedded(options, model, prompts))

    painted, paint = labelled_images(options, model, "car-colors")
    products, product = labelled_images(options, model, "fashion")
    cars, car = labelled_images(options, model, "cars196")
    make_of = {path[1]: path[0] for path in hvdb.Tree.from_file(options.data / "cars196/tree.txt").paths}
    return {
        "car colour": task(painted, paint["color"], "car-colors/colors.txt"),
        "fashion type": task(products, product["type"], "fashion/types.txt"),
        "fashion colour": task(products, product["color"], "fashion/colors.txt"),
        "fashion gender": task(products, product["gender"], "a photo of a product for {}"),
        "car model": task(cars, car["label"], "a photo of a {}"),
        "car make": task(cars, np.array([make_of[each] for each in car["label"]]), "a photo of a {} car"),
        "car body type": task(cars, np.array(list(map(body_type, car["label"]))), "a photo of a {}"),
    }


def clip_tasks(options):
    cars, classes = clip_images(options.data, "cars196_val")
    names = np.load(options.data / "clip-b32/img_cars196_val.npz")["class_names"]
    types = np.array([body_type(names[each]) for each in classes])
    prompts, embeddings = [], []
    for vocabulary, wanted in BODY_PROMPTS.items():
        words, texts = clip_texts(options.data, vocabulary)
        prompts += wanted.split(",")
        embeddings += [texts[words.index(word)] for word in wanted.split(",")]
    words, texts = clip_texts(options.data, "lvis")
    return {
        "Caltech-101, CLIP": Task(*clip_images(options.data, "caltech101_test"), tuple(words), texts),
        "body type, CLIP": Task(cars[types != ""], types[types != ""], tuple(prompts), np.array(embeddings)),
    }


def default(options):
    tasks = model_tasks(options, options.model) | clip_tasks(options)
    for share in ("all prompts", "a third"):
        row(share, "plain", "InDiReCT", "adaptive", "re-ranked", "balanced", "re-ranked")
        reported = []
        for name, whole in tasks.items():
            task = whole.with_a_third() if share == "a third" else whole
            scores = [task.score(), task.score(task.fit("indirect"))]
            for notion in (task.fit("adaptive"), task.fit("balanced")):
                scores += [task.score(notion), task.score(notion, HyperbolicReranker())]
            row(name + " (tuning)" * (name in TUNING), *map(pair, scores))
            if name not in TUNING:
                reported.append([(each.map_at_r, each.precision_at_1) for each in scores])
        maps, firsts = np.array(reported).T
        gains = zip((maps / maps[1] - 1).mean(axis=1), 100 * (firsts - firsts[1]).mean(axis=1), strict=True)
        row("over InDiReCT", *(f"{of_map:+.1%} / {of_first:+.1f}" for of_map, of_first in gains))
        row("worst P@1 against plain", *(f"{100 * each:+.1f}" for each in (firsts - firsts[0]).min(axis=1)))


def warning(options):
    """Each reported task with all its prompts, with a third, and with words for what is not there."""
    foreign = hvdb.Prompts.from_templates(
        "a photo of a {}", ["tulip", "rose", "fern", "oak", "moss", "cactus"]
    )
    row("model", "task", "prompts", "plain", "notion", "match", "warned")
    outcomes = []
    for model in (options.model, "lite", "CLIP"):
        tasks = clip_tasks(options) if model == "CLIP" else model_tasks(options, model)
        for name in [name for name in tasks if name not in TUNING]:
            cases = {"all": tasks[name], "a third": tasks[name].with_a_third()}
            if model != "CLIP":
                texts = embedded(options, model, foreign.labels)
                cases["plants"] = replace(tasks[name], prompts=foreign.labels, embeddings=texts)
            plain = tasks[name].score().map_at_r
            for case, task in cases.items():
                notion = task.fit("balanced")
                review, score = review_sample(notion, task.images), task.score(notion).map_at_r
                row(model, name, case, 100 * plain, 100 * score, review.match, bool(review.warning))
                outcomes.append((score < plain, bool(review.warning)))
    row("worse", "warned", "cases")
    for outcome in sorted(set(outcomes)):
        row(*outcome, outcomes.count(outcome))


def labels(options):
    """The gain in MAP@R on the rows that no draw labels, as the mean of three draws."""
    row("task", "prompts alone", "20 labels", "300 labels")
    reported = []
    for name, task in (model_tasks(options, options.model) | clip_tasks(options)).items():
        if name == "Caltech-101, CLIP":
            names = np.load(options.data / "clip-b32/img_caltech101_test.npz")["class_names"]
            task = replace(task, labels=names[task.labels])
        untaught, runs = task.fit("balanced"), []
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(len(task.images))
            others = replace(task, images=task.images[order[300:]], labels=task.labels[order[300:]])
            lessons = [
                make_lesson("label", task.labels[order[:count]], task.images[order[:count]], task.prompts, ())
                for count in (20, 300)
            ]
            notions = [untaught, *(task.fit("balanced", lesson=lesson) for lesson in lessons)]
            runs.append([100 * others.score(notion).map_at_r for notion in notions])
        alone, *taught = np.mean(runs, axis=0)
        row(
            name + " (tuning)" * (name in TUNING),
            f"{alone:.1f}",
            *(f"{each - alone:+.1f}" for each in taught),
        )
        reported += [] if name in TUNING else [np.array(taught) - alone]
    row("mean of the reported", "", *(f"{each:+.1f}" for each in np.mean(reported, axis=0)))


def over_levels(task, levels, points, **how):
    """The mean MAP@R over the levels, and the P@1 of the leaves."""
    rerankers = [how.pop("reranker", None)]
    (scores,) = score_queries(points, levels, rerankers, queries=task.queries(), **how)
    means = [each.mean() for each in scores]
    return np.array([np.mean([each.map_at_r for each in means]), means[-1].precision_at_1]) * 100


def in_ball(task, levels, notion, dim, step, seed):
    leaves = lorentz.to_ball(place_leaves(notion.tree, dim, seed, step))
    moved = replace(notion, head=replace(notion.head, anchors=leaves))
    return over_levels(task, levels, moved.project(task.images), geometry=moved.manifold)


def on_sphere(task, levels, notion, dim, decay, seed):
    """The control: a leaf is the sum of its path's directions, each `decay` times as long as the last."""
    random, nodes = np.random.default_rng(seed), {(): np.zeros(dim)}
    for parent, children in children_of(notion.tree).items():
        taken = unit(np.array([nodes[parent], -nodes[parent]])) if parent else np.empty((0, dim))
        for child, direction in zip(children, spread_directions(len(children), taken, random), strict=True):
            nodes[child] = nodes[parent] + decay ** len(parent) * direction
    looks = notion.manifold.looks(notion.project(task.images))
    places = unit(notion.head.shares(looks) @ np.array([nodes[path] for path in notion.tree]))
    return over_levels(task, levels, np.hstack([places, LOOK_SHARE**0.5 * looks]).astype(np.float32))


def tree_case(options, folder, only_present=False):
    """With `only_present`, the tree loses the leaves that no picture has."""
    name, template = {"fashion": ("fashion type", ()), "cars196": ("car model", "a photo of a {}")}[folder]
    task = model_tasks(options, options.model)[name]
    paths = hvdb.Tree.from_file(options.data / folder / "tree.txt").paths
    tree = hvdb.Tree.of([path for path in paths if not only_present or path[-1] in task.labels], template)
    prompts = tree.prompts.labels
    task = replace(task, prompts=prompts, embeddings=embedded(options, options.model, prompts))
    notion = task.fit("balanced", tree.paths)
    return task, labels_by_level(notion, task.labels), notion


def trees(options):
    row("tree", "leaves", "plain", "adaptive, re-ranked", "balanced, re-ranked", "--tree")
    for folder, only_present in (("fashion", False), ("cars196", False), ("cars196", True)):
        task, levels, notion = tree_case(options, folder, only_present)
        flat = [task.fit(method).project(task.images) for method in ("adaptive", "balanced")]
        results = [
            over_levels(task, levels, task.images),
            *(over_levels(task, levels, points, reranker=HyperbolicReranker()) for points in flat),
            over_levels(task, levels, notion.project(task.images), geometry=notion.manifold),
        ]
        row(folder, len(notion.tree), *("{:.1f} / {:.1f}".format(*each) for each in results))


def geometries(options):
    """Each geometry picks one of four settings for each size, on the fashion tree. Three seeds each."""
    cases = {folder: tree_case(options, folder) for folder in ("fashion", "cars196")}
    row("dimensions", "ball: step", "fashion", "cars", "sphere: decay", "fashion", "cars")
    for dim in (4, 8, 16, 32, 128):
        cells = []
        for place, grid in ((in_ball, (0.5, 1.0, 1.5, 2.5)), (on_sphere, (0.25, 0.45, 0.7, 1.0))):
            best = max(grid, key=lambda setting: place(*cases["fashion"], dim, setting, 0)[0])
            means = [
                np.mean([place(*case, dim, best, seed) for seed in (1, 2, 3)], 0) for case in cases.values()
            ]
            cells += [best, *("{:.1f} / {:.1f}".format(*each) for each in means)]
        row(dim, *cells)


def trained(options):
    """`notion train` on the first half of each set's classes, scored on the other half."""
    row("set", "plain", "trained", "steps", "rate", "on the radius")
    for name in ("cars196_16shot", *CLIP_SETS):
        vectors, labels = clip_images(options.data, name)
        names, classes = np.unique(labels, return_inverse=True)
        with hvdb.open(options.work / "trained", name) as photos:
            store_vectors(photos, vectors, label=classes)
            result = photos.train_notion("t", "label", where=f"label<{len(names) // 2}", replace=True)
        row(
            name, pair(result.plain), pair(result.trained), result.steps, result.lr, f"{result.on_radius:.0%}"
        )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    run_parts(arguments, default, warning, labels, trees, geometries, trained)
