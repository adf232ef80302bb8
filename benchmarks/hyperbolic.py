"""Hyperbolic against spherical training, on the 98 classes of Cars196 that training never sees."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
from common import HVDB, clip_images, measure, pair, parser, read_rows, row, run_parts, store_vectors

import hvdb

FINE_TUNING = hvdb.TrainSettings(
    backbone="dino",
    size=112,
    min_crop=0.5,
    batch=98,
    per_class=2,
    steps=50,
    lr=5e-5,
    head_lr=1e-3,
    eval_every=1_000_000,  # only at the start and the end
)
DEFAULT_TEMPERATURES = {"hyperbolic": 0.2, "spherical": 0.1}


def head(options):
    """A head alone on CLIP's embeddings: the whole command, then the sweeps."""
    vectors, labels = clip_images(options.data, "cars196_16shot")
    with hvdb.open(options.work / "clip", "cars") as photos:
        store_vectors(photos, vectors, label=labels - labels.min())
        photos.close()
        command = ["notion", "train", "t", "--label", "label", "--where", "label<98", "--replace"]
        run = measure(*HVDB, *command, "--db", options.work / "clip", "-c", "cars")
        print(run.out, f"{run.seconds:.1f} s")
        row("setting", "hyperbolic", "on the radius", "spherical")
        changes = [{"curvature": each} for each in (0.01, 0.1, 0.3, 1.0, "auto")]
        for change in [*changes, {"dim": 16}, {"dim": 32}, {"dim": 64}, {"batch": 16}, {"batch": 64}]:
            ball, sphere = (
                photos.train_notion(
                    "t",
                    "label",
                    where="label<98",
                    settings=hvdb.HeadSettings(geometry, **change),
                    replace=True,
                )
                for geometry in ("hyperbolic", "spherical")
            )
            row(
                change,
                f"{pair(ball.trained)} (c = {ball.notion.curvature:.2f})",
                f"{ball.on_radius:.0%}",
                pair(sphere.trained),
            )


def trained(labels, out, **settings):
    """A run that was stopped goes on, and one that is finished is only read."""
    return hvdb.train(labels, out, replace(FINE_TUNING, **settings), resume=True)


def tuned_temperature(options, geometry):
    """Doubled or halved from the default for as long as that helps.

    The judge is the mean Recall@K of a short run on the training classes, of which a quarter is held out.
    """
    folder, labels = options.data / "cars196", options.work / "training-classes.csv"
    rows = [each for each in read_rows(folder / "labels.csv") if each["split"] == "train"]
    with labels.open("w", newline="") as stream:
        csv.writer(stream).writerows([("path", "label"), *((folder / r["path"], r["label"]) for r in rows)])

    @cache
    def recall(temperature):
        out = options.work / f"{geometry}-{temperature}"
        report = trained(labels, out, geometry=geometry, temperature=temperature, steps=12, size=80)
        mean = 100 * float(np.mean(list(report.evaluations[-1].head.values())))
        row(f"tuning {geometry}", temperature, mean)
        return mean

    best = DEFAULT_TEMPERATURES[geometry]
    for factor in (2, 0.5):
        while recall(best * factor) > recall(best):
            best *= factor
    return best


def fine_tune(options):
    row("head", "temperature", "R@1 frozen", "R@1 head", "R@1 encoder", "on the radius")
    for geometry in options.geometries:
        temperature = tuned_temperature(options, geometry)
        labels, out = options.data / "cars196/labels.csv", options.work / geometry
        report = trained(labels, out, geometry=geometry, temperature=temperature, steps=options.steps)
        first, last = report.evaluations[0], report.evaluations[-1]
        recalls = (100 * each[1] for each in (first.encoder, last.head, last.encoder))
        row(geometry, temperature, *recalls, last.on_radius)


def deployed(options):
    """The hyperbolic model of `fine_tune`, through ONNX Runtime and Qdrant."""
    rows = read_rows(options.data / "cars196/labels.csv")
    labels = {
        str(options.data / "cars196" / each["path"]): each["label"]
        for each in rows
        if each["split"] != "train"
    }
    with hvdb.open(options.work / "deployed", model=options.work / "hyperbolic") as photos:
        photos.ingest(*labels)
        found = photos.search_many(map(hvdb.Id, labels), k=1)
    row(
        "R@1",
        100
        * float(
            np.mean([labels[hits[0].id] == label for hits, label in zip(found, labels.values(), strict=True)])
        ),
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--geometries", nargs="+", default=["hyperbolic", "spherical"])
    arguments.add_argument("--steps", type=int, default=FINE_TUNING.steps)
    run_parts(arguments, head, fine_tune, deployed)
