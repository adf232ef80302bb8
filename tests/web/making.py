"""A small library with dates, places, products and a video, and a way to serve a collection."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient
from helpers import PIXELS, picture
from media.makers import exif, write_video, xmp

import hvdb
from hvdb_cli.web.guard import Access
from hvdb_cli.web.server import make_app

ROME = {
    "GPSLatitude": (41, 53, 36),
    "GPSLatitudeRef": "N",
    "GPSLongitude": (12, 28, 58),
    "GPSLongitudeRef": "E",
}
OSLO = {
    "GPSLatitude": (59, 54, 46),
    "GPSLatitudeRef": "N",
    "GPSLongitude": (10, 44, 46),
    "GPSLongitudeRef": "E",
}
LONG_NAME = "_".join(["measurement"] * 17)[:200]
FORMULA = '=HYPERLINK("x")'
PRODUCTS = [
    {"sku": "boot", "image": ["boot-1.jpg", "boot-2.jpg", "boot-3.jpg"], "color": "blue", "price": 80},
    {"sku": "hat", "image": ["hat.jpg"], "color": "Blue", "price": 15, LONG_NAME: "some seven inches across"},
    {"sku": "scarf", "image": ["scarf.jpg"], "color": 'red, "warm"', "price": 15, "note": FORMULA},
]


def make_album(folder, db):
    """Twelve photos from 2021 to 2023 (0 to 3 from Rome, 4 and 5 from Oslo), a video, and PRODUCTS."""
    folder.mkdir()
    for number in range(12):
        taken = {"DateTimeOriginal": f"{2021 + number % 3}:{number + 1:02}:05 10:00:00"}
        place = ROME if number < 4 else OSLO if number < 6 else None
        rating = xmp(f'xmp:Rating="{5 if number % 4 == 0 else 3}"')
        picture(number).save(folder / f"{number}.jpg", exif=exif(taken, place), xmp=rating)
    write_video(folder / "clip.webm", [picture(seed) for seed in (20, 21, 22)], seconds=3, codec="libvpx")
    rows = []
    for product in PRODUCTS:
        for name in product["image"]:
            picture(30 + len(rows), (40, 160)).save(folder / name)
            rows.append(dict.fromkeys([LONG_NAME, "note"]) | product | {"image": str(folder / name)})
    with hvdb.open(db, model=PIXELS) as photos:
        photos.ingest(folder, metadata=hvdb.Metadata(rows, "sku", list_columns=""), videos=True)


def client_of(photos):
    return TestClient(make_app(photos, Access()), base_url="http://127.0.0.1")


@contextmanager
def serving(photos, token=None, **access):
    """The real server, in this process, on a free port of the loopback."""
    config = uvicorn.Config(
        make_app(photos, Access(token=token, **access)), log_config=None, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
