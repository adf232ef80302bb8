"""A small server on loopback that speaks Qdrant's REST API over qdrant-client's local mode, and can fail."""

import json
import os
import re
import ssl
import threading
import warnings
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, unquote, urlsplit

import loopback_rules as rules
from loopback_rules import RefusalError
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient
from qdrant_client import models as m
from qdrant_client.local import distances


def cosine_that_changes_nothing(query, vectors, cosine=distances.cosine_similarity):
    """Local mode normalises its stored vectors anew at each search, which moves their last bits."""
    return cosine(query, vectors.copy())


class LoopbackQdrant:
    """Takes the settings of `RealQdrant`."""

    def __init__(self, *, strict=None, key=None, read_only_key=None, tls=None, peers=None):
        self.client = QdrantClient(":memory:")
        self.version, self.key, self.read_only_key = "1.19.0", key, read_only_key
        self.strict = strict or {}
        # By collection, what local mode does not keep.
        self.field_indexes = defaultdict(dict)
        self._created, self._shard_keys, self._has_had_names = {}, defaultdict(dict), set()
        self.fault = lambda request: None  # may return an HTTP status, "drop", "garble" or "wait_timeout"
        self.requests, self.keys_seen = [], set()
        self._lock = threading.Lock()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                outer._handle(self)

            do_PUT = do_PATCH = do_POST = do_DELETE = do_GET

            def log_message(self, *arguments):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls / "cert", tls / "key")
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def _handle(self, http):
        data, address = http.rfile.read(int(http.headers.get("content-length", 0))), urlsplit(http.path)
        request, body = f"{http.command} {unquote(address.path)}", json.loads(data or "{}")
        timeout = int(parse_qs(address.query).get("timeout", [0])[0])
        self.requests.append((request, body))
        self.keys_seen.add(http.headers.get("api-key"))
        try:
            fault = self.fault(request)
            if fault in ("drop", "garble"):
                if fault == "garble":  # past TLS, as if the connection were cut within a record
                    os.write(http.connection.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
                http.close_connection = True
                return
            if isinstance(fault, int):
                raise RefusalError(fault, "Service unavailable")
            rules.check_key(request, http.headers.get("api-key"), self.key, self.read_only_key)
            if len(data) > rules.MAX_REQUEST_BYTES:
                raise RefusalError(
                    400, f"Payload error: JSON payload ({len(data)} bytes) is larger than allowed"
                )
            with (
                self._lock,
                patch.object(distances, "cosine_similarity", cosine_that_changes_nothing),
                warnings.catch_warnings(action="ignore"),
            ):
                result = {"status": fault} if fault else self._route(request, body, timeout)
            status, answer = 200, result if request == "GET /" else {"result": result, "status": "ok"}
        except RefusalError as error:
            status, answer = error.args[0], {"status": {"error": error.args[1]}}
        except (ValueError, KeyError) as error:
            is_missing = re.fullmatch("Collection .* not found", str(error))
            status, answer = 404 if is_missing else 400, {"status": {"error": str(error)}}
        data = json.dumps(to_jsonable_python(answer)).encode()
        http.send_response(status)
        http.send_header("content-length", str(len(data)))
        http.end_headers()
        http.wfile.write(data)

    def _route(self, request, body, timeout):
        client = self.client
        match request:
            case "GET /":
                return {"title": "qdrant", "version": self.version}
            case "GET /collections":
                return client.get_collections()
            case "GET /aliases":
                return client.get_aliases()
            case "POST /collections/aliases":
                return client.update_collection_aliases(m.ChangeAliasesOperation(**body).actions)
        method, name, rest = re.fullmatch(r"(\w+) /collections/([^/]+)(.*)", request).groups()
        aliases = {each.alias_name: each.collection_name for each in client.get_aliases().aliases}
        if not rest and method != "GET":
            return self._manage(method, name, body)
        name = aliases.get(name, name)
        has_graph = self._created.get(name, {}).get("hnsw_config", {}).get("m") != 0
        rules.check_strict_mode(self.strict, self.field_indexes[name], has_graph, request, body, timeout)
        match method, *rest.split("/")[1:]:
            case "GET", "exists":
                return {"exists": client.collection_exists(name)}
            case ("GET",):
                return self._info(name)
            case "PUT", "index":
                schema = body["field_schema"]
                self.field_indexes[name][body["field_name"]] = (
                    {"type": schema} if isinstance(schema, str) else schema
                )
                return client.create_payload_index(name, body["field_name"])
            case "PUT", "shards":
                return True
            case _, "vectors", _ if self.version < "1.18":
                raise RefusalError(404, "Not found")
            case "PUT", "vectors", vector:
                self._has_had_names.add(name)
                return client.create_vector_name(name, vector, m.DenseVectorNameConfig(**body))
            case "DELETE", "vectors", vector:
                return client.delete_vector_name(name, vector)
            case route if rules.READS.fullmatch(request):
                return self._read(name, route[1:], body)
            case route:
                return self._write(name, route, body)

    def _manage(self, method, name, body):
        if method == "PUT":
            self._created[name] = body
            return self.client.create_collection(name, m.CreateCollection(**body).vectors)
        if method == "PATCH":
            return self.client.update_collection(name, vectors_config=m.UpdateCollection(**body).vectors)
        for kept in (self.field_indexes, self._created, self._shard_keys):
            kept.pop(name, None)
        self._has_had_names.discard(name)
        return self.client.delete_collection(name)

    def _info(self, name):
        info, created = self.client.get_collection(name).model_dump(), self._created.get(name, {})
        config = info["config"]
        config["strict_mode_config"] = {"enabled": bool(self.strict), **self.strict}
        config["hnsw_config"] |= created.get("hnsw_config", {})
        if name in self._has_had_names and "size" in config["params"]["vectors"]:
            config["params"]["vectors"] = {"": config["params"]["vectors"]}
        info["payload_schema"] = {
            field: {"data_type": index["type"], "params": index, "points": info["points_count"]}
            for field, index in self.field_indexes[name].items()
        }
        return info

    def _read(self, name, route, body):
        client = self.client
        match route:
            case ["facet"]:
                asked = m.FacetRequest(**body)
                if asked.key not in self.field_indexes[name]:
                    raise RefusalError(400, f"No appropriate index for faceting: {asked.key}")
                return client.facet(name, asked.key, asked.filter, asked.limit)
            case ["points"]:
                asked = m.PointRequest(**body)
                return self._keyed(
                    name, client.retrieve(name, asked.ids, asked.with_payload, asked.with_vector)
                )
            case "points", "count":
                count = client.count(name, m.CountRequest(**body).filter).count
                return {"count": count if body.get("exact") or "filter" not in body else count // 2}
            case "points", "scroll":
                asked = m.ScrollRequest(**body)
                points, offset = client.scroll(
                    name,
                    asked.filter,
                    asked.limit,
                    asked.order_by,
                    asked.offset,
                    asked.with_payload,
                    asked.with_vector,
                )
                return {"points": self._keyed(name, points), "next_page_offset": offset}
            case "points", "query":
                return client.query_batch_points(name, [m.QueryRequest(**body)])[0]
            case "points", "query", "batch":
                return client.query_batch_points(name, m.QueryRequestBatch(**body).searches)
        raise RefusalError(404, f"No route for {route}")

    def _write(self, name, route, body):
        client, shard_key = self.client, body.pop("shard_key", None)
        if self._created.get(name, {}).get("sharding_method") == "custom" and shard_key is None:
            raise RefusalError(400, "Wrong input: Shard key not specified")
        match route:
            case "PUT", "points":
                for point in body.get("points", ()) if name in self._has_had_names else ():
                    if isinstance(point["vector"], list):  # local mode refuses this beside a named vector
                        point["vector"] = {"": point["vector"]}
                new = TypeAdapter(m.PointInsertOperations).validate_python(body)
                points = new.batch if "batch" in body else new.points
                ids = points.ids if "batch" in body else [point.id for point in points]
                self._shard_keys[name] |= dict.fromkeys(ids, shard_key)
                return client.upsert(name, points, update_filter=new.update_filter)
            case "PUT", "points", "vectors":
                new = m.UpdateVectors(**body)
                if any(self._shard_keys[name].get(point.id) != shard_key for point in new.points):
                    raise RefusalError(404, "Not found: No point with this id")
                return client.update_vectors(name, new.points, update_filter=new.update_filter)
            case "POST", "points", "vectors", "delete":
                return client.delete_vectors(name, body["vector"], body["points"])
            case "POST", "points", "batch":
                operations = TypeAdapter(list[m.UpdateOperation]).validate_python(body["operations"])
                return client.batch_update_points(name, operations)
            case "POST", "points", "delete":
                return client.delete(name, m.PointIdsList(**body))
        raise RefusalError(404, f"No route for {route}")

    def _keyed(self, name, records):
        for record in records:
            record.shard_key = self._shard_keys[name].get(record.id)
        return records
