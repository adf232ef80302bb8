"""Reading vectors from .npy, .npz and Parquet files, a batch at a time. Nothing is ever unpickled."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from hvdb.arrays import Array
from hvdb.catalogue.table import PARQUET
from hvdb.errors import InputError, first_line
from hvdb.files import StrPath, require_file

MAX_DIM = 8192
_BATCH = 1024
_NAMED_LIKE_VECTORS = re.compile("emb|vec|feat", re.IGNORECASE)
_NAMED_LIKE_PICTURES = re.compile("image|img", re.IGNORECASE)


@dataclass(frozen=True)
class Vectors:
    """Rows of numbers, which can be read more than once.

    Attributes:
        columns: Those of a Parquet file that hold vectors, these or others.
        row_names: The arrays of an .npz that have one value for each vector.
        rows: Gives those as a table's rows.
    """

    count: int
    dim: int
    batches: Callable[[], Iterator[Array]]
    columns: Sequence[str] = ()
    row_names: Sequence[str] = ()
    rows: Callable[[], Iterable[dict[str, object]]] = list


def open_vectors(source: StrPath | Array) -> Vectors:
    """Raises InputError if the source holds no rows of numbers, and so does reading a damaged one."""
    if not isinstance(source, str | os.PathLike):
        array = np.asarray(source)
        count, dim = _checked_shape(array.shape, array.dtype)
        return Vectors(count, dim, lambda: iter(np.split(array, range(_BATCH, count, _BATCH))))
    file = require_file(source)
    if file.suffix.lower() in PARQUET:
        return _from_parquet(file)
    if file.suffix.lower() == ".npz":
        return _from_npz(file)
    return _from_npy(partial(_npy_stream, file, None))


def _checked_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int]:
    if len(shape) != 2 or dtype.kind not in "fiu" or min(shape) < 1 or shape[1] > MAX_DIM:
        raise InputError(
            f"Vectors must be rows of up to {MAX_DIM:,} numbers, and these have shape {shape} "
            f"and type {dtype}."
        )
    return shape[0], shape[1]


def _the_one(names: list[str], file: Path) -> str:
    """Of several arrays or columns, the one whose name says embeddings, and then pictures."""
    for pattern in (_NAMED_LIKE_VECTORS, _NAMED_LIKE_PICTURES):
        names = list(filter(pattern.search, names)) or names
    if not names:
        raise InputError(f"{file} holds no vectors: nothing in it has a list of numbers for each row.")
    if len(names) > 1:
        raise InputError(f"{file} holds several sets of vectors: {', '.join(names)}. Save it with only one.")
    return names[0]


@contextmanager
def _reading_numpy(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        kind, writer = (".npz", "savez") if file.suffix.lower() == ".npz" else (".npy", "save")
        raise InputError(
            f"{file} is not a {kind} file of numbers, or is cut short. Write one with numpy.{writer}."
        ) from error


@contextmanager
def _npy_stream(file: Path, member: str | None) -> Iterator[IO[bytes]]:
    with _reading_numpy(file), (zipfile.Path(file, member) if member else file).open("rb") as stream:
        yield stream


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return read(stream)


def _from_npy(opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> Vectors:
    """NumPy's own readers load a member of an .npz whole."""
    with opened() as stream:
        shape, is_by_columns, dtype = _header(stream)
        if dtype.hasobject:
            raise ValueError(dtype)
    count, dim = _checked_shape(shape, dtype)

    def batches() -> Iterator[Array]:
        step = count if is_by_columns else _BATCH
        with opened() as stream:
            _header(stream)
            for start in range(0, count, step):
                rows = min(step, count - start)
                numbers = np.frombuffer(stream.read(rows * dim * dtype.itemsize), dtype)
                yield numbers.reshape((rows, dim), order="F" if is_by_columns else "C")

    return Vectors(count, dim, batches)


def _from_npz(file: Path) -> Vectors:
    shapes, types = {}, {}
    with _reading_numpy(file), zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as stream:
                shapes[name], _, types[name] = _header(stream)
    matrices = [name for name in shapes if len(shapes[name]) == 2 and types[name].kind in "fiu"]
    vectors = _from_npy(partial(_npy_stream, file, f"{_the_one(matrices, file)}.npy"))

    def rows() -> Iterator[dict[str, object]]:
        with _reading_numpy(file), np.load(file) as arrays:
            if pickled := [name for name in names if types[name].hasobject]:
                raise InputError(
                    f"{pickled[0]!r} in {file} is pickled, and loading it could run code. "
                    "Save it with .astype(str)."
                )
            columns = [
                np.char.decode(each) if each.dtype.kind == "S" else each for each in map(arrays.get, names)
            ]
        yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))

    names = [name for name in shapes if shapes[name] == (vectors.count,)]
    return replace(vectors, row_names=names, rows=rows)


@contextmanager
def _parquet(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        # Without a buffer, Arrow reads a whole group of rows, which may be the whole file.
        with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as parquet:
            yield parquet
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {first_line(error)}") from error


def _from_parquet(file: Path) -> Vectors:
    with _parquet(file) as parquet:
        count = parquet.metadata.num_rows
        candidates = [field.name for field in parquet.schema_arrow if _holds_lists_of_numbers(field.type)]
    name = _the_one(candidates, file)

    def batches() -> Iterator[Array]:
        start, dim = 0, None
        with _parquet(file) as parquet:
            for batch in parquet.iter_batches(_BATCH, columns=[name], use_threads=False):
                lists = batch.column(0)
                lengths = np.array([len(each) if each.is_valid else 0 for each in lists])
                dim = dim or int(lengths.max())
                if (odd := np.flatnonzero(lengths != dim)).size:
                    raise InputError(
                        f"{file}, row {start + odd[0] + 1}: {name!r} has {lengths[odd[0]]} numbers, and "
                        f"others have {dim}. Nothing was written."
                    )
                yield lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), dim)
                start += len(lists)

    first = next(batches(), np.empty((0, 0)))
    _, dim = _checked_shape((count, first.shape[1]), first.dtype)
    return Vectors(count, dim, batches, [name, *filter(_NAMED_LIKE_VECTORS.search, candidates)])


def _holds_lists_of_numbers(kind: Any) -> bool:
    from pyarrow import types

    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_list and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type)))
