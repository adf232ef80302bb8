"""`hvdb serve` at 100,000 assets on the default model, on loopback.

page      what a visitor waits for in headless Chromium, until the frame that shows it
scroll    the frames while the page scrolls through every asset
clients   one client's latency over HTTP, then eight clients for a minute
"""

import csv
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import psutil
from common import HVDB, clip_texts, distinct_jpegs, parser, row, run_parts, synthetic_vectors
from playwright.sync_api import sync_playwright

import hvdb

ASSETS = 100_000
REPEATS = 7
QUANTILES = {"median frame": 50, "95th percentile": 95, "longest": 100}

# From the last click or key, or else from the start of loading, to the frame after a condition comes true.
STOPWATCH = """
window.started = 0;
for (const kind of ["click", "keydown"]) addEventListener(kind, (event) => (started = event.timeStamp), true);
const frame = () => new Promise(requestAnimationFrame);
const inView = (node) => node.getBoundingClientRect().top < innerHeight;
const until = async (condition) => {
  while (!condition()) await frame();
  await frame();
  return performance.now() - started;
};
performance.setResourceTimingBufferSize(10_000);
const isForHits = (request) => request.name.includes("api/search") || request.name.includes("api/points");
const answers = () => performance.getEntriesByType("resource").filter(isForHits);
const answered = () => Math.max(0, ...answers().map((request) => request.responseEnd - started));
window.watch = (selector) => {
  const hasTiles = () => document.querySelector(selector) && !document.querySelector("main [aria-busy=true]");
  const pictures = () => [...document.querySelectorAll(".tile img")].filter(inView);
  const hasPictures = () => pictures().every((each) => each.complete);
  return until(hasTiles).then(async (tiles) => [answered(), tiles, await until(hasPictures)]);
};
window.watchNext = (selector) => {
  const before = location.href;
  window.timing = until(() => location.href !== before).then(() => watch(selector));
};
window.timing = watch(".tile");
"""
SCROLL = """async (pixels) => {
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
    scrollBy(0, pixels);
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}"""


def library(options):
    """Synthetic vectors with dates, places and ratings. The files are links to 200 JPEGs of 1024 × 768."""
    db, folder = options.work / "library", options.work / "library-files"
    if (db / "done").exists():
        return db
    originals, chance = sorted(distinct_jpegs(options, "web", 200).iterdir()), random.Random(0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    rows = []
    for number in range(ASSETS):
        os.link(originals[number % len(originals)], path := folder / f"{number}.jpg")
        taken = datetime(2005, 1, 1) + timedelta(seconds=chance.randrange(20 * 365 * 86_400))
        town = int(chance.paretovariate(0.5)) % 500
        place = json.dumps([f"Town {town}", f"Region {town % 60}", f"Country {town % 12}"])
        own = [taken.isoformat(), place, chance.randint(1, 5), f"{number:032x}", folder]
        rows.append([number, 0, path, f"album {number % 40}", *own])
    own_names = [f"_hvdb.{name}" for name in ("taken", "place", "rating", "hash", "root")]
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((768, 512), np.float32)).Q.T
    vectors, (names, texts) = synthetic_vectors(options, ASSETS) @ rotation, clip_texts(options.data, "lvis")
    with hvdb.open(db, model="siglip2") as photos, tempfile.TemporaryDirectory() as scratch:
        for batch in (
            slice(10_000),
            slice(10_000, None),
        ):  # the notion comes between, to spare an index build
            with Path(scratch, "rows.csv").open("w", newline="") as table:
                csv.writer(table).writerows([["id", "part", "path", "album", *own_names], *rows[batch]])
            photos.ingest_vectors(vectors[batch], hvdb.Metadata(table.name, "id"))
            if not photos.notions():
                photos.create_notion("things", names[::6], embeddings=texts[::6] @ rotation)
    (db / "done").touch()
    return db


@contextmanager
def served(options):
    """A new server, with no thumbnails yet."""
    command = [*HVDB, "serve", "--db", library(options), "--port", "0", "--no-token", "--json"]
    with tempfile.TemporaryDirectory() as cache:
        for entry in hvdb.cache_root().iterdir():
            if entry.name != "thumbnails":
                Path(cache, entry.name).symlink_to(entry)
        server = psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"HVDB_CACHE": cache})
        try:
            yield json.loads(server.stdout.readline())["url"], server
        finally:
            server.terminate()
            server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def new_tab(browser, url):
    """With nothing in the browser's cache."""
    tab = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    tab.add_init_script(STOPWATCH)
    tab.goto(url)
    return tab


def page(options):
    times = defaultdict(list)

    def timed(name, action, shown=".columns .tile"):
        tab.evaluate("(selector) => watchNext(selector)", shown)
        action()
        times[name].append(tab.evaluate("timing"))
        tab.wait_for_timeout(500)

    with served(options) as (url, _), chromium() as browser:
        for repeat in range(REPEATS + 1):
            tab = new_tab(browser, url)
            times["first screen" if repeat else "first screen of a new server"].append(tab.evaluate("timing"))
            tab.wait_for_timeout(500)
            if repeat:
                tab.get_by_text("Place", exact=True).click()
                town = tab.get_by_role("group", name="Place").get_by_role("checkbox").nth(repeat)
                timed("pick a place", town.click, ".chips ~ * .tile")
                timed("take it off", town.click, ".tile")
                tab.get_by_text("Place", exact=True).click()
                timed("click a tile", tab.locator(".tile > a").nth(repeat).click)
                timed("tick a notion", tab.get_by_role("checkbox", name="things").click, ".steered .tile")
                timed("click a tile, with the notion", tab.locator(".tile > a").nth(5).click)
                tab.locator(".tile").nth(2).hover()
                timed("more like this", tab.get_by_role("button", name="More like").nth(2).click)
                tab.get_by_role("searchbox").press_sequentially(f"{repeat} red cars", delay=100)
                timed("a text, with the notion", lambda: tab.keyboard.press("Enter"))  # noqa: B023
            tab.context.close()
    row("What", "Answered, median ms", "Tiles, median", "Tiles, slowest", "With their pictures, median")
    for name, pairs in times.items():
        answers, tiles, pictures = np.array(pairs).T
        row(
            name,
            *(
                round(each)
                for each in (np.median(answers), np.median(tiles), tiles.max(), np.median(pictures))
            ),
        )


def scroll(options):
    def frames(title):
        times = tab.evaluate(SCROLL, 20)
        quantiles = (f"{name} {np.percentile(times, share):.0f} ms" for name, share in QUANTILES.items())
        row(title, *quantiles, f"{tab.locator('.tile').count()} tiles in the page")

    with served(options) as (url, _), chromium() as browser:
        tab = new_tab(browser, url)
        tab.evaluate("timing")
        frames("from the top")
        start = time.perf_counter()
        while tab.locator(".more").count():
            tab.evaluate("scrollTo(0, document.body.scrollHeight)")
            tab.wait_for_timeout(20)
        row("holding End until all are loaded", f"{time.perf_counter() - start:.0f} s")
        tab.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
        frames("in the middle of all")
        row("the page's JavaScript heap", f"{tab.evaluate('performance.memory.usedJSHeapSize') / 1e6:.0f} MB")


def client(url, seconds, seed):
    """The milliseconds and the status of each notion search by id."""
    keys, results, end = random.Random(seed), [], time.monotonic() + seconds
    with httpx.Client(base_url=url, trust_env=False) as http:
        while time.monotonic() < end and len(results) < 50_000:
            start = time.perf_counter()
            response = http.post(
                "api/search", json={"id": str(keys.randrange(ASSETS)), "notions": {"things": 1}}
            )
            results.append((1000 * (time.perf_counter() - start), response.status_code))
    return results


def report(name, results):
    times, statuses = np.array(results).T
    row(
        name,
        f"{len(times):,} requests",
        f"median {np.median(times):.1f} ms",
        f"p95 {np.percentile(times, 95):.1f} ms",
        f"{(statuses != 200).sum()} errors",
    )


def clients(options):
    with served(options) as (url, server):
        report("one client", client(url, 8, 0))
        with ThreadPoolExecutor(8) as pool:
            running, memory = [pool.submit(client, url, 60, seed) for seed in range(1, 9)], []
            for _ in range(6):
                time.sleep(9.9)
                memory.append((server.memory_info().rss - server.memory_info().shared) / 1e6)
            report("eight clients", [result for each in running for result in each.result()])
        row("MB apart from mapped files, every 10 s", *memory)


if __name__ == "__main__":
    run_parts(parser(__doc__), page, scroll, clients)
