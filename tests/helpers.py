"""Seeded data and small models for the tests."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.arrays import unit
from hvdb.filters import HasVector, Not

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("HVDB_TEST_DATA", ROOT.parent / "shared" / "data"))
PIXELS = ROOT / "tests/fixtures/format-1/bundle"  # a model whose embedding is the picture at 2 × 2
HVDB = [sys.executable, "-m", "hvdb_cli"]


def picture(seed, size=(96, 64)):
    """Smooth colours that no other seed repeats."""
    cells = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def save_pictures(folder, count, start=0):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.jpg" for seed in range(start, start + count)]
    for seed, path in enumerate(paths, start):
        picture(seed).save(path)
    return paths


def counts(report):
    """The counters that are not zero."""
    names = ("added", "updated", "moved", "unchanged", "removed")
    numbers = {name: getattr(report, name) for name in names} | {"failed": len(report.failed)}
    return {name: number for name, number in numbers.items() if number}


def keys(hits):
    return [hit.id for hit in hits]


def everything(photos, where=None):
    return {hit.id: hit for hit in photos.browse(where=where, limit=100_000)[0]}


def named(photos):
    """Each id from a catalogue, with its file from the current folder."""
    hits = everything(photos).values()
    return {hit.id: hit.path and os.path.relpath(hit.path) for hit in hits if not os.path.isabs(hit.id)}


def catalogue_of(**paths):
    """Rows in memory that give these ids to these files."""
    return hvdb.Metadata([{"sku": sku, "image": path} for sku, path in paths.items()], "sku")


def swap(first, second):
    os.rename(first, f"{first}.swapping")
    os.rename(second, first)
    os.rename(f"{first}.swapping", second)


def own_scores(photos):
    """For each file of a collection on PIXELS, the cosine between its asset and its pixels, embedded anew."""
    parts = [part for key in everything(photos) for part in photos.parts(key)]
    results = photos.search_many([hvdb.read_image(part.path, 2) for part in parts], k=1000, rerank="none")
    found = zip(parts, results, strict=True)
    return [(part.path, hit.score) for part, hits in found for hit in hits if hit.id == part.id]


def assert_vectors_are_the_files(photos):
    scores = own_scores(photos)
    assert len(scores) == photos.info().parts
    assert [path for path, score in scores if score < 0.999] == []


def assert_whole(db, points):
    with hvdb.open(db) as photos:
        notions = photos.notions()
        assert photos.info().points == points
    store = registry.open_store(db, "default", hvdb.Connection())
    assert set(store.vectors()) == {"image", *(notion.vector for notion in notions)}
    assert all(notion.indexed and not store.count([Not(HasVector(notion.vector))]) for notion in notions)
    store.close()


def ingest_array(photos, vectors, folder, first=0, **columns):
    lines = [",".join(["id", *columns])]
    lines += [
        ",".join(map(str, [f"p{first + i}", *(each[i] for each in columns.values())]))
        for i in range(len(vectors))
    ]
    (folder / "rows.csv").write_text("\n".join(lines))
    return photos.ingest_vectors(vectors, hvdb.Metadata(folder / "rows.csv", "id"))


class Factors:
    """Embeddings that are a strong shape plus a weak colour plus noise, and prompts for both."""

    def __init__(self, count=600, dim=48, seed=0):
        random = np.random.default_rng(seed)
        directions = {
            "color": unit(random.normal(size=(5, dim))),
            "shape": unit(random.normal(size=(6, dim))),
        }
        self.labels = {name: random.integers(len(each), size=count) for name, each in directions.items()}
        signal = 0.6 * directions["color"][self.labels["color"]] + directions["shape"][self.labels["shape"]]
        self.vectors = unit(signal + 0.12 * random.normal(size=(count, dim)) + 0.1).astype(np.float32)
        self.prompts = {
            name: unit(each + 0.04 * random.normal(size=each.shape) - 0.1)
            for name, each in directions.items()
        }

    def names(self, factor):
        return [f"{factor}{number}" for number in range(len(self.prompts[factor]))]

    def create(self, photos, factor, name=None, **options):
        return photos.create_notion(
            name or factor, self.names(factor), embeddings=self.prompts[factor], **options
        )

    def fill(self, photos, folder, notions=("color", "shape")):
        columns = {name: [f"{name}{each}" for each in labels] for name, labels in self.labels.items()}
        ingest_array(photos, self.vectors, folder, **columns, year=2000 + np.arange(len(self.vectors)) % 20)
        for factor in notions:
            self.create(photos, factor)


def random_clip(folder, *, quick_gelu=False, seed=0, **vision):
    """A small open_clip checkpoint with seeded random weights, as open_clip saves one."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = {
        "embed_dim": 32,
        "quick_gelu": quick_gelu,
        "vision_cfg": {
            "image_size": 64,
            "patch_size": 16,
            "width": 64,
            "head_width": 32,
            "layers": 2,
            **vision,
        },
        "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
    }
    torch.manual_seed(seed)
    folder.mkdir(parents=True)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def random_dinov2(folder):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=56, patch_size=14
    )
    Dinov2Model(config).save_pretrained(folder)
    return folder


def class_folders(root, classes=6, each=8):
    """Each class is one picture under changing noise."""
    random = np.random.default_rng(0)
    for number in range(classes):
        (root / f"class{number}").mkdir(parents=True)
        for copy in range(each):
            shift = random.normal(0, 45, 3) + random.normal(0, 10, (32, 32, 3))
            pixels = np.asarray(picture(number, (32, 32))) + shift
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                root / f"class{number}" / f"{copy}.png"
            )
    return root
