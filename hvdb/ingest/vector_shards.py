"""Which table goes with which vectors, where there are several, or a folder of them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from more_itertools import map_reduce

from hvdb.arrays import Array
from hvdb.catalogue.catalogue import Metadata
from hvdb.catalogue.cells import loose_name
from hvdb.catalogue.table import JSON_LINES, PARQUET, PATH_COLUMNS
from hvdb.catalogue.writing import column_names
from hvdb.errors import InputError, Remedy
from hvdb.files import StrPath, absolute
from hvdb.ingest.vector_files import Vectors, open_vectors

VectorSource: TypeAlias = StrPath | Array | Sequence[StrPath | Array]

_ARRAYS = (".npy", ".npz")
_TABLES = (*PARQUET, *JSON_LINES, ".csv", ".tsv")
_CLIP_RETRIEVAL_VECTORS, _CLIP_RETRIEVAL_TABLES = "img_emb", "metadata"
_ID_COLUMNS = [name + plural for name in ("id", "imageid", *PATH_COLUMNS, "key") for plural in ("", "s")]
_ID_COLUMNS += [f"{name}.path" for name in PATH_COLUMNS]  # as Hugging Face writes a picture
_SHARD_NUMBER = re.compile(r"\d+(?=-of-\d+$)|\d+$")
_NAME_THE_IDS = Remedy("Name the column of them with {}.", "--id-column", "id_column=")


class Shard(NamedTuple):
    """Vectors, and the table that has a row for each."""

    vectors: Vectors
    metadata: Metadata
    vector_columns: Sequence[str] = ()  # of the table
    folders: Sequence[str] = ()  # as `Catalogue.for_vectors` takes them


def shards_of(vectors: VectorSource, metadata: Metadata | Sequence[Metadata] | None) -> list[Shard]:
    """A file or a folder that is given no table, or is given as its own, brings its rows.

    Raises:
        InputError: Some vectors have no table, or no ids.
    """
    sources = _each_source(vectors)
    given = [metadata] if isinstance(metadata, Metadata) else metadata
    tables: Sequence[Metadata | None] = [*given] if given else [None] * len(sources)
    if len(tables) != len(sources):
        raise InputError(
            f"Each of the {len(sources)} sets of vectors needs its own table, and there are {len(tables)}."
        )
    return [shard for pair in zip(sources, tables, strict=True) for shard in _shards(*pair)]


def _each_source(vectors: VectorSource) -> Sequence[StrPath | Array]:
    """A list may also be one array's rows."""
    if isinstance(vectors, list | tuple) and vectors and (_place(vectors[0]) or np.ndim(vectors[0]) == 2):
        return vectors
    return [cast("StrPath | Array", vectors)]


def _shards(source: StrPath | Array, metadata: Metadata | None) -> Iterator[Shard]:
    place = _place(source)
    if place and (not metadata or _place(metadata.file) == place):
        options = metadata or Metadata(place)
        if os.path.isdir(place):
            yield from (_with_own_rows(file, table, options) for file, table in _pairs(Path(place)))
        else:
            yield _with_own_rows(Path(place), None, options)
    elif place and os.path.isdir(place):
        raise InputError(f"{source} is a folder, whose shards bring their own tables. Give no other.")
    elif not metadata or not metadata.id_column:
        raise InputError("Vectors need ids.", _NAME_THE_IDS)
    else:
        yield Shard(open_vectors(source), metadata, folders=_folders(Path(place)) if place else ())


def _with_own_rows(file: Path, table: Path | None, options: Metadata) -> Shard:
    vectors = open_vectors(file)
    if table or vectors.columns:
        options, names = replace(options, file=table or file), column_names(table or file)
    elif vectors.row_names:
        options, names = replace(options, file=vectors.rows()), list(vectors.row_names)
    else:
        raise InputError(
            f"{file} holds only vectors, and they need ids.",
            Remedy(
                "Give a table of them with {}.", "--metadata and --id-column", "Metadata(file, id_column)"
            ),
        )
    present = {loose_name(name) for name in names if name not in vectors.columns}
    id_column = options.id_column or next((name for name in _ID_COLUMNS if name in present), None)
    if not id_column:
        raise InputError(f"Vectors need ids. {table or file} has: {', '.join(names[:30])}.", _NAME_THE_IDS)
    return Shard(vectors, replace(options, id_column=id_column), vectors.columns, _folders(file))


def _folders(file: Path) -> list[str]:
    """clip-retrieval stores paths as they were typed, mostly in the folder above its output."""
    if file.parent.name != _CLIP_RETRIEVAL_VECTORS:
        return ["", str(file.parent)]
    return [*map(str, reversed(file.parents[1:3])), "", os.getcwd()]


def _pairs(folder: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each file of vectors, with the table that ends in the same number or has the same name."""
    if (folder / _CLIP_RETRIEVAL_VECTORS).is_dir():
        folder /= _CLIP_RETRIEVAL_VECTORS
    arrays = _files(folder, _ARRAYS)
    if not arrays:
        if not (tables_with_vectors := _files(folder, PARQUET)):
            raise InputError(f"{folder} has no .npy, .npz or Parquet files, and no folder img_emb of them.")
        yield from ((file, None) for file in tables_with_vectors)
        return
    beside = (folder.parent if folder.name == _CLIP_RETRIEVAL_VECTORS else folder) / _CLIP_RETRIEVAL_TABLES
    tables = map_reduce(_files(beside if beside.is_dir() else folder, _TABLES), _shard_name)
    if lonely := sorted(name for name in tables.keys() - map(_shard_name, arrays) if name.isdecimal()):
        raise InputError(f"{tables[lonely[0]][0]} has no vectors in {folder}. Nothing was written.")
    for file in arrays:
        fitting = tables.get(_shard_name(file), [])
        if len(fitting) > 1:
            raise InputError(f"Both {fitting[0]} and {fitting[1]} may be the table of {file}. Remove one.")
        if not fitting and file.suffix.lower() == ".npy" and (missing := _expected_table(file, tables)):
            raise InputError(f"{file} has no table: {missing} is missing. Nothing was written.")
        yield file, fitting[0] if fitting else None


def _expected_table(file: Path, tables: Mapping[str, Sequence[Path]]) -> Path | None:
    """Named like another shard's."""
    number, other = _shard_name(file), next((tables[name][0] for name in tables if name.isdecimal()), None)
    if not other or not number.isdecimal():
        return None
    return other.with_stem(_SHARD_NUMBER.sub(lambda found: number.zfill(len(found[0])), other.stem, count=1))


def _files(folder: Path, extensions: Sequence[str]) -> list[Path]:
    files = (file for file in folder.glob("[!.]*") if file.suffix.lower() in extensions)
    return sorted(files, key=lambda file: (len(file.name), file.name))  # so 2 comes before 10


def _shard_name(file: Path) -> str:
    number = _SHARD_NUMBER.search(file.stem)
    return str(int(number[0])) if number else file.stem


def _place(source: object) -> str | None:
    return absolute(source) if isinstance(source, str | os.PathLike) else None
