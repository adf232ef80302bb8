"""hvdb's choices for an Edge shard, in Edge's own types.

Edge has no call that lists a shard's named vectors or its settings, so they are read from its JSON.
"""

import json
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from hvdb.ports import FieldKind, Layout, VectorSpec
from hvdb_qdrant.common import BALL_GRAPH_LINKS, SCHEMA_TYPES, Effort


def storage(spec: VectorSpec) -> tuple[Any, Any]:
    """Unit vectors lose nothing that matters in float16. Distances near a ball's edge would."""
    datatypes = edge.VectorStorageDatatype
    datatype = datatypes.Float16 if spec.distance == "cosine" else datatypes.Float32
    return getattr(edge.Distance, spec.distance.capitalize()), datatype


def shard_config(
    vectors: Mapping[str, VectorSpec], layout: Layout, in_memory: Container[str] = ()
) -> edge.EdgeConfig:
    """Vectors are mapped from disk: a command that runs for a second must not load them first."""
    parameters = {}
    for name, spec in vectors.items():
        distance, datatype = storage(spec)
        graph = _graph(BALL_GRAPH_LINKS) if spec.distance == "euclid" else None
        parameters[name] = edge.EdgeVectorParams(
            spec.dim,
            distance,
            memory=None if name in in_memory else edge.Memory.Cold,
            datatype=datatype,
            hnsw_config=graph,
        )
    quantization: dict[str | None, Any] = {
        "scalar": edge.ScalarQuantizationConfig(edge.ScalarType.Int8),
        "binary": edge.BinaryQuantizationConfig(),
    }
    return edge.EdgeConfig(
        vectors=parameters,
        payload_memory=edge.Memory.Cold,
        hnsw_config=_graph(16),
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=1000),  # both thresholds are in KB
        quantization_config=quantization.get(layout.quantization),
    )


def _graph(links: int) -> edge.HnswIndexConfig:
    return edge.HnswIndexConfig(m=links, ef_construct=100, full_scan_threshold=1000, memory=edge.Memory.Cold)


def field_index(kind: FieldKind) -> tuple[Any, Any]:
    """The index's type and parameters. Extra HNSW links for each value would multiply the build time."""
    name = SCHEMA_TYPES[kind].capitalize()
    parameters = getattr(edge, f"{name}IndexParams")(memory=edge.Memory.Cold, enable_hnsw=False)
    return getattr(edge.PayloadSchemaType, name), parameters


def words_index() -> tuple[Any, Any]:
    parameters = edge.TextIndexParams(
        edge.TokenizerType.Whitespace,
        lowercase=False,
        enable_hnsw=False,
        memory=edge.Memory.Cold,
        scoring=True,
    )
    return edge.PayloadSchemaType.Text, parameters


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


def read_vectors(shard: Path) -> dict[str, VectorSpec]:
    vectors = _stored_vectors(shard)
    return {name: VectorSpec(each["size"], each["distance"].lower()) for name, each in vectors.items()}


def read_layout(shard: Path) -> Layout:
    holders = [_stored_settings(shard), *_stored_vectors(shard).values()]
    kinds = [kind for holder in holders for kind in holder.get("quantization_config") or ()]
    return Layout(quantization=kinds[0] if kinds else None)


def vectors_on_disk(shard: Path) -> list[str]:
    """The vectors that loading the shard leaves unread. Edge has two ways to say so."""
    vectors = _stored_vectors(shard)
    return [name for name, each in vectors.items() if each.get("memory") == "cold" or each.get("on_disk")]


def lacking_graph_settings(shard: Path) -> set[str]:
    """The vectors of a ball that get the ordinary graph. Edge's call to add one takes no settings."""
    balls = {name: each for name, each in _stored_vectors(shard).items() if each["distance"] == "Euclid"}
    return {name for name, each in balls.items() if not each.get("hnsw_config")}


def with_ball_graphs(shard: Path) -> edge.EdgeConfig:
    """The shard's settings, with a ball's graph for those vectors too. Each stays where Edge keeps it."""
    vectors = read_vectors(shard)
    return shard_config(vectors, read_layout(shard), in_memory=vectors.keys() - vectors_on_disk(shard))


def _stored_vectors(shard: Path) -> Any:
    return _stored_settings(shard).get("vectors", {})


def _stored_settings(shard: Path) -> Any:
    """Empty if they are missing or garbled. Whether that is damage is for the manifest to say."""
    try:
        return json.loads((shard / "edge_config.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
