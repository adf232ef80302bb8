"""Trees of prompts: reading them, placing them, and searching by them."""

import numpy as np
import pytest
import torch
from helpers import ingest_array
from references import geoopt

import hvdb
from hvdb import Tree
from hvdb.arrays import unit
from hvdb.errors import InputError
from hvdb.geometry import lorentz
from hvdb.geometry.tree import TreeSpace, place_leaves

BRANCHES = ["A > x > a1", "A > x > a2", "A > y > a3", "B > z > b1", "B > z > b2", "B > b3"]
TREE = Tree.of(BRANCHES)
LEAVES = np.arange(360) % 6
DIRECTIONS = unit(np.random.default_rng(0).normal(size=(6, 40)))  # the model knows nothing of the tree
VECTORS = unit(DIRECTIONS[LEAVES] + 0.08 * np.random.default_rng(1).normal(size=(360, 40))).astype(np.float32)


def kinship(first, second):
    return int(np.cumprod([a == b for a, b in zip(first, second, strict=False)]).sum())


@pytest.fixture
def shop(db, tmp_path):
    with hvdb.open(db) as photos:
        ingest_array(photos, VECTORS, tmp_path, kind=[TREE.paths[leaf][-1] for leaf in LEAVES])
        photos.create_notion("kinds", TREE, embeddings=DIRECTIONS)
        yield photos


@pytest.mark.parametrize(
    "text",
    [
        "Wear > Shoes > Heels\nWear > Shoes > Flats\nBags",
        "# mine\r\nWear\r\nWear>Shoes\r\n\r\nwear>SHOES>Heels\r\nWear › Shoes › Flats >\r\nBags\r\nbags",
        "- Wear -> Shoes -> Heels\n- Wear → Shoes → Flats\n- Bags",
    ],
)
def test_a_tree_is_read_however_it_is_typed(tmp_path, text):
    (tmp_path / "shop.txt").write_text(text, encoding="utf-8-sig")
    tree = Tree.from_file(tmp_path / "shop.txt")
    assert tree.paths == (("Wear", "Shoes", "Heels"), ("Wear", "Shoes", "Flats"), ("Bags",))
    assert (tree.name, tree.prompts.labels[0]) == ("shop", "a photo of Heels")


@pytest.mark.parametrize(
    ("branches", "cause"),
    [
        (["a/b", "a/c"], "Put > between"),
        (["a > b"], "at least two"),
        ([">".join("abcdefghijklm")], "12 levels"),
    ],
)
def test_what_is_no_tree_is_refused(branches, cause):
    with pytest.raises(InputError, match=cause):
        Tree.of(branches)


@pytest.mark.parametrize("dim", [3, 8, 32])
def test_scores_are_gromov_products_that_follow_kinship(dim):
    leaves = place_leaves(TREE.paths, dim, seed=0, step=1.5)
    ball, points = geoopt.PoincareBall(), torch.tensor(lorentz.to_ball(leaves))
    depths = ball.dist0(points)
    products = ((depths[:, None] + depths - ball.dist(points[:, None], points[None])) / 2).numpy()
    space = TreeSpace(dim, depth=4.5)
    joined = space.join(leaves, np.ones((6, 1)))
    np.testing.assert_allclose(space.scores(joined, joined), (products / 4.5 + 0.3) / 1.3, atol=1e-3)
    for path, row in zip(TREE.paths, products, strict=True):
        kinships = [kinship(path, TREE.paths[other]) for other in np.argsort(-row)]
        assert kinships == sorted(kinships, reverse=True)


def test_the_leaf_comes_first_then_siblings_then_cousins(shop):
    hits = shop.search(id="p0", notion="kinds", k=359)
    paths = [TREE.paths[LEAVES[int(hit.id[1:])]] for hit in hits]
    assert [kinship(TREE.paths[0], path) for path in paths] == [3] * 59 + [2] * 60 + [1] * 60 + [0] * 180
    assert [hit.prompt for hit in hits] == [" > ".join(path) for path in paths]
    loose = shop.fit_notion("loose", TREE, embeddings=DIRECTIONS)
    assert [hit.id for hit in shop.search(id="p0", notion=loose)] == [hit.id for hit in hits[:10]]
    assert shop.check().problems == []
    assert shop.index_notion("kinds").tree == TREE.paths
    with pytest.raises(InputError, match="flat notion"):
        shop.search(id="p0", ignore="kinds")


def test_a_picture_between_two_siblings_is_shown_at_their_parent(shop):
    notion, share = shop.notion("kinds"), np.linspace(0, 1, 101)[:, None]
    between = unit((1 - share) * DIRECTIONS[0] + share * DIRECTIONS[1])
    described = list(dict.fromkeys(notion.describe(notion.project(between))))
    assert described == ["A > x > a1", "A > x", "A > x > a2"]


def test_eval_scores_levels_classes_seeds_and_samples(cli, shop):
    arguments = ("eval", "--label", "kind", "--notion", "kinds", "--classes", "--seeds", 2)
    plain, _, tree = cli(*arguments, "--json").json["results"]
    assert [level["map_at_r"] for level in tree["levels"]] == pytest.approx([1, 1, 1], abs=0.01)
    assert plain["levels"][0]["map_at_r"] < 0.8
    assert {name: each["queries"] for name, each in tree["classes"].items()} == {
        p[-1]: 60 for p in TREE.paths
    }
    assert tree["deviation"] and not tree["margin"]
    out = cli(*arguments, "--queries", 50).out
    assert all(words in out for words in ("50 queries", "95% interval", "level 3", "b3"))


def test_a_tree_is_made_shown_and_drawn(cli, demo, tmp_path):
    (tmp_path / "hues.txt").write_text("warm > red\nwarm > yellow\ncool > blue\ncool > green\ncool > purple")
    cli("notion", "create", "--tree", "hues.txt", "--template", "a {} object")
    assert "cool > blue" in cli("notion", "show", "hues").out
    hits = demo.search(text="blue", notion="hues", k=3)
    assert all("-blue" in hit.path and hit.prompt.startswith("cool") for hit in hits)
    pixels = np.asarray(demo.plot(notion="hues"), int).reshape(-1, 3)
    assert np.count_nonzero(pixels[:, 0] > pixels[:, 1:].max(axis=1) + 60) > 500  # the red thumbnail


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("# Taxonomy_Version: 2021", "{} - {}"),
        ("# Format: {GID} : {Name}", "gid://shopify/TaxonomyCategory/aa-{}   : {}"),
        ("category_id,category", '{},"{}"'),
        ("", "{}\t{}"),
    ],
)
def test_ids_before_the_branches_are_left_out(tmp_path, top, line):
    branches = ["Footwear", "Footwear > Sandals", "Footwear > Shoes > Heels", "Bags > Backpacks"]
    lines = [line.format(number, branch) for number, branch in enumerate(branches, 98)]
    (tmp_path / "ids.txt").write_text("\n".join([top, *lines]))
    assert hvdb.Tree.from_file(tmp_path / "ids.txt").paths == hvdb.Tree.of(branches).paths


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "1 - Wear\n2 - Wear > Shoes > Heels\nBags > Totes, large"),
        ("t.csv", 'category_id,category\n1,Wear > Shoes > Heels\n2,"Bags > Totes, large"'),
        ("t.csv", 'Nr,Pfad\n1,Wear > Shoes > Heels\n2,"Bags > Totes, large"'),
        ("t.csv", '1,Wear,,\n2,Wear,Shoes,Heels\n3,Bags,"Totes, large",'),
        ("t.csv", "Level 1;Level 2;Level 3\nWear;Shoes;\n;;Heels\nBags;Totes, large;"),
        ("t.tsv", "prompt\tnote\nWear > Shoes > Heels\ta > b\nBags > Totes, large\tc"),
    ],
)
def test_a_taxonomy_is_read_with_added_lines_and_from_a_table(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert Tree.from_file(tmp_path / name).paths == (("Wear", "Shoes", "Heels"), ("Bags", "Totes, large"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", "id,parent_id,name\n1,,Wear\n2,1,Shoes"), ("t.jsonl", '{"category": "A > b"}')],
)
def test_a_table_that_is_not_read_as_a_tree_gets_advice(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="Write one branch on each line"):
        Tree.from_file(tmp_path / name)


def test_a_name_that_starts_with_a_number_is_no_id(tmp_path):
    (tmp_path / "ages.txt").write_text("0 - 3 months > Hats\n0 - 3 months > Socks\n3 - 6 months > Bibs")
    assert hvdb.Tree.from_file(tmp_path / "ages.txt").paths[2] == ("3 - 6 months", "Bibs")
    (tmp_path / "ages.txt").write_text("0 - 3 months > Hats\n3 - 6 months > Bibs\nAdults > Socks")
    assert hvdb.Tree.from_file(tmp_path / "ages.txt").paths[1] == ("3 - 6 months", "Bibs")
