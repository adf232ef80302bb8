import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
import real_qdrant as real
from helpers import PIXELS, ROOT, SHARED, Factors

import hvdb
from hvdb import progress, registry

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests load ONNX Runtime before hvdb does


@pytest.fixture(scope="session", autouse=True)
def model_cache(request, tmp_path_factory):
    """Exports are kept between runs, until the code that makes them changes."""
    sources = sorted([*ROOT.glob("onnx/hvdb_onnx/**/*.py"), *ROOT.glob("hvdb/training/[abt]*.py")])
    version = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]
    cache = request.config.cache.mkdir("hvdb") / version
    for stale in set(cache.parent.iterdir()) - {cache}:
        shutil.rmtree(stale, ignore_errors=True)  # another worker may be at it too
    for name in ("HVDB_MODEL", "HVDB_COLLECTION", "HVDB_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(HVDB_CACHE=str(cache), HVDB_DB=str(tmp_path_factory.mktemp("unused")))
    return cache


@pytest.fixture(autouse=True)
def plain_logging():
    yield
    progress.log.handlers, progress.log.propagate = [], True
    progress.log.setLevel(logging.NOTSET)
    progress.show_with(None)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("set HVDB_TEST_DATA to the public evaluation data")
    return SHARED


@pytest.fixture(scope="session")
def demo_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "photos"
    subprocess.run([sys.executable, ROOT / "examples/make_photos.py", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def demo_database(demo_photos):
    """The demo photos, embedded by the real `lite`, with a colour notion."""
    db = demo_photos.with_name("db")
    with hvdb.open(db, model="lite") as photos:
        photos.ingest(demo_photos)
        photos.create_notion("colors", ROOT / "examples/colors.txt")
    return db


@pytest.fixture
def db(tmp_path, monkeypatch):
    """The command line's database, not yet made."""
    monkeypatch.setenv("HVDB_DB", str(tmp_path / "db"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "db"


@pytest.fixture
def demo(demo_database, db):
    """A copy of the demo database, open."""
    with hvdb.open(demo_database) as source, hvdb.open(db) as photos:
        source.copy_to(photos)
        source.close()
        yield photos


@pytest.fixture
def library(db):
    with hvdb.open(db, model="lite") as photos:
        yield photos


@pytest.fixture
def quick(db):
    """A new collection on a model that takes no time."""
    with hvdb.open(db, model=PIXELS) as photos:
        yield photos


@pytest.fixture
def factors():
    return Factors()


@pytest.fixture
def catalogue(factors, db, tmp_path):
    """600 vectors with a colour and a shape, and a notion for each."""
    with hvdb.open(db) as photos:
        factors.fill(photos, tmp_path)
        yield photos


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("hvdb_qdrant.server.connection._backoff", lambda state: 0)


@pytest.fixture
def server():
    from loopback_qdrant import LoopbackQdrant

    with LoopbackQdrant() as running:
        yield running


@pytest.fixture
def real_qdrant(tmp_path):
    """Starts a Qdrant with the given settings."""
    if not real.BINARY:
        pytest.skip("set HVDB_TEST_QDRANT_BINARY to Qdrant's program")
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(real.RealQdrant(tmp_path / "qdrant", **settings))


@pytest.fixture(params=["loopback", pytest.param("real", marks=pytest.mark.server)])
def qdrant(request):
    """Starts a server with the given settings: the stand-in, and then a real one."""
    from loopback_qdrant import LoopbackQdrant

    with ExitStack() as running:
        if request.param == "real":
            yield request.getfixturevalue("real_qdrant")
        else:
            yield lambda **settings: running.enter_context(LoopbackQdrant(**settings))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A folder with the files cert and key, for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def rest_node(tmp_path_factory):
    with real.RealQdrant(tmp_path_factory.mktemp("rest")) as node:
        yield node.url


@pytest.fixture(scope="session")
def grpc_node(tmp_path_factory, certificate):
    with real.guarded_over_grpc(tmp_path_factory.mktemp("grpc"), certificate) as client:
        yield client


@pytest.fixture(scope="session")
def three_nodes(tmp_path_factory):
    with real.cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes[0].url


@pytest.fixture
def your_server():
    return os.environ.get("HVDB_TEST_QDRANT_URL") or pytest.skip(
        "set HVDB_TEST_QDRANT_URL to a Qdrant server"
    )


SERVERS = [
    pytest.param(name, marks=pytest.mark.server)
    for name in ["your_server", *(["rest_node", "grpc_node", "three_nodes"] if real.BINARY else [])]
]


def place_on(request):
    database, name = request.getfixturevalue(request.param), f"hvdb-test-{uuid.uuid4().hex[:8]}"
    yield database, name
    registry.open_store(database, name, hvdb.Connection()).drop()


@pytest.fixture(params=SERVERS)
def on_a_server(request):
    """A real server and a free collection name."""
    yield from place_on(request)


@pytest.fixture(params=["edge", "local mode", "loopback", *SERVERS])
def anywhere(request, tmp_path):
    """A database and a free collection name, on each kind of store."""
    if request.param == "edge":
        yield tmp_path / "db", "test"
    elif request.param == "loopback":
        yield request.getfixturevalue("server").url, "test"
    elif request.param == "local mode":
        from qdrant_client import QdrantClient

        yield QdrantClient(":memory:"), "test"
    else:
        yield from place_on(request)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfdbinary, db):
    from hvdb_cli.main import main

    def run(*arguments, status=0):
        capfdbinary.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([os.fspath(each) if isinstance(each, Path) else str(each) for each in arguments])
        outcome = Outcome(exit.value.code, *map(os.fsdecode, capfdbinary.readouterr()))
        assert outcome.status == status, outcome.err
        if status == 1:
            assert "Traceback" not in outcome.err
        return outcome

    return run
