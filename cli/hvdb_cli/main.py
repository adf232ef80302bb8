"""The `hvdb` command."""

import atexit
import gc
import os
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from inspect import cleandoc
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import hvdb
from hvdb.errors import HvdbError, first_line
from hvdb.text import without_signatures

COMMANDS_BY_TASK = {
    "Main commands": {
        "ingest": "Add photos and videos to a collection, or bring it up to date.",
        "notion": "Make and manage notions: kinds of likeness, named in words.",
        "search": "Find the images nearest to an image, a text or a stored asset.",
    },
    "Look through a collection": {
        "serve": "Search in a browser, and offer an HTTP API.",
        "mcp": "Let an assistant search the collection.",
        "overview": "Show what a collection holds, and the words by which it varies.",
        "info": "Show a collection's size, model, notions and fields.",
        "list": "List the assets that pass a filter.",
        "values": "Count the assets that have each value of a column.",
        "dupes": "Group exact and near duplicates. Nothing is deleted.",
    },
    "Write tables": {
        "neighbours": "Write a table of every asset's nearest others.",
        "tag": "Give each asset the nearest of a notion's prompts.",
        "audit": "List the assets whose label their pictures contradict.",
        "export": "Write the vectors and the rows to files that any program can read.",
    },
    "Look after collections and models": {
        "remove": "Take files, folders or keys out of a collection. No file is touched.",
        "check": "Verify a collection, and repair what is damaged.",
        "copy": "Copy a collection with its notions to another database, or to another model.",
        "collection": "List and delete collections.",
        "attach": "Attach a Qdrant collection that hvdb did not make. No point changes.",
        "detach": "Remove all that hvdb added to an attached collection.",
        "model": "List, export and align models.",
        "doctor": "Check the installation, the GPU, the cache and the database.",
    },
    "Research tools": {
        "eval": "Score plain search and notions against labels.",
        "explain": "Draw where in an image a notion looks.",
        "plot": "Draw the collection in two dimensions.",
        "delta": "Measure how tree-like the collection is, and suggest a curvature.",
        "train": "Fine-tune a hyperbolic or spherical model on labelled images.",
    },
}
COMMANDS = {name: summary for commands in COMMANDS_BY_TASK.values() for name, summary in commands.items()}


class _GroupedByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, commands in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


class _CarefulCommand(TyperCommand):
    """Left to itself, the parser keeps only an option's last value, and repeats any URL in its errors."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        times = Counter[Any](given)
        for option in self.params:
            if times[option] > 1 and not option.multiple and not _is_plain_switch(option):
                ctx.fail(f"Give {'/'.join([*option.opts, *option.secondary_opts])} only once.")
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer's versions differ in where its errors' class lives
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_signatures(message)
            raise


def _is_plain_switch(option: Any) -> bool:
    """It has no opposite, so saying it again changes nothing."""
    return option.is_flag and not option.secondary_opts


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hvdb {hvdb.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Search images by the kind of likeness that you name in words.

    \b
    hvdb ingest ./photos
    hvdb notion create --prompts colors.txt
    hvdb search img.jpg --notion colors
    """


def build(loaded: Sequence[str], *, is_completing: bool = False) -> typer.Typer:
    """The application, with only the named commands imported. The rest are there to be listed."""
    app = typer.Typer(
        cls=_GroupedByTask,
        rich_markup_mode=None,
        add_completion=is_completing or not loaded,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        command = import_module(f"hvdb_cli.commands.{name}").command if name in loaded else lambda: None
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = _CarefulCommand
            app.add_typer(command, name=name, help=summary, no_args_is_help=True)
        else:
            description = f"{summary}\n\n{cleandoc(command.__doc__ or '')}"
            app.command(name, cls=_CarefulCommand, help=description, short_help=summary)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(100_000)  # imports and batches of vectors make many objects and few cycles
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    typed = _typed_so_far()
    loaded = [name for name in (typed or arguments)[:2] if name in COMMANDS][:1]
    if loaded == ["search"]:
        atexit.register(_skip_the_last_collection)
    try:
        if loaded:
            from hvdb_cli.display import install

            install()
        build(loaded, is_completing=bool(typed))(arguments, prog_name="hvdb")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except HvdbError as error:
        _fail(error.for_command_line())
    except OSError as error:
        _fail(f"{error.filename}: {first_line(error)}" if error.filename else str(error))


def _typed_so_far() -> list[str]:
    """The words of the line that a shell wants completed, if it does."""
    line = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
    return line.split() if "_HVDB_COMPLETE" in os.environ else []


def _skip_the_last_collection() -> None:
    """It takes a tenth of a search's time. The libraries of an export would report leaks without it."""
    if not {"torch", "onnx"} & sys.modules.keys():
        gc.freeze()


def _fail(message: str) -> None:
    from hvdb_cli.output import say

    say(f"Error: {message}", lines=True)
    sys.exit(1)
