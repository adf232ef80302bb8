"""An embedded collection that threads, processes and forked children use at once."""

import io
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from filelock import FileLock
from stores import sample
from stores.sample import IDS, KEPT, VECTORS, assert_right_answers, opened

from hvdb.errors import StoreError
from hvdb.filters import HasVector
from hvdb.ports import VectorSpec
from hvdb_qdrant.edge.lease import Lease


def run(code, db):
    done = subprocess.run(sample.python(code, db), capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("Traceback")) == (0, 0), done.stderr
    return done.stderr


def test_a_slow_opening_does_not_use_up_the_turn(tmp_path):
    def open_while_another_waits():
        waiter.acquire()
        time.sleep(0.6)  # longer than the shortest turn
        return io.BytesIO()

    waiter = FileLock(tmp_path / "test.queue")
    lease = Lease(tmp_path, "test", open_while_another_waits, tmp_path / "inner")
    with lease.use() as resource:
        pass
    assert not resource.closed
    with FileLock(tmp_path / "test.lock", timeout=60):  # the waiter's turn still comes
        assert resource.closed
    waiter.release()


@pytest.mark.parametrize("parent", ["has searched", "has written", "holds the lease", "has closed"])
def test_a_forked_child_works_from_the_inherited_handle_and_a_new_one(sound, parent):
    code = f"""
from contextlib import nullcontext
with opened(sys.argv[1]) as store:
    assert_right_answers(store)
    if {parent == "has written"}:
        store.upsert(points(KEPT[:9]))
    if {parent == "has closed"}:
        store.close()
    with store.exclusive() if {parent == "holds the lease"} else nullcontext():
        child = os.fork()
    if not child:
        assert_right_answers(store)
        with opened(sys.argv[1]) as new:
            assert_right_answers(new)
            new.delete(IDS[:1])
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    assert_right_answers(store, KEPT[1:])
    assert store.find_damage() == []
"""
    run(code, sound)


def test_a_pool_of_forked_workers_searches_while_a_thread_does(sound):
    code = """
import multiprocessing, threading
with opened(sys.argv[1]) as store:
    def nearest(number):
        return store.search("ball", VECTORS["ball"][[number]], 1)[0].ids[0]
    def keep_searching():
        while not done.is_set():
            nearest(0)
    done = threading.Event()
    nearest(0)
    (thread := threading.Thread(target=keep_searching)).start()
    try:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(nearest, KEPT[:6]) == [IDS[n] for n in KEPT[:6]]
    finally:
        done.set()
        thread.join()
    assert store.find_damage() == []
"""
    run(code, sound)


def test_a_forked_child_leaves_the_index_build_to_an_ordinary_process(sound):
    code = """
import signal
with opened(sys.argv[1]) as store:
    assert_right_answers(store)
    if not (child := os.fork()):
        signal.alarm(30)
        store.upsert(points(KEPT))
        store.index_field(("other",), "text")
        store.optimize(even_if_small=True)
        assert_right_answers(store)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    store.optimize(even_if_small=True)
    assert_right_answers(store)
"""
    assert run(code, sound).count("a forked process cannot build their index") == 1


def test_a_child_that_outlives_its_parent_does_not_keep_the_lock(sound):
    code = """
with opened(sys.argv[1]) as store:
    store.count()
    if not os.fork():
        sys.stdin.read()
        os._exit(0)
    os.kill(os.getpid(), 9)
"""
    with subprocess.Popen(sample.python(code, sound), stdin=subprocess.PIPE) as parent:
        assert parent.wait() == -9
        run("with opened(sys.argv[1]) as store: assert_right_answers(store)", sound)


def test_a_script_that_never_closes_leaves_its_writes_sealed(sound):
    run("store = opened(sys.argv[1]).thing; store.upsert(points(KEPT[:5]))", sound)
    sample.zero(next(sound.rglob("vector_storage-ball/vectors/chunk_0.mmap")))
    with opened(sound) as store:
        assert len(store.find_damage()) == 1


def test_reading_a_vector_that_another_process_dropped(sound):
    with opened(sound) as store:
        assert_right_answers(store)
        run("with opened(sys.argv[1]) as store: store.drop_vector('ball')", sound)
        for read in (
            lambda: store.search("ball", VECTORS["ball"][:1], 3),
            lambda: store.retrieve(IDS, vectors=["ball"]),
            lambda: list(store.scroll(vectors=["ball"])),
            lambda: store.count([HasVector("ball")]),
        ):
            with pytest.raises(StoreError, match="no vector 'ball'"):
                read()


def test_searching_while_a_thread_replaces_the_vector(sound):
    def replace_again_and_again(store):
        for size in (7, 4, 7, 4):
            store.drop_vector("ball")
            store.add_vector("ball", VectorSpec(size, "euclid"))
            store.fill_vectors("ball", IDS, np.full((len(IDS), size), size, np.float32))

    with opened(sound) as store, ThreadPoolExecutor(1) as thread:
        store.drop_vector("ball")
        replacing = thread.submit(replace_again_and_again, store)
        while not replacing.done():
            with suppress(StoreError):
                (found,) = store.search("ball", VECTORS["ball"][:1], 3)
                assert set(found.vectors["ball"].flat) <= {4}
        replacing.result()
        assert store.count([HasVector("ball")]) == len(KEPT)
