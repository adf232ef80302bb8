"""Prints the command reference from the commands' own help. `make reference` saves it."""

from collections.abc import Iterator
from typing import Any

import typer

from hvdb_cli.main import COMMANDS, build


def sections(command: Any, parent: Any = None, name: str = "hvdb") -> Iterator[str]:
    context = command.context_class(
        command, info_name=name, parent=parent, terminal_width=108, max_content_width=108
    )
    children = getattr(command, "commands", {})
    if not (children and parent):
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in COMMANDS if parent is None else children:
        yield from sections(children[child], context, child)


def reference() -> str:
    heading = (
        "# Commands\n\n"
        "Generated from the commands' help by `make reference`. Results go to stdout, and progress and\n"
        "messages to stderr. The exit status is 0 when done, 1 on failure and 2 for wrong usage.\n"
    )
    return "\n".join([heading, *sections(typer.main.get_command(build(list(COMMANDS))))])


if __name__ == "__main__":
    print(reference(), end="")
