"""How good notions, their warning, labels, trees and trained notions are: MAP@R / P@1, in percent."""

from dataclasses import replace

import numpy as np
from common import CLIP_SETS, clip_images, pair, parser, row, run_parts, store_vectors
from tasks import TUNING, all_tasks, model_tasks, title

import hvdb
from hvdb.analysis.evaluation import labels_by_level
from hvdb.arrays import unit
from hvdb.geometry import lorentz
from hvdb.geometry.rerank import HyperbolicReranker
from hvdb.geometry.scores import score_queries
from hvdb.geometry.tree import LOOK_SHARE, children_of, place_leaves, spread_directions
from hvdb.notions.review import review_sample
from hvdb.notions.teaching import make_lesson

UNSEEN = {
    "plants": ("a photo of a {}", ["tulip", "rose", "fern", "oak", "moss", "cactus"]),
    "codes": ("a photo of item {}", ["A17", "B4", "C93", "D20", "E8", "F51", "G6", "H72"]),
    "days": ("a photo taken on a {}", ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]),
}
HELPS = 2  # points of MAP@R over plain search


def table(options, headings, scores_of):
    """A row for each task. A mean is over the reported tasks that have the column."""
    row("task", *headings)
    reported = []
    for name, task in all_tasks(options).items():
        scores = scores_of(task)
        row(title(name), *(pair(each) if each else "" for each in scores))
        reported += [] if name in TUNING else [[100 * each.map_at_r if each else np.nan for each in scores]]
    row("mean MAP@R of the reported", *(f"{each:.1f}" for each in np.nanmean(reported, axis=0)))
    row(
        "of those with every column",
        *(f"{each:.1f}" for each in np.ma.compress_rows(np.ma.masked_invalid(reported)).mean(axis=0)),
    )


def default(options):
    def scores(task):
        notions = [None, task.fit("indirect"), task.fit(complete=False), task.fit()]
        return [*map(task.score, notions), task.word and task.score(task.fit_word(task.word))]

    table(options, ["plain", "InDiReCT", "--no-complete", "all the prompts", "one word"], scores)


def incomplete(options):
    def scores(task):
        return [*map(task.score, [None, task.fit("indirect"), task.fit(complete=False), task.fit()])]

    headings = ["plain", "InDiReCT", "--no-complete", "completed"]
    print("Every third prompt:")
    table(options, headings, lambda task: scores(task.with_a_third()))
    print("Prompts for half of the classes, and pictures of the others:")
    table(options, headings, lambda task: scores(task.of_unnamed_classes()))


def warning(options):
    """Each reported task with its own prompts, and with prompts for what the model cannot see there."""
    row("task", "prompts", "plain", "notion", "match", "warned")
    outcomes, gains = [], []
    for name, whole in all_tasks(options).items():
        cases = {"all": whole, "a third": whole.with_a_third()}
        cases |= {case: whole.naming(values, template) for case, (template, values) in UNSEEN.items()}
        plain = 100 * whole.score().map_at_r
        for case, task in cases.items() if name not in TUNING else ():
            notion = task.fit()
            review, score = review_sample(notion, task.images), 100 * task.score(notion).map_at_r
            row(name, case, plain, score, review.match, bool(review.warning))
            outcomes.append((score >= plain + HELPS, bool(review.warning)))
            gains.append(score - plain)
    row("helps", "warned", "cases")
    for outcome in sorted(set(outcomes)):
        row(*outcome, outcomes.count(outcome))
    row("over 1 below plain search", sum(gain < -1 for gain in gains), "the worst", min(gains))


def labels(options):
    """The gain in MAP@R on the rows that no draw labels, as the mean of three draws."""
    row("task", "prompts alone", "20 labels", "300 labels")
    reported = []
    for name, task in all_tasks(options).items():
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
            title(name),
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
    task = replace(task, prompts=tree.prompts.labels)
    notion = task.fit("balanced", tree.paths)
    return task, labels_by_level(notion, task.labels), notion


def trees(options):
    row("tree", "leaves", "plain", "adaptive, re-ranked", "balanced, re-ranked", "--tree")
    for folder, only_present in (("fashion", False), ("cars196", False), ("cars196", True)):
        task, levels, notion = tree_case(options, folder, only_present)
        flat = [task.fit(method, complete=False).project(task.images) for method in ("adaptive", "balanced")]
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
    run_parts(arguments, default, incomplete, warning, labels, trees, geometries, trained)
