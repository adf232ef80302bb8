"""`hvdb train`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hvdb
from hvdb_cli import options, output


def command(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Class folders, a CSV, CUB-200-2011, Cars196, SOP or In-Shop.")
    ],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Gets the bundle, a checkpoint, a report and a curve.")
    ],
    backbone: Annotated[
        str, Option(metavar="NAME", help="vit-s, deit-s, dino, dino-8, dinov2, or timm:NAME.")
    ] = "vit-s",
    geometry: options.Geometry = "hyperbolic",
    dim: Annotated[int, Option(min=2, help="The head's dimensions.")] = 128,
    curvature: options.Curvature = "0.1",
    clip_radius: Annotated[float, Option(help="The longest vector before it enters the ball.")] = 2.3,
    temperature: Annotated[float | None, Option(help="Default: 0.2 hyperbolic, 0.1 spherical.")] = None,
    size: Annotated[
        int | None, Option(min=16, help="The images' side in pixels. Default: the backbone's.")
    ] = None,
    min_crop: Annotated[float, Option(help="The least share of an image that a random crop keeps.")] = 0.2,
    batch: Annotated[
        int | None, Option(min=4, help="The most images in a batch. Default: 900; 120 at patch 8.")
    ] = None,
    per_class: Annotated[
        int | None, Option(min=2, help="Images of each class in a batch. Default: 2 to 9.")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="Default: the paper's for its data sets, else 200.")
    ] = None,
    lr: Annotated[float | None, Option(help="Default: 3e-5; 1e-5 for DINO.")] = None,
    head_lr: Annotated[float | None, Option(help="The head's learning rate. Default: --lr.")] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="A CSV's label column. Default: label or class.")
    ] = None,
    seed: options.Seed = 0,
    chunk: Annotated[
        int, Option(min=1, help="Images held in memory at once. The result does not depend on it.")
    ] = 128,
    eval_every: Annotated[
        int | None,
        Option(min=1, help="Steps between scores. Default: a quarter of all, or more if scoring is slow."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint in --out.")] = False,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb train ./birds --out birds-model --backbone dinov2
    torchrun --nproc-per-node 4 -m hvdb_cli train ./CUB_200_2011 --out cub
    """
    settings = hvdb.TrainSettings(
        backbone=backbone,
        geometry=geometry,
        dim=dim,
        curvature=options.parse_curvature(curvature),
        clip_radius=clip_radius,
        temperature=temperature,
        size=size,
        min_crop=min_crop,
        batch=batch,
        per_class=per_class,
        steps=steps,
        lr=lr,
        head_lr=head_lr,
        label=label,
        seed=seed,
        chunk=chunk,
        eval_every=eval_every,
    )
    report = hvdb.train(data, out, settings, resume=resume, device=device)
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        output.print_json(report)
        return
    first, last = report.evaluations[0], report.evaluations[-1]
    rows = {"frozen backbone": first.encoder, "trained encoder": last.encoder, "trained head": last.head}
    output.print_table(
        ["held out", *(f"R@{k}" for k in last.head)],
        ([name, *map(output.percent, recall.values())] for name, recall in rows.items()),
    )
    if last.on_radius is not None:
        output.print_line(f"{output.percent(last.on_radius)}% of the points lie on the clipping radius.")
    output.say(f"Use it with: hvdb ingest ./photos --model {out}")
