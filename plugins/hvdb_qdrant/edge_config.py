"""hvdb's choices for an Edge shard, in Edge's own types."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from hvdb.files import write_atomically
from hvdb.ports import FieldKind, Layout, VectorSpec
from hvdb_qdrant.common import BALL_GRAPH_LINKS, SCHEMA_TYPES, Effort
from hvdb_qdrant.edge_files import described_vectors, read_json


def storage(spec: VectorSpec) -> tuple[Any, Any]:
    """Unit vectors lose nothing that matters in float16. Distances near a ball's edge would."""
    datatypes = edge.VectorStorageDatatype
    datatype = datatypes.Float16 if spec.distance == "cosine" else datatypes.Float32
    return getattr(edge.Distance, spec.distance.capitalize()), datatype


def shard_config(vectors: Mapping[str, VectorSpec], layout: Layout) -> edge.EdgeConfig:
    """Vectors are always mapped from disk: a command that runs for a second must not load them first."""
    parameters = {}
    for name, spec in vectors.items():
        distance, datatype = storage(spec)
        graph = _graph(BALL_GRAPH_LINKS) if spec.distance == "euclid" else None
        parameters[name] = edge.EdgeVectorParams(
            spec.dim, distance, on_disk=True, datatype=datatype, hnsw_config=graph
        )
    quantization: dict[str | None, Any] = {
        "scalar": edge.ScalarQuantizationConfig(edge.ScalarType.Int8),
        "binary": edge.BinaryQuantizationConfig(),
    }
    return edge.EdgeConfig(
        vectors=parameters,
        on_disk_payload=True,
        hnsw_config=_graph(16),
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=1000),  # both thresholds are in KB
        quantization_config=quantization.get(layout.quantization),
    )


def _graph(links: int) -> edge.HnswIndexConfig:
    return edge.HnswIndexConfig(m=links, ef_construct=100, full_scan_threshold=1000, on_disk=True)


def field_index(kind: FieldKind) -> tuple[Any, Any]:
    """The index's type and parameters. Extra HNSW links for each value would multiply the build time."""
    name = SCHEMA_TYPES[kind].capitalize()
    parameters = getattr(edge, f"{name}IndexParams")(on_disk=True, enable_hnsw=False)
    return getattr(edge.PayloadSchemaType, name), parameters


def search_params(effort: Effort, *, exact: bool) -> edge.SearchParams:
    """The settings of a search. An exact one reads no graph and no quantized codes."""
    return edge.SearchParams(
        hnsw_ef=effort.breadth,
        exact=exact,
        quantization=edge.QuantizationSearchParams(
            ignore=effort.ignores_quantization or exact, rescore=True, oversampling=effort.oversampling
        ),
        acorn=edge.AcornSearchParams(enable=True, max_selectivity=effort.acorn_below),
    )


def vector_specs(description: Any) -> dict[str, VectorSpec]:
    """The named vectors in the content of edge_config.json or a segment.json."""
    vectors = described_vectors(description)
    return {name: VectorSpec(each["size"], each["distance"].lower()) for name, each in vectors.items()}


def read_vectors(shard: Path) -> dict[str, VectorSpec]:
    """The shard's named vectors. Edge has no call that lists them."""
    return vector_specs(read_json(shard / "edge_config.json"))


def lacking_graph_settings(shard: Path) -> set[str]:
    """The vectors of a ball that get the ordinary graph. Edge's call to add one takes no settings."""
    return set(_balls_without_settings(read_json(shard / "edge_config.json")))


def add_graph_settings(shard: Path) -> None:
    """Give those vectors a ball's graph. The shard must be closed."""
    file = shard / "edge_config.json"
    config = read_json(file)
    for vector in _balls_without_settings(config).values():
        vector["hnsw_config"] = config["hnsw_config"] | {"m": BALL_GRAPH_LINKS}
    write_atomically(file, json.dumps(config).encode())


def _balls_without_settings(config: Any) -> dict[str, Any]:
    return {
        name: vector
        for name, vector in described_vectors(config).items()
        if vector["distance"] == "Euclid" and not vector.get("hnsw_config")
    }
