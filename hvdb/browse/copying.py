"""Copying the files of results into a folder."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from hvdb.errors import InputError, first_line
from hvdb.files import StrPath, is_url, output_path
from hvdb.schema.hit import Hit
from hvdb.schema.problems import Failure
from hvdb.sources.remote.reading import local_file


@dataclass
class CopiedFiles:
    """What `copy_files` did.

    Attributes:
        copied: The new files.
        present: The files that the folder already had, with the same name and content.
        failed: The hits whose files could not be copied.
    """

    copied: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)


def copy_files(hits: Iterable[Hit], folder: StrPath) -> CopiedFiles:
    """Copy each hit's file into a folder, and never over another file.

    Args:
        hits: Results of a search or a listing.
        folder: It is made if it is missing. Where a name is taken, the copy is named like "a (2).jpg".

    Returns:
        What was copied. A file that is missing or cannot be read raises nothing.

    Raises:
        InputError: The folder cannot be made, or is a URL.
    """
    target, report = output_path(folder), CopiedFiles()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {target}: {first_line(error)}") from error
    seen: set[str] = set()
    for hit in hits:
        if not (hit.path and (is_url(hit.path) or os.path.isfile(hit.path))):
            report.failed.append(Failure(hit.path or str(hit.id), "there is no such file"))
        elif hit.path not in seen:
            seen.add(hit.path)
            try:
                with local_file(hit.path) as source:
                    _copy(source, target, report)
            except OSError as error:
                report.failed.append(Failure(hit.path, first_line(error)))
    return report


def _copy(source: Path, folder: Path, report: CopiedFiles) -> None:
    for number in count(1):
        copy = folder / (source.name if number == 1 else f"{source.stem} ({number}){source.suffix}")
        try:
            copy.touch(exist_ok=False)  # takes the name, even against another process
            break
        except FileExistsError:
            if copy.is_file() and filecmp.cmp(source, copy, shallow=False):
                report.present.append(str(copy))
                return
    try:
        shutil.copyfile(source, copy)
    except BaseException:
        copy.unlink()
        raise
    with suppress(OSError):  # some drives keep no dates
        shutil.copystat(source, copy)
    report.copied.append(str(copy))
