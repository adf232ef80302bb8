"""What the Python API of 0.1.0 takes and gives: its options, and the attributes of its results."""

import logging
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from helpers import picture, save_pictures
from PIL import Image
from released import shapes
from released.foreign import make_foreign
from released.shapes import Maybe
from released.shop import MODEL, PROMPTS, ids, photo

import hvdb
from hvdb import errors, progress

NOTION = shapes.NOTION | {
    "matrix": np.ndarray,
    "centre": np.ndarray,
    "text_centre": np.ndarray,
    "prompt_embeddings": np.ndarray,
    "prompt_points": np.ndarray,
    "spread": float,
    "clip_radius": float,
    "fingerprint": str,
    "max_dim": int,
    "vector": Maybe(str),
    "index": str,
}


def check(value, shape):
    shapes.check(value, shape, attributes=True)


def test_points(shop, in_memory):
    assert isinstance(shop, hvdb.Collection)
    assert shop.location == in_memory
    check(shop.info(), shapes.INFO)
    hit = shop.get("S00")
    assert isinstance(hit, hvdb.Hit)
    shapes.check(asdict(hit), shapes.HIT)
    hits, cursor = shop.browse(limit=2)
    check({"hits": hits, "cursor": cursor}, {"hits": [shapes.HIT], "cursor": str})
    assert shop.thumbnail("S00").startswith(b"\xff\xd8")
    check(shop.duplicates(), [shapes.DUPLICATES])


def test_reports(shop, in_memory, shop_files, tmp_path):
    save_pictures(tmp_path / "new", 2, start=50)
    (tmp_path / "new/broken.jpg").write_text("not a picture")
    report = shop.ingest("new", metadata=None, exclude="51.*")
    check(report, shapes.INGEST | {"failed": [shapes.FAILURE]})
    assert report.usable == 1
    with hvdb.open(in_memory, "backup") as backup:
        check(shop.copy_to(backup), shapes.COPY)
        assert backup.delete() is True
    make_foreign(f"{in_memory}-other", shop_files)
    with hvdb.open(f"{in_memory}-other", model=MODEL, vector="pixels") as foreign:
        check(foreign.attach(path_field="file", image_root=shop_files), shapes.ATTACH)
        assert foreign.delete() is False


def test_notions(shop):
    shop.export_notion("look", "look.notion")
    for notion in [
        shop.notion("look"),
        *shop.notions(),
        shop.fit_notion("loose", hvdb.Prompts.of(PROMPTS), method="svd"),
        shop.create_notion("mine", hvdb.Prompts.from_templates("a {} hat", PROMPTS)),
        shop.index_notion("mine"),
        shop.import_notion("look.notion", name="again"),
        hvdb.Notion.load("look.notion"),
    ]:
        assert isinstance(notion, hvdb.Notion)
        check(notion, NOTION)
        shapes.check(notion.summary(), shapes.NOTION)
    trained = shop.train_notion("ball", "style", settings=hvdb.HeadSettings(dim=3, steps=3))
    check(trained, shapes.TRAINED_NOTION | {"is_worse": bool})


def test_analyses(shop):
    row = {"name": str, "rerank": bool, "scores": shapes.SCORES, "deviation": Maybe(shapes.SCORES)}
    rows = shop.evaluate("style", notions=["look"])
    check(rows, [row])
    check(rows[0].scores.columns(), shapes.Each(float))
    check(shop.delta(), shapes.DELTA)
    assert isinstance(shop.plot(), Image.Image)
    nearest = shop.nearest_prompts(hvdb.Text("ornate"), "look")["look"]
    assert (len(nearest), nearest[0]) == (3, ("ornate", pytest.approx(1, abs=1e-3)))
    explanation = shop.explain(picture(0), "look")
    check(explanation, {"image": Image.Image, "saliency": np.ndarray, "prompt": str})
    check([explanation.overlay(), explanation.picture()], [Image.Image])


def test_every_kind_of_query(shop, shop_files):
    file = photo(shop_files, 23)
    vector = np.asarray(picture(23).resize((4, 4))).reshape(-1) - 127.5
    queries = [file, str(file), file.read_bytes(), picture(23), vector, hvdb.Id("S23")]
    for hits in shop.search_many(iter(queries), k=2):
        assert str(shop_files / "photos/copy.png") in ids(hits)
    assert shop.search(hvdb.Text("plain")) == shop.search(text="plain")


def test_every_form_of_the_search_options(shop):
    def search(**options):
        hits = shop.search(id="S00", where="stock<23", **options)
        assert ids(hits) == ids(shop.search_many([hvdb.Id("S00")], where=["stock<23"], **options)[0])
        return ids(hits)

    plain, by_look = search(), search(notion="look")
    assert len(plain) == 10
    assert search(k=3, rerank="none", max_pixels=10**6) == search(rerank="none")[:3]
    assert search(notion="look", rerank="hyperbolic") == by_look != plain
    shop.export_notion("look", "look.notion")
    for notion in [Path("look.notion"), shop.notion("look"), ["look:0.7"], {"look": 1.0}]:
        assert search(notion=notion)[0] == by_look[0]
    Path("look.txt").write_text("\n".join(PROMPTS))
    assert search(prompts=PROMPTS) == search(prompts="look.txt") == search(prompts=hvdb.Prompts.of(PROMPTS))
    assert search(ignore="look") != by_look
    assert search(like=["plain:5"]) == search(like=[(hvdb.Text("plain"), 5)]) != plain
    assert search(unlike=[(picture(1), 5)]) != plain


def test_values_keep_their_fields():
    assert (hvdb.Id(7).key, hvdb.Text("a hat").text) == (7, "a hat")
    assert len({hvdb.Id(7), hvdb.Id(7), hvdb.Text("7")}) == 2
    prompts = hvdb.Prompts.from_templates(["a {}", "the {}"], ["hat", "shoe"], "things")
    assert prompts.groups == (("a hat", "the hat"), ("a shoe", "the shoe"))
    assert (prompts.labels, prompts.name) == (("a hat", "a shoe"), "things")
    assert replace(hvdb.Metadata("rows.csv"), id_column="sku").id_column == "sku"
    assert replace(hvdb.HeadSettings(), dim=4).dim == replace(hvdb.TrainSettings(), dim=4).dim == 4


def test_each_failure_has_its_error(shop, in_memory):
    Path("junk").write_text("neither a picture nor a notion")
    for error, attempt in [
        (errors.NotFoundError, lambda: shop.get("missing")),
        (errors.NotFoundError, lambda: shop.notion("missing")),
        (errors.NotFoundError, lambda: hvdb.open(in_memory, "missing").info()),
        (errors.ConflictError, lambda: shop.create_notion("look", PROMPTS)),
        (errors.ImageError, lambda: shop.search(b"not a picture")),
        (errors.InputError, lambda: shop.search(id="S00", k=0)),
        (errors.ModelError, lambda: hvdb.open(in_memory, model="released-strict:2").search(text="plain")),
        (errors.FormatError, lambda: hvdb.Notion.load("junk")),
    ]:
        with pytest.raises(error):
            attempt()


def test_progress_warnings_and_questions_reach_the_caller(shop, tmp_path, caplog):
    advances, doubts = [], []

    @contextmanager
    def display(description, total):
        assert isinstance(description, str) and isinstance(total, int | None)
        yield advances.append

    def agree(doubt):
        doubts.append(doubt)
        return True

    progress.show_with(display)
    files = save_pictures(tmp_path / "new", 3, start=50)
    files[0].write_text("not a picture")
    with caplog.at_level(logging.WARNING, "hvdb"):
        shop.ingest("new")
    check(advances, [int])
    assert any(record.name.partition(".")[0] == "hvdb" for record in caplog.records)
    for file in files:
        file.unlink()
    assert shop.ingest("new", prune=True, confirm=agree).removed == 2
    check(doubts, [str])
