"""Writing a collection's vectors and rows to files that any program can read."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from more_itertools import chunked, ilen

from hvdb.catalogue.writing import Heading, Row, replacing, write_table
from hvdb.errors import InputError, Remedy
from hvdb.files import StrPath, output_path
from hvdb.filters import FieldPath, Filter
from hvdb.notions.space import Space
from hvdb.progress import task
from hvdb.schema import exported
from hvdb.schema.columns import common_kind
from hvdb.schema.payload import OWN, lookup, user_columns
from hvdb.storage.attached import field_name, first_payloads, leaves
from hvdb.storage.base import Repository
from hvdb.storage.columns import stored_forms, stored_kinds
from hvdb.storage.points import Point, parts_by_asset


@dataclass
class ExportReport:
    """What an export wrote.

    Attributes:
        assets: How many assets.
        rows: How many rows each file has: one for each part.
        dim: The width of the vectors, or None if none were written.
    """

    assets: int = 0
    rows: int = 0
    dim: int | None = None


def export(
    repository: Repository, space: Space, where: Filter, vectors: StrPath | None, metadata: StrPath | None
) -> ExportReport:
    """Both files come from one pass, so that their rows match even while others write."""
    if not (vectors or metadata):
        raise InputError(
            "There is nothing to write.",
            Remedy("Name a file with {}.", "--vectors or --metadata", "vectors= or metadata="),
        )
    report, columns = ExportReport(), _user_columns(repository, where)
    with ExitStack() as files, task("Exporting", repository.store.count(where)) as advance:
        stream = files.enter_context(replacing(_checked_npy(vectors))) if vectors else None
        if stream:
            report.dim = space.embed(np.empty((0, repository.record.dim), np.float32)).shape[1]
            _write_npy_header(stream, report)

        def rows() -> Iterator[Row]:
            for assets in chunked(parts_by_asset(repository, where, embeddings=bool(stream)), 512):
                points = [part for parts in assets for part in parts]
                if stream:
                    embedded = space.embed(np.array([point.embedding for point in points]))
                    stream.write(embedded.astype("<f4").tobytes())
                yield from (_row(repository, point, columns) for point in points)
                report.assets += len(assets)
                advance(len(points))

        report.rows = write_table(metadata, _headings(columns), rows()) if metadata else ilen(rows())
        if stream:
            _write_npy_header(stream, report)
    return report


def _user_columns(repository: Repository, where: Filter) -> dict[FieldPath, Heading]:
    if not repository.is_sole_writer:
        return _attached_columns(repository, where)
    forms = stored_forms(repository.store)
    return {
        (name,): Heading(exported.exported_name(name), kind, forms.get(name) == "list")
        for name, kind in stored_kinds(repository.store).items()
    }


def _attached_columns(repository: Repository, where: Filter) -> dict[FieldPath, Heading]:
    """Nothing lists them, so every point that is exported is looked at first."""
    columns: dict[FieldPath, Heading] = {}
    taken: set[str] = set()
    for payload in chain(first_payloads(repository.store), repository.payloads(where)):
        for path, kind in leaves(user_columns(payload)):
            if path not in columns:
                name = exported.exported_name(field_name(path))
                while name in taken:  # by a field that differs only in letter case
                    name += "_"
                taken.add(name)
                columns[path] = Heading(name, kind)
            name, earlier_kind, was_list = columns[path]
            is_list = was_list or isinstance(lookup(payload, path), list)
            columns[path] = Heading(name, common_kind(earlier_kind, kind), is_list)
    return columns


def _headings(columns: dict[FieldPath, Heading]) -> list[Heading]:
    own = [
        Heading(exported.OWN_PREFIX + name, kind, name in exported.LIST_FIELDS)
        for name, kind in exported.PART_FIELDS.items()
    ]
    leading = [Heading(exported.ID), Heading(exported.PART, "integer"), Heading(exported.PATH)]
    return [*leading, *columns.values(), *own]


def _row(repository: Repository, point: Point, columns: dict[FieldPath, Heading]) -> Row:
    hit = repository.to_hit(point.id, point.payload)
    own = point.payload.get(OWN, {}) | hit.payload.get(OWN, {})  # a hit has file names as the disk does
    return [
        str(hit.id),
        point.part_number,
        own.get("path", hit.path),
        *(lookup(point.payload, path) for path in columns),
        *map(own.get, exported.PART_FIELDS),
    ]


def _checked_npy(path: StrPath) -> Path:
    file = output_path(path)
    if file.suffix.lower() != ".npy":
        raise InputError(f"{file.name} should end in .npy.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist.")
    if file.exists() and not _is_empty_or_exported(file):
        raise InputError(f"{file} exists, and is not an array of this kind. Choose another name.")
    return file


def _is_empty_or_exported(file: Path) -> bool:
    if not file.is_file():
        return False
    with suppress(ValueError), file.open("rb") as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        return len(shape) == 2 and dtype == "<f4"
    return not file.stat().st_size


def _write_npy_header(stream: BinaryIO, report: ExportReport) -> None:
    """NumPy pads it, so that it can be written again in place once the number of rows is known."""
    stream.seek(0)
    header = {"descr": "<f4", "fortran_order": False, "shape": (report.rows, report.dim)}
    np.lib.format.write_array_header_1_0(stream, header)
