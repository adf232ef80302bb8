"""A small server on loopback that speaks Qdrant's REST API over qdrant-client's local mode, and can fail.

It checks keys, strict-mode limits and versions as a real server does, which local mode alone does not.
"""

import json
import re
import threading
import warnings
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient
from qdrant_client import models as m

READS = re.compile(r"GET .*|POST .*/(facet|points(/scroll|/count|/query/batch)?)")


class RefusalError(Exception):
    pass


class LoopbackQdrant:
    def __init__(self, tls=None):
        self.client = QdrantClient(":memory:")
        self.version, self.key, self.read_only_key = "1.19.0", None, None
        self.strict = {}
        self.field_indexes = defaultdict(dict)  # by collection and field: local mode keeps none
        self.fault = lambda request: None  # may return an HTTP status, or "drop"
        self.requests = []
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
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def _handle(self, http):
        body = json.loads(http.rfile.read(int(http.headers.get("content-length", 0))) or "{}")
        request, key = f"{http.command} {http.path.partition('?')[0]}", http.headers.get("api-key")
        self.requests.append((request, body))
        try:
            if (fault := self.fault(request)) == "drop":
                http.close_connection = True
                return
            if fault:
                raise RefusalError(fault, "Service unavailable")
            if self.key and (not key or key not in (self.key, self.read_only_key)):
                raise RefusalError(401, f"Invalid API key {key}")
            if self.key and key != self.key and not READS.fullmatch(request):
                raise RefusalError(403, "Forbidden: Global manage access is required")
            with self._lock, warnings.catch_warnings(action="ignore"):
                status, answer = 200, {"result": self._route(request, body), "status": "ok", "time": 0}
            if request == "GET /":
                answer = answer["result"]
        except RefusalError as error:
            status, answer = error.args[0], {"status": {"error": error.args[1]}}
        except (ValueError, KeyError) as error:
            status, answer = 404 if "not found" in str(error) else 400, {"status": {"error": str(error)}}
        data = json.dumps(to_jsonable_python(answer)).encode()
        http.send_response(status)
        http.send_header("content-length", str(len(data)))
        http.end_headers()
        http.wfile.write(data)

    def _limit(self, name, setting, value):
        if not name.endswith("__hvdb") and value > self.strict.get(setting, value):
            raise RefusalError(400, f"Limit exceeded {value} > {self.strict[setting]} for {setting}")

    def _route(self, request, body):
        client = self.client
        if request == "GET /":
            return {"title": "qdrant", "version": self.version}
        if request == "GET /collections":
            return client.get_collections()
        method, name, rest = re.fullmatch(r"(\w+) /collections/([^/]+)(.*)", request).groups()
        match method, *rest.split("/")[1:]:
            case "GET", "exists":
                return {"exists": client.collection_exists(name)}
            case ("GET",):
                info = client.get_collection(name)
                info.config.strict_mode_config = m.StrictModeConfigOutput(
                    enabled=bool(self.strict), **self.strict
                )
                info.payload_schema = {
                    field: m.PayloadIndexInfo(data_type=kind, points=info.points_count)
                    for field, kind in self.field_indexes[name].items()
                }
                return info
            case ("PUT",):
                return client.create_collection(name, m.CreateCollection(**body).vectors)
            case ("PATCH",):
                return client.update_collection(name, vectors_config=m.UpdateCollection(**body).vectors)
            case ("DELETE",):
                self.field_indexes.pop(name, None)
                return client.delete_collection(name)
            case "PUT", "index":
                asked = m.CreateFieldIndex(**body)
                schema = asked.field_schema
                self.field_indexes[name][asked.field_name] = getattr(schema, "type", schema).value
                return client.create_payload_index(name, asked.field_name)
            case "POST", "facet":
                asked = m.FacetRequest(**body)
                self._limit(name, "max_query_limit", asked.limit)
                if asked.key not in self.field_indexes[name]:
                    raise RefusalError(400, f"No appropriate index for faceting: {asked.key}")
                return client.facet(name, asked.key, asked.filter, asked.limit)
            case _, "vectors", _ if self.version < "1.18":
                raise RefusalError(404, "Not found")
            case "PUT", "vectors", vector:
                return client.create_vector_name(name, vector, m.DenseVectorNameConfig(**body))
            case "DELETE", "vectors", vector:
                return client.delete_vector_name(name, vector)
            case "PUT", "points":
                new = m.PointsList(**body)
                self._limit(name, "upsert_max_batchsize", len(new.points))
                return client.upsert(name, new.points, update_filter=new.update_filter)
            case "PUT", "points", "vectors":
                new = m.UpdateVectors(**body)
                self._limit(name, "upsert_max_batchsize", len(new.points))
                return client.update_vectors(name, new.points, update_filter=new.update_filter)
            case "POST", "points", "batch":
                return client.batch_update_points(
                    name, TypeAdapter(list[m.UpdateOperation]).validate_python(body["operations"])
                )
            case "POST", "points", "delete":
                return client.delete(name, m.PointIdsList(**body))
            case "POST", "points":
                asked = m.PointRequest(**body)
                self._limit(name, "max_query_limit", len(asked.ids))
                return client.retrieve(name, asked.ids, asked.with_payload, asked.with_vector)
            case "POST", "points", "count":
                return client.count(name, m.CountRequest(**body).filter)
            case "POST", "points", "scroll":
                asked = m.ScrollRequest(**body)
                self._limit(name, "max_query_limit", asked.limit)
                for values in re.findall(r'"any": (\[.*?\])', json.dumps(body)):
                    self._limit(name, "condition_max_size", len(json.loads(values)))
                points, offset = client.scroll(
                    name, asked.filter, asked.limit, None, asked.offset, asked.with_payload, asked.with_vector
                )
                return {"points": points, "next_page_offset": offset}
            case "POST", "points", "query", "batch":
                searches = m.QueryRequestBatch(**body).searches
                self._limit(name, "search_max_batchsize", len(searches))
                for search in searches:
                    self._limit(name, "max_query_limit", search.limit)
                    self._limit(name, "search_max_hnsw_ef", search.params.hnsw_ef)
                return client.query_batch_points(name, searches)
        raise RefusalError(404, f"No route for {request}")
