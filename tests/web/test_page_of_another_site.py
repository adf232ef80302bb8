"""The recipe for a shop's site, as it is written, in a browser."""

import json
import re
import shlex
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from helpers import HVDB, ROOT, save_pictures

import hvdb


def test_another_origin_gets_related_products_that_follow_the_stock(browser, quick, tmp_path):
    section = (ROOT / "docs/recipes.md").read_text("utf-8").split("on a shop's site")[1]
    command, script = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    files = save_pictures(tmp_path / "products", 8)

    def stock(*sold_out):
        rows = [f"S{n},{file},mug,c{n},Men,{int(f'S{n}' not in sold_out)}" for n, file in enumerate(files)]
        Path("catalog.csv").write_text("\n".join(["sku,path,type,color,gender,stock", *rows]))

    stock()
    quick.ingest("products", metadata=hvdb.Metadata("catalog.csv", "sku"))
    quick.create_notion("type", ["a", "b"], embeddings=np.eye(2, quick.info().dim))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        arguments = shlex.split(command.replace("https://shop.example", origin))[1:]
        with subprocess.Popen([*HVDB, *arguments, "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
            try:
                said = json.loads(server.stdout.readline())
                assert Path(said["token_file"]).name == "read-only-token.txt"
                place = [said["url"].rstrip("/"), Path(said["token_file"]).read_text().strip()]
                page = browser.new_page()
                page.goto(origin)
                related = partial(
                    page.evaluate, f"async ([hvdb, token]) => {{ {script}; return skus; }}", place
                )
                before = related()
                stock(before[0])
                quick.refresh()
                after = related()
                page.close()
            finally:
                server.terminate()
                site.shutdown()
    assert (len(before), len(after)) == (4, 4)
    assert before[0] not in after
