"""`hvdb mcp`"""

from importlib.util import find_spec

from hvdb.errors import InputError
from hvdb_cli import options
from hvdb_cli.options import open_collection


def command(
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
) -> None:
    """An assistant starts this itself, and speaks the Model Context Protocol on stdin and stdout.

    \b
    hvdb mcp -c photos
    """
    if not find_spec("mcp"):
        raise InputError('This needs the extra "mcp". In hvdb\'s folder, run: pip install ".[mcp]"')
    from hvdb_cli.assistant import make_server

    with open_collection(db, collection, model, device, vector) as photos:
        photos.info()  # a missing collection is better said now than at each call
        make_server(photos).run()
