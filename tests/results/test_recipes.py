"""The commands of docs/recipes.md and the lines for a plain Qdrant client, run as they are written."""

import builtins
import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, keys
from PIL import Image
from qdrant_client import QdrantClient

import hvdb

RATING = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/></rdf:RDF></x:xmpmeta>"""


def blocks(page, heading, language):
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"## {heading}")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def read(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.fixture
def follow(cli, monkeypatch):
    monkeypatch.setenv("HVDB_MODEL", "lite")

    def run(heading):
        (block,) = blocks("recipes.md", heading, "sh")
        return [cli(*shlex.split(line)[1:]).out for line in block.splitlines()]

    return run


def test_the_shop_s_recipes(follow, demo_photos, tmp_path):
    (tmp_path / "products").mkdir()
    files = sorted(file for color in ("red", "green", "blue") for file in demo_photos.glob(f"*-{color}.jpg"))
    rows = {}
    for number, file in enumerate(files):
        shutil.copy(file, "products")
        kind, color = file.stem.split("-")
        rows[f"S{number}"] = {
            "sku": f"S{number}",
            "path": f"products/{file.name}",
            "type": kind,
            "color": {"coffee-red": "blue", "rocket-green": ""}.get(file.stem, color),
            "gender": "Women" if len(kind) > 5 else "Men",
            "stock": number % 7,
        }
    with open("catalog.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([rows["S0"], *(row.values() for row in rows.values())])

    page = follow("Related products")[2]
    related = read("related.csv")
    assert rows[re.findall(r"S\d+", page)[0]]["type"] == rows["S1"]["type"]
    assert len(related) == 4 * len(rows)
    for pair in related:
        one, other = rows[pair["id"]], rows[pair["neighbour"]]
        assert one["gender"] == other["gender"] and one["color"] != other["color"] and other["stock"]

    follow("Cleaning")
    worst = read("doubts.csv")[0]
    assert (Path(worst["path"]).stem, worst["label"], worst["likely"]) == ("coffee-red", "blue", "red")
    missing = {rows[row["id"]]["path"]: row["tag"] for row in read("missing.csv")}
    assert missing == {"products/rocket-green.jpg": "green"}
    assert Path("doubts.png").is_file()


def test_the_trip_s_recipe(follow, demo_photos, tmp_path):
    (tmp_path / "photos").mkdir()
    for day, color in (("06:01", "red"), ("06:02", "orange"), ("07:01", "blue")):
        for subject in ("cat", "rocket", "bricks"):
            exif = Image.Exif()
            exif.get_ifd(0x8769)[0x9003] = f"2024:{day} 10:00:{len(subject):02}"
            Image.open(demo_photos / f"{subject}-{color}.jpg").save(
                f"photos/{subject}-{color}.jpg", exif=exif
            )
        Path(f"photos/rocket-{color}.xmp").write_text(RATING)

    assert follow("A trip")[1].split()[2:] == ["3", "2024-06-01", "3", "2024-06-02"]
    assert sorted(file.stem for file in tmp_path.glob("best/*")) == ["rocket-orange", "rocket-red"]
    assert sorted(file.stem for file in tmp_path.glob("cats/*")) == ["cat-orange", "cat-red"]
    assert [row["_hvdb.taken"][:7] for row in read("trip.csv")] == ["2024-06"] * 6


@pytest.mark.parametrize("method", ["balanced", "adaptive"])
def test_a_notion_is_searched_without_hvdb(qdrant, db, factors, tmp_path, method):
    def import_without_hvdb(name, *rest):
        assert not name.startswith("hvdb")
        return __import__(name, *rest)

    client = QdrantClient(qdrant().url, check_compatibility=False)
    embedding = 3 * (factors.vectors[0] + factors.vectors[1])
    with hvdb.open(client) as photos:
        factors.fill(photos, tmp_path, notions=())
        factors.create(photos, "color", name="colors", method=method)
        photos.export_notion("colors", "colors.notion")
        expected = photos.search_many([hvdb.Id("p7"), embedding], notion="colors", rerank="none")
    names = {"client": client, "key": "p7", "embedding": embedding}
    names["__builtins__"] = vars(builtins) | {"__import__": import_without_hvdb}
    for block in blocks("results.md", "A notion in your own application", "python"):
        exec(block, names)
    assert names["keys"] == keys(expected[0])
    assert [point.payload["_hvdb"]["key"] for point in names["by_embedding"]] == keys(expected[1])
    assert [point.score for point in names["by_embedding"]] == pytest.approx(
        [hit.score for hit in expected[1]], abs=1e-3
    )
