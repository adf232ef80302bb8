"""A writer that is killed leaves a collection that opens, with all that it had confirmed."""

import json
import random
import subprocess
import time

import numpy as np
import pytest
from stores import sample
from stores.sample import IDS, KEPT, assert_right_answers, opened

from hvdb.filters import HasVector
from hvdb.ports import VectorSpec

# No step changes the answers, so they must be right wherever the kill falls.
REWRITING = """
import itertools, random
random.seed(sys.argv[2])
with opened(sys.argv[1]) as store:
    some = lambda: random.sample(KEPT, 20)
    steps = [
        lambda: store.upsert(points(some())),
        lambda: store.set_payloads(*(lambda batch: (batch.ids, batch.payloads))(points(some()))),
        lambda: store.write_document("notion.colors", DOCUMENTS["notion.colors"]),
        lambda: store.index_field((f"unused{random.randrange(3)}",), random.choice(["text", "integer"])),
        lambda: (store.upsert(points(KEPT)), store.optimize(even_if_small=True)),
        store.optimize,
        store.close,
        store.count,
    ]
    store.count()
    print(flush=True)
    while True:
        random.choice(steps)()
"""
# Each value of the vector is the number of its round, and its size is 2 or 3 by turns.
REFITTING = """
import itertools
with opened(sys.argv[1]) as store:
    store.count()
    print(flush=True)
    for round in itertools.count(int(sys.argv[2])):
        store.drop_vector("notion")
        print("dropped", round, flush=True)
        size = 2 + round // 2 % 2
        store.add_vector("notion", VectorSpec(size, "euclid"))
        store.fill_vectors("notion", IDS[:50], np.full((50, size), round, np.float32))
        batch = points(KEPT[50:60])
        batch.vectors["notion"] = np.full((10, size), round, np.float32)
        store.upsert(batch)
"""
ROUNDS = 6


def kill_after(seconds, code, *arguments):
    """What the code printed after its first line."""
    with subprocess.Popen(sample.python(code, *arguments), stdout=subprocess.PIPE, text=True) as writer:
        writer.stdout.readline()
        time.sleep(seconds)
        assert writer.poll() is None
        writer.kill()
        return writer.stdout.read()


def test_a_kill_is_not_taken_for_damage(sound):
    delays = random.Random(0)
    for seed in range(ROUNDS):
        kill_after(delays.uniform(0, 0.8), REWRITING, sound, seed)
        with opened(sound) as store:
            assert_right_answers(store)
            assert store.find_damage() == []


def test_a_kill_while_a_vector_is_replaced_leaves_no_stale_values(sound):
    delays = random.Random(0)
    for first_round in range(1000, 1000 * ROUNDS + 1, 1000):
        printed = kill_after(delays.uniform(0.2, 0.5), REFITTING, sound, first_round).split()
        with opened(sound) as store:
            assert store.find_damage() == []
            if printed and "notion" in store.vectors():
                batches = [batch.vectors["notion"] for batch in store.scroll(vectors=["notion"])]
                assert {value for rows in batches for value in rows.flat} <= {int(printed[-1])}
            store.drop_vector("notion")
            store.add_vector("notion", VectorSpec(5, "cosine"))
            assert store.count([HasVector("notion")]) == 0
            store.drop_vector("notion")
            assert_right_answers(store)


@pytest.mark.parametrize("size", [4, 7])
def test_the_log_does_not_bring_a_dropped_vector_back(sound, size):
    code = """
with opened(sys.argv[1]) as store:
    store.upsert(points(KEPT[:30]))
    store.drop_vector("ball")
    store.add_vector("ball", VectorSpec(int(sys.argv[2]), "euclid"))
    store.fill_vectors("ball", IDS[:2], np.ones((2, int(sys.argv[2])), np.float32))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run(sample.python(code, sound, size)).returncode == -9
    with opened(sound) as store:
        assert (store.vectors()["ball"].dim, store.count([HasVector("ball")])) == (size, 2)
        np.testing.assert_array_equal(
            store.retrieve(IDS, vectors=["ball"]).vectors["ball"], np.ones((2, size))
        )
        assert sorted(sample.stored_numbers(store, ["image"])) == KEPT
        assert store.find_damage() == []


def test_a_repair_keeps_the_writes_that_only_the_log_has(sound):
    code = """
with opened(sys.argv[1]) as store:
    store.set_payloads(IDS[:2], PAYLOADS[:2])
    store.upsert(points([270]))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run(sample.python(code, sound)).returncode == -9
    sample.zero(next(sound.rglob("vector_storage-image/matrix.dat")))
    with opened(sound) as store:
        assert store.salvage().has_losses
        kept = sample.stored_numbers(store, sample.SPECS)
        assert sorted(kept) == list(range(sample.INDEXED - 5, sample.TOTAL))


def test_a_kill_before_the_log_hears_that_a_vector_is_back(sound):
    """The moment is too short to hit, so the log's mark is put back over that write and the closing one."""
    mark = sample.folder_of(sound) / "shard/wal/first-index"
    with opened(sound) as store:
        store.drop_vector("ball")
        store.add_vector("ball", VectorSpec(7, "euclid"))
    mark.write_text(json.dumps({"ack_index": json.loads(mark.read_text())["ack_index"] - 2}))
    sample.unseal(sound)
    for _ in range(2):
        with opened(sound) as store:
            assert (store.vectors()["ball"].dim, store.count([HasVector("ball")])) == (7, 0)
