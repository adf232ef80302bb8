"""Tags and audits, on vectors whose true colours and shapes are known."""

import csv

import numpy as np
import pytest
from helpers import everything, ingest_array, picture, save_pictures
from rows import make_attached

import hvdb
from hvdb.errors import ConflictError, InputError, NotFoundError
from hvdb.notions.wording import differing_words


def test_tags_find_the_true_colours(catalogue):
    truth = {key: hit.payload["color"] for key, hit in everything(catalogue).items()}
    tags = sorted(catalogue.tags("color"), key=lambda tag: tag.confidence)
    is_right = [tag.tag == truth[tag.id] for tag in tags]
    assert len(tags) == 600 and np.mean(is_right) > 0.95 and all(is_right[300:])
    least = tags[20].confidence
    blank = {tag.id for tag in catalogue.tags("color", min_confidence=least) if tag.tag is None}
    assert blank and blank == {tag.id for tag in tags if tag.confidence < least}


def test_a_tag_is_what_the_prompts_differ_in():
    assert differing_words(["a red car", "An orange car", "a dark red car"]) == ["red", "orange", "dark red"]
    assert differing_words(["a car", "a car park"]) == ["car", "car park"]
    assert differing_words(["cats", "two dogs"]) == ["cats", "two dogs"]


def test_a_column_of_tags_from_its_making_to_its_removal(cli, catalogue, factors, tmp_path):
    def stored(photos):
        return {key: hit.payload.get("shade") for key, hit in everything(photos).items()}

    def fresh():
        return {tag.id: tag.tag for tag in catalogue.tags("color", min_confidence=0.9)}

    before = everything(catalogue)
    for taken in ("Color", "camera"):
        assert "never overwrites" in cli("tag", "color", "--as", taken, status=1).err
    cli("tag", "color", "--as", "Shade", "--min-confidence", 0.9, "--out", "tags.csv")
    written = csv.DictReader((tmp_path / "tags.csv").read_text().splitlines())
    assert stored(catalogue) == fresh() == {row["id"]: row["tag"] or None for row in written}
    assert set(everything(catalogue, "shade=color1")) == {
        key for key, tag in fresh().items() if tag == "color1"
    }

    old = stored(catalogue)
    ingest_array(catalogue, factors.vectors[:40], tmp_path, first=580)  # 20 replaced, and 20 new
    assert stored(catalogue) == fresh() and any(stored(catalogue)[key] != old[key] for key in old)
    with pytest.raises(ConflictError, match="fills with tags"):
        ingest_array(catalogue, factors.vectors[:1], tmp_path, shade=["mine"])

    factors.create(catalogue, "shape", name="color", replace=True)
    with hvdb.open(tmp_path / "backup") as backup:
        catalogue.copy_to(backup)
        ingest_array(backup, factors.vectors[:1], tmp_path)
        assert stored(backup) == fresh() and "shape0" in fresh().values()

    with pytest.raises(NotFoundError):
        catalogue.remove_tags("color")
    cli("tag", "--remove", "shade")
    assert catalogue.get("p5") == before["p5"] and "shade" not in catalogue.info().fields
    assert catalogue.check().is_sound


def test_ingests_of_photos_keep_tags_filled(library, tmp_path):
    files = save_pictures(tmp_path / "photos", 3)
    library.ingest("photos")
    library.create_notion("colors", ["a red thing", "a blue thing"])
    library.store_tags("colors", "shade")
    for file, color in ((files[0], "red"), (files[1], "blue"), (tmp_path / "photos/new.jpg", "blue")):
        image = picture(0)
        image.paste(color, (2, 2, 94, 62))
        image.save(file)
    library.ingest("photos")
    stored = {hit.id: (hit.payload["shade"], hit.payload["shade_confidence"]) for hit in library.assets()}
    assert stored == {tag.id: (tag.tag, tag.confidence) for tag in library.tags("colors")}
    assert [stored[str(file)][0] for file in files[:2]] == ["red", "blue"]


def test_an_attached_collection_gets_tags_but_no_column():
    with make_attached() as photos:
        notion = photos.fit_notion("axes", ["x", "y"], embeddings=np.eye(2, 8))
        assert {tag.tag for tag in photos.tags(notion)} == {"x", "y"}
        with pytest.raises(InputError, match="another application"):
            photos.store_tags("axes", "axis")


@pytest.mark.parametrize("notion", [[], ["--notion", "color"]])
def test_an_audit_finds_planted_errors(cli, catalogue, factors, tmp_path, notion):
    truth = factors.labels["color"]
    wrong = np.random.default_rng(1).permutation(600)[:30]
    given = truth.copy()
    given[wrong] = (given[wrong] + 1) % 5
    labels = [f"{'C' if row % 9 == 0 else 'c'}{each}" for row, each in enumerate(given)]
    labels[0], labels[1] = "", "rare"
    ingest_array(catalogue, factors.vectors, tmp_path, given=labels)

    outcome = cli("audit", "--label", "given", *notion, "--json", "--out", "doubts.csv")
    doubts = outcome.json["doubts"]
    found = [each for each in doubts[:30] if int(each["id"][1:]) in wrong]
    assert len(found) >= 0.8 * len(wrong) and len(doubts) < 45 and "not judged" in outcome.err
    assert all(each["likely"] == f"c{truth[int(each['id'][1:])]}" for each in found)
    assert [each["doubt"] for each in doubts] == sorted((each["doubt"] for each in doubts), reverse=True)
    written = csv.DictReader((tmp_path / "doubts.csv").read_text().splitlines())
    assert [row["id"] for row in written] == [each["id"] for each in doubts]
    assert "needs 2" in cli("audit", "--label", "id", status=1).err
