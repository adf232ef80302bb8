"""On a GPU: hvdb against open_clip in PyTorch fp16, and the speed and memory of training.

The pictures and the weights are seeded, so this needs no data and no network.
"""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from common import HVDB, distinct_jpegs, measure, parser, random_clip, row, run_parts
from PIL import Image

from hvdb import registry
from hvdb.ports import Runtime

OPEN_CLIP = """
import os, sys, open_clip, torch
from PIL import Image

name = f"local-dir:{sys.argv[1]}"
model, _, transform = open_clip.create_model_and_transforms(name, precision="pure_fp16", device="cuda")
files = [entry.path for entry in os.scandir(sys.argv[2])]
load = lambda paths: torch.stack([transform(Image.open(path)) for path in paths]).half()
loader = torch.utils.data.DataLoader(files, 64, num_workers=os.cpu_count(), collate_fn=load, pin_memory=True)
with torch.inference_mode():
    for batch in loader:
        model.eval().encode_image(batch.cuda(non_blocking=True), normalize=True).cpu()
"""


def seeded_pictures(work):
    """Stands in for the public data: smooth colours under grain, as large as a camera's files."""
    (work / "camera").mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for number in range(4):
        colours = Image.fromarray(random.integers(0, 240, (30, 40, 3), np.uint8)).resize((4000, 3000))
        grain = random.integers(0, 16, (3000, 4000, 1), np.uint8)
        Image.fromarray(np.asarray(colours) + grain).save(work / f"camera/{number}.jpg", quality=90)
    return SimpleNamespace(data=work, work=work)


def seeded_vit_small(work):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=16, image_size=224)
    Dinov2Model(config).save_pretrained(work / "vit-small")
    return str(work / "vit-small")


def ingest(options):
    """Whole processes. open_clip gets a data loader on all cores, and stores nothing."""
    model, db, pictures = random_clip(options.work), options.work / "scratch", seeded_pictures(options.work)

    def ours(folder, precision):
        shutil.rmtree(db, ignore_errors=True)
        flags = ("--db", db, "--model", model, "--device", "cuda", "--precision", precision)
        return measure(*HVDB, "ingest", folder, *flags).seconds

    ours(distinct_jpegs(pictures, "web", 32), "fp16")  # the one-off export and check
    row("files", "open_clip fp16", "hvdb fp32", "hvdb fp16", "ratio")
    for kind, count in (("camera", 1000), ("web", 5000)):
        folder = distinct_jpegs(pictures, kind, count)
        seconds = [
            measure(sys.executable, "-c", OPEN_CLIP, model, folder).seconds,
            ours(folder, "fp32"),
            ours(folder, "fp16"),
        ]
        row(f"{count:,} {kind}", *(f"{each:.1f} s" for each in seconds), f"{seconds[0] / seconds[2]:.2f}×")


def rate(work, images, threads=1, repeats=40):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: work(), range(2 * threads)))
        start = time.perf_counter()
        list(pool.map(lambda _: work(), range(repeats)))
    return f"{repeats * images / (time.perf_counter() - start):,.0f}/s"


def inference(options):
    """The model alone, from bytes in host memory to vectors there."""
    import open_clip

    pixels = np.random.default_rng(0).integers(0, 256, (256, 256, 256, 3), np.uint8)
    model = open_clip.create_model(
        f"local-dir:{random_clip(options.work)}", precision="pure_fp16", device="cuda"
    ).eval()

    @torch.inference_mode()
    def theirs():
        model.encode_image(torch.from_numpy(pixels).cuda().permute(0, 3, 1, 2).half() / 255).cpu()

    row("open_clip fp16", rate(theirs, len(pixels)))
    for precision in ("fp32", "fp16"):
        encoder = registry.open_encoder(str(random_clip(options.work)), Runtime("cuda", precision, bulk=True))
        row(f"hvdb {precision}", rate(partial(encoder.embed_images, pixels), len(pixels)))


def training(options):
    """The paper's batch of 900 at 224 px, without decoding."""
    from hvdb.training.backbones import load_backbone
    from hvdb.training.learner import Learner
    from hvdb.training.metric import Head, pairwise_cross_entropy
    from hvdb.training.ranks import Ranks

    backbone = load_backbone(seeded_vit_small(options.work), 224)
    learner = Learner(backbone, Head(backbone.width, 128, 0.1), torch.device("cuda"), Ranks(), 1e-5, 1e-5)
    pixels = torch.randint(256, (900, 224, 224, 3), dtype=torch.uint8)
    row("chunk", "images", "peak memory")
    for chunk in (32, 128, 900):

        def step(chunk=chunk):
            learner.backward(pixels, 900, partial(pairwise_cross_entropy, per_class=9, curvature=0.1), chunk)
            learner.step()

        torch.cuda.reset_peak_memory_stats()
        row(chunk, rate(step, 900, repeats=5), f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    if torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores")
        run_parts(parser(__doc__), ingest, inference, training)
    else:
        print("Skipped: there is no GPU.")
