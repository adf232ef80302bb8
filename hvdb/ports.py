"""What the core needs from a database and a runtime. `hvdb.registry` finds the implementations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb.arrays import Array
    from hvdb.filters import FieldPath, Filter

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["fp32", "fp16", "int8"]
PrecisionChoice = Literal["auto", "fp32", "fp16", "int8"]  # what a user asks for; no encoder sees "auto"
Geometry = Literal["spherical", "hyperbolic"]
Quantization = Literal["scalar", "binary"]
FieldKind = Literal["text", "integer", "float", "bool", "date"]
PointId = int | str
Payload = dict[str, Any]

SEARCH_BREADTH = 256  # the fewest candidates that a graph search keeps in hand: HNSW's ef


@dataclass(frozen=True)
class ModelInfo:
    name: str  # what to pass as `model` to get it again
    source: str  # the same for every name of one model; an absolute path for a folder
    fingerprint: str
    dim: int
    reads_text: bool
    curvature: float | None = None  # None: unit vectors. Otherwise points of a Poincaré ball.


@dataclass(frozen=True)
class Runtime:
    device: Device = "auto"
    precision: Precision = "fp32"
    bulk: bool = False  # tune for many threads that each embed batches, not for one quick answer


class Encoder(Protocol):
    """Made as `factory(model_name, runtime)`, which must be cheap. Methods are called from many threads."""

    @property
    def source(self) -> str:
        """`info.source`, known without fetching the model."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def side(self) -> int:
        """The short side, in pixels, below which an image would lose detail that the model sees."""

    @property
    def batch_size(self) -> int: ...

    def try_out(self, images: Iterable[Image]) -> None:
        """Refuse a lossy setting that does badly on these images. May leave them unread."""

    def prepare(self, image: Image) -> Array:
        """An RGB image as the model sees it: height × width × 3 bytes."""

    def embed_images(self, pixels: Array) -> Array: ...

    def embed_texts(self, texts: Sequence[str]) -> Array: ...


@runtime_checkable
class ChoosingPrecision(Protocol):
    """What an encoder may offer as well. Without it, the precision "auto" means fp32."""

    def best_precision(self, images: Iterable[Image]) -> Precision:
        """The quickest precision on this machine that does well on these images. May leave them unread."""


class Exporter(Protocol):
    def __call__(self, towers: Any, folder: Path) -> None:
        """Write `hvdb.training.towers.Towers` into `folder` for an encoder, checked against PyTorch."""


@dataclass(frozen=True)
class VectorSpec:
    dim: int
    distance: str  # "cosine", "euclid", "dot" or "manhattan"


@dataclass(frozen=True)
class Layout:
    """How a new collection is stored.

    Attributes:
        shards: The number of shards, on a cluster.
        replicas: The number of copies of each shard, on a cluster.
        on_disk: Whether a server keeps the vectors on disk.
        quantization: "scalar" or "binary", to search compressed vectors.
    """

    shards: int | None = None
    replicas: int | None = None
    on_disk: bool = False
    quantization: Quantization | None = None


@dataclass
class Points:
    """A batch. `payloads` and each array of `vectors` have a row for each id, where they were asked for."""

    ids: list[PointId]
    payloads: list[Payload] = field(default_factory=list)
    vectors: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)


class Store(Protocol):
    """One collection of one database. Made as `factory(db, collection_name, connection)`.

    Reading vectors leaves out the points that lack one of them. Every method is safe from several threads.
    """

    @property
    def location(self) -> str:
        """The database, fit to print: it holds no secret."""

    def close(self) -> None: ...

    def exclusive(self) -> AbstractContextManager[object]:
        """Keep other processes out across several calls, if the database can."""

    def collections(self) -> list[str]:
        """The names of hvdb's collections in this database."""

    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        """Write the documents, then make the collection if it is missing.

        If one of the documents is there with other content, someone else came first, and nothing is done.
        """

    def drop(self, *, keep_points: bool = False) -> None: ...

    # Documents are small named blobs kept beside the points: the record and the notions.

    def documents(self) -> dict[str, str]:
        """Each document's name, with a stamp that changes when it does."""

    def read_document(self, name: str) -> bytes | None: ...

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        """Write atomically. False if the name is taken and `replace` is off."""

    def delete_document(self, name: str) -> None: ...

    def vectors(self) -> dict[str, VectorSpec]:
        """The named vectors ("" is an unnamed one); none if there is no such collection."""

    def add_vector(self, name: str, spec: VectorSpec) -> None: ...

    def why_no_new_vectors(self) -> str | None:
        """The reason that `add_vector` cannot work here, if there is one."""

    def drop_vector(self, name: str) -> None:
        """Afterwards no point has it. Where dropping is unsafe, its name may stay among `vectors`."""

    def index_field(self, path: FieldPath, kind: FieldKind) -> None: ...

    def optimize(self, *, even_if_small: bool = False) -> None:
        """Build whatever search index the collection's size calls for."""

    def upsert(self, points: Points) -> None:
        """Replace whole points."""

    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        """Give one vector to those of the points that exist and lack it."""

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None: ...

    def delete(self, ids: Sequence[PointId]) -> None: ...

    def count(self, where: Filter = ()) -> int: ...

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        """Those of the points that exist, in any order."""

    def scroll(
        self,
        where: Filter = (),
        *,
        vectors: Sequence[str] = (),
        payload: bool = True,
        batch: int = 512,
        start: PointId | None = None,
    ) -> Iterator[Points]:
        """In the order of the ids, from `start` on."""

    def search(
        self,
        vector: str,
        queries: Array,
        limit: int,
        where: Filter = (),
        *,
        with_vector: bool = True,
        breadth: int = SEARCH_BREADTH,
    ) -> list[Points]:
        """Each query's nearest points, nearest first, without payloads."""


@runtime_checkable
class Cloning(Protocol):
    """What a store may offer as well."""

    def clone_to(self, target: Store) -> bool:
        """Make `target` a verified copy in one step, documents and indexes too. False if that cannot be."""


@dataclass(frozen=True)
class Salvaged:
    kept_in: str | None  # where the damaged files now are
    has_losses: bool  # whether points or documents may have gone with them


@runtime_checkable
class Checking(Protocol):
    """What a store may offer as well: looking after its own files."""

    def find_damage(self) -> list[str]:
        """Read all that is stored, change none of it, and give a sentence for each fault."""

    def salvage(self) -> Salvaged:
        """Set the damaged files aside, so that the rest opens and is sound.

        The points and documents in those files are gone from the store afterwards. So may field indexes be.
        """


@runtime_checkable
class ListingValues(Protocol):
    """What a store may offer as well: reading a field's values from its index, with no scan of the points."""

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        """Up to `limit` of the texts that the field holds, or None if it has no index to tell."""


@runtime_checkable
class CountingValues(Protocol):
    """What a store may offer as well: counting the points with each value, from a field's index."""

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        """Exact counts for up to `limit` of the field's texts, or None if it has no index to tell."""


@runtime_checkable
class Guarded(Protocol):
    """What a store may offer as well, if its owner or its version can limit what hvdb may do there."""

    def why_no_documents(self) -> str | None:
        """The reason that documents can be neither read nor written here, if there is one."""

    def keeps_vector_names(self) -> bool:
        """Whether `drop_vector` only empties a vector."""

    def estimate_count(self, where: Filter) -> int:
        """Like `count`, in one quick step. It may be off."""

    def index_of(self, path: FieldPath) -> str | None:
        """The store's name for the kind of the field's index, if it has one."""


@runtime_checkable
class Rescoring(Protocol):
    """What a store may offer as well: choosing among candidates, so that fewer vectors have to travel.

    Each method gives the best `limit` of the ids, or None if it cannot.
    """

    def best_by_sum(
        self, ids: Sequence[PointId], terms: Sequence[tuple[str, Array, float]], limit: int
    ) -> list[PointId] | None:
        """By a weighted sum of cosines. A term is a vector's name, the query there, and the weight."""

    def best_in_ball(
        self, ids: Sequence[PointId], vector: str, query: Array, curvature: float, limit: int
    ) -> list[PointId] | None:
        """By the distance in the Poincaré ball of this curvature."""


@dataclass(frozen=True)
class Connection:
    """How to reach a server.

    Attributes:
        api_key: By default, the variable QDRANT_API_KEY. It is never printed.
        grpc_port: Use gRPC on this port, in place of REST.
        timeout: Seconds for one request.
        batch_size: The most points in one write.
        ca_file: The certificate of a private authority, for https.
    """

    api_key: str | None = field(default=None, repr=False)
    grpc_port: int | None = None
    timeout: int = 60
    batch_size: int = 256
    ca_file: str | None = None
