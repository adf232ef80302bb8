"""What the core needs from a database and a runtime. `hvdb.registry` finds the implementations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from hvdb.errors import ModelError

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


class Encoder(ABC):
    """Made as `factory(model_name, runtime)`, which must be cheap. Methods are called from many threads."""

    info: ModelInfo
    source: str  # `info.source`, known without fetching the model
    side: int  # the short side, in pixels, below which an image would lose detail that the model sees
    batch_size: int = 32

    @abstractmethod
    def prepare(self, image: Image) -> Array:
        """An RGB image as the model sees it: height × width × 3 bytes."""

    @abstractmethod
    def embed_images(self, pixels: Array) -> Array: ...

    def embed_texts(self, texts: Sequence[str]) -> Array:
        raise ModelError(f"The model {self.source} has no text side.")

    def best_precision(self, images: Iterable[Image]) -> Precision:
        """The quickest precision on this machine that does well on these images. May leave them unread."""
        return "fp32"

    def try_out(self, images: Iterable[Image]) -> None:
        """Refuse a lossy setting that does badly on these images. May leave them unread."""
        return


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


@dataclass(frozen=True)
class Salvaged:
    kept_in: str | None  # where the damaged files now are
    has_losses: bool  # whether points or documents may have gone with them


class Store(ABC):
    """One collection of one database. Made as `factory(db, collection_name, connection)`.

    A store writes the abstract methods, and overrides the others where its database can do better.
    Reading vectors leaves out the points that lack one of them. Every method is safe from several threads.
    `hvdb.testing.StoreConformance` tests a store against this contract.
    """

    location: str  # the database, fit to print: it holds no secret
    is_server = False  # then requests gain by overlapping, and other applications may own its indexes
    has_default_key = False  # its key is the environment's, which does not say what server it is for

    def close(self) -> None:
        return

    def exclusive(self) -> AbstractContextManager[object]:
        """Keep other processes out across several calls, if the database can."""
        return nullcontext()

    @abstractmethod
    def collections(self) -> list[str]:
        """The names of hvdb's collections in this database."""

    @abstractmethod
    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        """Write the documents, then make the collection if it is missing.

        If one of the documents is there with other content, someone else came first, and nothing is done.
        """

    @abstractmethod
    def drop(self, *, keep_points: bool = False) -> None: ...

    # Documents are small named blobs kept beside the points: the record and the notions.

    @abstractmethod
    def documents(self) -> dict[str, str]:
        """Each document's name, with a stamp that changes when it does."""

    @abstractmethod
    def read_document(self, name: str) -> bytes | None: ...

    @abstractmethod
    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        """Write atomically. False if the name is taken and `replace` is off."""

    @abstractmethod
    def delete_document(self, name: str) -> None: ...

    def why_no_documents(self) -> str | None:
        """The reason that documents can be neither read nor written here, if there is one."""
        return None

    # Vectors and indexes

    @abstractmethod
    def vectors(self) -> dict[str, VectorSpec]:
        """The named vectors ("" is an unnamed one); none if there is no such collection."""

    @abstractmethod
    def add_vector(self, name: str, spec: VectorSpec) -> None: ...

    def why_no_new_vectors(self) -> str | None:
        """The reason that `add_vector` cannot work here, if there is one."""
        return None

    @abstractmethod
    def drop_vector(self, name: str) -> None:
        """Afterwards no point has it. Where dropping is unsafe, its name may stay among `vectors`."""

    def keeps_vector_names(self) -> bool:
        """Whether `drop_vector` only empties a vector."""
        return False

    def index_field(self, path: FieldPath, kind: FieldKind) -> None:
        """Make filters on the field quick."""
        return

    def index_words(self, path: FieldPath) -> None:
        """Prepare `best_by_words` for a field whose words are parted by spaces."""
        return

    def index_of(self, path: FieldPath) -> str | None:
        """On a server, its name for the kind of the field's index, if it has one."""
        return None

    def optimize(self, *, even_if_small: bool = False) -> None:
        """Build whatever search index the collection's size calls for."""
        return

    # Points

    @abstractmethod
    def upsert(self, points: Points) -> None:
        """Replace whole points. A vector that is not finite, or has the wrong size, raises StoreError."""

    @abstractmethod
    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        """Give one vector to those of the points that exist and lack it."""

    @abstractmethod
    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None: ...

    @abstractmethod
    def delete(self, ids: Sequence[PointId]) -> None: ...

    @abstractmethod
    def count(self, where: Filter = ()) -> int: ...

    @abstractmethod
    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        """Those of the points that exist, in any order."""

    @abstractmethod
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

    @abstractmethod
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

    # Short cuts. Where one gives None or False, hvdb reads the points and does the work itself.

    def revision(self) -> str | None:
        """A stamp that changes whenever a point is written or deleted, by any process."""
        return None

    def estimate_count(self, where: Filter) -> int:
        """Like `count`, in one quick step. It may be off."""
        return self.count(where)

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        """Up to `limit` of the texts that the field holds, from its index."""
        return None

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        """Exact counts for up to `limit` of the field's texts, from its index."""
        return None

    def latest(self, path: FieldPath, where: Filter, limit: int) -> Points | None:
        """The points with the latest times in the field, latest first, from its index. Ties in any order."""
        return None

    def best_by_sum(
        self, ids: Sequence[PointId], terms: Sequence[tuple[str, Array, float]], limit: int
    ) -> list[PointId] | None:
        """The best of the ids by a weighted sum of cosines. A term is a vector's name, query and weight."""
        return None

    def best_in_ball(
        self, ids: Sequence[PointId], vector: str, query: Array, curvature: float, limit: int
    ) -> list[PointId] | None:
        """The best of the ids by the distance in the Poincaré ball of this curvature."""
        return None

    def best_by_words(self, path: FieldPath, words: str, where: Filter, limit: int) -> list[PointId] | None:
        """The points whose field has some of the words, the best first by BM25."""
        return None

    def clone_to(self, target: Store) -> bool:
        """Make `target` a verified copy in one step, documents and indexes too."""
        return False

    # For a store that looks after files of its own

    def find_damage(self) -> list[str]:
        """Read all that is stored, change none of it, and give a sentence for each fault."""
        return []

    def salvage(self) -> Salvaged:
        """Set the damaged files aside, so that the rest opens and is sound.

        The points and documents in those files are gone from the store afterwards. So may field indexes be.
        """
        return Salvaged(kept_in=None, has_losses=False)


@dataclass(frozen=True)
class Connection:
    """How to reach a server.

    Attributes:
        api_key: By default, the variable QDRANT_API_KEY. An empty one sends none. It is never printed.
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
