"""`hvdb serve`"""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer
from typer import Option

from hvdb_cli import completion, options, output, results
from hvdb_cli.options import open_collection


def command(
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    token: Annotated[
        str | None,
        Option(
            "--token",
            envvar="HVDB_TOKEN",
            metavar="SECRET",
            help="What visitors must present. Default: one that hvdb makes and keeps.",
        ),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Let in every user of this machine. Only on a loopback address.")
    ] = False,
    allowed: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="A host name that it is reached by.")
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="Offer only searching and browsing, by the API, with no paths.")
    ] = False,
    fields: Annotated[
        list[str] | None,
        Option(
            metavar="COL,...",
            autocompletion=completion.columns,
            help="With --read-only, the only fields that it knows.",
        ),
    ] = None,
    origins: Annotated[
        list[str] | None,
        Option("--allow-origin", metavar="ORIGIN", help="A site whose pages may call the API. Repeatable."),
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
    hvdb serve --read-only --fields name,price --allow-origin https://shop.example
    """
    from hvdb_cli.web.guard import Access
    from hvdb_cli.web.server import make_app, serve
    from hvdb_cli.web.signing_in import browser_at, own_token, token_file

    if token and no_token:
        raise typer.BadParameter("give either a token (--token or HVDB_TOKEN) or --no-token")
    if fields and not read_only:
        raise typer.BadParameter("--fields needs --read-only")
    sites = [each.lower().removesuffix("/") for each in origins or ()]
    file = None if token or no_token else token_file(read_only=read_only)
    access = Access(host, own_token(file) if file else token or None, allowed or (), sites)
    with open_collection(db, collection, model, device, vector) as photos, ExitStack() as opened:
        photos.info()  # a missing collection is better said here than in the page
        served = photos.showing(results.column_names(fields)) if read_only else photos

        def announce(url: str) -> None:
            summary = {"url": url, "token_file": file and str(file)}
            output.print_result(as_json, summary, f"Serving {collection} at {url}  (Ctrl-C stops it)")
            if file and not as_json:
                print(f"The token is in {file}")
            sys.stdout.flush()
            if browser and not read_only and sys.stdout.isatty():
                opened.enter_context(browser_at(url, access.token))

        serve(make_app(served, access, model), host, port, announce)
