"""The keys and value types of each command's `--json`. `serve` is in the test of the routes."""

import json
import os
from pathlib import Path

import numpy as np
from helpers import save_pictures
from released import shapes
from released.foreign import make_foreign
from released.shapes import Each, Maybe, check
from released.shop import MODEL, photo

PRESETS = {
    "colors",
    "materials",
    "patterns",
    "scenes",
    "lighting",
    "art-styles",
    "clothing-types",
    "vehicle-types",
}


def test_ingest(cli, in_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_DB", in_memory)
    save_pictures(tmp_path / "new", 3)
    (tmp_path / "new/broken.jpg").write_text("not a picture")
    report = cli("ingest", "new", "--model", MODEL, "--json").json
    check(report, shapes.INGEST | {"failed": [shapes.FAILURE]})
    assert (report["added"], report["failed"][0]["path"]) == (3, str(tmp_path / "new/broken.jpg"))

    np.save("vectors.npy", np.eye(2))
    Path("rows.csv").write_text("sku,stock\nA,1\nB,2\n")
    rows = ["--metadata", "rows.csv", "--id-column", "sku"]
    report = cli("ingest", "--vectors", "vectors.npy", *rows, "-c", "vectors", "--json").json
    check(report, shapes.INGEST)
    assert report["added"] == 2
    assert cli("info", "-c", "vectors", "--json").json["model"] is None
    assert cli("search", "--id", "A", "-c", "vectors", "--json").json["hits"][0]["path"] is None


def test_search(cli, shop, shop_files):
    image = photo(shop_files, 0)
    lines = cli("search", image, "--text", "plain", "--id", "S01", "--notion", "look", "--json").out
    answers = [json.loads(line) for line in lines.splitlines()]
    check(answers, [{"query": str, "hits": [shapes.HIT | {"prompt": str}]}])
    assert [answer["query"] for answer in answers] == [str(image), "plain", "S01"]
    assert [len(answer["hits"]) for answer in answers] == [10, 10, 10]

    query = ["search", "--id", "S00", "--where", "style=shoe", "-k", 3]
    hits = cli(*query, "--json").json["hits"]
    columns = {"style": str, "stock": int, "price": float, "sale": bool, "added": str}
    check(hits, [{"payload": columns, "prompt": type(None)}])
    assert cli(*query, "--paths").out == "".join(hit["path"] + "\n" for hit in hits)
    assert cli(*query, "-0").out == "".join(hit["path"] + "\0" for hit in hits)


def test_notions(cli, shop):
    template = ["--template", "a {} hat", "--values", "red,blue,green"]
    check(cli("notion", "create", "mine", *template, "--json").json, shapes.NOTION)
    check(
        cli("notion", "create", "--preset", "colors", "--out", "colors.notion", "--json").json, shapes.NOTION
    )
    check(cli("notion", "import", "colors.notion", "--json").json, shapes.NOTION)
    check(cli("notion", "index", "mine", "--json").json, shapes.NOTION)
    check(cli("notion", "show", "mine", "--json").json, shapes.NOTION)
    check(cli("notion", "list", "--json").json, [shapes.NOTION])
    exported = cli("notion", "export", "mine", "--json").json
    assert (exported["exported"], exported["path"]) == ("mine", "mine.notion")
    assert cli("notion", "delete", "mine", "--json").json["deleted"] == "mine"
    trained = cli("notion", "train", "ball", "--label", "style", "--dim", 3, "--steps", 3, "--json").json
    check(trained, shapes.TRAINED_NOTION)


def test_presets(cli):
    presets = cli("notion", "presets", "--json").json
    check(presets, Each([str]))
    assert presets.keys() >= PRESETS


def test_analyses(cli, shop, shop_files):
    check(cli("dupes", "--json").json, {"groups": [shapes.DUPLICATES]})
    check(cli("delta", "--json").json, shapes.DELTA)
    result = {"name": str, "rerank": bool, **shapes.SCORES, "deviation": Maybe(shapes.SCORES)}
    scores = cli("eval", "--label", "style", "--notion", "look", "--json").json
    check(scores, {"label": str, "results": [result]})
    assert cli("plot", "--label", "style", "--json").json["path"] == "plot.png"
    explained = cli("explain", photo(shop_files, 0), "--notion", "look", "--json").json
    check(explained, {"path": str, "prompt": str})
    assert explained["path"] == "explain.png"
    assert Path("plot.png").is_file() and Path("explain.png").is_file()


def test_collections(cli, shop, in_memory):
    check(cli("info", "--json").json, shapes.INFO)
    check(cli("copy", "--to", in_memory, "--to-collection", "backup", "--json").json, shapes.COPY)
    assert cli("remove", "S00", "S01", "--json").json["removed"] == 2
    assert cli("collection", "list", "--json").json == ["backup", "default"]
    assert cli("collection", "delete", "--yes", "--json").json["deleted"] == "default"


def test_attached_collections(cli, in_memory, shop_files, monkeypatch):
    monkeypatch.setenv("HVDB_DB", in_memory)
    make_foreign(in_memory, shop_files)
    attach = ["attach", "--model", MODEL, "--path-field", "file", "--image-root", shop_files, "--json"]
    check(cli(*attach).json, shapes.ATTACH)
    assert cli("info", "--json").json["adopted"] is True
    check(
        cli("search", "--id", 0, "--json").json["hits"], [shapes.HIT | {"id": int, "payload": {"file": str}}]
    )
    assert cli("detach", "--json").json["detached"] == "default"
    cli(*attach)
    assert cli("collection", "delete", "--yes", "--json").json["detached"] == "default"


def test_models_and_doctor(cli):
    exported = cli("model", "export", "lite", "--json").json
    preprocess = {
        "size": int,
        "resize": int,
        "mean": [float],
        "std": [float],
        "mode": str,
        "interpolation": str,
        "fill": int,
    }
    text = {"context_length": int, "pad_id": int, "fixed_length": bool, "cleaning": str}
    manifest = {"source": str, "licence": str, "fingerprint": str, "dim": int, "curvature": Maybe(float)}
    check(exported, {"path": str, **manifest, "preprocess": preprocess, "text": text})

    models = cli("model", "list", "--json").json
    check(models, [{"name": str, "source": str, "about": str, "bundle": Maybe(str)}])
    assert {model["name"] for model in models} >= {"clip", "clip-openai", "clip-large", "lite"}

    report = cli("doctor", "--json").json
    facts = {"versions": Each(str), "provider": str, "cuda": Maybe(str), "models": [str], "database": str}
    check(report, facts)
    assert (report["cache"], report["problems"]) == (os.environ["HVDB_CACHE"], [])
