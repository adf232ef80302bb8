"""The InDiReCT paper's table and sweeps, on the public data or on any labelled folder.

    python benchmarks/paper.py --work W --data DATA
    python benchmarks/paper.py --work W --images cars196/ --prompts models.txt --models clip-openai clip-large

The images are labelled by their folders, or by --labels CSV with --label COLUMN.
"""

from functools import partial
from pathlib import Path

import numpy as np
from common import parser, row, run_parts
from matplotlib.figure import Figure
from quality import Task, tasks

import hvdb
from hvdb.analysis.evaluation import SEEDS

DIMENSIONS = (2, 4, 8, 16, 32, 64, 128, 256)
METHODS = {"InDiReCT": {"method": "indirect", "center": False}, "adaptive": {"method": "adaptive"}}


def chosen_tasks(options):
    if not options.images:
        return tasks(options, "lite", "fp32")
    chosen = {}
    for model in options.models:
        name = "".join(each if each.isalnum() else "-" for each in f"{options.images.name}-{model}")
        photos = hvdb.open(options.work / "paper", name, model=model)
        photos.ingest(options.images, metadata=options.labels)
        chosen[model] = Task(photos, options.label, options.prompts)
    return chosen


def table(options):
    """MAP@R, as the mean and deviation over five seeds."""
    columns = {}
    for name, task in chosen_tasks(options).items():
        rows = task.photos.evaluate(task.label, notions=[task.fit()], baselines=True)
        columns[name] = {
            each.name.removeprefix("notion: ").replace(
                "notion", "adaptive"
            ): f"{100 * each.scores.map_at_r:.1f}"
            + (f" ± {100 * each.deviation.map_at_r:.1f}" if each.deviation else "")
            for each in rows
            if not each.rerank
        }
    row("method", *columns)
    for method in max(columns.values(), key=len):
        row(method, *(column.get(method, "–") for column in columns.values()))


def sweeps(options):
    chosen = chosen_tasks(options)
    figure = Figure(figsize=(3 * len(chosen), 5.5), layout="constrained")
    for (name, task), (by_dim, by_count) in zip(
        chosen.items(), figure.subplots(2, len(chosen), squeeze=False).T, strict=True
    ):
        whole = task.fit(method="svd")
        counts = sorted(set(np.geomspace(2, len(whole.prompts), 6).round().astype(int).tolist()))
        for label, recipe in METHODS.items():
            score = partial(sweep_point, task, whole, recipe, options.seeds)
            by_dim.plot(DIMENSIONS, [score(len(whole.prompts), dim) for dim in DIMENSIONS], "o-", label=label)
            by_count.plot(counts, [score(count, 128) for count in counts], "o-")
        plain = 100 * task.photos.evaluate(task.label, rerank=False)[0].scores.map_at_r
        for axes, across, ticks in ((by_dim, "most dimensions", DIMENSIONS), (by_count, "prompts", counts)):
            axes.axhline(plain, color="grey", linestyle=":", label="plain")
            axes.set(xscale="log", xlabel=across, ylabel="MAP@R")
            axes.set_xticks(ticks, list(map(str, ticks)))
            axes.minorticks_off()
        by_dim.set_title(name)
    figure.axes[0].legend()
    figure.savefig(options.work / "sweeps.png", dpi=90)
    print(options.work / "sweeps.png")


def sweep_point(task, whole, recipe, seeds, count, dim):
    """The mean MAP@R over seeds, each with its own choice of `count` prompts."""
    notions = []
    for seed in range(seeds):
        rows = np.random.default_rng(seed).permutation(len(whole.prompts))[:count]
        prompts, embeddings = [whole.prompts[each] for each in rows], whole.prompt_embeddings[rows]
        notions.append(
            task.photos.fit_notion("n", prompts, embeddings=embeddings, dim=dim, seed=seed, **recipe)
        )
    return 100 * np.mean(
        [each.scores.map_at_r for each in task.photos.evaluate(task.label, notions=notions, rerank=False)[1:]]
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    for flag in ("--images", "--prompts", "--labels"):
        arguments.add_argument(flag, type=Path)
    arguments.add_argument("--label", default="folder")
    arguments.add_argument("--models", nargs="+", default=["clip-openai"])
    arguments.add_argument("--seeds", type=int, default=SEEDS, help="for the sweeps")
    run_parts(arguments, table, sweeps)
