"""The three commands, with the real weights of `lite`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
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


def test_several_queries_give_one_line_each(cli, demo, demo_photos):
    out = cli(
        "search",
        demo_photos / "cat-red.jpg",
        "--text",
        "coins",
        "--id",
        demo_photos / "cat-red.jpg",
        "--json",
    ).out
    assert [len(json.loads(line)["hits"]) for line in out.splitlines()] == [10, 10, 10]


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


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("search PHOTOS/cat-rde.jpg", 1, "Did you mean 'cat-red.jpg'"),
        ("search PHOTOS/cat-red.jpg --notion colours", 1, "Did you mean 'colors'"),
        ("search --id nothing", 1, "No point has the id"),
        ("search --text x -c defautl", 1, "Did you mean 'default'"),
        ("search --text x --where colour=red", 1, "Known fields: camera, folder"),
        ("search PHOTOS/cat-red.jpg --sheet PHOTOS/cat-blue.jpg", 1, "hvdb did not draw it"),
        ("notion export colors PHOTOS/cat-blue.jpg", 1, "is not a notion"),
        ("search", 2, "give an image"),
        ("ingest PHOTOS --model clip", 1, "was made with lite"),
        ("ingest PHOTOS --model lit", 1, "Did you mean 'lite'"),
        ("ingest nowhere", 1, "does not exist"),
        ("ingest PHOTOS --shard 0/2", 2, "1 ≤ I ≤ N"),
        ("notion create --preset colors", 1, "already a notion"),
        ("notion create x --template {} --values red,Red", 1, "two distinct prompts"),
        ("notion create a:b --preset colors", 1, "cannot name a notion"),
        ("collection delete default", 1, "--yes"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(cli, demo, demo_photos, arguments, status, message):
    before = demo.info()
    assert message in cli(*arguments.replace("PHOTOS", str(demo_photos)).split(), status=status).err
    assert demo.info() == before


def test_managing_notions_and_collections(cli, demo):
    long = cli(
        "notion", "create", "long", "--template", "a {} " + "very " * 300, "--values", "cat,dog", "--no-index"
    )
    assert "too long for the model" in long.err
    assert [(each["name"], each["indexed"]) for each in cli("notion", "list", "--json").json] == [
        ("colors", True),
        ("long", False),
    ]
    assert "a red object" in cli("notion", "show", "colors").out
    cli("notion", "delete", "long")
    cli("notion", "export", "colors")
    cli("notion", "import", "colors.notion", "--name", "again")
    assert demo.info().notions == ["again", "colors"]
    assert cli("collection", "list", "--json").json == ["default"]
    cli("collection", "delete", "default", "--yes")
    assert cli("collection", "list", "--json").json == []


def test_doctor(cli, demo, tmp_path, monkeypatch):
    healthy = cli("doctor", "--json").json
    assert healthy["provider"].endswith("ExecutionProvider")
    assert "lite" in healthy["models"]
    assert "default" in healthy["database"]
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "both installed" in cli("doctor", status=1).err
