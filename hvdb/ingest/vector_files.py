"""Reading vectors from .npy, .npz and Parquet files, a batch at a time. Nothing is ever unpickled."""

import os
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
from hvdb.ingest.vector_choice import choose_vectors, may_be_vectors

MAX_DIM = 8192
_BATCH = 1024


@dataclass(frozen=True)
class Vectors:
    """Rows of numbers, which can be read more than once.

    Attributes:
        columns: Those of a Parquet file that hold vectors, these or others.
        row_names: The arrays of an .npz that have one value for each vector.
        rows: Gives those as a table's rows.
        choice: A message that says which array or column was taken, if there were several.
    """

    count: int
    dim: int
    batches: Callable[[], Iterator[Array]]
    columns: Sequence[str] = ()
    row_names: Sequence[str] = ()
    rows: Callable[[], Iterable[dict[str, object]]] = list
    choice: str = ""


def open_vectors(source: StrPath | Array) -> Vectors:
    """Raises InputError if the source holds no rows of numbers, and so does reading a damaged one."""
    if not isinstance(source, str | os.PathLike):
        array = np.asarray(source)
        count, dim = _checked_shape(array.shape, array.dtype)
        return Vectors(
            count, dim, lambda: iter(np.split(array.reshape(count, dim), range(_BATCH, count, _BATCH)))
        )
    file = require_file(source)
    if file.suffix.lower() in PARQUET:
        return _from_parquet(file)
    if file.suffix.lower() == ".npz":
        return _from_npz(file)
    return _from_npy(partial(_npy_stream, file, None))


def _checked_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int]:
    rows = shape if len(shape) == 2 else _squeezed(shape)
    if len(rows) != 2 or dtype.kind not in "fiu" or min(rows) < 1 or rows[1] > MAX_DIM:
        raise InputError(
            f"Vectors must be rows of up to {MAX_DIM:,} numbers, and these have shape {shape} "
            f"and type {dtype}."
        )
    return rows[0], rows[1]


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Stacking a model's outputs leaves axes of length 1, as in (rows, 1, 512) and (rows, 2048, 1, 1)."""
    return (*shape[:1], *(length for length in shape[1:] if length != 1))


def _choice(name: str, left_out: Iterable[str]) -> str:
    others = ", ".join(repr(other) for other in left_out if other != name)
    return f"Taking the vectors from {name!r}" + (f", and leaving out {others}." if others else ".")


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
                shape, _, types[name] = _header(stream)
            shapes[name] = _squeezed(shape)
    widths = {
        name: shape[1] for name, shape in shapes.items() if len(shape) == 2 and types[name].kind in "fiu"
    }
    chosen = choose_vectors(widths, file)
    vectors = _from_npy(partial(_npy_stream, file, f"{chosen}.npy"))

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
        yield from (dict(zip(names, row, strict=True)) for row in zip(*map(np.ravel, columns), strict=True))

    names = [name for name in shapes if shapes[name] == (vectors.count,)]
    return replace(
        vectors, row_names=names, rows=rows, choice=_choice(chosen, widths) if len(widths) > 1 else ""
    )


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
    from pyarrow.types import is_floating

    with _parquet(file) as parquet:
        count = parquet.metadata.num_rows
        of_lists = [field.name for field in parquet.schema_arrow if _is_list(field.type)]
        head = next(parquet.iter_batches(64, columns=of_lists, use_threads=False), None)
        heads = {name: _unwrapped(head[name]) for name in of_lists} if head else {}
    types = {name: each.type for name, each in heads.items() if _is_number(each.type.value_type)}
    widths = {name: int(_lengths(heads[name]).max()) for name in types}
    name = choose_vectors(widths, file)

    def batches() -> Iterator[Array]:
        start, dim = 0, None
        with _parquet(file) as parquet:
            for batch in parquet.iter_batches(_BATCH, columns=[name], use_threads=False):
                lists = _unwrapped(batch.column(0))
                lengths = _lengths(lists)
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
    # A long list of integers is likelier to hold labels or ids, which are worth keeping.
    float_widths = {each: widths[each] for each in widths if is_floating(types[each].value_type)}
    columns = [each for each in widths if each == name or may_be_vectors(each, float_widths.get(each, 0))]
    return Vectors(count, dim, batches, columns, choice=_choice(name, columns) if len(widths) > 1 else "")


def _lengths(lists: Any) -> Array:
    return np.array([len(each) if each.is_valid else 0 for each in lists])


def _unwrapped(lists: Any) -> Any:
    """A model's output for one picture is a batch of one, as in [[0.1, 0.2]]."""
    from pyarrow.compute import list_element

    while _is_list(lists.type.value_type) and all(len(each) == 1 for each in lists.drop_null()):
        lists = list_element(lists, 0)
    return lists


def _is_list(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_floating(kind) or types.is_integer(kind))
