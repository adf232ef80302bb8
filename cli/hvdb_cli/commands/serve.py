"""`hvdb serve`"""

import sys
import threading
import webbrowser
from typing import Annotated

from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but this machine's own needs --token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    token: Annotated[
        str | None,
        Option("--token", envvar="HVDB_TOKEN", metavar="SECRET", help="What visitors must present."),
    ] = None,
    allowed: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="A host name that it is reached by.")
    ] = None,
    browser: Annotated[
        bool, Option("--open/--no-open", help="Open a browser, when run from a terminal.")
    ] = True,
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Other commands keep working on the same database meanwhile.

    \b
    hvdb serve --port 8765
    """
    from hvdb_cli.web.guard import Access
    from hvdb_cli.web.server import make_app, serve

    access = Access(host, token, allowed or ())
    with open_collection(db, collection, model, device, vector) as photos:
        photos.info()  # a missing collection is better said here than in the page

        def announce(url: str) -> None:
            output.print_result(as_json, {"url": url}, f"Serving {collection} at {url}  (Ctrl-C stops it)")
            sys.stdout.flush()
            if browser and sys.stdout.isatty() and not token:
                threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

        serve(make_app(photos, access, model), host, port, announce)
