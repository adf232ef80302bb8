"""A kill while a named vector is added or dropped."""

import shutil

import numpy as np
import pytest
from stores import sample
from stores.sample import IDS, KEPT, folder_of, opened

from hvdb.ports import VectorSpec
from hvdb_qdrant.edge import undo

NEW = VectorSpec(3, "cosine")


@pytest.mark.parametrize("change", ["add", "drop"])
@pytest.mark.parametrize("segments_reached", [0, 1, 2])
def test_a_kill_inside_a_change_of_vectors_leaves_a_shard_that_opens(
    sound, tmp_path, change, segments_reached
):
    """The moment is too short to hit, so the files of before and after are mixed as a kill leaves them."""

    def make_the_change():
        store.add_vector("new", NEW) if change == "add" else store.drop_vector("ball")

    shard = folder_of(sound) / "shard"
    before = sample.copy(shard, tmp_path / "before")
    undo.prepare(before, "new" if change == "add" else "ball")
    with opened(sound) as store:
        make_the_change()
        shutil.rmtree(before / "wal")
        sample.copy(shard / "wal", before / "wal")
    for reached in sorted(before.glob("segments/*"))[:segments_reached]:
        shutil.rmtree(reached)
        (shard / "segments" / reached.name).rename(reached)
    shutil.rmtree(shard)
    before.rename(shard)

    with opened(sample.mark(sound, "unfinished-change")) as store:
        make_the_change()  # running the command again
        if change == "add":
            store.fill_vectors("new", IDS, np.ones((len(IDS), NEW.dim), np.float32))
        store.close()
        names = ["image", "ball", "new"] if change == "add" else ["image"]
        assert set(store.vectors()) == set(names)
        assert len(store.retrieve(IDS, vectors=names)) == len(KEPT)
        assert sorted(sample.stored_numbers(store, set(names) - {"new"})) == KEPT
        assert store.find_damage() == []
