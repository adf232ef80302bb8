"""The three commands, from end to end."""

import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT
from PIL import Image

import hvdb

COLORS = ROOT / "examples/colors.txt"


def test_main_job_on_every_store(anywhere, demo_photos):
    with hvdb.open(*anywhere, model="lite") as photos:
        assert photos.ingest(demo_photos).added == 48
        photos.create_notion("colors", COLORS)
        queries = sorted(demo_photos.iterdir())

        def share_right(part, **options):
            firsts = [hits[0].path for hits in photos.search_many(queries, k=1, **options)]
            return (
                sum(
                    Path(a).stem.split("-")[part] == b.stem.split("-")[part]
                    for a, b in zip(firsts, queries, strict=True)
                )
                / 48
            )

        assert share_right(0) >= 0.9  # the subject
        assert share_right(1) <= 0.2  # the colour
        assert share_right(1, notion="colors") >= 0.85


def test_three_commands(cli, demo_photos):
    report = cli("ingest", demo_photos, "--model", "lite", "--json").json
    assert report == {
        "added": 48,
        "updated": 0,
        "moved": 0,
        "unchanged": 0,
        "removed": 0,
        "failed": [],
        "skipped": {},
    }
    assert "colors" in cli("notion", "create", "--prompts", COLORS).out
    query = demo_photos / "cat-blue.jpg"
    answer = cli("search", query, "--notion", "colors", "-k", 3, "--json").json
    assert answer["query"] == str(query)
    assert all(hit["path"].endswith("-blue.jpg") and hit["id"] != str(query) for hit in answer["hits"])
    assert {"id", "path", "score", "payload"} <= answer["hits"][0].keys()
    assert "a blue object" in cli("search", query, "--notion", "colors").out
    assert cli("search", "--id", query, "--notion", "colors", "-k", 3, "--paths").out.split() == [
        hit["path"] for hit in answer["hits"]
    ]
    info = cli("info", "--json").json
    assert (info["points"], info["model"], info["notions"]) == (48, "lite", ["colors"])


def test_text_and_pil_queries(demo, demo_photos):
    assert "cat-" in demo.search(text="a cat")[0].path
    assert all("-green" in hit.path for hit in demo.search(text="green", notion="colors", k=4))
    assert demo.search(Image.open(demo_photos / "coins-red.jpg"))[0].path.endswith("coins-red.jpg")


def test_a_copy_comes_first_and_new_images_get_the_notion(demo, demo_photos, tmp_path):
    copy = shutil.copy(demo_photos / "cat-red.jpg", tmp_path / "copy.jpg")
    demo.ingest(copy)
    demo.create_notion("two", ["red", "blue"], method="svd")  # one dimension: half of the images tie
    for notion in (None, "colors", "two"):
        assert demo.search(demo_photos / "cat-red.jpg", notion=notion)[0].path == str(copy)
    assert str(copy) in [hit.path for hit in demo.search(demo_photos / "coins-red.jpg", notion="colors")]


def test_ingest_and_search_import_no_torch_and_no_client(demo, demo_photos, tmp_path):
    demo.close()
    Image.new("RGB", (50, 50), "red").save(tmp_path / "new.png")
    script = f"""
import sys
from contextlib import suppress
from hvdb_cli.main import main

def run(*arguments):
    try:
        main(arguments)
    except SystemExit as exit:
        assert exit.code == 0

run("--help")
assert "numpy" not in sys.modules
run("ingest", {str(demo_photos)!r})
run("search", {str(demo_photos / "cat-red.jpg")!r}, "--notion", "colors")
assert "onnxruntime" not in sys.modules, "unchanged and stored images need no model"
run("ingest", "new.png")
run("notion", "create", "--preset", "scenes")
run("search", "--text", "a cat", "--prompts", {str(COLORS)!r})
assert "onnxruntime" in sys.modules and not {{"torch", "qdrant_client"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
