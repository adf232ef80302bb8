"""The user's own token, and opening a browser with it."""

import html
import os
import secrets
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import hvdb
from hvdb.errors import InputError, first_line


def token_file(*, read_only: bool) -> Path:
    """A read-only server's token is often made public, so it must open no other."""
    return hvdb.config_root() / ("read-only-token.txt" if read_only else "serve-token.txt")


def own_token(file: Path) -> str:
    """Made once and kept, so that a browser stays signed in across restarts."""
    try:
        if not (file.is_file() and file.read_bytes().strip()):
            _add_token(file)
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
        return file.read_text(encoding="utf-8-sig", errors="replace").split()[0]
    except OSError as error:
        raise InputError(
            f"Cannot keep a token in {file}: {first_line(error)}. Give one with --token or HVDB_TOKEN."
        ) from error


def _add_token(file: Path) -> None:
    """Appended, so that servers which start together all read the same first line."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(file, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        print(secrets.token_urlsafe(24), file=stream)


@contextmanager
def browser_at(url: str, token: str | None) -> Iterator[None]:
    """A token goes by way of a private file, as every user of the machine can read a program's arguments."""
    with tempfile.TemporaryDirectory(prefix="hvdb-") as folder:
        if token:
            file = Path(folder, "open.html")
            target = html.escape(f"{url}?{urlencode({'token': token})}")
            file.write_text(f'<meta http-equiv="refresh" content="0; url={target}">', encoding="utf-8")
            url = file.as_uri()
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        yield
