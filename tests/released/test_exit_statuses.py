"""A command exits with 0 when done, 1 on failure and 2 for wrong usage. Only results go to stdout."""

import pytest
from released.shop import MODEL, fill, write_shop


@pytest.fixture
def photos(db, in_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_DB", in_memory)
    with fill(in_memory, write_shop(tmp_path)) as collection:
        yield collection


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("search missing.png", 1),
        ("search catalog.csv", 1),
        ("search --id missing", 1),
        ("search --id S00 --notion missing", 1),
        ("search --id S00 --where missing=1", 1),
        ("search --id S00 --sheet photos/copy.png", 1),
        ("info -c missing", 1),
        ("info --db missing://store", 1),
        ("ingest missing", 1),
        ("ingest photos --model released-strict:2", 1),
        ("notion create look --preset colors", 1),
        ("notion show missing", 1),
        ("notion delete missing", 1),
        ("notion import catalog.csv", 1),
        ("eval --label missing", 1),
        ("collection delete default", 1),
        ("missing", 2),
        ("info --missing", 2),
        ("search", 2),
        ("search --id S00 -k 0", 2),
        ("search --id S00 --json --paths", 2),
        ("ingest photos --shard 0/2", 2),
        ("ingest photos --precision fp7", 2),
        ("ingest photos --id-column sku", 2),
        ("notion create", 2),
        ("eval", 2),
        ("copy", 2),
    ],
)
def test_mistakes(cli, photos, line, status):
    before = photos.info()
    outcome = cli(*line.split(), status=status)
    assert outcome.err and not outcome.out
    assert photos.info() == before


def test_an_unreadable_file_fails_only_a_strict_ingest_or_one_with_nothing_else(cli, photos, tmp_path):
    (tmp_path / "photos/broken.jpg").write_text("not a picture")
    cli("ingest", "photos", status=0)
    cli("ingest", "photos", "--strict", status=1)
    cli("ingest", "photos/broken.jpg", "--model", MODEL, "-c", "other", status=1)


def test_finding_nothing_is_no_failure(cli, photos):
    assert cli("search", "--id", "S00", "--where", "stock>99", "--json").json["hits"] == []
    assert cli("dupes", "--where", "style=hat", "--json").json["groups"] == []
