"""`hvdb train`: from labelled images to a checked bundle."""

import json
import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hvdb import progress, registry
from hvdb.arrays import Array, unit
from hvdb.errors import InputError, TrainingError
from hvdb.files import StrPath, write_atomically
from hvdb.geometry.ball import share_on_radius
from hvdb.geometry.delta import SAMPLE_SIZE, suggest_curvature
from hvdb.geometry.manifolds import manifold_of
from hvdb.geometry.scores import score_retrieval
from hvdb.ports import Device
from hvdb.training.backbones import Backbone, load_backbone
from hvdb.training.checkpoint import CHECKPOINT, read_notes, restore_checkpoint, save_checkpoint
from hvdb.training.curve import save_curve
from hvdb.training.datasets import Dataset, load_dataset
from hvdb.training.devices import torch_device
from hvdb.training.learner import Learner
from hvdb.training.loading import Loader, readable
from hvdb.training.metric import ClassSampler, Head, pairwise_cross_entropy
from hvdb.training.ranks import Ranks, join_ranks
from hvdb.training.settings import Evaluation, TrainReport, TrainSettings
from hvdb.training.towers import Towers, tensor_digest

_CHECKPOINT_SECONDS = 120
_TRAINED_PER_SCORED = 3  # images between two scores, which then take a tenth of the time at most
_MAY_CHANGE_ON_RESUME = {"steps", "chunk", "eval_every", "lr", "head_lr"}


def train(
    data: StrPath,
    out: StrPath,
    settings: TrainSettings | None = None,
    *,
    resume: bool = False,
    device: Device = "auto",
) -> TrainReport:
    """Fine-tune a backbone with a metric head, on labelled images.

    Args:
        data: A folder with a subfolder for each class, a table of paths and labels, or a known data set.
        out: A new folder. It gets the model, a checkpoint, a report and a chart of the run.
        settings: The backbone, the head and the schedule.
        resume: Whether to go on from the checkpoint in `out`.
        device: "auto", "cpu" or "cuda".

    Returns:
        The losses, and the scores on held-out images.

    Raises:
        InputError: The data or a setting cannot be used, or `out` is not empty.
        TrainingError: Training cannot start, or gave NaN.
    """
    settings, folder, where = settings or TrainSettings(), Path(out).absolute(), torch_device(device)
    notes = _earlier_run(folder, resume)
    dataset = load_dataset(data, settings.label, settings.seed)
    with ThreadPoolExecutor(os.cpu_count()) as pool, join_ranks(where) as ranks:
        run = _Run(dataset.subset(readable(dataset.paths, pool)), settings, folder, where, ranks, pool)
        try:
            run.resume(notes) if notes else run.begin()
            run.learn()
        except torch.OutOfMemoryError as error:
            raise TrainingError(f"Out of GPU memory. Lower --chunk from {settings.chunk}.") from error
    if ranks.rank == 0:
        run.export()
    return run.report


def _earlier_run(folder: Path, resume: bool) -> dict[str, Any] | None:
    if (folder / CHECKPOINT).exists():
        if resume:
            return read_notes(folder)
        raise InputError(f"{folder} holds an earlier run. Go on with --resume, or choose another --out.")
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} exists and is not empty. Choose another --out.")
    return None


def _with_paper_defaults(settings: TrainSettings, training: Dataset, backbone: Backbone) -> TrainSettings:
    median_class = int(np.median(np.unique(training.labels, return_counts=True)[1]))
    steps = settings.steps or training.recipe.steps
    lr = settings.lr or (1e-5 if "dino" in backbone.source else 3e-5)
    return replace(
        settings,
        size=backbone.preprocess.size,
        batch=settings.batch or (120 if "patch8" in backbone.source else 900),
        per_class=settings.per_class or training.recipe.per_class or min(9, max(2, median_class)),
        steps=steps,
        lr=lr,
        head_lr=settings.head_lr or lr,
    )


class _Run:
    def __init__(
        self,
        dataset: Dataset,
        settings: TrainSettings,
        folder: Path,
        device: torch.device,
        ranks: Ranks,
        pool: ThreadPoolExecutor,
    ) -> None:
        self._folder, self._ranks = folder, ranks
        self._training = dataset.subset(dataset.splits == "train")
        self._held_out = dataset.subset(dataset.splits != "train")
        if (classes := len(set(self._training.labels))) < 2:
            raise TrainingError(f"Training needs at least 2 classes with readable images, and has {classes}.")
        if len(set(self._held_out.labels)) == len(self._held_out):
            raise TrainingError("There are too few images to hold some out. Give each class at least 4.")
        backbone = load_backbone(settings.backbone, settings.size)
        size = backbone.preprocess.size
        backbone.preprocess = replace(backbone.preprocess, resize=round(size * dataset.recipe.test_margin))
        settings = _with_paper_defaults(settings, self._training, backbone)
        assert settings.batch and settings.per_class and settings.steps and settings.lr and settings.head_lr
        self._sampler = ClassSampler(self._training.labels, settings.batch, settings.per_class, settings.seed)
        self._batch = self._sampler.classes * self._sampler.per_class
        if min(self._batch, len(self._held_out)) < ranks.count:
            raise TrainingError(
                f"There are too few images in a batch, or held out, for {ranks.count} processes."
            )
        steps_worth_a_score = max(settings.steps / 4, _TRAINED_PER_SCORED * len(self._held_out) / self._batch)
        self._settings = replace(settings, eval_every=settings.eval_every or math.ceil(steps_worth_a_score))
        self._loader = Loader(backbone.preprocess, settings.min_crop, pool)
        self._head = Head(backbone.width, settings.dim, None, settings.clip_radius, seed=settings.seed)
        self._learner = Learner(backbone, self._head, device, ranks, settings.lr, settings.head_lr)
        self.report = TrainReport(self._settings)

    def begin(self) -> None:
        settings = self._settings
        if settings.geometry == "hyperbolic" and settings.curvature == "auto":
            sample = np.random.default_rng(settings.seed).permutation(self._training.paths)[:SAMPLE_SIZE]
            self._head.curvature = suggest_curvature(
                unit(self._features(sample).cpu().numpy()), settings.seed
            )
            progress.log.info("The backbone's embeddings suggest a curvature of %.3f.", self._head.curvature)
        elif settings.geometry == "hyperbolic":
            self._head.curvature = float(settings.curvature)
        self._evaluate()
        self._save()

    def resume(self, notes: dict[str, Any]) -> None:
        for name, value in asdict(self._settings).items():
            if name not in _MAY_CHANGE_ON_RESUME and value != (before := notes["settings"].get(name, value)):
                raise InputError(
                    f"This run began with --{name.replace('_', '-')} {before}; resume it with the same."
                )
        restore_checkpoint(self._folder, self._learner)
        self._head.curvature, self.report.losses = notes["curvature"], notes["losses"]
        for each in notes["evaluations"]:
            head, encoder = (
                {int(k): value for k, value in each[part].items()} for part in ("head", "encoder")
            )
            self.report.evaluations.append(Evaluation(each["step"], head, encoder, each["on_radius"]))
        progress.log.info("Going on after step %d.", len(self.report.losses))

    def learn(self) -> None:
        settings, losses = self._settings, self.report.losses
        assert settings.steps and settings.eval_every
        loss_of = partial(
            pairwise_cross_entropy,
            per_class=self._sampler.per_class,
            curvature=self._head.curvature,
            temperature=settings.temperature,
        )
        steps = range(len(losses) + 1, settings.steps + 1)
        saved_at = time.monotonic()
        with ThreadPoolExecutor(1) as ahead, progress.task("Training", len(steps)) as advance:
            upcoming: Future[Tensor] = ahead.submit(self._pixels, steps.start)
            for step in steps:
                pixels, upcoming = upcoming.result(), ahead.submit(self._pixels, step + 1)
                loss = self._learner.backward(pixels, self._batch, loss_of, settings.chunk)
                self._require_finite(math.isfinite(loss), step)
                is_due = time.monotonic() - saved_at > _CHECKPOINT_SECONDS
                if is_due:  # before the step: these weights have just given a finite loss
                    self._save()
                    saved_at = time.monotonic()
                self._learner.step()
                losses.append(loss)
                advance(1)
                if step % settings.eval_every == 0 or step == settings.steps:
                    self._evaluate()
                    self._save()

    def export(self) -> None:
        learner = self._learner.cpu()
        towers = Towers(
            source=str(self._folder),
            licence=f"{learner.backbone.licence} (the backbone), and the terms of the training images",
            weights_digest=tensor_digest(learner.state_dict().values()),
            preprocess=learner.backbone.preprocess,
            image=nn.Sequential(learner.backbone, learner.head),
            curvature=self._head.curvature,
        )
        registry.exporter()(towers, self._folder)

    def _pixels(self, step: int) -> Tensor:
        share = self._ranks.share(self._batch)
        seeds = [(self._settings.seed, step, place, 1) for place in range(self._batch)]
        return self._loader.augmented(self._training.paths[self._sampler(step)[share]], seeds[share])

    @torch.no_grad()
    def _features(self, paths: Array) -> Tensor:
        own, chunk, parts = paths[self._ranks.share(len(paths))], self._settings.chunk, []
        with progress.task("Embedding", len(own)) as advance:
            for start in range(0, len(own), chunk):
                parts.append(
                    self._learner.features(self._loader.plain(own[start : start + chunk]), exact=True)
                )
                advance(len(parts[-1]))
        return self._ranks.gather(torch.cat(parts), len(paths))

    def _evaluate(self) -> None:
        held_out, curvature, step = self._held_out, self._head.curvature, len(self.report.losses)
        features = self._features(held_out.paths)
        points = self._head(features).detach().cpu().numpy()
        self._require_finite(bool(np.isfinite(points).all()), step)
        score = partial(
            score_retrieval,
            labels=held_out.labels,
            queries=np.flatnonzero(held_out.splits != "gallery"),
            gallery=np.flatnonzero(held_out.splits != "query"),
        )
        head = score(points, geometry=manifold_of(curvature)).recall
        encoder = score(unit(features.cpu().numpy())).recall
        on_radius = share_on_radius(points, curvature, self._head.radius) if curvature else None
        self.report.evaluations.append(Evaluation(step, head, encoder, on_radius))
        if self._ranks.rank == 0:
            progress.log.info(
                "Step %d: held-out R@1 %.1f at the head, %.1f at the encoder.",
                step,
                100 * head[1],
                100 * encoder[1],
            )

    def _require_finite(self, is_finite: bool, step: int) -> None:
        if not is_finite:
            raise TrainingError(
                f"Training gave NaN at step {step}. The last good checkpoint in {self._folder} is kept: "
                "go on with --resume and a lower --lr."
            )

    def _save(self) -> None:
        if self._ranks.rank == 0:
            notes = {**asdict(self.report), "curvature": self._head.curvature}
            self._folder.mkdir(parents=True, exist_ok=True)
            save_checkpoint(self._folder, self._learner, notes)
            write_atomically(self._folder / "report.json", json.dumps(notes, indent=2).encode())
            save_curve(self.report, self._folder / "curve.png")
