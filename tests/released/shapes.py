"""The keys and types of answers.

A shape is a type, a dict of shapes, a list of one shape, a `Maybe` or an `Each`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Maybe:
    """The shape, or None."""

    shape: object


@dataclass(frozen=True)
class Each:
    """A dict with any keys, whose values all have the shape."""

    shape: object


def check(value, shape, place="the answer", *, attributes=False):
    """More keys are allowed. With `attributes`, an object may stand for a dict, and a tuple for a list."""
    if isinstance(shape, Maybe):
        if value is not None:
            check(value, shape.shape, place, attributes=attributes)
    elif isinstance(shape, Each):
        assert isinstance(value, dict) and value, f"{place} is {value!r}"
        for key, item in value.items():
            check(item, shape.shape, f"{place}[{key!r}]", attributes=attributes)
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            is_object = attributes and not isinstance(value, dict)
            assert hasattr(value, key) if is_object else key in value, f"{place} has no {key}"
            item = getattr(value, key) if is_object else value[key]
            check(item, inner, f"{place}.{key}", attributes=attributes)
    elif isinstance(shape, list):
        # An empty list would have any shape.
        assert isinstance(value, list | tuple) and value, f"{place} is {value!r}"
        for item in value:
            check(item, shape[0], f"{place}[]", attributes=attributes)
    else:
        assert isinstance(value, int | float if shape is float else shape), f"{place} is {value!r}"
        assert isinstance(value, bool) == (shape is bool), f"{place} is {value!r}"


OWN_FIELDS = {
    "key": str,
    "path": str,
    "root": str,
    "hash": str,
    "size": int,
    "mtime_ns": int,
    "width": int,
    "height": int,
}
HIT = {"id": str, "path": str, "score": float, "payload": {"_hvdb": OWN_FIELDS}, "prompt": Maybe(str)}
DUPLICATES = {"exact": bool, "members": [HIT]}
INGEST = {"added": int, "updated": int, "moved": int, "unchanged": int, "removed": int, "failed": list}
FAILURE = {"path": str, "reason": str}
COPY = {"copied": int, "unchanged": int, "removed": int, "extra": int, "notions": int}
ATTACH = {"points": int, "vector": str, "dim": int, "images_checked": int, "cosine": float}
DELTA = {"relative_delta": float, "deviation": float, "curvature": Maybe(float)}
INFO = {
    "db": str,
    "collection": str,
    "points": int,
    "model": str,
    "reads_text": bool,
    "dim": int,
    "geometry": str,
    "adopted": bool,
    "notions": [str],
    "fields": Each(str),
}
NOTION = {
    "name": str,
    "method": str,
    "geometry": str,
    "curvature": Maybe(float),
    "dim": int,
    "centred": bool,
    "indexed": bool,
    "model": str,
    "seed": int,
    "prompts": [str],
}
SCORES = {
    "map_at_r": float,
    "precision_at_1": float,
    "r_precision": float,
    "mrr": float,
    "recall": Each(float),
    "queries": int,
}
TRAINED_NOTION = {
    "notion": NOTION | {"curvature": float, "prompts": list | tuple},
    "plain": SCORES,
    "trained": SCORES,
    "on_radius": float,
    "held_out": str,
}
