"""Notions from one word, completed prompts, and tags that stay blank."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, Factors, everything, ingest_array

import hvdb
from hvdb import Notion, Prompts
from hvdb.arrays import unit
from hvdb.errors import InputError, NotFoundError
from hvdb.geometry.scores import score_retrieval
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.notions.vocabulary.recognising import name_things, recognise
from hvdb.notions.vocabulary.words import all_words, find_word, folded, spellings, synonyms
from hvdb.storage.thumbnail_cache import derived_folder


def tint(key):
    return Path(key).stem.partition("-")[2]


def subject(key):
    return Path(key).stem.partition("-")[0]


def precision(photos, **choice):
    """The share of each picture's first five hits that have its tint."""
    keys = list(everything(photos))
    pages = photos.search_many(list(map(hvdb.Id, keys)), k=5, **choice)
    return np.mean([tint(hit.id) == tint(key) for key, hits in zip(keys, pages, strict=True) for hit in hits])


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("colour", "colors"),
        ("Colors", "colors"),
        ("moods", "mood"),
        ("Sleeve_Length", "sleeve-length"),
        ("body type", "body-type"),
        ("activities", "activity"),
        ("setting", "scenes"),
        ("jewellery", "jewelry"),
        ("dishes", "dish"),
        ("footwear", "shoe"),
        ("birds", "bird"),
    ],
)
def test_spellings_and_plurals_find_the_word(typed, name):
    assert find_word(typed).name == name


def test_no_spelling_stands_for_two_words_and_people_have_no_kinds():
    for word in all_words().values():
        assert {find_word(each).name for each in (word.name, *synonyms(word))} == {word.name}
        assert len(set(map(folded, word.values))) == len(word.values), word.name
    assert {"people", "woman", "child", "race", "religion"}.isdisjoint(spellings())
    assert sum(not word.paths for word in all_words().values()) >= 50
    files = (ROOT / "hvdb/notions/vocabulary").glob("*.*")
    assert sum(file.stat().st_size for file in files) < 15_000_000


@pytest.mark.parametrize(
    ("prompts", "word", "offered", "withheld"),
    [
        (["a red car", "an orange car", "a grey car"], "colors", "blue", "lemon"),
        (["long sleeves", "short sleeves"], "sleeve-length", "sleeveless", "top"),
        (["a photo of a beagle", "a photo of poodles"], "things", "pug", "cat"),
        (["a dog", "a cat"], "things", "bird", "beagle"),
    ],
)
def test_prompts_are_recognised_at_their_own_level(prompts, word, offered, withheld):
    found = recognise(prompts).word
    assert (found.name, offered in found.values, withheld in found.values) == (word, True, False)


def test_prompts_of_no_word_and_of_no_thing():
    assert recognise(["a tiny dog", "a huge dog"]) is None
    assert name_things(["a tiny dog", "a huge dog"])
    assert not name_things(["a red product", "an orange product", "a blue product"])
    assert not name_things(["a photo on a beach", "a photo in a kitchen"])


def test_a_word_searches_with_nothing_created_and_writes_nothing(cli, demo, demo_photos, db):
    documents = {file: file.read_bytes() for file in db.glob("collections/default/documents/*")}
    assert precision(demo, notion="colour") > precision(demo, rerank="hyperbolic") + 0.3
    first, again = (cli("search", demo_photos / "cat-red.jpg", "--notion", "colour") for _ in range(2))
    assert first == again
    assert "By colors, the pictures are: " in first.err
    assert "red" in demo.find_notion("colour").prompts
    assert len(demo.find_notion("colour").prompts) < len(hvdb.words()["colors"])
    assert documents
    assert documents == {file: file.read_bytes() for file in db.glob("collections/default/documents/*")}


def test_a_word_is_fitted_again_when_the_collection_changes_or_its_cache_is_damaged(demo, demo_photos):
    assert demo.find_notion("hue").sampled == 48
    demo.remove(demo_photos / "cat-red.jpg")
    fitted = demo.find_notion("hue")
    assert fitted.sampled == 47
    (file,) = derived_folder(demo._database.to_read()).glob("*/*")
    file.write_bytes(b"damaged")
    assert demo.find_notion("hue").projects_like(fitted)


def test_a_word_serves_the_other_commands(cli, demo):
    assert len(cli("tag", "colour", "--json").out.splitlines()) == 48
    assert cli("neighbours", "--notion", "colour", "-k", "1", "--out", "n.csv", "--json").json["rows"] == 48
    created = cli("notion", "create", "colour", "--subject", "picture", "--json").json
    assert (created["word"], created["templates"][0]) == ("colors", "a {} picture")
    assert "gloomy" in cli("notion", "words", "moods").out
    assert "its own subject" in cli("notion", "create", "dog", "--subject", "car", status=1).err


def test_an_unknown_word_gets_the_nearest_and_no_guess(demo):
    with pytest.raises(NotFoundError, match=r"Did you mean.*'mood'"):
        demo.search(text="a cat", notion="moood")
    with pytest.raises(NotFoundError, match=r"The notions are: colors.*lists the words"):
        demo.search(text="a cat", notion="xyzzy")


def test_a_words_notion_takes_in_the_values_of_later_pictures(library, demo_photos, tmp_path):
    library.ingest([*demo_photos.glob("*-red.jpg"), *demo_photos.glob("*-blue.jpg")])
    assert "green" not in library.create_notion("colour").prompts
    library.ingest(demo_photos)
    assert "green" in library.notion("colour").prompts
    edited = library.edit_notion("colour", ["red", "green", "salmon"])
    assert (edited.word, edited.prompts) == (None, ("a red thing", "a green thing", "a salmon thing"))


def test_prompts_are_completed_and_tags_stay_the_users_own(cli, demo):
    Path("two.txt").write_text("a red object\na blue object\n")
    assert "Added, as pictures have them: " in cli("notion", "create", "--prompts", "two.txt").out
    cli("notion", "create", "bare", "--prompts", "two.txt", "--no-complete")
    completed = demo.notion("two")
    assert {"green", "yellow"} <= set(completed.added)
    assert demo.notion("bare").added == demo.fit_notion("x", "two.txt", method="indirect").added == ()
    assert precision(demo, notion="two") > precision(demo, notion="bare") + 0.1
    assert Notion.from_bytes(completed.to_bytes(), "it").to_bytes() == completed.to_bytes()
    assert demo.index_notion("two").projects_like(completed)

    tags = {tag.id: tag.tag for tag in demo.tags("two")}
    assert set(tags.values()) == {"red", "blue", None}
    assert np.mean([tag == tint(key) for key, tag in tags.items() if tint(key) in ("red", "blue")]) > 0.8
    assert np.mean([tag is None for key, tag in tags.items() if tint(key) in ("green", "yellow")]) > 0.8
    assert None not in {tag.tag for tag in demo.tags("bare")}


def test_a_tag_is_blank_where_the_prompts_speak_of_another_thing(demo):
    notion = demo.fit_notion("size", Prompts.from_templates("a photo of a {} cat", ["small", "large"]))
    tagged = [subject(tag.id) for tag in demo.tags(notion) if tag.tag]
    assert tagged == ["cat"] * 6


def test_prompts_that_the_model_cannot_see_rank_as_plain_search():
    factors = Factors(dim=256)
    nonsense = unit(np.random.default_rng(1).normal(size=(6, 256))).astype(np.float32)
    notion = fit_notion("x", tuple("abcdef"), nonsense, factors.vectors, Recipe())
    plain, seen = (
        score_retrieval(points, factors.labels["shape"]).map_at_r
        for points in (factors.vectors, notion.project(factors.vectors))
    )
    assert notion.trust == 0
    assert seen > plain - 0.01


def test_a_notion_that_saw_nothing_is_fitted_again_once_its_pictures_come(db, tmp_path):
    first, later = Factors(dim=256), Factors(count=400, dim=256, seed=1)
    with hvdb.open(db) as photos:
        ingest_array(photos, first.vectors, tmp_path)
        blind = later.create(photos, "shape")
        ingest_array(photos, first.vectors[:5], tmp_path, first=600)
        assert (blind.trust, photos.notion("shape").projects_like(blind)) == (0, True)
        ingest_array(photos, later.vectors, tmp_path, first=700)
        assert photos.notion("shape").trust == 1


def test_where_holds_for_a_fit_and_for_tags_through_later_ingests(catalogue, factors, tmp_path):
    old = factors.create(catalogue, "color", "old", where="year<2005")
    assert (old.sampled, catalogue.index_notion("old").sampled) == (150, 150)
    with pytest.raises(InputError, match="No asset passes"):
        factors.create(catalogue, "color", "none", where="year<1900")
    assert sum(catalogue.store_tags("color", "shade", where="year<2005").values()) == 150
    years = np.where(np.arange(600) < 100, 2001, 2010)
    ingest_array(catalogue, factors.vectors, tmp_path, year=years)
    tagged = {key for key, hit in everything(catalogue).items() if hit.payload.get("shade")}
    assert tagged == {f"p{number}" for number in range(100)}


def test_tags_of_a_word_are_kept_filled(cli, demo, demo_photos, tmp_path):
    assert "is now stored" in cli("tag", "colour", "--as", "shade").err
    shutil.copy(demo_photos / "cat-green.jpg", tmp_path / "new.jpg")
    demo.ingest(tmp_path / "new.jpg")
    assert demo.get(str(tmp_path / "new.jpg")).payload["shade"] == "green"


def test_a_word_with_kinds_of_kinds_makes_a_tree_with_a_branch_for_other_things(cli, demo, demo_photos):
    assert "fewer than two kinds" in cli("notion", "create", "--tree", "bird", status=1).err
    assert "is an aspect" in cli("notion", "create", "--tree", "mood", status=1).err
    tree = cli("notion", "create", "--tree", "things", "--json").json["tree"]
    assert any(branch.startswith("animal > cat") for branch in tree)
    assert all("cat" in tag.tag for tag in demo.tags("things") if subject(tag.id) == "cat")


def test_every_spelling_uses_the_stored_notion_of_its_word(demo):
    demo.create_notion("colour")
    assert demo.find_notion("Hues") is demo.notion("colour")
    with pytest.raises(InputError, match="both searched by and ignored"):
        demo.search(text="a cat", notion="mood", ignore="moods")


def test_prompts_about_cars_name_colours_where_there_are_no_cars(demo):
    notion = demo.fit_notion("cars", ["a red car", "a blue car", "a green car"])
    assert notion.trust == 1 and {"yellow", "purple"} <= set(notion.added)
    assert precision(demo, notion=notion) > 0.7 > 0.2 > precision(demo)
