"""Vectors in .npz and Parquet files, and in folders of shards."""

import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from helpers import everything

import hvdb
from hvdb.errors import InputError
from hvdb.ingest.vector_files import open_vectors

VECTORS = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
LONG = np.tile(VECTORS, 4)
IDS = [f"k{number}" for number in range(6)]


def parquet(file, **columns):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), file)


def read(source):
    return np.concatenate(list(open_vectors(source).batches()))


@pytest.fixture
def shards(db):
    """As clip-retrieval writes them. The first shard's captions happen to be numbers."""
    for folder in ("out/img_emb", "out/text_emb", "photos"):
        Path(folder).mkdir(parents=True)
    for number, part, captions in ((2, slice(3), "123"), (10, slice(3, 6), "abc")):
        np.save(f"out/img_emb/img_emb_{number}.npy", VECTORS[part].astype(np.float16))
        np.save(f"out/text_emb/text_emb_{number}.npy", -VECTORS[part])
        paths = [f"photos/{id}.jpg" for id in IDS[part]]
        parquet(f"out/metadata/metadata_{number:02}.parquet", image_path=paths, caption=list(captions))
        Path(paths[0]).touch()


def test_each_kind_of_file_gives_the_same_vectors(db):
    np.save("columns.npy", np.asfortranarray(VECTORS))
    np.savez("plain.npz", VECTORS)
    np.savez_compressed("named.npz", boxes=np.ones((6, 4)), text_emb=-VECTORS, img_emb=VECTORS.astype(">f8"))
    parquet("lists.parquet", bbox=[[1, 2]] * 6, embedding=VECTORS.tolist())
    parquet("fixed.parquet", x=pyarrow.FixedSizeListArray.from_arrays(VECTORS.ravel(), 4))
    parquet("nested.parquet", boxes=[[[1, 2], [3, 4]]] * 6, clip=VECTORS[:, None].tolist())
    for name in ("columns.npy", "plain.npz", "named.npz", "lists.parquet", "fixed.parquet", "nested.parquet"):
        np.testing.assert_array_equal(read(name), VECTORS, name)


@pytest.mark.parametrize(
    ("wanted", "other", "width"),
    [
        ("clip_img", "caption_embedding", 16),
        ("clip", "image_text_features", 16),
        ("texture_features", "logits", 16),
        ("clip", "bbox", 4),
        ("clip", "image_size", 2),
    ],
)
def test_the_pictures_vectors_are_taken_and_named(cli, db, wanted, other, width):
    np.savez("v.npz", **{other: -LONG[:, :width], wanted: LONG})
    parquet("v.parquet", id=IDS, **{other: list(-LONG[:, :width]), wanted: list(LONG)})
    np.testing.assert_array_equal(read("v.npz"), LONG)
    np.testing.assert_array_equal(read("v.parquet"), LONG)
    assert f"Taking the vectors from {wanted!r}" in cli("ingest", "--vectors", "v.parquet").err
    with hvdb.open(db) as photos:
        assert photos.get("k0").payload.keys() == {"id", "_hvdb", *([other] if width < 16 else [])}


@pytest.mark.parametrize("shape", [(6, 1, 4), (6, 4, 1, 1)])
def test_axes_of_length_one_do_not_count(db, shape):
    np.save("v.npy", np.asfortranarray(VECTORS.reshape(shape)))
    np.savez("v.npz", clip=VECTORS.reshape(shape), id=IDS, label=np.arange(6)[:, None])
    for source in (VECTORS.reshape(shape), "v.npy", "v.npz"):
        np.testing.assert_array_equal(read(source), VECTORS)
    with hvdb.open(db) as photos:
        photos.ingest_vectors("v.npz")
        assert photos.get("k3").payload["label"] == 3


def test_a_hugging_face_data_set_is_known_by_its_pictures_paths(db):
    images = [{"bytes": b"\xff\xd8", "path": f"{id}.jpg"} for id in IDS]
    parquet("v.parquet", image=images, label=range(6), embeddings=list(VECTORS))
    with hvdb.open(db) as photos:
        assert photos.ingest_vectors("v.parquet").added == 6
        assert photos.get("k3.jpg").payload["label"] == 3


def test_absent_pictures_are_warned_of_once(cli, db, shards):
    assert "Warning" not in cli("ingest", "--vectors", "out").err
    for file in Path("photos").iterdir():
        file.unlink()
    messages = cli("ingest", "--vectors", "out", "-c", "other").err
    assert messages.count("are not there") == 1
    assert str(Path("photos/k0.jpg").absolute()) in messages


def test_a_packed_array_is_never_in_memory_whole(db):
    np.savez_compressed("big.npz", np.ones((40_000, 128), np.float32))
    tracemalloc.start()
    rows = sum(map(len, open_vectors("big.npz").batches()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows, peak < 5_000_000) == (40_000, True)


def test_files_bring_their_own_rows(photos):
    vectors = np.tile(VECTORS, 3)
    np.savez("a.npz", embeddings=vectors[:3], ids=IDS[:3], label=[1, 2, 3])
    parquet("b.parquet", id=IDS[3:], label=[4, 5, 6], embedding=vectors[3:].tolist())
    assert photos.ingest_vectors(["a.npz", "b.parquet"]).added == 6
    assert sorted(everything(photos, "label=3,4")) == ["k2", "k3"]
    assert photos.get("k3").payload.keys() == {"id", "label", "_hvdb"}


def test_a_folder_of_shards_is_its_pairs(cli, db, shards):
    assert cli("ingest", "--vectors", "out", "--json").json["added"] == 6
    with hvdb.open(db) as photos:
        hit = photos.search(VECTORS[1])[0]
        assert (hit.id, hit.path) == ("photos/k1.jpg", str(Path("photos/k1.jpg").absolute()))
        assert hit.payload["caption"] == "2"
    pairs = ["--vectors", "out/img_emb/img_emb_2.npy", "--metadata", "out/metadata/metadata_02.parquet"]
    pairs += ["--vectors", "out/img_emb/img_emb_10.npy", "--metadata", "out/metadata/metadata_10.parquet"]
    again = cli("ingest", *pairs, "--id-column", "image_path", "--json").json
    assert (again["added"], again["unchanged"]) == (0, 6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("out/img_emb/img_emb_10.npy").unlink(), "metadata_10.parquet has no vectors"),
        (
            lambda: Path("out/metadata/metadata_10.parquet").unlink(),
            "metadata/metadata_10.parquet is missing",
        ),
        (lambda: np.save("out/img_emb/img_emb_10.npy", np.zeros((3, 4))), "all zeros"),
        (lambda: np.save("out/img_emb/img_emb_10.npy", np.ones((3, 5))), "5 dimensions"),
        (
            lambda: (file := Path("out/img_emb/img_emb_2.npy")).write_bytes(file.read_bytes()[:-8]),
            "cut short",
        ),
        (
            lambda: parquet("out/metadata/metadata_10.parquet", image_path=["a", "b", "photos/k0.jpg"]),
            "'photos/k0.jpg' is in both .*02.parquet and .*10.parquet",
        ),
    ],
)
def test_a_fault_in_any_shard_is_found_before_a_write(db, shards, spoil, message):
    spoil()
    with hvdb.open(db) as photos, pytest.raises(InputError, match=message):
        photos.ingest_vectors("out")
    assert not list(db.glob("collections/*"))


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("v.npz", {"a": VECTORS, "b": VECTORS}, "several sets of vectors: a, b"),
        ("v.npz", {"a": VECTORS, "ids": np.array(IDS, object)}, "'ids' in .* is pickled"),
        ("v.npz", {"a": VECTORS, "label": IDS}, "Vectors need ids.*label"),
        ("v.parquet", {"clip": list(LONG), "txt": list(LONG), "dino": list(LONG)}, "vectors: clip, dino"),
        ("v.npz", {"a": np.ones((6, 2, 4)), "id": IDS}, "holds no vectors"),
        ("v.parquet", {"id": IDS}, "holds no vectors"),
        ("v.parquet", {"id": IDS[:2], "v": [[[1.0, 2.0]], None]}, "row 2: 'v' has 0 numbers"),
        ("v.parquet", {"id": IDS[:2], "v": [[1.0, 2.0], None]}, "row 2: 'v' has 0 numbers"),
        ("v.parquet", {"id": IDS[:2], "v": [[1.0, 2.0], [1.0, None]]}, r"\(id 'k1'\) holds NaN"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(db, name, columns, message):
    (np.savez if name == "v.npz" else parquet)(name, **columns)
    with hvdb.open(db) as photos, pytest.raises(InputError, match=message):
        photos.ingest_vectors(name)
