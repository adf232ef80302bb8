"""The table of neighbours, against a search from each asset."""

import csv
import json
import shutil

import numpy as np
import pyarrow.parquet
import pytest
from helpers import PIXELS, save_pictures
from rows import make_attached, make_rows

import hvdb
from hvdb.catalogue.writing import Heading, write_table
from hvdb.errors import InputError


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with make_rows(tmp_path_factory.mktemp("rows")) as photos:
        yield photos


def assert_as_search(photos, of=None, **options):
    queries = [hit.id for hit in photos.assets(where=of)]
    pages = photos.search_many(map(hvdb.Id, queries), **options)
    expected = [
        (key, hit, rank) for key, hits in zip(queries, pages, strict=True) for rank, hit in enumerate(hits, 1)
    ]
    found = list(photos.neighbours(of=of, **options))
    assert found and [pair[:3] for pair in found] == [(key, hit.id, rank) for key, hit, rank in expected]
    assert [pair.score for pair in found] == pytest.approx([hit.score for _, hit, _ in expected], abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"notion": "shape"},
        {"notion": "shape", "k": 210, "of": "rare=r3,r28"},
        {"notion": ["shape", "color:2"], "rerank": "none", "where": "year<2004"},
        {"ignore": "shape", "min_score": 0.6},
        {"notion": "shape", "same": ["tags", "sale"], "different": "color"},
        {"same": "price", "different": "added", "where": "year>2001", "k": 50},
    ],
    ids=str,
)
def test_neighbours_are_the_hits_of_a_search(shop, options):
    assert_as_search(shop, **{"of": "year=2001"} | options)


def test_neighbours_in_a_tree(catalogue, factors):
    tree = hvdb.Tree.of(
        [f"group{number // 2} > {name}" for number, name in enumerate(factors.names("shape"))]
    )
    catalogue.create_notion("tree", tree, embeddings=factors.prompts["shape"])
    assert_as_search(catalogue, notion="tree", of="year=2001", k=3)
    truth = {hit.id: hit.payload["shape"] for hit in catalogue.assets()}
    assert np.mean([tag.tag == truth[tag.id] for tag in catalogue.tags("tree")]) > 0.95


def test_parts_twins_and_folders(db, tmp_path):
    files = save_pictures(tmp_path / "photos", 60)
    (tmp_path / "photos/more").mkdir()
    files += [shutil.copy(file, tmp_path / "photos/more") for file in (files[0], files[41], files[59])]
    owners = ["big"] * 35 + [f"s{number // 2}" for number in range(24)] + ["last", "t0", "t1", "t2"]
    rows = [{"id": owner, "path": str(file)} for owner, file in zip(owners, files, strict=True)]
    with hvdb.open(db, model=PIXELS) as photos:
        photos.ingest("photos", metadata=hvdb.Metadata(rows, "id"))
        for options in ({"k": 1}, {"rerank": "hyperbolic"}, {"where": "folder=more"}, {"same": "folder"}):
            assert_as_search(photos, **options)


def test_ties_go_by_key(db):
    vectors = np.repeat(np.eye(4) + 0.5, 30, axis=0)
    with hvdb.open(db) as photos:
        photos.ingest_vectors(vectors, hvdb.Metadata([{"id": f"{n:03}x"} for n in range(120)], "id"))
        assert [pair.neighbour for pair in photos.neighbours(k=2)][60:64] == ["031x", "032x", "030x", "032x"]


@pytest.mark.parametrize("rerank", ["none", "hyperbolic"])
def test_equal_vectors_tie_wherever_they_stand(db, rerank):
    random = np.random.default_rng(0)
    kinds = random.integers(23, size=67)
    vectors = random.normal(size=(23, 387))[kinds]
    with hvdb.open(db) as photos:
        photos.ingest_vectors(vectors, hvdb.Metadata([{"id": f"p{n:02}"} for n in range(67)], "id"))
        assert_as_search(photos, k=66, rerank=rerank)
        for query in ("p00", "p31", "p66"):
            hits = photos.search(id=query, k=66, rerank=rerank)
            for kind in set(kinds):
                alike = [hit for hit in hits if kinds[int(hit.id[1:])] == kind]
                assert len({hit.score for hit in alike}) <= 1
                assert [hit.id for hit in alike] == sorted(hit.id for hit in alike)


def test_an_attached_collection(tmp_path):
    with make_attached() as photos:
        assert_as_search(photos, different="info.color", of="stock<9")
        assert photos.write_neighbours(tmp_path / "n.parquet", k=2) == 120


def test_the_files(cli, shop, tmp_path):
    expected = [pair._asdict() for pair in shop.neighbours(k=2)]
    for name in ("n.csv", "n.jsonl", "n.parquet") * 2:
        assert cli("neighbours", "-k", 2, "--out", name, "--db", shop.location, "--json").json["rows"] == 1200
    assert pyarrow.parquet.read_table("n.parquet").to_pylist() == expected
    assert list(map(json.loads, (tmp_path / "n.jsonl").read_text().splitlines())) == expected
    as_text = [{name: str(value) for name, value in row.items()} for row in expected]
    assert list(csv.DictReader((tmp_path / "n.csv").read_text().splitlines())) == as_text

    (tmp_path / "catalog.csv").write_text("id,color\n1,red\n")
    for name in ("catalog.csv", "n.txt", "missing/n.csv"):
        cli("neighbours", "--out", name, "--db", shop.location, status=1)
    assert (tmp_path / "catalog.csv").read_text() == "id,color\n1,red\n"
    with pytest.raises(TypeError, match="group_by"):
        shop.neighbours(group_by="color")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_table_that_fails_midway_leaves_the_old_one(tmp_path, name):
    def rows():
        yield from [["new"]] * 20_000
        raise InputError("stopped")

    write_table(tmp_path / name, [Heading("id")], [["old"]])
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="stopped"):
        write_table(tmp_path / name, [Heading("id")], rows())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def add_a_note(file):
    if file.suffix == ".parquet":
        table = pyarrow.parquet.read_table(file)
        pyarrow.parquet.write_table(table.append_column("note", [["mine"] * len(table)]), file)
        return
    lines = file.read_text().splitlines()
    if file.suffix == ".csv":
        lines[:2] = lines[0] + ",note", lines[1] + ",mine"
    else:
        lines[-1] = json.dumps(json.loads(lines[-1]) | {"note": "mine"})
    file.write_text("\n".join(lines))


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize("command", ["neighbours -k 1 --out", "tag color --out", "export --metadata"])
def test_a_table_with_a_column_of_the_users_is_not_replaced(cli, shop, tmp_path, command, name):
    arguments = [*command.split(), name, "--db", shop.location]
    cli(*arguments)
    cli(*arguments)
    add_a_note(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    assert "'note' that would be lost" in cli(*arguments, status=1).err
    assert (tmp_path / name).read_bytes() == before


def test_hits_replace_earlier_hits_that_filled_more_columns(shop, tmp_path):
    shop.write_hits([shop.get("p3")], tmp_path / "hits.csv")
    assert "rare" in (tmp_path / "hits.csv").read_text()
    shop.write_hits([shop.get("p4")], tmp_path / "hits.csv")
    assert "rare" not in (tmp_path / "hits.csv").read_text()


def test_an_export_replaces_only_an_array_of_its_kind(shop, tmp_path):
    np.save(tmp_path / "labels.npy", np.arange(3))
    with pytest.raises(InputError, match="not an array of this kind"):
        shop.export(vectors=tmp_path / "labels.npy")
    assert np.load(tmp_path / "labels.npy").tolist() == [0, 1, 2]
    for where, rows in (("year=2000", 30), ("year<2002", 60)):
        shop.export(vectors=tmp_path / "v.npy", where=where)
        assert len(np.load(tmp_path / "v.npy")) == rows
