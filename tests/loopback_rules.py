"""What a real Qdrant refuses and local mode does not: keys, strict mode, and writes without a shard key.

tests/stores/test_server_rules.py holds these to a real server's behaviour.
"""

import base64
import hmac
import json
import re
import uuid

READS = re.compile(r"GET .*|POST .*/(facet|points(/scroll|/count|/query(/batch)?)?)")
MANAGING = re.compile(r"(PUT|PATCH|DELETE) /collections/[^/]+|POST /collections/aliases")
MAX_REQUEST_BYTES = 32 << 20


class RefusalError(Exception):
    pass


def token(key, *collections):
    """A JWT that may read and write these collections, and no other."""
    claims = {"access": [{"collection": name, "access": "rw"} for name in collections]}
    message = b".".join(
        _base64(json.dumps(each).encode()) for each in ({"alg": "HS256", "typ": "JWT"}, claims)
    )
    return (message + b"." + _base64(hmac.digest(key.encode(), message, "sha256"))).decode()


def collections_of(given, key):
    """Those that a valid token names, or None for any other key."""
    if not key or not given or given.count(".") != 2:
        return None
    claims = json.loads(base64.urlsafe_b64decode(given.split(".")[1] + "=="))
    names = [each["collection"] for each in claims["access"]]
    return names if token(key, *names) == given else None


def check_key(request, given, key, read_only_key):
    if not key or given == key:
        return
    allowed = collections_of(given, key)
    if allowed is None and (not given or given != read_only_key):
        raise RefusalError(401, f"Invalid API key {given}")
    if MANAGING.fullmatch(request) or (allowed is None and not READS.fullmatch(request)):
        raise RefusalError(403, "Forbidden: Global manage access is required")
    named = re.match(r"\w+ /collections/([^/]+)", request)
    if allowed is not None and named and named[1] not in allowed:
        raise RefusalError(403, f"Forbidden: Access to collection {named[1]} is required")


def check_strict_mode(strict, indexes, has_graph, request, body, timeout):
    def limit(setting, value):
        if value is not None and value > strict.get(setting, value):
            raise RefusalError(400, f"Bad request: Limit exceeded {value} > {strict[setting]} for {setting}")

    limit("max_timeout", timeout)
    if request.startswith("PUT"):
        limit("upsert_max_batchsize", len(body.get("points") or body.get("batch", {}).get("ids", ())))
    limit("search_max_batchsize", len(body.get("searches", ())))
    if request.endswith("/index") and request.startswith("PUT"):
        limit("max_payload_index_count", len(indexes) + 1)
    for part in [body, *body.get("searches", ()), *body.get("prefetch", ())]:
        params = part.get("params", {})
        limit("max_query_limit", part.get("limit"))
        limit("search_max_hnsw_ef", params.get("hnsw_ef"))
        limit("search_max_oversampling", params.get("quantization", {}).get("oversampling"))
        conditions = list(_conditions(part.get("filter", {})))
        for condition in conditions:
            limit(
                "condition_max_size",
                len(condition.get("has_id") or condition.get("match", {}).get("any", ())),
            )
            if strict.get("unindexed_filtering_retrieve") is False:
                _require_index(condition, indexes)
        if strict.get("search_allow_exact") is False:
            if part.get("exact") or params.get("exact"):
                raise RefusalError(400, "Bad request: Exact search disabled! Help: Set exact=false.")
            has_tenant = any(indexes.get(each.get("key"), {}).get("is_tenant") for each in conditions)
            if "query" in part and not (has_graph or has_tenant):
                raise RefusalError(
                    400, "Bad request: Request is forbidden because global vector indexing is disabled"
                )


def _conditions(filter):
    for clause in ("must", "should", "must_not"):
        for condition in filter.get(clause, ()):
            yield condition
            yield from _conditions(condition)


def _require_index(condition, indexes):
    if "key" not in condition:
        return
    index = indexes.get(condition["key"], {})
    if "range" in condition:
        is_time = any(isinstance(bound, str) for bound in condition["range"].values())
        kinds, feature = ["datetime"] if is_time else ["float", "integer"], "range"
    else:
        values = condition["match"].get("any", [condition["match"].get("value")])
        if not values:
            return
        kinds, feature = [{str: "keyword", int: "integer", bool: "bool"}[type(values[0])]], "lookup"
        kinds += ["uuid"] if all(map(_is_uuid, values)) else []
    if index.get("type") not in kinds or index.get(feature) is False:
        raise RefusalError(
            400,
            f'Bad request: Index required but not found for "{condition["key"]}" of one of the following '
            f"types: [{', '.join(kinds)}]. Help: Create an index for this key or use a different filter.",
        )


def _is_uuid(value):
    try:
        return bool(uuid.UUID(str(value)))
    except ValueError:
        return False


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")
