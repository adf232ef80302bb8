"""The read stage on real Ray nodes, on loopback."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import servers
from helpers import HVDB, PIXELS, counts, everything, picture, save_pictures, swap
from media.makers import write_video, xmp

import hvdb
from hvdb import progress
from hvdb.errors import InputError
from hvdb_ray.cluster import Crew, crew_for

pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two nodes, each with an empty cache of its own and no way to a model hub."""
    caches = [tmp_path_factory.mktemp("cache") for _ in range(2)]
    with patch.dict(os.environ, servers.RAY_ENVIRONMENT), servers.ray_cluster(*caches) as (address, pid):
        yield address, psutil.Process(pid), caches


def workers_under(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "ray::MapWorker" in " ".join(child.cmdline()) else []
    return found


def assert_same_assets(photos, expected, tmp_path):
    assert {key: photos.parts(key) for key in everything(photos)} == {
        key: expected.parts(key) for key in everything(expected)
    }
    for name, each in (("ours", photos), ("expected", expected)):
        each.export(vectors=tmp_path / f"{name}.npy", metadata=tmp_path / f"{name}.csv")
    assert (tmp_path / "ours.csv").read_text() == (tmp_path / "expected.csv").read_text()
    assert (np.load(tmp_path / "ours.npy") * np.load(tmp_path / "expected.npy")).sum(axis=1).min() > 0.99


def test_two_nodes_give_a_plain_ingests_assets_though_a_worker_is_killed(
    cluster, db, tmp_path, caplog, capfd
):
    address, nodes, caches = cluster
    folder = tmp_path / "photos"
    files = save_pictures(folder, 100)
    write_video(folder / "film.mp4", [picture(1000), picture(1001)])
    (folder / "0.xmp").write_bytes(xmp('xmp:Rating="4"'))
    (folder / "1.xmp").write_bytes(b"<damaged")
    (folder / "broken.jpg").write_bytes(b"no picture")
    rows = [{"sku": f"S{number // 2}", "image": str(file)} for number, file in enumerate(files[:20])]
    catalogue, killed = hvdb.Metadata(rows, "sku"), []

    @contextmanager
    def kill_a_worker_midway(description, total):
        def advance(done):
            if description == "Embedding" and not killed and len(workers := workers_under(nodes)) == 2:
                killed.append(workers[0])
                workers[0].kill()

        yield advance

    with hvdb.open(db, model="lite") as photos, hvdb.open(tmp_path / "plain", model="lite") as plain:
        expected = plain.ingest(folder, metadata=catalogue, precision="fp32")
        caplog.clear()
        progress.show_with(kill_a_worker_midway)
        report = photos.ingest(folder, metadata=catalogue, precision="fp32", ray=address)
        progress.show_with(None)
        assert killed
        assert "Ray: A worker died" in caplog.text
        assert capfd.readouterr().out == ""
        assert report == expected
        assert counts(report) == {"added": 91, "failed": 1}
        assert "1.xmp' was not read" in caplog.text
        assert_same_assets(photos, plain, tmp_path)
        assert counts(photos.ingest(folder)) == {"unchanged": 91, "failed": 1}

        received = [file for cache in caches for file in cache.glob("received/*/image.onnx")]
        assert received
        written = [file.stat().st_mtime_ns for file in received]
        assert not [bundle for cache in caches for bundle in cache.glob("models/*")]
        swap(files[0], files[2])
        files[30].rename(folder / "moved.jpg")
        shutil.copy(files[31], folder / "copy.jpg")
        picture(2000, (30, 30)).save(files[32])
        # Only the edited picture is small enough to be decoded, and only it has to be.
        report = photos.ingest(folder, max_pixels=1000, ray=address)
        assert counts(report) == {"added": 1, "updated": 1, "moved": 3, "unchanged": 87, "failed": 1}
        assert report == plain.ingest(folder)
        assert_same_assets(photos, plain, tmp_path)
        assert [file.stat().st_mtime_ns for file in received] == written


def test_ray_local_reads_urls_and_stays_on_loopback(db, tmp_path):
    pytest.importorskip("aiohttp")
    save_pictures(tmp_path / "site", 20)
    addresses, commands = set(), set()
    with servers.web_server(tmp_path / "site") as site:
        command = [*HVDB, "ingest", site, "--model", PIXELS, "--ray", "local", "--json"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        environment["RAY_AUTH_TOKEN"] = servers.RAY_ENVIRONMENT["RAY_AUTH_TOKEN"]
        with psutil.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            started = set()
            while process.poll() is None:
                with suppress(psutil.Error):
                    started.update(process.children(recursive=True))
                for each in (process, *started):
                    with suppress(psutil.Error):
                        commands.update(Path(word).name for word in each.cmdline()[:3])
                        addresses.update(end.ip for one in each.net_connections() for end in one[3:5] if end)
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.5)
            out, err = process.communicate()
    assert json.loads(out)["added"] == 20, err
    assert [
        line for line in err.splitlines() if not re.match(rb"Embedding|Starting|int8|.*log level", line)
    ] == []
    assert "raylet" in commands
    assert "dashboard.py" not in commands
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert psutil.wait_procs(started, timeout=30)[1] == []


def test_addresses_that_cannot_work(quick, tmp_path):
    save_pictures(tmp_path / "photos", 1)
    with servers.free_ports() as ports:
        for address, cause in (
            ("ray://127.0.0.1:7599", "does not work through ray://"),
            ("photos", "or HOST:PORT"),
            (f"127.0.0.1:{ports[0]}", "Cannot join Ray"),
        ):
            with pytest.raises(InputError, match=cause):
                quick.ingest("photos", ray=address)


@pytest.mark.parametrize(
    ("machines", "device", "precision", "expected"),
    [
        ([(2, 0)], "auto", "auto", Crew(1, 2, 0)),
        ([(1, 0), (1, 0)], "auto", "auto", Crew(2, 1, 0)),
        ([(0, 0), (64, 0), (64, 0)], "auto", "auto", Crew(16, 8, 0)),
        ([(12, 0)], "auto", "auto", Crew(2, 6, 0)),
        ([(4, 0), (64, 8), (12, 1)], "auto", "auto", Crew(9, 8, 1)),
        ([(16, 1)], "cpu", "auto", Crew(2, 8, 0)),
        ([(16, 1)], "auto", "int8", Crew(2, 8, 0)),
    ],
)
def test_a_worker_for_each_gpu_or_group_of_cores(machines, device, precision, expected):
    assert crew_for([{"CPU": cores, "GPU": gpus} for cores, gpus in machines], device, precision) == expected


def test_cuda_on_a_cluster_with_no_gpu():
    with pytest.raises(InputError, match="has no GPU"):
        crew_for([{"CPU": 8}], "cuda", "auto")
