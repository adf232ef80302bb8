"""`hvdb overview`, on the demo photos: eight subjects in six tints."""

from pathlib import Path

from PIL import Image


def flattened(groups, above=()):
    for group in groups:
        yield (*above, group["name"]), group
        yield from flattened(group["children"], (*above, group["name"]))


def test_groups_count_and_show_what_is_there(cli, demo):
    found = cli("overview", "--json", "--sheet", "overview.png").json
    groups = dict(flattened(found["groups"]))
    assert sum(group["count"] for group in found["groups"]) == found["count"] == 48
    assert all(
        group["count"] >= sum(child["count"] for child in group["children"]) for group in groups.values()
    )
    cats = groups["animal", "cat"]
    assert cats["count"] == 6
    assert {Path(hit["path"]).name[:4] for hit in cats["examples"]} == {"cat-"}
    assert "colors" in found["notions"]
    assert all(demo.search(text="a cat", notion=word) for word in found["notions"])
    assert Image.open("overview.png").height > 200


def test_a_filter_narrows_it(cli, demo):
    lines = cli("overview", "--where", "name~cat").out.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["6", "animal"], ["6", "cat"]]
    assert "Nothing matches" in cli("overview", "--where", "width>9999").err
    assert demo.overview_map(where="width>9999").pictures == []
    assert len(demo.overview_map(where="name~cat-red").pictures) == 1


def test_the_disk_has_the_same_groups(cli, demo):
    groups, disk = dict(flattened(cli("overview", "--json").json["groups"])), demo.overview_map()
    assert {path for path, _ in disk.nodes} - {()} == groups.keys() - {("other",)}
    assert sum(path[:2] == ("animal", "cat") for _, path, _ in disk.pictures) == 6
    assert all(x * x + y * y < 1 for *_, (x, y) in disk.pictures)


def test_a_model_without_words_says_so(cli, quick, demo_photos):
    quick.ingest(demo_photos)
    assert "no text side" in cli("overview", status=1).err
