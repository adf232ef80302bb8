"""`make demo`: the three commands, then plain and notion results side by side.

python examples/demo.py [PHOTOS]
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from make_photos import make_photos

from hvdb.text import printable
from hvdb.training.hub import DownloadError
from hvdb_cli import display
from hvdb_cli.output import print_table
from hvdb_onnx import export_model


def hvdb(*arguments: object) -> str:
    words = list(map(str, arguments))
    print(f"\n$ hvdb {printable(shlex.join(words))}", flush=True)
    done = subprocess.run([sys.executable, "-m", "hvdb_cli", *words], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    if "--json" not in words:
        print(done.stdout, end="")
    return done.stdout


def can_download(model: str) -> bool:
    display.install()
    try:
        export_model(model)
    except DownloadError as error:
        print(f"{error.cause}\n\nThe demo goes on with the small model `lite`, whose results are rougher.")
        return False
    return True


def main(own_photos: str | None) -> None:
    Path("demo").mkdir(exist_ok=True)
    photos = Path(own_photos or "demo/photos").expanduser()
    if not own_photos and not photos.exists():
        make_photos(photos)
    name = "own-" + hashlib.sha256(os.fsencode(photos.absolute())).hexdigest()[:8] if own_photos else "demo"
    model_flags = []
    if not can_download(os.environ.get("HVDB_MODEL") or "siglip2"):
        name, model_flags = f"{name}-lite", ["--model", "lite"]
        os.environ.pop("HVDB_MODEL", None)
    os.environ.update(HVDB_DB="demo/db", HVDB_COLLECTION=name)
    hvdb("ingest", photos, *model_flags)
    hvdb(
        "notion", "create", "--prompts", os.path.relpath(Path(__file__).with_name("colors.txt")), "--replace"
    )
    query = photos / "cat-blue.jpg"
    if own_photos:
        query = json.loads(hvdb("search", "--text", "something colourful", "-k", 1, "--json"))["hits"][0][
            "path"
        ]
    plain, by_colour = (
        json.loads(hvdb("search", query, "-k", 5, *more, "--json"))["hits"]
        for more in ([], ["--notion", "colors", "--sheet", "demo/result.png"])
    )
    print()
    rows = (
        [Path(a["path"]).name, Path(b["path"]).name, b["prompt"]]
        for a, b in zip(plain, by_colour, strict=True)
    )
    print_table(["plain", "--notion colors", "nearest prompt"], rows)
    print(f"\nSee demo/result.png, or look around with: .venv/bin/hvdb serve --db demo/db -c {name}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
