"""What a URL may be, and file systems other than S3."""

import io
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pytest
import servers
from helpers import counts, everything, save_pictures

from hvdb.errors import InputError
from hvdb.sources.remote import allowed, reading
from hvdb.sources.remote.failures import Unreachable, as_os_error


@pytest.fixture
def site(tmp_path):
    pytest.importorskip("aiohttp")
    with servers.web_server(tmp_path / "site") as url:
        yield url


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    yield system
    system.rm("/library", recursive=True)


def test_a_web_servers_index_pages(site, quick, tmp_path):
    folder = tmp_path / "site" / "photos"
    save_pictures(folder, 3)
    save_pictures(folder / "day one", 2, start=3)
    assert counts(quick.ingest(f"{site}/photos/")) == {"added": 5}
    assert quick.thumbnail(f"{site}/photos/day%20one/3.jpg")
    assert quick.search(f"{site}/photos/0.jpg?width=100", k=1)[0].path == f"{site}/photos/0.jpg"

    (folder / "day one" / "index.html").write_text("<p>Back soon.</p>")
    os.remove(folder / "0.jpg")
    assert counts(quick.refresh(prune=True)) == {"unchanged": 2, "removed": 1}
    assert quick.info().points == 4
    assert counts(quick.ingest(f"{site}/photos/day%20one/4.jpg")) == {"unchanged": 1}


def test_apaches_index_pages_leave_apostrophes_and_ampersands_unencoded(site, quick, tmp_path):
    folder = tmp_path / "site" / "photos"
    for seed, name in enumerate(["Ann's", "R&D", "sub"]):
        save_pictures(folder / name, 1, start=seed)
    links = ["?C=N;O=D", "/", "Ann's/", "R&amp;D/", "/photos/sub/", "mailto:a@b.c", "http://["]
    (folder / "index.html").write_text("".join(f'<A HREF="{link}">x</A>' for link in links))
    assert counts(quick.ingest(f"{site}/photos")) == {"added": 3}
    assert f"{site}/photos/R&D/1.jpg" in everything(quick)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError("Forbidden: b/bucket/o\nThe caller lacks storage.objects.list"), PermissionError),
        (type("HttpError", (Exception,), {"code": 401})("Invalid Credentials"), PermissionError),
        (type("HttpResponseError", (Exception,), {"status_code": 403})("Not authorized"), PermissionError),
        (type("ResourceNotFoundError", (Exception,), {"status_code": 404})("No blob"), FileNotFoundError),
        (type("HttpResponseError", (Exception,), {"status_code": 503})("Busy"), Unreachable),
    ],
)
def test_a_refusal_in_the_form_of_gcs_or_azure_is_no_outage(error, expected):
    assert type(as_os_error(error, "gs://bucket/a.jpg")) is expected


def test_excludes_follow_a_library_to_a_server_and_on_it(site, quick, tmp_path):
    save_pictures(tmp_path / "lib/2020", 3)
    save_pictures(tmp_path / "lib/private", 2, start=3)
    quick.ingest("lib", exclude=["lib/private"])
    os.renames("lib", "site/photos")
    assert counts(quick.ingest(f"{site}/photos")) == {"added": 3}
    quick.remove("lib")
    os.renames("site/photos", "site/archive/old")
    assert counts(quick.ingest(f"{site}/archive")) == {"added": 3}


def test_a_remembered_catalogue_is_fetched_only_for_the_user_who_named_it(
    site, cli, quick, tmp_path, new_process, monkeypatch
):
    save_pictures(tmp_path / "lib", 1)
    (tmp_path / "site").mkdir(exist_ok=True)
    (tmp_path / "site/c.csv").write_text("sku,image,price\nA,0.jpg,1")
    quick.ingest("lib")
    cli("ingest", "lib", "--metadata", f"{site}/c.csv?signature=secret", "--id-column", "sku")
    (tmp_path / "site/c.csv").write_text("sku,image,price\nA,0.jpg,2")
    assert counts(quick.refresh()) == {"unchanged": 1}  # a signed URL is not remembered
    cli("ingest", "lib", "--metadata", f"{site}/c.csv", "--id-column", "sku")
    (tmp_path / "site/c.csv").write_text("sku,image,price\nA,0.jpg,3")
    new_process()
    assert (quick.refresh().updated, quick.get("A").payload["price"]) == (1, 3)
    monkeypatch.setenv("HVDB_CONFIG", str(tmp_path / "another user"))
    new_process()
    assert "not ingested this catalogue" in quick.refresh().failed[0].reason


def test_a_site_that_leads_back_to_itself_ends(site, quick, tmp_path):
    save_pictures(tmp_path / "site", 1)
    for name in ("here", "again"):
        (tmp_path / "site" / name).symlink_to(".")
    assert counts(quick.ingest(site)) == {"added": 1, "failed": 2}


def test_a_file_system_with_no_etags(memory, quick, tmp_path):
    save_pictures(tmp_path / "photos" / "sub", 3)
    memory.put(str(tmp_path / "photos"), "/library/photos", recursive=True)
    assert counts(quick.ingest("memory://library/photos")) == {"added": 3}
    memory.mv("/library/photos/sub/0.jpg", "/library/photos/moved.jpg")
    memory.rm("/library/photos/sub/1.jpg")
    assert counts(quick.refresh(prune=True)) == {"moved": 1, "unchanged": 1, "removed": 1}


def test_settings_that_cannot_be_written_stop_no_ingest(memory, quick, tmp_path, caplog):
    memory.put(str(save_pictures(tmp_path, 1)[0]), "/library/a.jpg")
    (tmp_path / "settings").touch()
    assert counts(quick.ingest("memory://library")) == {"added": 1}
    assert "Later commands will not fetch from memory://library" in caplog.text


def test_a_file_url_is_its_path(quick, tmp_path):
    (file,) = save_pictures(tmp_path / "my photos", 1)
    quick.ingest(file.parent.as_uri())
    assert list(everything(quick)) == [str(file)]
    assert quick.search(file.as_uri()) == []  # it is its own query


def test_reading_in_pieces_is_as_reading_a_file(memory, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_PIECE", 20_000)
    monkeypatch.setattr(reading, "_FIRST_PIECE", 700)
    random = np.random.default_rng(0)
    memory.pipe("/library/file", content := random.bytes(100_000))
    allowed.allow("memory://library")
    with reading.open_remote("memory://library/file") as remote:
        local = io.BytesIO(content)
        for offset, length, whence in random.integers(0, (110_000, 30_000, 3), (300, 3)).tolist():
            move = (offset, offset % 500, -(offset % 100_000))[whence], whence
            assert (remote.seek(*move), remote.read(length)) == (local.seek(*move), local.read(length))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://bucket/photos/a/b.jpg", True),
        ("s3://bucket/photos/a..b.jpg", True),
        ("s3://bucket/photos-private/a.jpg", False),
        ("s3://bucket/a.jpg", False),
        ("s3://bucket/photos/../private/a.jpg", False),
        ("http://127.0.0.1:7500/a.jpg", True),
        ("http://127.0.0.1:7500/%2e%2E/a.jpg", False),
        ("http://127.0.0.1:7500/..%5Ca.jpg", False),
        ("http://127.0.0.1:7500/..?a.jpg", False),
        ("http://127.0.0.1:7500/.\t./a.jpg", False),
        ("http://127.0.0.1:7500@127.0.0.1:7501/a.jpg", False),
        ("http://127.0.0.1:75001/a.jpg", False),
        ("simplecache::s3://bucket/photos/a.jpg", False),
    ],
)
def test_what_lies_under_an_ingested_url(url, expected):
    allowed.remember(["s3://bucket/photos", "http://127.0.0.1:7500"])
    assert allowed.is_allowed(url) == expected


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("memory://KEY:hunter2@bucket/photos", "must hold no key"),
        ("memory://KEY:hunter2/more@bucket/photos", "must hold no key"),
        ("memory://hunter2@bucket/photos", "must hold no key"),
        ("ftp://me:hunter2@127.0.0.1:7599/photos", "FSSPEC_FTP_PASSWORD"),
        ("http://127.0.0.1:7599/photos?signature=hunter2", "without it"),
        ("zip://photos::memory://library/a.zip", "no archives"),
        ("simplecache::memory://library", "no chained"),
        ("memory://library/../photos", r"\.\."),
        ("memory://", "no bucket"),
        ("memory:///photos", "no bucket"),
        ("nothing://bucket/photos", "knows no nothing://"),
    ],
)
def test_urls_that_are_refused(typed, cause, quick):
    with pytest.raises(InputError, match=cause) as raised:
        quick.ingest(typed)
    assert "hunter2" not in str(raised.value)


def test_no_other_message_shows_a_secret(site, cli, quick, tmp_path):
    quick.ingest(save_pictures(tmp_path / "site", 1))
    (tmp_path / "site" / "text.jpg").write_text("no picture")
    with_login = site.replace("//", "//me:hunter2@")
    for typed in (f"{site}/none.jpg?sig=hunter2", f"{site}/text.jpg?sig=hunter2", f"{with_login}/0.jpg"):
        for command in (["search"], ["remove"], ["ingest", "site", "--metadata"]):
            assert "hunter2" not in cli(*command, typed, status=1).err


def test_a_signed_url_is_searched_with_and_never_shown(site, cli, quick, tmp_path):
    quick.ingest(save_pictures(tmp_path / "site", 2))
    signed = f"{site}/0.jpg?name=UTF-8''a&sig=hunter2"
    (tmp_path / "rows.csv").write_text(f"sku,image\na,site/0.jpg\nb,site/1.jpg|{signed}\n")
    for arguments, status in [
        (["search", signed, "site/1.jpg"], 0),
        (["search", signed, "--json"], 0),
        (["search", "--like", signed, "--json"], 0),
        (["list", "--where", f"path={signed}"], 0),
        (["search", "--id", signed], 1),
        (["search", "site/1.jpg", "--notion", signed], 1),
        (["search", "site/1.jpg", "-k", signed], 2),
        (["info", signed], 2),
        (["ingest", "site", "--metadata", "rows.csv"], 0),
        (["ingest", "site", "--metadata", "rows.csv", "--json"], 0),
    ]:
        outcome = cli(*arguments, status=status)
        assert "0.jpg?" in outcome.out + outcome.err, arguments
        assert "hunter2" not in outcome.out + outcome.err, arguments
    for name, url in (("first.png", signed), ("second.png", f"{site}/0.jpg?other")):
        cli("search", url, "--sheet", name)
    assert (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()


@contextmanager
def redirecting(folder, redirects):
    """Serves the folder, but for the paths in `redirects`. Yields its URL and the paths asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            asked.append(self.path)
            if self.path not in redirects:
                return super().send_head()
            self.send_response(302)
            self.send_header("Location", redirects[self.path])
            self.end_headers()
            return None

        def log_message(self, *arguments):
            """Keeps quiet."""

    with ThreadingHTTPServer((servers.HOST, 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://{servers.HOST}:{server.server_port}", asked
        finally:
            server.shutdown()


def test_a_redirect_is_followed_only_to_an_allowed_place(quick, tmp_path):
    pytest.importorskip("aiohttp")
    save_pictures(tmp_path / "site/photos/sub", 1)
    save_pictures(tmp_path / "site/photos", 7)
    save_pictures(tmp_path / "site/private", 1, start=50)
    redirects = {}
    with (
        redirecting(tmp_path / "site", redirects) as (site, asked),
        redirecting(tmp_path / "site", {}) as (other, asked_of_other),
    ):
        redirects |= {
            "/photos/1.jpg": "0.jpg?size=large",
            "/photos/2.jpg": "../private/50.jpg",
            "/photos/3.jpg": f"{other}/private/50.jpg?sig=hunter2",
            "/photos/4.jpg": "3.jpg",
            "/photos/5.jpg": "/photos/%2e%2e/private/50.jpg",
            "/photos/sub/": f"{other}/photos/sub/",
        }
        report = quick.ingest(f"{site}/photos")
        assert counts(report) == {"added": 3, "failed": 5}
        assert all("redirects to" in each.reason and "hunter2" not in each.reason for each in report.failed)
        with pytest.raises(InputError, match="redirects to"):
            quick.search(f"{site}/photos/3.jpg")
        assert not asked_of_other and not any("private" in path for path in asked)

        allowed.remember([other])
        assert counts(quick.refresh()) == {"added": 3, "unchanged": 3, "failed": 2}


@pytest.mark.parametrize(
    ("missing", "arguments", "advice"),
    [
        ("s3fs", ["s3://bucket/photos"], "pip install 'hvdb[remote]'"),
        ("gcsfs", ["gs://bucket/photos"], "pip install 'fsspec[gcs]'"),
        ("ray", [".", "--ray", "local"], "pip install 'hvdb[ray]'"),
    ],
)
def test_a_missing_extra_names_its_command(missing, arguments, advice, db):
    program = f"import sys; sys.modules[{missing!r}] = None; from hvdb_cli.main import main; main()"
    ended = subprocess.run(
        [sys.executable, "-c", program, "ingest", *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert ended.stderr.endswith(f"Install it with: {advice}\n")
